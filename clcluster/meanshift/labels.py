"""Label rows with their nearest centre."""

import numpy as np
from numpy.typing import NDArray

from clcluster.meanshift.workspace import Workspace
from clcluster.nearest import NearestSearch
from clcluster.shards import Shard, Shards


def nearest_labels(shards: Shards, centres: NDArray[np.floating], reach: float | None = None) -> NDArray[np.int64]:
    """A row that is farther than `reach` from every centre gets -1."""
    labels = np.empty(shards.table.n_rows, np.int64)
    shards.each(_fill_labels, centres.astype(shards.dtype), reach, labels)
    return labels


def _fill_labels(shard: Shard, centres: NDArray[np.floating], reach: float | None, out: NDArray[np.int64]) -> None:
    session, search = shard.session, NearestSearch(shard, centres)
    work = Workspace(session, shard.dtype, shard.n_features)
    limit = () if reach is None else (session.write("centres", centres), min(reach, work.largest))
    for chunk in shard.chunks(session.profile.segments_per_launch(search.work_per_row, 4)):
        labels = search.labels(chunk)
        if limit:
            rows = (chunk.values, chunk.first_segment, chunk.n_rows, shard.n_features)
            work.run_each("disown", chunk.n_rows, *rows, *limit, labels)
        session.download(labels, np.int32, out[chunk.rows])
