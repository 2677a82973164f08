"""What k-means does with an empty cluster: as in scikit-learn, it takes the row that lies farthest from its centre."""

import numpy as np
from numpy.typing import NDArray

from clcluster.core.types import Doubles
from clcluster.nearest.centres import Centres
from clcluster.nearest.passes import residuals
from clcluster.nearest.search import NearestSearch
from clcluster.runtime import SEGMENT
from clcluster.shards import Shard, Shards

_FAR_ROW = np.dtype([("row", np.int64), ("label", np.int64), ("square", np.float64)])


def relocated_means(shards: Shards, searched: Centres, centres: Doubles, sums: Doubles) -> Doubles:
    """The next centres, from each one's sum of w (x - centre, 1), where some have no rows.

    One that is still empty afterwards, for lack of distinct rows, is put on the heaviest.
    """
    offsets, weights, centres = sums[:, :-1].copy(), sums[:, -1].copy(), centres.copy()
    empty = np.flatnonzero(weights == 0)
    far = _farthest(np.concatenate(shards.each(_find_far_rows, searched, len(empty))), len(empty))
    if len(far) and far["square"][0] > 0:
        rows, given, takers = shards.take(far["row"]), shards.table.weights, empty[: len(far)]
        moved = np.ones(len(far)) if given is None else given[far["row"]].astype(shards.dtype).astype(np.float64)
        np.subtract.at(offsets, far["label"], moved[:, None] * (rows - centres[far["label"]]))
        np.subtract.at(weights, far["label"], moved)
        weights[weights <= 4 * np.finfo(shards.dtype).eps * sums[:, -1]] = 0  # all but the rounding has left
        centres[takers], weights[takers] = rows, moved
    centres += offsets / np.where(weights > 0, weights, 1)[:, None]
    centres[weights == 0] = centres[weights.argmax()]
    return centres


def _farthest(rows: NDArray[np.void], n: int) -> NDArray[np.void]:
    """The n farthest, in that order. Of equals, the first row comes first."""
    return rows[np.lexsort((rows["row"], -rows["square"]))[:n]]


def _find_far_rows(shard: Shard, centres: Centres, n: int) -> NDArray[np.void]:
    """The n farthest rows that have weight. Only the n segments with the largest residuals need be read."""
    session, search, found = shard.session, NearestSearch(shard, centres), [np.empty(0, _FAR_ROW)]
    for chunk in search.chunks(shard.dtype.itemsize):
        labels = search.labels(chunk)
        squares, of_segments = residuals(shard, search, chunk, labels)
        for first in (SEGMENT * np.argsort(-of_segments[:, 1], kind="stable")[:n]).tolist():
            rows = np.empty(SEGMENT, _FAR_ROW)
            rows["row"] = chunk.first_row + first + np.arange(SEGMENT)
            rows["label"] = session.read(labels, SEGMENT, np.int32, first=first)
            rows["square"] = session.read(squares, SEGMENT, shard.dtype, first=first)
            found.append(_farthest(rows[rows["square"] >= 0], n))
        found = [_farthest(np.concatenate(found), n)]
    return found[0]
