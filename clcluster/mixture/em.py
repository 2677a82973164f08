"""Expectation-maximisation: the shards sum, and the model is updated from their sums."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcluster.core.progress import Report
from clcluster.mixture import engine
from clcluster.mixture.floor import Floor
from clcluster.mixture.model import Floats, Form, Model, diagonals
from clcluster.mixture.resident import can_update, steps_on_device
from clcluster.mixture.responsibilities import Assignment
from clcluster.mixture.rounding import Steps
from clcluster.mixture.tied import Overall, difference_suits
from clcluster.mixture.update import HostStep, Rule, Step
from clcluster.shards import Shard, Shards
from clcluster.shards.moments import column_moments

_MAX_PASSES = 3
_QUICKEST_FALL = 3  # from one step to the next, the change in the lower bound seldom shrinks by more


@dataclass(frozen=True)
class Run:
    model: Model
    lower_bounds: list[float]
    converged: bool
    spreads: Floats | None
    """The last step's, if there was one."""
    added: float | None = None
    """If no floor was needed: what the covariances have on their diagonals beyond the spreads."""

    def covariances(self, dtype: np.dtype[np.floating]) -> NDArray[Any]:
        if self.spreads is None or self.added is None:
            return self.model.covariances.astype(dtype, copy=False)
        covariances: NDArray[Any] = self.spreads.astype(dtype)
        diagonals(covariances)[:] = diagonals(self.spreads) + self.added
        return covariances

    @property
    def lower_bound(self) -> float:
        return self.lower_bounds[-1] if self.lower_bounds else -np.inf


class EM:
    """What stays the same through every start and iteration on one set of rows."""

    def __init__(
        self, shards: Shards, form: Form, reg_covar: float, dynamic_range: float | None, steps: Steps | None = None
    ) -> None:
        """With `steps`, to which the columns were rounded, no component becomes much narrower than those."""
        self.shards = shards
        self.mean, self.variances = column_moments(shards)
        ridge = self.variances.mean() / dynamic_range / shards.table.mean_weight if dynamic_range else 0.0
        floor = Floor.for_data(self.variances, steps, form, shards.dtype)
        self.rule = Rule(form, floor, reg_covar, ridge, shards.table.n_rows)
        self._overall: Overall | None = None

    def run(self, model: Model, max_iter: int, tol: float, report: Report, previous: float = -np.inf) -> Run:
        """Iterate until the lower bound, at first `previous`, changes by less than `tol`."""
        if max_iter == 0:
            return Run(model, [], False, None)
        bounds: list[float] = []
        change = np.inf

        def likely_steps() -> int:
            """The fewest that are likely still to come."""
            left = max_iter - len(bounds)
            if tol == 0:
                return left
            tolerances = float(change) / float(tol)
            return min(left, 1 + int(math.log(max(1, tolerances), _QUICKEST_FALL)) if tolerances < math.inf else 2)

        for step in self._steps(model, likely_steps):
            change, previous = abs(step.lower_bound - previous), step.lower_bound
            converged = bool(change < tol)
            bounds.append(previous)
            report(f"log-likelihood {previous:.5f}", len(bounds), len(bounds) if converged else max_iter)
            if converged or len(bounds) == max_iter:
                break
        return Run(step.model, bounds, converged, step.spreads, self.rule.reg_covar if step.routine else None)

    def _steps(self, model: Model, likely_steps: Callable[[], int]) -> Iterator[Step]:
        """Without end. A lone device goes on by itself for as long as it can, and the host takes the other steps."""
        shard, routine = self.shards.lone, True
        while True:
            sums = None
            if routine and shard is not None and can_update(shard, self.rule, len(model.weights)):
                overall = self._overall_for(shard, model)
                model, sums = yield from steps_on_device(shard, self.rule, model, likely_steps, overall)
            on_host = self.step(model, model.means, sums)
            yield on_host
            model, routine = on_host.model, on_host.routine

    def _overall_for(self, shard: Shard, model: Model) -> Overall | None:
        if not difference_suits(shard, self.rule, model, self.variances):
            return None
        self._overall = self._overall or Overall.of(shard, self.mean)
        return self._overall

    def step(self, source: Model | Assignment, means: Floats, known: engine.Statistics | None = None) -> HostStep:
        """The model that the responsibilities of `source` give.

        `means` are a guess at its means, and the sums about them may be `known`.
        """
        for _ in range(_MAX_PASSES):
            centres = means.astype(self.shards.dtype)
            sums, known = known or self.shards.sum(engine.accumulate, source, centres, self.rule.form.full), None
            means, spreads, near = self.rule.moments(sums, centres)
            if near:
                break
        return self.rule.finish(sums, means, spreads)
