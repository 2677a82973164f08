"""Counts every row into a grid, so that a picture's cost hardly grows with the rows and leaves none out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from clcluster.core.types import Floats, Integers
from clcluster.io.table import sampled_rows
from clcluster.plot.inputs import Clusters, finite_quantiles

_ROWS_AT_ONCE = 1 << 16
_REACH = 1.5  # how far beyond the bulk a row still stretches an axis, in lengths of the bulk
_MARGIN = 0.03


def _limits(column: Floats, kept: Floats) -> tuple[float, float]:
    """An axis that holds the bulk of the values, the places `kept`, and all values that are not far beyond those."""
    ends = finite_quantiles(column[sampled_rows(column[:, None])], [0.01, 0.99])
    ends = np.concatenate([ends, kept[np.isfinite(kept)]])
    low, high = ends.min(), ends.max()
    reach = _REACH * (high - low) if high > low else np.finfo(np.float64).max / 4
    near = (column >= low - reach) & (column <= high + reach)
    if near.any():
        inside = column if near.all() else column[near]
        low, high = min(low, inside.min()), max(high, inside.max())
    margin = _MARGIN * (high - low) or abs(high) / 20 or 0.5
    return float(low - margin), float(high + margin)


@dataclass(frozen=True)
class Grid:
    """Equal bins over one or two features. A row beyond the limits counts in the nearest bin."""

    ends: Floats  # features x (low, high)
    side: int
    places: Integers
    """Each row's bin, with the first feature running fastest; or `n_bins` if it has a missing value."""
    counts: Integers
    n_beyond: int

    @classmethod
    def of(cls, points: Floats, kept: Floats, side: int | None = None) -> Self:
        """The limits hold the places `kept`. The bins along a `side` by default grow in number with the rows."""
        ends = np.array([_limits(column, places) for column, places in zip(points.T, kept.T, strict=True)])
        flat = len(ends) == 1
        usual = np.clip(2 * len(points) ** 0.4, 10, 200) if flat else np.clip(1.2 * len(points) ** 0.5, 150, 300)
        side = side or int(usual)
        places, n_beyond = np.empty(len(points), np.int32), 0
        low, scale, strides = ends[:, :1], side / np.diff(ends), side ** np.arange(len(ends), dtype=np.float64)
        for start in range(0, len(points), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            with np.errstate(over="ignore"):
                steps = np.floor((points[rows].T - low) * scale)
            inside = steps.clip(0, side - 1)
            bins = (inside * strides[:, None]).sum(axis=0)
            missing = np.isnan(bins)
            n_beyond += int(np.count_nonzero((inside != steps).any(axis=0) & ~missing))
            places[rows] = np.where(missing, side ** len(ends), bins)
        return cls(ends, side, places, np.bincount(places, minlength=side ** len(ends) + 1)[:-1], n_beyond)

    @property
    def n_bins(self) -> int:
        return len(self.counts)

    def fractions(self, places: Floats) -> Floats:
        """How far along each axis these places are drawn."""
        return np.asarray((places - self.ends[:, 0]) / (self.ends[:, 1] - self.ends[:, 0])).clip(0, 1)

    def owners(self, clusters: Clusters) -> Integers:
        """For each bin, the cluster that has the greatest share of its own rows there: a rare one is not buried."""
        dtype = np.promote_types(np.int32, np.min_scalar_type(-len(clusters.sizes) * (self.n_bins + 1)))
        pairs, counts = np.unique(clusters.codes.astype(dtype) * (self.n_bins + 1) + self.places, return_counts=True)
        codes, places = np.divmod(pairs, self.n_bins + 1)
        shares, greatest = counts / clusters.sizes[codes] * (codes != clusters.unassigned), np.zeros(self.n_bins + 1)
        np.maximum.at(greatest, places, shares)
        owners, won = np.zeros(self.n_bins + 1, np.intp), shares == greatest[places]
        owners[places[won]] = codes[won]
        return owners[:-1]
