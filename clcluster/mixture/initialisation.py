"""The model that a fit starts from: by `init_params`, and from parameters that the caller gives."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from clcluster.mixture import engine
from clcluster.mixture.e_step import InitialAssignment
from clcluster.mixture.em import EM
from clcluster.mixture.model import MAX_DISTANCE, CovarianceForm, Floats, Model, check_representable, diagonals
from clcluster.nearest import Lloyd, kmeans_plus_plus
from clcluster.shards.magnitudes import check_magnitude, remedy
from clcluster.shards.table import check_numbers

InitParams = Literal["kmeans", "k-means++", "random", "random_from_data", "spaced"]

_KMEANS_MAX_ITER, _KMEANS_TOL = 300, 1e-4  # the defaults of scikit-learn's KMeans
_POINT_WIDTH = 1e4  # times the least variance: distances across the data then stay within what kernels hold


def _start(em: EM, method: InitParams, n_components: int, rng: np.random.Generator) -> Model:
    shards, table = em.shards, em.shards.table
    match method:
        case "kmeans":
            seeds = kmeans_plus_plus(shards, n_components, rng)
            centres = Lloyd(shards, seeds).run(_KMEANS_MAX_ITER, _KMEANS_TOL * em.variances.mean()).centres
            return em.host_iteration(InitialAssignment(centres), centres).model
        case "random":
            centres = np.tile(em.mean, (n_components, 1))
            return em.host_iteration(InitialAssignment(centres, seed=int(rng.integers(2**63))), centres).model
        case "spaced":
            # In single precision, as in the original kernels: exact arithmetic can pick a neighbouring row.
            spacing = np.float32(table.n_usable - 1) / np.float32(max(1, n_components - 1))
            indices = (np.arange(n_components, dtype=np.float32) * spacing).astype(np.int64)
            return _isotropic_model(em, shards.take(table.usable_rows(np.minimum(indices, table.n_usable - 1))), 1.0)
        case "k-means++":
            points = kmeans_plus_plus(shards, n_components, rng)
        case "random_from_data":
            points = shards.take(rng.choice(table.n_rows, n_components, replace=False, p=table.probabilities()))
    # So narrow that the first E-step gives each row to its nearest point.
    return _isotropic_model(em, points, max(em.m_step.reg_covar, _POINT_WIDTH * em.floor.negligible.max()))


def _isotropic_model(em: EM, means: Floats, variance: float) -> Model:
    """Components of equal weight at `means`, with one variance in every direction."""
    form, (n_components, n_features) = em.form, means.shape
    factors = form.from_public(np.zeros(form.shape(n_components, n_features)), n_features)
    diagonals(factors)[:] = variance**-0.5
    return Model(np.full(n_components, 1 / n_components), means, factors)


def initial_model(
    em: EM, method: InitParams, n_components: int, given: dict[str, Floats], rng: np.random.Generator
) -> Model:
    """`given` holds fields of a Model, from `check_given`. If it holds them all, no start is run."""
    if "means" in given:
        given = given | {"means": em.shards.table.shift(given["means"])}
        check_magnitude("means_init", given["means"], em.shards.dtype)
    complete = given.keys() >= {"weights", "means", "factors"}
    model = Model(**given) if complete else replace(_start(em, method, n_components, rng), **given)
    if given.keys() & {"means", "factors"}:
        _check_distances(em, model)
    return model


def _check_distances(em: EM, model: Model) -> None:
    """Refuse a start so narrow, or so far away, that the first E-step could not tell which component is nearest."""
    check_representable(em.shards.dtype, {"The root of precisions_init": model.factors})
    farthest_row = np.sqrt(em.variances.max() * em.shards.table.n_rows) + np.abs(model.means - em.mean).max()
    limit = MAX_DISTANCE[em.shards.dtype.itemsize] ** 0.5
    if len(em.mean) * farthest_row <= limit / np.abs(model.factors).max():
        return
    if rows := em.shards.sum(engine.log_likelihood, model).placeholders:
        raise ValueError(
            f"In the start that means_init and precisions_init give: Row {min(rows)} of X is {limit:g} deviations or "
            f"more from every component, which is too far for {em.shards.dtype}. "
            + remedy(em.shards.dtype, "Drop such rows, widen the components")
        )


def check_given(
    weights: Any, means: Any, precisions: Any, form: CovarianceForm, n_components: int, n_features: int
) -> dict[str, Floats]:
    """The fields of a Model that `weights_init`, `means_init` and `precisions_init` settle."""
    given = {}
    if weights is not None:
        given["weights"] = values = _check_shape(weights, (n_components,), "weights_init")
        if values.min() < 0 or values.max() > 1:
            raise ValueError(
                f"weights_init should be in the range [0, 1], but runs from {values.min():g} to {values.max():g}."
            )
        if abs(values.sum() - 1) > 1e-6:
            raise ValueError(f"weights_init should be normalized, but its sum is {values.sum():.8g}.")
    if means is not None:
        given["means"] = _check_shape(means, (n_components, n_features), "means_init")
    if precisions is not None:
        public = _check_shape(precisions, form.shape(n_components, n_features), "precisions_init")
        given["factors"] = _factors_of_precisions(form.from_public(public, n_features))
    return given


def _check_shape(values: Any, shape: tuple[int, ...], name: str) -> Floats:
    array: Floats = check_numbers(values, name, dtype=np.float64, ensure_2d=False, allow_nd=True, copy=True)
    if array.shape != shape:
        raise ValueError(f"{name} should have the shape {shape}, not {array.shape}.")
    return array


def _factors_of_precisions(precisions: Floats) -> Floats:
    if precisions.ndim == 2:
        if precisions.min() <= 0:
            raise ValueError(f"precisions_init should be positive, but holds {precisions.min():g}.")
        return np.sqrt(precisions)
    refusal = ValueError("precisions_init should be symmetric, positive-definite.")
    try:
        # Cholesky's L L' of the matrix with its features reversed is the U U' of the matrix itself.
        factors = np.ascontiguousarray(np.linalg.cholesky(precisions[:, ::-1, ::-1])[:, ::-1, ::-1], np.float64)
    except np.linalg.LinAlgError:
        raise refusal from None
    roots = np.sqrt(diagonals(precisions))
    if (np.abs(precisions - precisions.transpose(0, 2, 1)) > 1e-4 * roots[:, :, None] * roots[:, None, :]).any():
        raise refusal
    return factors
