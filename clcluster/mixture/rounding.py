"""Find the steps between the values of rounded and counted columns, so that a search does not take values for clusters.

A component that sits on one value of such a column has a huge density there, and every criterion would buy one for
each value. So a search keeps components from becoming much narrower than the steps (floor.py), and scores each value
as the whole cell that it stands for (RoundingCells). A step may change along its column, as in log counts.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import logsumexp

from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.mixture.model import Floats, Model
from clcluster.shards import Shards

_LOWEST_FLOOR, _HIGHEST_FLOOR = 1 / 5, 1 / 2
"""A component's least variance, in squared steps. At 1 / 2, there is nothing to gain from sitting on one value, and low
counts seldom split. But a yes/no column's whole variance is 1 / 4 at most, so groups in it need a floor below that."""
_FLOOR_FRACTION = 0.1  # between those, the floor is this fraction of the column's variance, so groups still fit

_NOISE = 1e-12  # of a column's typical size: values this close differ only by arithmetic, as 0.1 + 0.2 and 0.3 do
_MAX_LONE = 0.25  # lone values between two repeated ones are ignored if they are under this fraction of the rarer
_WINDOW = 5  # the median of this many gaps passes over the two short ones that an imputed value makes
_STEEPEST = 4  # an outermost gap over this many times the next leads to a sentinel; roots of counts reach 2.4
_FEW_VALUES = 8  # more than these show their spacing even if it is uneven
_WIDEST_CODE = 4  # the gap between two codes, such as -1 and 1 or a standardised flag, is seldom wider
_ALIKE = 0.01  # gaps that differ by this fraction are the same, but for the precision's rounding

_MAX_ROWS, _MIN_ROWS, _MAX_VALUES = 4096, 256, 1 << 20  # of RoundingCells' sample
_NEGLIGIBLE = 1 / 200
"""What a column's cells cost a row where the deviation is three steps. This much is waived, so that finely rounded
values are scored exactly as continuous ones are."""


class RoundingSteps:
    """Estimated from a sample of rows, each of which occurs `counts` times, and was rounded to `epsilon`."""

    def __init__(self, rows: Floats, counts: Floats, epsilon: float) -> None:
        # For each column that is not continuous: ascending positions, and the step at each.
        self._columns: dict[int, tuple[Floats, Floats]] = {}
        self.floors = np.zeros(rows.shape[1])  # a component's least variance, in squared steps
        self.largest = np.zeros(rows.shape[1])
        for column, values in enumerate(rows.T):
            if found := _steps(*_distinct(values, counts, epsilon)):
                self._columns[column] = found
                self.floors[column], self.largest[column] = _floor(values, counts, found[1]), found[1].max()

    def at(self, points: Floats) -> Floats:
        """The step of each column near each point, or 0."""
        steps = np.zeros(points.shape)
        for column, (positions, sizes) in self._columns.items():
            steps[:, column] = np.interp(points[:, column], positions, sizes)
        return steps


def _floor(column: Floats, counts: Floats, steps: Floats) -> float:
    """Uneven steps get the lowest floor, since the step at a component's mean is too wide for one of its sides."""
    step = steps.min()
    if np.median(steps) > (1 + _ALIKE) * step:
        return _LOWEST_FLOOR
    variance = np.average(((column - np.average(column, weights=counts)) / step) ** 2, weights=counts)
    return float(np.clip(_FLOOR_FRACTION * variance, _LOWEST_FLOOR, _HIGHEST_FLOOR))


def _distinct(column: Floats, counts: Floats, epsilon: float) -> tuple[Floats, Floats]:
    """The ascending values, and how often each occurs."""
    order = np.argsort(column)
    values = column[order]
    noise = np.maximum(epsilon / 2 * np.abs(values), _NOISE * np.median(np.abs(values)))
    firsts = np.flatnonzero(np.diff(values, prepend=-np.inf) > noise)
    return values[firsts], np.add.reduceat(counts[order], firsts)


