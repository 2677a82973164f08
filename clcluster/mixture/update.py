"""The M-step: from a pass's statistics to the next model, in double precision on the host."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from clcluster.mixture.engine import Statistics
from clcluster.mixture.floor import Floor
from clcluster.mixture.model import Floats, Form, Model, diagonals, outer, per_component

EMPTY = 1e-14
"""A component with less than this many rows' worth of responsibility is empty."""

FAR = {4: 16, 8: 1e4}
"""Scatter summed about a centre loses digits as the mean moves from it. A squared move of more than this many
variances, by the bytes of a real, calls for another pass about the new mean."""


class Step(Protocol):
    @property
    def lower_bound(self) -> float:
        """The mean log-likelihood of the model that the step began with."""

    @property
    def model(self) -> Model: ...

    @property
    def spreads(self) -> Floats:
        """The covariances before `reg_covar` and the floors."""

    @property
    def routine(self) -> bool:
        """Whether no component was empty or needed a floor."""


@dataclass(frozen=True)
class HostStep:
    lower_bound: float
    model: Model
    spreads: Floats
    routine: bool


@dataclass(frozen=True)
class Rule:
    """How statistics become a model."""

    form: Form
    floor: Floor
    reg_covar: float
    ridge: float
    """Added to the diagonal of each scatter."""
    n_rows: int

    def moments(self, sums: Statistics, centres: NDArray[np.floating]) -> tuple[Floats, Floats, bool]:
        """Each component's mean and covariance, and whether `centres` were near enough for them to hold."""
        counts = np.where(sums.counts < EMPTY, np.inf, sums.counts)
        moves = sums.offsets / counts[:, None]
        means = centres + moves
        spreads = sums.scatters / per_component(counts, sums.scatters) - outer(moves, self.form.full)
        far = moves**2 > FAR[centres.itemsize] * (diagonals(spreads) + self.reg_covar)
        return means, spreads, not (far & (means.astype(centres.dtype) != centres)).any()

    def finish(self, sums: Statistics, means: Floats, spreads: Floats) -> HostStep:
        counts, empty = np.maximum(sums.counts, EMPTY), sums.counts < EMPTY
        diagonals(spreads)[:] += self.ridge / counts[:, None]
        diagonals(spreads)[empty] = self.floor.scales  # as wide as the data, it can win rows back
        spreads = self.form.pool(spreads, counts)
        factors, regular = self.floor.factors(spreads, means, counts, self.reg_covar)
        model = Model(counts / counts.sum(), means, factors)
        return HostStep(sums.log_likelihood / self.n_rows, model, spreads, regular and not empty.any())
