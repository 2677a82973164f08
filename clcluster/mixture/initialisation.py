"""The model that a fit starts from: by `init_params`, and from parameters that the caller gives."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from clcluster.core.choices import CovarianceType
from clcluster.mixture import engine
from clcluster.mixture.e_step import InitialAssignment
from clcluster.mixture.em import EM
from clcluster.mixture.model import FORMS, MAX_DISTANCE, Floats, Model, check_representable, diagonals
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
            return em.model_at(shards.take(table.usable_rows(np.minimum(indices, table.n_usable - 1))), 1.0)
        case "k-means++":
            points = kmeans_plus_plus(shards, n_components, rng)
        case "random_from_data":
            points = shards.take(rng.choice(table.n_rows, n_components, replace=False, p=table.probabilities()))
    # So narrow that the first E-step gives each row to its nearest point.
    return em.model_at(points, max(em.m_step.reg_covar, _POINT_WIDTH * em.floor.negligible.max()))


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
    weights: Any, means: Any, precisions: Any, kind: CovarianceType, n_components: int, n_features: int
) -> dict[str, Floats]:
    """The fields of a Model that `weights_init`, `means_init` and `precisions_init` settle.

    Errors begin in scikit-learn's words, which programs match on.
    """
    given, form = {}, FORMS[kind]
    if weights is not None:
        given["weights"] = values = check_shape(weights, (n_components,), "weights_init", "weights")
        if values.min() < 0 or values.max() > 1:
            found = f"max value {values.max():.5f}, min value {values.min():.5f}"
            raise _refusal("weights_init", "weights", f"be in the range [0, 1], but got {found}")
        if abs(values.sum() - 1) > 1e-6:
            raise _refusal("weights_init", "weights", f"be normalized, but got sum(weights) = {values.sum():.5f}")
    if means is not None:
        given["means"] = check_shape(means, (n_components, n_features), "means_init", "means")
    if precisions is not None:
        term = f"{kind} precision"
        public = check_shape(precisions, form.shape(n_components, n_features), "precisions_init", term)
        given["factors"] = definite_factors(form.from_public(public, n_features), "precisions_init", term)
    return given


def check_shape(values: Any, shape: tuple[int, ...], name: str, term: str) -> Floats:
    """`term` is what scikit-learn calls the argument `name`."""
    options = {"ensure_2d": False, "allow_nd": True, "ensure_min_samples": 0, "copy": True}
    array: Floats = check_numbers(values, name, dtype=np.float64, **options)
    if array.shape != shape:
        raise _refusal(name, term, f"have the shape of {shape}, but got {array.shape}")
    return array


def definite_factors(matrices: Floats, name: str, term: str) -> Floats:
    """The upper triangular U for which U U' is each matrix, or the roots of diagonals."""
    if matrices.ndim == 2:
        if matrices.min() <= 0:
            raise _refusal(name, term, f"be positive, but holds {matrices.min():g}")
        return np.sqrt(matrices)
    refusal = _refusal(name, term, "be symmetric, positive-definite")
    try:
        # Cholesky's L L' of the matrix with its features reversed is the U U' of the matrix itself.
        factors = np.ascontiguousarray(np.linalg.cholesky(matrices[:, ::-1, ::-1])[:, ::-1, ::-1], np.float64)
    except np.linalg.LinAlgError:
        raise refusal from None
    roots = np.sqrt(diagonals(matrices))
    if (np.abs(matrices - matrices.transpose(0, 2, 1)) > 1e-4 * roots[:, :, None] * roots[:, None, :]).any():
        raise refusal
    return factors


def _refusal(name: str, term: str, demand: str) -> ValueError:
    return ValueError(f"The parameter '{term}' should {demand}. Check {name}.")
