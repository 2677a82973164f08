"""The model that a fit starts from: by `init_params`, and from parameters that the caller gives."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from clcluster.mixture import engine
from clcluster.mixture.e_step import InitialAssignment
from clcluster.mixture.em import EM
from clcluster.mixture.limits import MAX_DISTANCE, check_representable
from clcluster.mixture.model import CovarianceForm, Floats, Model, diagonals, factors_of_precisions
from clcluster.nearest import kmeans, kmeans_plus_plus
from clcluster.shards.magnitudes import check_magnitude, remedy
from clcluster.shards.table import check_numbers

InitParams = Literal["kmeans", "k-means++", "random", "random_from_data", "spaced"]

_POINT_WIDTH = 1e4  # times the least variance: distances across the data then stay within what kernels hold


def _from_kmeans(em: EM, n_components: int, rng: np.random.Generator) -> Model:
    centres = kmeans(em.shards, kmeans_plus_plus(em.shards, n_components, rng), em.variances.mean())
    return em.host_iteration(InitialAssignment(centres), centres).model


def _from_random_responsibilities(em: EM, n_components: int, rng: np.random.Generator) -> Model:
    centres = np.tile(em.mean, (n_components, 1))
    return em.host_iteration(InitialAssignment(centres, seed=int(rng.integers(2**63))), centres).model


def _from_kmeans_plus_plus(em: EM, n_components: int, rng: np.random.Generator) -> Model:
    return _at_points(em, kmeans_plus_plus(em.shards, n_components, rng))


def _from_random_rows(em: EM, n_components: int, rng: np.random.Generator) -> Model:
    table = em.shards.table
    rows = rng.choice(table.n_rows, n_components, replace=False, p=table.probabilities())
    return _at_points(em, em.shards.take(rows))


def _from_spaced_rows(em: EM, n_components: int, rng: np.random.Generator) -> Model:
    table = em.shards.table
    n_rows = table.n_usable
    # In single precision, as in the original kernels: exact arithmetic can pick a neighbouring row.
    spacing = np.float32(n_rows - 1) / np.float32(max(1, n_components - 1))
    indices = np.minimum((np.arange(n_components, dtype=np.float32) * spacing).astype(np.int64), n_rows - 1)
    return _isotropic_model(em, em.shards.take(table.usable_rows(indices)), 1.0)


def _at_points(em: EM, points: Floats) -> Model:
    """Components so narrow that the first E-step gives each row to its nearest point."""
    return _isotropic_model(em, points, max(em.m_step.reg_covar, _POINT_WIDTH * em.floor.negligible.max()))


def _isotropic_model(em: EM, means: Floats, variance: float) -> Model:
    """Components of equal weight at `means`, with one variance in every direction."""
    form, (n_components, n_features) = em.form, means.shape
    factors = form.from_public(np.zeros(form.shape(n_components, n_features)), n_features)
    diagonals(factors)[:] = variance**-0.5
    return Model(np.full(n_components, 1 / n_components), means, factors)


_INITIALISERS: dict[InitParams, Callable[[EM, int, np.random.Generator], Model]] = {
    "kmeans": _from_kmeans,
    "k-means++": _from_kmeans_plus_plus,
    "random": _from_random_responsibilities,
    "random_from_data": _from_random_rows,
    "spaced": _from_spaced_rows,
}


def initial_model(
    em: EM, method: InitParams, n_components: int, given: dict[str, Floats], rng: np.random.Generator
) -> Model:
    """`given` holds fields of a Model, from `check_given`. If it holds them all, no start is run."""
    if "means" in given:
        given = given | {"means": em.shards.table.shift(given["means"])}
        check_magnitude("means_init", given["means"], em.shards.dtype)
    complete = given.keys() >= {"weights", "means", "factors"}
    model = Model(**given) if complete else replace(_INITIALISERS[method](em, n_components, rng), **given)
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
        given["factors"] = _check_precisions(form.from_public(public, n_features))
    return given


def _check_shape(values: Any, shape: tuple[int, ...], name: str) -> Floats:
    array: Floats = check_numbers(values, name, dtype=np.float64, ensure_2d=False, allow_nd=True, copy=True)
    if array.shape != shape:
        raise ValueError(f"{name} should have the shape {shape}, not {array.shape}.")
    return array


def _check_precisions(precisions: Floats) -> Floats:
    if precisions.ndim == 2:
        if precisions.min() <= 0:
            raise ValueError(f"precisions_init should be positive, but holds {precisions.min():g}.")
        return factors_of_precisions(precisions)
    refusal = ValueError("precisions_init should be symmetric, positive-definite.")
    try:
        factors = factors_of_precisions(precisions)
    except np.linalg.LinAlgError:
        raise refusal from None
    roots = np.sqrt(diagonals(precisions))
    if (np.abs(precisions - precisions.transpose(0, 2, 1)) > 1e-4 * roots[:, :, None] * roots[:, None, :]).any():
        raise refusal
    return factors
