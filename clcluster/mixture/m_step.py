"""The M-step: from a pass's statistics to the next model, in double precision on the host."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from clcluster.mixture.engine import SufficientStatistics
from clcluster.mixture.floor import CovarianceFloor
from clcluster.mixture.model import CovarianceForm, Floats, Model, diagonals, outer, per_component

EMPTY_COUNT = 1e-14
"""A component with less than this many rows' worth of responsibility is empty."""

MAX_MEAN_SHIFT = {4: 16, 8: 1e4}
"""Scatter summed about a centre loses digits as the mean moves from it. A squared move of more than this many
variances, by the bytes of a real, calls for another pass about the new mean."""


class Step(Protocol):
    @property
    def lower_bound(self) -> float:
        """The mean log-likelihood of the model that the step began with."""

    @property
    def model(self) -> Model: ...

    @property
    def raw_covariances(self) -> Floats:
        """The covariances before `reg_covar` and the floors."""

    @property
    def regular(self) -> bool:
        """Whether no component was empty or needed a floor."""


@dataclass(frozen=True)
class HostIteration:
    lower_bound: float
    model: Model
    raw_covariances: Floats
    regular: bool


@dataclass(frozen=True)
class MStep:
    """How statistics become a model."""

    form: CovarianceForm
    floor: CovarianceFloor
    reg_covar: float
    ridge: float
    """Added to the diagonal of each scatter."""
    n_rows: int

    def moments(self, sums: SufficientStatistics, centres: NDArray[np.floating]) -> tuple[Floats, Floats, bool]:
        """Each component's mean and covariance, and whether `centres` were near enough for them to hold."""
        counts = np.where(sums.counts < EMPTY_COUNT, np.inf, sums.counts)
        moves = sums.offsets / counts[:, None]
        means = centres + moves
        raw_covariances = sums.scatters / per_component(counts, sums.scatters) - outer(moves, self.form.full)
        far = moves**2 > MAX_MEAN_SHIFT[centres.itemsize] * (diagonals(raw_covariances) + self.reg_covar)
        return means, raw_covariances, not (far & (means.astype(centres.dtype) != centres)).any()

    def finish(self, sums: SufficientStatistics, means: Floats, raw_covariances: Floats) -> HostIteration:
        counts, empty = np.maximum(sums.counts, EMPTY_COUNT), sums.counts < EMPTY_COUNT
        diagonals(raw_covariances)[:] += self.ridge / counts[:, None]
        diagonals(raw_covariances)[empty] = self.floor.scales  # as wide as the data, it can win rows back
        raw_covariances = self.form.pool(raw_covariances, counts)
        factors, regular = self.floor.factors(raw_covariances, means, counts, self.reg_covar)
        model = Model(counts / counts.sum(), means, factors)
        return HostIteration(sums.log_likelihood / self.n_rows, model, raw_covariances, regular and not empty.any())
