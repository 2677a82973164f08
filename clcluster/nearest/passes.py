"""Tasks that make one search of a shard. Each fills in its rows of a result, or gives a sum that adds up."""

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.core.types import Doubles
from clcluster.nearest.centres import Centres
from clcluster.nearest.search import NearestSearch
from clcluster.runtime import SEGMENT
from clcluster.shards import Block, Shard


def fill_labels(shard: Shard, centres: Centres, out: NDArray[np.int64]) -> None:
    search = NearestSearch(shard, centres)
    for chunk in search.chunks():
        shard.session.download(search.labels(chunk), np.int32, out[chunk.rows])


def fill_distances(shard: Shard, centres: Centres, out: NDArray[np.floating]) -> None:
    search = NearestSearch(shard, centres)
    for chunk in search.chunks(out.shape[1] * shard.dtype.itemsize):
        shard.session.download(search.distances(chunk), shard.dtype, out[chunk.rows])


def count_labels(shard: Shard, centres: Centres) -> NDArray[np.int64]:
    session, search, n_centres = shard.session, NearestSearch(shard, centres), centres.n_centres
    kernel, total = session.kernel("nearest/count_labels", shard.dtype), np.zeros(n_centres, np.int64)
    for chunk in search.chunks():  # a chunk's counts fit in 32 bits
        counts = session.write("label counts", np.zeros(n_centres, np.uint32))
        kernel(session.queue, chunk.n_segments, search.labels(chunk), counts)
        total += session.read(counts, n_centres, np.uint32)
    return total


def sum_inertia(shard: Shard, centres: Centres, labels_out: NDArray[np.int64] | None = None) -> float:
    """The weighted squared distances from the rows to their centres. It also fetches the labels, if they are wanted."""
    search, inertia = NearestSearch(shard, centres), 0.0
    for chunk in search.chunks(shard.dtype.itemsize):
        labels = search.labels(chunk)
        inertia += float(residuals(shard, search, chunk, labels)[1][:, 0].sum())
        if labels_out is not None:
            shard.session.download(labels, np.int32, labels_out[chunk.rows])
    return inertia


def residuals(shard: Shard, search: NearestSearch, chunk: Block, labels: cl.Buffer) -> tuple[cl.Buffer, Doubles]:
    """Each row's squared distance to its centre, on the device; and each segment's weighted sum and largest."""
    session, dtype = shard.session, shard.dtype
    squares = session.buffer("residuals", chunk.n_segments * SEGMENT * dtype.itemsize)
    partials = session.buffer("distance sums", chunk.n_segments * 2 * dtype.itemsize)
    rows = (chunk.values, chunk.weights, chunk.first_segment, shard.n_features)
    kernel = session.kernel("nearest/residuals", dtype)
    kernel(session.queue, chunk.n_segments, *rows, search.values, labels, squares, partials)
    return squares, session.read(partials, (chunk.n_segments, 2), dtype).astype(np.float64)
