"""The weighted mean and variance of each column."""

import numpy as np
from numpy.typing import NDArray

from clcluster.runtime.profile import ceil_div
from clcluster.runtime.totals import Totals
from clcluster.shards.shard import Shard
from clcluster.shards.shards import Shards

_SEGMENTS_PER_GROUP = 16
_FAR = 100  # a squared shift of this many variances costs two digits


def column_moments(shards: Shards, weighted: bool = True) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Sums are taken about a row, and again about the mean if that row was far from it.

    Missing values are left out, and a column that has no others gives NaN.
    """
    weights = shards.table.weights
    mean = shards.take(np.array([0 if weights is None else weights.argmax()]))[0]
    for _ in range(2):
        centre = np.where(np.isnan(mean), 0, mean).astype(shards.dtype)
        sums = shards.sum(_sums_about, centre, shards.has_missing, weighted)
        counts = np.where(sums[2] > 0, sums[2], np.nan) if shards.has_missing else shards.table.n_rows
        shift, square = sums[:2] / counts
        mean, variance = centre + shift, np.maximum(square - shift**2, 0)
        if (shift**2 <= _FAR * variance).all():
            break
    return mean, variance


def column_counts(shards: Shards) -> NDArray[np.float64]:
    """How many values of each column are not missing."""
    if not shards.has_missing:
        return np.full(shards.table.n_features, float(shards.table.n_rows))
    return np.asarray(shards.sum(_sums_about, np.zeros(shards.table.n_features, shards.dtype), True, False)[2])


def _sums_about(shard: Shard, centre: NDArray[np.floating], missing: bool, weighted: bool) -> NDArray[np.float64]:
    session, n_features, n_sums = shard.session, shard.n_features, 2 + missing
    kernel = session.kernel("rows/moments", shard.dtype, missing=missing)
    totals, centre_buffer = Totals(session, shard.dtype, n_sums * n_features), session.write("centre", centre)
    for chunk in shard.chunks(session.profile.segments_per_launch(shard.dtype, 16 * n_features)):
        n_runs = ceil_div(chunk.n_segments, _SEGMENTS_PER_GROUP)
        partials = session.buffer("partials", n_runs * n_sums * n_features * shard.dtype.itemsize)
        rows = (chunk.values, chunk.weights, chunk.first_segment, chunk.n_segments, chunk.n_rows, weighted)
        kernel(session.queue, (n_features, n_runs), *rows, _SEGMENTS_PER_GROUP, centre_buffer, partials)
        totals.add(partials, n_runs, n_sums * n_features)
    return totals.read().reshape(n_sums, n_features)
