"""Tell the caller what was doubtful about a finished fit."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from clcluster.columns import list_columns
from clcluster.errors import CollapseWarning, warn
from clcluster.mixture.em import EM, Run
from clcluster.mixture.update import EMPTY

_NEGLIGIBLE = 0.01  # a spread below this share of reg_covar is flat
_DELIBERATE = 1e-4  # a reg_covar above this share of a column's variance is the caller's own floor


def warn_of_faults(em: EM, run: Run) -> None:
    if run.spreads is None:  # max_iter=0 asks for the start alone
        return
    if not run.converged:
        warn(
            f"Best performing initialization did not converge in {len(run.lower_bounds)} iterations. "
            "Raise max_iter or tol, or try another start.",
            ConvergenceWarning,
        )
    table, n_components = em.shards.table, len(run.model.weights)
    flat, dependent = em.rule.floor.collapsed(run.spreads, run.model, run.added, _NEGLIGIBLE * em.rule.reg_covar)
    unguarded = em.rule.reg_covar < _DELIBERATE * em.rule.floor.scales
    faults = []
    for found, fault in [(flat, "no spread in {}"), (dependent, "linearly dependent values in {}")]:
        if (found := found & unguarded).any():
            count = np.broadcast_to(found.any(axis=1), n_components).sum()
            columns = list_columns(np.flatnonzero(found.any(axis=0)), table.columns)
            faults.append(f"{count} of {n_components} components collapsed, with {fault.format(columns)}.")
    if faults:
        faults.append(
            "Their variance there is held at a floor. Saturated values, redundant columns and components of "
            "very few rows do this: drop them, use fewer components, or raise reg_covar."
        )
        if dependent.any() and em.shards.dtype == np.float32:
            faults.append("Columns that are only nearly dependent may be resolved by precision='double'.")
    if n_empty := np.count_nonzero(run.model.weights * table.n_rows < 2 * EMPTY):
        faults.append(f"{n_empty} of {n_components} components are empty: no row belongs to them.")
    if faults:
        warn(" ".join(faults), CollapseWarning)
