"""EStep-maximisation: the shards sum, and the model is updated from their sums."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcluster.core.progress import Report
from clcluster.mixture import engine
from clcluster.mixture.device_m_step import can_update, iterate_on_device
from clcluster.mixture.e_step import InitialAssignment
from clcluster.mixture.floor import CovarianceFloor
from clcluster.mixture.m_step import HostIteration, MStep, Step
from clcluster.mixture.model import CovarianceForm, Floats, Model, diagonals
from clcluster.mixture.rounding import RoundingSteps
from clcluster.mixture.tied import TotalCovariance, difference_suits
from clcluster.shards import Shard, Shards
from clcluster.shards.moments import column_moments

_MAX_PASSES = 3
_QUICKEST_FALL = 3  # from one step to the next, the change in the lower bound seldom shrinks by more


@dataclass(frozen=True)
class EMResult:
    model: Model
    lower_bounds: list[float]
    converged: bool
    raw_covariances: Floats | None
    """The last step's, if there was one."""
    added: float | None = None
    """If no floor was needed: what the covariances have on their diagonals beyond the raw_covariances."""

    def covariances(self, dtype: np.dtype[np.floating]) -> NDArray[Any]:
        if self.raw_covariances is None or self.added is None:
            return self.model.covariances.astype(dtype, copy=False)
        covariances: NDArray[Any] = self.raw_covariances.astype(dtype)
        diagonals(covariances)[:] = diagonals(self.raw_covariances) + self.added
        return covariances

    @property
    def lower_bound(self) -> float:
        return self.lower_bounds[-1] if self.lower_bounds else -np.inf


class EM:
    """What stays the same through every start and iteration on one set of rows."""

    def __init__(
        self,
        shards: Shards,
        form: CovarianceForm,
        reg_covar: float,
        dynamic_range: float | None,
        steps: RoundingSteps | None = None,
    ) -> None:
        """With `steps`, to which the columns were rounded, no component becomes much narrower than those."""
        self.shards = shards
        self.mean, self.variances = column_moments(shards)
        ridge = self.variances.mean() / dynamic_range / shards.table.mean_weight if dynamic_range else 0.0
        floor = CovarianceFloor.for_data(self.variances, steps, form, shards.dtype)
        self.m_step = MStep(form, floor, reg_covar, ridge, shards.table.n_rows)
        self._overall: TotalCovariance | None = None

    def run(self, model: Model, max_iter: int, tol: float, report: Report, previous: float = -np.inf) -> EMResult:
        """Iterate until the lower bound, at first `previous`, changes by less than `tol`."""
        if max_iter == 0:
            return EMResult(model, [], False, None)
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
        return EMResult(
            step.model, bounds, converged, step.raw_covariances, self.m_step.reg_covar if step.regular else None
        )

    def _steps(self, model: Model, likely_steps: Callable[[], int]) -> Iterator[Step]:
        """Without end. A lone device goes on by itself for as long as it can, and the host takes the other steps."""
        shard, regular = self.shards.only_shard, True
        while True:
            sums = None
            if regular and shard is not None and can_update(shard, self.m_step, len(model.weights)):
                overall = self._overall_for(shard, model)
                model, sums = yield from iterate_on_device(shard, self.m_step, model, likely_steps, overall)
            on_host = self.step(model, model.means, sums)
            yield on_host
            model, regular = on_host.model, on_host.regular

    def _overall_for(self, shard: Shard, model: Model) -> TotalCovariance | None:
        if not difference_suits(shard, self.m_step, model, self.variances):
            return None
        self._overall = self._overall or TotalCovariance.of(shard, self.mean)
        return self._overall

    def step(
        self, source: Model | InitialAssignment, means: Floats, known: engine.SufficientStatistics | None = None
    ) -> HostIteration:
        """The model that the responsibilities of `source` give.

        `means` are a guess at its means, and the sums about them may be `known`.
        """
        for _ in range(_MAX_PASSES):
            centres = means.astype(self.shards.dtype)
            sums, known = known or self.shards.sum(engine.accumulate, source, centres, self.m_step.form.full), None
            means, raw_covariances, near = self.m_step.moments(sums, centres)
            if near:
                break
        return self.m_step.finish(sums, means, raw_covariances)
