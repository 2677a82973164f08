"""The EM loop. In each iteration the shards sum sufficient statistics, and the M-step makes the next model of them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcluster.core.progress import Report
from clcluster.mixture import engine
from clcluster.mixture.device_m_step import (
    DeviceIteration,
    TotalCovariance,
    difference_suits,
    iterate_on_device,
    m_step_fits_device,
)
from clcluster.mixture.e_step import InitialAssignment
from clcluster.mixture.floor import CovarianceFloor
from clcluster.mixture.m_step import HostIteration, MStep
from clcluster.mixture.model import CovarianceForm, Floats, Model, diagonals
from clcluster.mixture.rounding import RoundingSteps
from clcluster.mixture.selfcheck_m_step import m_step_is_right
from clcluster.shards import Shard, Shards
from clcluster.shards.moments import column_moments

_MAX_PASSES = 3  # in one iteration, if the means move far
_FASTEST_CONVERGENCE = 3  # the change in the lower bound seldom shrinks by a larger factor in one iteration


@dataclass(frozen=True)
class EMResult:
    model: Model
    lower_bounds: list[float]
    converged: bool
    raw_covariances: Floats | None
    """Those of the last iteration, if there was one."""
    added: float | None = None
    """If no floor was needed, what was added to their diagonals to give the model's covariances."""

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
    """Expectation-maximisation on one set of rows, from any number of starts."""

    objective = "log-likelihood"

    def __init__(
        self,
        shards: Shards,
        form: CovarianceForm,
        reg_covar: float,
        dynamic_range: float | None,
        steps: RoundingSteps | None = None,
    ) -> None:
        """With `steps`, to which the columns were rounded, no component becomes much narrower than those."""
        self.shards, self.form = shards, form
        self.mean, self.variances = column_moments(shards)
        ridge = self.variances.mean() / dynamic_range / shards.table.mean_weight if dynamic_range else 0.0
        self.floor = CovarianceFloor(self.variances, steps, form, shards.dtype)
        self.m_step = MStep(form, self.floor, reg_covar, ridge, shards.table.n_rows)
        self._total: TotalCovariance | None = None

    def run(self, model: Model, max_iter: int, tol: float, report: Report, previous: float = -np.inf) -> EMResult:
        """Iterate until the lower bound, at first `previous`, changes by less than `tol`."""
        if max_iter == 0:
            return EMResult(model, [], False, None)
        bounds: list[float] = []
        change = np.inf

        def iterations_left() -> int:
            """A low estimate, which tells a device how far ahead it may work."""
            left = max_iter - len(bounds)
            if tol == 0:
                return left
            ratio = float(change) / float(tol)
            return min(left, 1 + int(math.log(max(1, ratio), _FASTEST_CONVERGENCE)) if ratio < math.inf else 2)

        for last in self._iterations(model, iterations_left):
            change, previous = abs(last.lower_bound - previous), last.lower_bound
            converged = bool(change < tol)
            bounds.append(previous)
            report(f"{self.objective} {previous:.5f}", len(bounds), len(bounds) if converged else max_iter)
            if converged or len(bounds) == max_iter:
                break
        added = self.m_step.reg_covar if last.regular else None
        return EMResult(last.model, bounds, converged, last.raw_covariances, added)

    def model_at(self, means: Floats, variance: float) -> Model:
        """A start with components of equal weight at `means`, and one variance in every direction."""
        form, (n_components, n_features) = self.form, means.shape
        factors = form.from_public(np.zeros(form.shape(n_components, n_features)), n_features)
        diagonals(factors)[:] = variance**-0.5
        return Model(np.full(n_components, 1 / n_components), means, factors)

    def _iterations(
        self, model: Model, iterations_left: Callable[[], int]
    ) -> Iterator[HostIteration | DeviceIteration]:
        """Endless. A lone device does whole iterations for as long as they are regular, and the host does the rest.

        An iteration is regular if no component needs repair: none is empty, or has a covariance below its floor.
        """
        shard, regular = self.shards.only_shard, True
        while True:
            sums = None
            if regular and shard and m_step_fits_device(shard, model) and m_step_is_right(shard, self.m_step, model):
                total = self._total_covariance(shard, model)
                model, sums = yield from iterate_on_device(shard, self.m_step, model, iterations_left, total)
            yield (iteration := self.host_iteration(model, model.means, sums))
            model, regular = iteration.model, iteration.regular

    def _total_covariance(self, shard: Shard, model: Model) -> TotalCovariance | None:
        if not difference_suits(shard, self.m_step, model, self.variances):
            return None
        self._total = self._total or TotalCovariance(shard, self.mean)
        return self._total

    def host_iteration(
        self, source: Model | InitialAssignment, means: Floats, known: engine.SufficientStatistics | None = None
    ) -> HostIteration:
        """The E-step of `source` on the shards, then the M-step on the host.

        The statistics are summed about `means`, a guess at the new ones, unless they are already `known`.
        """
        for _ in range(_MAX_PASSES):
            centres = means.astype(self.shards.dtype)
            sums, known = known or self.shards.sum(engine.accumulate, source, centres, self.form.full), None
            sums = self.m_step.complete(sums, centres)
            means, covariances, accurate = self.m_step.moments(sums, centres)
            if accurate:
                break
        return self.m_step.regularise(sums, means, covariances)
