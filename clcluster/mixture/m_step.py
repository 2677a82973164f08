"""The M-step on the host: from sufficient statistics to the next model, in double precision."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clcluster.mixture.engine import SufficientStatistics
from clcluster.mixture.floor import CovarianceFloor
from clcluster.mixture.model import CovarianceForm, Floats, Model, diagonals, outer, per_component

EMPTY_COUNT = 1e-14
"""A component with less than this many rows' worth of responsibility is empty."""

MAX_MEAN_SHIFT = {4: 16, 8: 1e4}
"""Scatter summed about a centre loses digits as the mean moves from it. A squared shift of more than this many
variances, by the bytes of a real, calls for another pass about the new mean."""


@dataclass(frozen=True)
class HostIteration:
    lower_bound: float
    """The mean log-likelihood of the model that the iteration began with."""
    model: Model
    raw_covariances: Floats
    """The covariances before `reg_covar` and the floors."""
    regular: bool
    """Whether no component was empty or needed a floor."""


@dataclass(frozen=True)
class MStep:
    form: CovarianceForm
    floor: CovarianceFloor
    reg_covar: float
    ridge: float
    """Added to the diagonal of each scatter matrix, for `dynamic_range`."""
    n_rows: int

    def complete(self, sums: SufficientStatistics, centres: NDArray[np.floating]) -> SufficientStatistics:
        """The rows' statistics, with whatever else the next model rests on. In plain EM that is nothing."""
        return sums

    def model(self, counts: Floats, means: Floats, factors: Floats) -> Model:
        return Model(counts / counts.sum(), means, factors)

    def moments(self, sums: SufficientStatistics, centres: NDArray[np.floating]) -> tuple[Floats, Floats, bool]:
        """Each component's mean and covariance, and whether `centres` were near enough for those to be accurate."""
        counts = np.where(sums.counts < EMPTY_COUNT, np.inf, sums.counts)
        shifts = sums.offsets / counts[:, None]
        means = centres + shifts
        covariances = sums.scatters / per_component(counts, sums.scatters) - outer(shifts, self.form.full)
        far = shifts**2 > MAX_MEAN_SHIFT[centres.itemsize] * (diagonals(covariances) + self.reg_covar)
        return means, covariances, not (far & (means.astype(centres.dtype) != centres)).any()

    def regularise(self, sums: SufficientStatistics, means: Floats, covariances: Floats) -> HostIteration:
        """Apply the ridge, the covariance type, `reg_covar` and the floors to the result of `moments`."""
        counts, empty = np.maximum(sums.counts, EMPTY_COUNT), sums.counts < EMPTY_COUNT
        diagonals(covariances)[:] += self.ridge / counts[:, None]
        diagonals(covariances)[empty] = self.floor.scales  # as wide as the data, it can win rows back
        covariances = self.form.pool(covariances, counts)
        factors, regular = self.floor.factors(covariances, means, counts, self.reg_covar)
        model = self.model(counts, means, factors)
        return HostIteration(sums.log_likelihood / self.n_rows, model, covariances, regular and not empty.any())
