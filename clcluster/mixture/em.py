"""Expectation-maximisation: the shards sum, and the host updates the model in double precision."""

from dataclasses import dataclass

import numpy as np

from clcluster.mixture import engine
from clcluster.mixture.floor import Floor
from clcluster.mixture.model import Floats, Form, Model, diagonals, outer, per_component
from clcluster.mixture.responsibilities import Assignment
from clcluster.progress import Report
from clcluster.shards import Shards
from clcluster.shards.moments import column_moments

EMPTY = 1e-14
"""A component with less than this many rows' worth of responsibility is empty."""

# Scatter summed about a centre loses digits as the mean moves from it. A pass is repeated about the new
# means once a squared move exceeds this many variances, by the bytes of a real.
_FAR = {4: 16, 8: 1e4}
_MAX_PASSES = 3


@dataclass(frozen=True)
class Step:
    model: Model
    lower_bound: float
    """The mean log-likelihood of the model that the step began with."""
    spreads: Floats
    """The covariances before `reg_covar` and the floors."""


@dataclass(frozen=True)
class Run:
    model: Model
    lower_bounds: list[float]
    converged: bool
    spreads: Floats | None

    @property
    def lower_bound(self) -> float:
        return self.lower_bounds[-1] if self.lower_bounds else -np.inf


class EM:
    """What stays the same through every start and iteration on one set of rows."""

    def __init__(self, shards: Shards, form: Form, reg_covar: float, dynamic_range: float | None) -> None:
        self.shards, self.form, self.reg_covar = shards, form, reg_covar
        self.mean, self.variances = column_moments(shards)
        self.floor = Floor.for_data(self.variances, form, shards.dtype)
        self._ridge = (
            self.variances.mean() / dynamic_range / shards.table.mean_weight if dynamic_range else 0.0
        )

    def run(self, model: Model, max_iter: int, tol: float, report: Report, previous: float = -np.inf) -> Run:
        """Iterate until the lower bound, at first `previous`, changes by less than `tol`."""
        bounds: list[float] = []
        spreads, converged = None, False
        while len(bounds) < max_iter and not converged:
            step = self.step(model, model.means)
            converged = abs(step.lower_bound - previous) < tol
            model, previous, spreads = step.model, step.lower_bound, step.spreads
            bounds.append(previous)
            report(f"log-likelihood {previous:.5f}", len(bounds), len(bounds) if converged else max_iter)
        return Run(model, bounds, converged, spreads)

    def step(self, source: Model | Assignment, means: Floats) -> Step:
        """The model that the responsibilities of `source` give. `means` are a guess at its means."""
        dtype = self.shards.dtype
        for _ in range(_MAX_PASSES):
            centres = means.astype(dtype)
            sums = self.shards.sum(engine.accumulate, source, centres, self.form.full)
            counts, empty = np.maximum(sums.counts, EMPTY), sums.counts < EMPTY
            moves = sums.offsets / np.where(empty, np.inf, counts)[:, None]
            means = centres + moves
            spreads = sums.scatters / per_component(counts, sums.scatters) - outer(moves, self.form.full)
            far = moves**2 > _FAR[dtype.itemsize] * (
                diagonals(spreads) + self.floor.variances + self.reg_covar
            )
            if not (far.any() and (means.astype(dtype) != centres)[far].any()):
                break

        if self._ridge:
            diagonals(spreads)[:] += self._ridge / counts[:, None]
        if empty.any():  # such a component stays where it is, as wide as the data, and can win rows back
            spreads[empty] = 0
            diagonals(spreads)[empty] = self.floor.scales
        spreads = self.form.pool(spreads, counts)
        model = Model(counts / counts.sum(), means, self.floor.factors(spreads, self.reg_covar))
        return Step(model, sums.log_likelihood / self.shards.table.n_rows, spreads)

    def round_model(self, means: Floats, variance: float) -> Model:
        """Components of equal weight at `means`, with one variance in every direction."""
        n_components, n_features = means.shape
        weights = np.full(n_components, 1 / n_components)
        factors = np.zeros((n_components, n_features, n_features) if self.form.full else means.shape)
        diagonals(factors)[:] = variance**-0.5
        return Model(weights, means, self.form.pool(factors, weights))
