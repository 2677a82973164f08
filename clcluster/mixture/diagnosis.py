"""Warn of a fit that did not converge, or that has collapsed or empty components; and tell if it needs double."""

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from clcluster.core.columns import list_columns
from clcluster.core.errors import CollapseWarning, warn
from clcluster.mixture.em import EM, EMResult
from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.mixture.m_step import EMPTY_COUNT
from clcluster.mixture.model import Model, diagonals
from clcluster.mixture.prior import Posterior

DEFAULT_REG_COVAR = 1e-6

_NEGLIGIBLE = 0.01  # a variance below this fraction of reg_covar is flat
_DELIBERATE = 1e-4  # a reg_covar above this fraction of a column's variance is the caller's own floor


def needs_double(result: EMResult) -> bool:
    """Whether a fit in single precision has a component whose shape may be that of the rounding, and not of its rows.

    The survey before a fit sees only a sample, and only the whole table's correlations. This sees every component.
    """
    if result.raw_covariances is None:
        return False
    if result.added is None:  # a floor was needed
        return True
    limits, model = MixtureHeuristics.current(), result.model
    variances = diagonals(result.raw_covariances) + result.added
    too_narrow = np.sqrt(variances) < limits.single_min_steps * np.finfo(np.float32).eps * np.abs(model.means)
    inflation = variances * np.square(model.factors).sum(axis=2) if model.full else 1
    return bool(too_narrow.any() or np.max(inflation) > limits.single_max_inflation)


def warn_about_fit(em: EM, result: EMResult) -> None:
    if result.raw_covariances is None:  # max_iter=0 asks for the start alone
        return
    if not result.converged:
        warn(
            "Best performing initialization did not converge. "  # programs match on scikit-learn's words
            "Try different init parameters, or increase max_iter, tol, or check for degenerate data.",
            ConvergenceWarning,
        )
    table, n_components, reg_covar = em.shards.table, len(result.model.weights), em.m_step.reg_covar
    flat, dependent = em.floor.collapsed(result.raw_covariances, result.model, result.added, _NEGLIGIBLE * reg_covar)
    ample = reg_covar >= _DELIBERATE * em.floor.scales
    # The default is ample for columns as small as an embedding's, yet nobody chose it.
    chosen, rounded = ample & (reg_covar != DEFAULT_REG_COVAR), em.floor.rounding > 0
    small = _has_too_few_rows(em, result.model) & ((flat | dependent) & ~chosen & ~rounded).any(axis=1)
    needs_rows = not isinstance(result.model, Posterior)  # a prior is meant to empty the components that are spare
    small &= needs_rows
    faults = []
    if small.any():
        count = np.broadcast_to(small, n_components).sum()
        needed = f"fewer rows than {table.n_features:,} column(s) need" if em.form.full else "a single row"
        faults.append(f"{count} of {n_components} components collapsed, with {needed}.")
    for found, fault in [(flat & ~ample, "no spread in {}"), (dependent & ~chosen, "linearly dependent values in {}")]:
        if (found := found & ~rounded & ~small[:, None]).any():
            count = np.broadcast_to(found.any(axis=1), n_components).sum()
            columns = list_columns(np.flatnonzero(found.any(axis=0)), table.columns)
            faults.append(f"{count} of {n_components} components collapsed, with {fault.format(columns)}.")
    if faults:
        faults.append(
            "Their variance there is held at a floor. Saturated values, redundant columns and components of "
            "very few rows do this: drop them, use fewer components, or raise reg_covar."
        )
        if small.any() and em.form.full:
            faults.append("With covariance_type='diag', or fewer columns, a component needs fewer rows.")
        if dependent[~small].any() and em.shards.dtype == np.float32:
            faults.append("Columns that are only nearly dependent may be resolved by precision='double'.")
    if needs_rows and (n_empty := np.count_nonzero(result.model.weights * table.n_rows < 2 * EMPTY_COUNT)):
        faults.append(f"{n_empty} of {n_components} components are empty: no row belongs to them.")
    if faults:
        warn(" ".join(faults), CollapseWarning)


def _has_too_few_rows(em: EM, model: Model) -> NDArray[np.bool_]:
    """For each covariance, whether the rows are too few to span it. Each mean takes up one of them."""
    form, table = em.form, em.shards.table
    spare = model.weights * table.n_usable - 1
    needed = table.n_features if form.full else 1
    return (spare if "k" in form.axes else spare.sum(keepdims=True)) < needed - 0.5
