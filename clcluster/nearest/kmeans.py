"""Lloyd's k-means, with the stopping rule of scikit-learn's KMeans."""

import numpy as np
from numpy.typing import NDArray

from clcluster.nearest.search import NearestSearch
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.runtime.totals import Totals
from clcluster.shards import Shard, Shards

_MAX_ITER = 300
_TOLERANCE = 1e-4


def kmeans(shards: Shards, centres: NDArray[np.float64], mean_variance: float) -> NDArray[np.float64]:
    """Move the centres until their squared moves add up to little. A centre without rows stays."""
    for _ in range(_MAX_ITER):
        rounded = centres.astype(shards.dtype)
        sums = shards.sum(sum_by_nearest, rounded)
        offsets, counts = sums[:, :-1], sums[:, -1:]
        previous, centres = centres, rounded + offsets / np.where(counts > 0, counts, 1)
        if ((centres - previous) ** 2).sum() <= _TOLERANCE * mean_variance:
            break
    return centres


def sum_by_nearest(shard: Shard, centres: NDArray[np.floating]) -> NDArray[np.float64]:
    """For each centre, the sum of w (x - centre, 1) over the rows nearest to it."""
    session, profile = shard.session, shard.session.profile
    n_centres, n_columns = len(centres), shard.n_features + 1
    search, kernel = NearestSearch(shard, centres), session.kernel("nearest/sum_by_label", shard.dtype)
    centre_buffer = session.write("centres", centres.astype(shard.dtype))
    totals = Totals(session, shard.dtype, n_centres * n_columns)

    # A part is cleared and added up whole, so it needs several rows for each centre to pay.
    rows_per_part = max(256 if profile.gpu else 2048, round_up(2 * n_centres, 16))
    part_bytes = n_centres * n_columns * shard.dtype.itemsize
    scratch_per_row = max(4, ceil_div(part_bytes, rows_per_part))
    for chunk in shard.chunks(profile.segments_per_launch(search.work_per_row, scratch_per_row)):
        n_parts = ceil_div(chunk.n_rows, rows_per_part)
        parts = session.buffer("parts", n_parts * part_bytes)
        groups = ceil_div(n_parts * (n_columns if profile.gpu else 1), kernel.group_size)
        rows = (chunk.values, chunk.weights, chunk.first_segment, chunk.n_rows, shard.n_features)
        kernel(session.queue, groups, *rows, search.labels(chunk), centre_buffer, n_centres, rows_per_part, parts)
        totals.add(parts, n_parts, n_centres * n_columns)
    return totals.read().reshape(n_centres, n_columns)
