"""The counts behind a picture of density: equal bins over one column or two, for each group of rows."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from clcluster.core.types import Doubles, Floats, Integers
from clcluster.runtime import Session
from clcluster.summaries.selection import Selection, write_numbers

_ROWS_AT_ONCE = 1 << 16
_MOST_COUNTS = 1 << 25  # a device has one for each group and bin, and the host only those that are not 0


class Histograms(NamedTuple):
    counts: Any
    """A sparse array of groups x bins. The first column runs fastest, and a row with a missing value has a last bin."""
    n_beyond: int
    """The rows beyond the ends, each of which counts in the nearest bin."""


def extent(column: Selection, low: float, high: float) -> tuple[float, float]:
    """The least and the greatest of the values from `low` to `high`; or inf and -inf, if there is none."""
    with column.device(0) as session:
        if session is None:
            values = np.asarray(column)
            near = values[(values >= np.float64(low)) & (values <= np.float64(high))]
            return float(near.min(initial=np.inf)), float(near.max(initial=-np.inf))
        (shard, (position,)), dtype, found = column.shard(session), column.dtype, []
        kernel, most = session.kernel("summaries/extent", dtype), float(np.finfo(dtype).max)
        for block in shard.blocks():
            extents = session.buffer("extents", 2 * block.n_segments * dtype.itemsize)
            rows = (block.values, block.first_segment, block.n_rows, shard.n_features)
            kernel(session.queue, block.n_segments, *rows, position, max(low, -most), min(high, most), extents)
            found.append(session.read(extents, (block.n_segments, 2), dtype))
        least, greatest = np.vstack(found).T
        return float(least.min()), float(greatest.max())


def histograms(points: Selection, ends: Doubles, side: int, groups: Integers | None, n_groups: int) -> Histograms:
    """`ends` is columns x (low, high), and each column has `side` bins. `groups` has a number from 0 for each row."""
    shape = n_groups, side ** len(ends) + 1
    numbers = np.broadcast_to(np.int32(0), len(points)) if groups is None else groups
    if shape[0] * shape[1] <= _MOST_COUNTS:
        with points.device(4 * (shape[0] * shape[1] + 1)) as session:
            if session:
                return _on_device(session, points, ends, side, numbers, shape)
    bins, n_beyond = bins_of(np.asarray(points), ends, side)
    return Histograms(csr_array((np.ones(len(bins), np.int64), (numbers, bins)), shape=shape), n_beyond)


def bins_of(points: Floats, ends: Floats, side: int) -> tuple[Integers, int]:
    """By NumPy: each row's bin, and how many rows are beyond the ends."""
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
    return places, n_beyond


def _on_device(
    session: Session, points: Selection, ends: Doubles, side: int, groups: Integers, shape: tuple[int, int]
) -> Histograms:
    (shard, columns), dtype, n_counts = points.shard(session), points.dtype, shape[0] * shape[1]
    with np.errstate(over="ignore", under="ignore"):
        lows = ends[:, 0].clip(-np.finfo(dtype).max, np.finfo(dtype).max).astype(dtype)
        axes = np.column_stack([lows, ends[:, 0] - lows, side / np.diff(ends), 0 * lows]).astype(dtype)
    grid = (session.write("columns", np.array(columns, np.uint32)), len(columns), session.write("axes", axes), side)
    numbers = write_numbers(session, "groups", len(points), groups.__getitem__)
    counts = session.write("counts", np.zeros(n_counts + 1, np.uint32))
    kernel = session.kernel("summaries/count_bins", dtype)
    for block in shard.blocks():
        rows = (block.values, block.first_segment, block.n_rows, shard.n_features)
        kernel(session.queue, block.n_segments, *rows, *grid, numbers, block.first_row, n_counts, counts)
    found = session.read(counts, n_counts + 1, np.uint32)
    return Histograms(csr_array(found[:-1].reshape(shape), dtype=np.int64), int(found[-1]))
