"""Score a mixture fairly on rounded and counted values, each of which stands for a cell and not for a point.

The density at a point rewards a component for being narrow, though the row could have lain anywhere in its cell.
The mean of the component's log-density over the cell does not. That gives the variational bound of uniform
dequantisation: a lower bound on the log of the cell's probability, less that of its volume.
"""

import numpy as np
from scipy.special import logsumexp

from clcluster.mixture.model import Floats, Model
from clcluster.mixture.rounding import RoundingSteps
from clcluster.shards import Shards

_MAX_ROWS, _MIN_ROWS, _MAX_VALUES = 4096, 256, 1 << 20  # of the sample
_NEGLIGIBLE = 1 / 200
"""What a column's cells cost a row where the deviation is three steps. This much is waived, so that finely rounded
values are scored exactly as continuous ones are."""


class RoundingCells:
    """The cells of a sample of rows."""

    def __init__(self, shards: Shards) -> None:
        table = shards.table
        rows = table.scattered_rows(max(_MIN_ROWS, min(_MAX_ROWS, _MAX_VALUES // table.n_features)))
        counts = np.ones(len(rows)) if table.weights is None else table.weights[rows] * table.mean_weight
        self._points, self._weights = shards.take(rows), counts / counts.sum()
        self.steps = RoundingSteps.of(self._points, counts, float(np.finfo(shards.dtype).eps))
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
