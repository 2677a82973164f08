"""Lloyd's k-means, with the stopping rule of scikit-learn's KMeans."""

import numpy as np
from numpy.typing import NDArray

from clcluster.nearest.centres import Centres
from clcluster.nearest.fused import FusedAssign
from clcluster.nearest.search import NearestSearch
from clcluster.nearest.sums import LabelSums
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
    if FusedAssign.suits(shard, len(centres)):
        return FusedAssign(shard, Centres.of(centres)).sums().reshape(len(centres), -1)
    search = NearestSearch(shard, centres)
    sums = LabelSums(shard, search)
    for chunk in sums.chunks():
        sums.add(chunk, search.labels(chunk))
    return sums.totals.read().reshape(len(centres), -1)
