"""Convert between a Model and a GaussianMixture's fitted attributes, which a caller may also set by hand."""

from typing import TYPE_CHECKING, Any

import numpy as np

from clcluster.mixture.em import EMResult
from clcluster.mixture.limits import check_representable
from clcluster.mixture.model import FORMS, Floats, Model, diagonals, triangular_roots
from clcluster.shards import Shards, centres_of, record_features, record_frame
from clcluster.shards.magnitudes import remedy

if TYPE_CHECKING:
    from clcluster.mixture.gaussian import GaussianMixture


def store_result(mixture: "GaussianMixture", X: Any, shards: Shards, result: EMResult) -> None:
    model, dtype, form = result.model, shards.result_dtype, FORMS[mixture.covariance_type]
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        shaped = (result.covariances(dtype), model.precisions.astype(dtype, copy=False), model.factors.astype(dtype))
    if not all(np.isfinite(diagonals(values)).all() for values in shaped[:2]):  # no other entry is larger
        advice = "Check reg_covar, dynamic_range and precisions_init against the scale of the data"
        raise ValueError(f"The covariances, or their inverses, are too large for {dtype}. {remedy(dtype, advice)}")
    covariances, precisions, factors = (np.ascontiguousarray(form.to_public(values)) for values in shaped)
    record_features(mixture, X, shards.table)
    record_frame(mixture, shards.table, model.means)
    mixture.weights_, mixture.means_ = model.weights.astype(dtype), shards.table.unshift(model.means).astype(dtype)
    mixture.covariances_, mixture.precisions_, mixture.precisions_cholesky_ = covariances, precisions, factors
    mixture.converged_, mixture.n_iter_ = result.converged, len(result.lower_bounds)
    mixture.lower_bound_, mixture.lower_bounds_ = result.lower_bound, result.lower_bounds


def fitted_model(mixture: "GaussianMixture", shards: Shards) -> Model:
    """The model, in the coordinates that the shards' rows have."""
    weights, means, factors = fitted_parameters(mixture, "precisions_cholesky_")
    model = Model(weights, centres_of(mixture, shards.table, means), triangular_roots(factors))
    arrays = {"weights_": weights, "means_": model.means, "precisions_cholesky_": model.factors}
    check_representable(shards.dtype, arrays)
    return model


def fitted_parameters(mixture: "GaussianMixture", name: str) -> tuple[Floats, Floats, Floats]:
    """The weights, the means, and the attribute `name`, whose shape depends on the covariance type."""
    weights, means = np.asarray(mixture.weights_, np.float64), np.asarray(mixture.means_, np.float64)
    form, values = FORMS[mixture.covariance_type], getattr(mixture, name)
    if np.shape(values) != (expected := form.shape(*means.shape)) or weights.shape != means.shape[:1]:
        raise ValueError(
            f"The fitted attributes do not match: means_ {means.shape} and covariance_type="
            f"{mixture.covariance_type!r} call for weights_ {means.shape[:1]} and {name} {expected}."
        )
    return weights, means, form.from_public(values, means.shape[1])
