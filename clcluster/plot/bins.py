"""Counts every row into a grid, so that a picture's cost hardly grows with the rows and leaves none out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from clcluster.core.types import Floats, Integers
from clcluster.io.table import sampled_rows
from clcluster.plot.inputs import Clusters, finite_quantiles
from clcluster.summaries import Selection, extent, histograms

_REACH = 1.5  # how far beyond the bulk a row still stretches an axis, in lengths of the bulk
_MARGIN = 0.03


def _limits(column: Selection, sample: Floats, kept: Floats) -> tuple[float, float]:
    """An axis that holds the bulk of the values, the places `kept`, and all values that are not far beyond those."""
    ends = np.concatenate([finite_quantiles(sample, [0.01, 0.99]), kept[np.isfinite(kept)]])
    low, high = ends.min(), ends.max()
    reach = _REACH * (high - low) if high > low else np.finfo(np.float64).max / 4
    least, greatest = extent(column, low - reach, high + reach)
    low, high = min(low, least), max(high, greatest)
    margin = _MARGIN * (high - low) or abs(high) / 20 or 0.5
    return float(low - margin), float(high + margin)


@dataclass(frozen=True)
class Grid:
    """Equal bins over one or two features. A row beyond the limits counts in the nearest bin."""

    ends: Floats  # features x (low, high)
    side: int
    by_group: Any
    """Sparse, of groups x bins. The first feature runs fastest, and a last bin has the rows with a missing value."""
    n_beyond: int

    @classmethod
    def of(cls, points: Any, kept: Floats, groups: Integers | None = None, side: int | None = None) -> Self:
        """The limits hold the places `kept`. The bins along a `side` by default grow in number with the rows."""
        points = Selection.of(points)
        sample = points[sampled_rows(points.values)]
        ends = np.array([_limits(points.part(n, 1), sample[:, n], places) for n, places in enumerate(kept.T)])
        flat = len(ends) == 1
        usual = np.clip(2 * len(points) ** 0.4, 10, 200) if flat else np.clip(1.2 * len(points) ** 0.5, 150, 300)
        side, n_groups = side or int(usual), 1 if groups is None else int(groups.max()) + 1
        return cls(ends, side, *histograms(points, ends, side, groups, n_groups))

    @cached_property
    def counts(self) -> Integers:
        """Of all groups, in each bin."""
        return np.asarray(self.by_group.sum(axis=0)[:-1])

    @property
    def n_bins(self) -> int:
        return len(self.counts)

    def fractions(self, places: Floats) -> Floats:
        """How far along each axis these places are drawn."""
        return np.asarray((places - self.ends[:, 0]) / (self.ends[:, 1] - self.ends[:, 0])).clip(0, 1)

    def owners(self, clusters: Clusters) -> Integers:
        """For each bin, the cluster that has the greatest share of its own rows there: a rare one is not buried."""
        entries = self.by_group.tocoo()
        codes, places, counts = entries.row, entries.col, entries.data
        shares, greatest = counts / clusters.sizes[codes] * (codes != clusters.unassigned), np.zeros(self.n_bins + 1)
        np.maximum.at(greatest, places, shares)
        owners, won = np.zeros(self.n_bins + 1, np.intp), shares == greatest[places]
        owners[places[won]] = codes[won]
        return owners[:-1]