def _steps(values: Floats, counts: Floats) -> tuple[Floats, Floats] | None:
    """The running median of the gaps between neighbouring repeated values, at the middle of each.

    It follows gaps that shrink or grow steadily, and passes over a single wide one, which lies between groups.
    """
    repeated = np.flatnonzero(counts >= 2)
    lower, upper = repeated[:-1], repeated[1:]
    neighbours = upper - lower - 1 < _MAX_LONE * np.minimum(counts[lower], counts[upper])
    if not neighbours.any() or counts[repeated].sum() < MixtureHeuristics.current().rounded_min_repeats * counts.sum():
        return None
    lower, upper = lower[neighbours], upper[neighbours]
    gaps = values[upper] - values[lower]
    positions = values[lower] + gaps / 2
    if len(gaps) < _FEW_VALUES:
        # A few values far apart and on no grid, such as 0 and 100 or 0, 7 and 30, are likelier groups than steps.
        alone = np.isclose(gaps[:, None], gaps, rtol=_ALIKE, atol=0).sum(axis=1) == 1
        gaps[alone & (gaps > _WIDEST_CODE)] = gaps[~alone].min() if not alone.all() else 1
    if len(gaps) > 1:
        outer, inner = gaps[[0, -1]], gaps[[1, -2]]
        gaps[[0, -1]] = np.where(outer > _STEEPEST * inner, inner, outer)
    return positions, np.median(sliding_window_view(np.pad(gaps, _WINDOW // 2, "edge"), _WINDOW), axis=1)


class RoundingCells:
    """The cells of a sample of rows, by which a mixture is scored fairly.

    The density at a point rewards a component for being narrow, though the row could have lain anywhere in its cell.
    The mean of the component's log-density over the cell does not. That gives the variational bound of uniform
    dequantisation: a lower bound on the log of the cell's probability, less that of its volume.
    """

    def __init__(self, shards: Shards) -> None:
        table = shards.table
        rows = table.scattered_rows(max(_MIN_ROWS, min(_MAX_ROWS, _MAX_VALUES // table.n_features)))
        counts = np.ones(len(rows)) if table.weights is None else table.weights[rows] * table.mean_weight
        self._points, self._weights = shards.take(rows), counts / counts.sum()
        self.steps = RoundingSteps(self._points, counts, float(np.finfo(shards.dtype).eps))
        widths = self.steps.at(self._points)
        # A cell reaches half way to the next value on either side, so uneven steps move its centre off its value.
        below, above = self.steps.at(self._points - widths / 2), self.steps.at(self._points + widths / 2)
        self._centres, self._variances = self._points + (above - below) / 4, widths**2 / 12

    def matter_to(self, model: Model) -> bool:
        """Whether any component is narrow enough to tell a cell from a point."""
        return bool((_precisions(model) * self._variances.max(axis=0) / 2 > _NEGLIGIBLE).any())

    def score(self, model: Model) -> float:
        """The mean log-likelihood of the cells."""
        costs = [np.maximum(self._variances * own / 2 - _NEGLIGIBLE, 0).sum(axis=1) for own in _precisions(model)]
        return float(logsumexp(_log_densities(model, self._centres) - costs, axis=0) @ self._weights)

    def correction(self, model: Model) -> float:
        """What turns the mean log-likelihood of points into that of their cells."""
        if not self.matter_to(model):
            return 0.0
        return self.score(model) - float(logsumexp(_log_densities(model, self._points), axis=0) @ self._weights)


def _precisions(model: Model) -> Floats:
    """The diagonal of each precision matrix."""
    diagonals: Floats = np.square(model.factors).sum(axis=2) if model.full else np.square(model.factors)
    return diagonals


def _log_densities(model: Model, points: Floats) -> Floats:
    """Of each component, times its weight: (components, points)."""
    factors = np.broadcast_to(model.factors, (len(model.means), *model.factors.shape[1:]))
    whiten = np.matmul if model.full else np.multiply
    distances = [
        np.square(whiten(points - mean, factor)).sum(axis=1) for mean, factor in zip(model.means, factors, strict=True)
    ]
    logs: Floats = model.log_constants[:, None] - np.array(distances) / 2
    return logs
