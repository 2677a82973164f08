"""The passes over one shard that find BMUs. Each gives sums that add up across shards, or rows of a result."""

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.nearest import Centres, FusedAssign, LabelSums, NearestSearch
from clcluster.runtime.totals import Totals
from clcluster.shards import Shard
from clcluster.som.heuristics import SOMHeuristics


class BMUPass:
    """The first step of an epoch: finds each row's BMU, and sums the rows of each unit and the quantisation errors.

    It can be queued again, after `refresh_codebooks`, whenever the buffer of the codebooks has changed.
    """

    error_offset, epochs_per_wait = 0, 1
    bmus: cl.Buffer | None
    """Those of every map, after a pass that took all the rows in one chunk."""

    def __init__(self, shard: Shard, maps: Centres, missing: bool, repeated: bool = True) -> None:
        self._shard, self._search, self.errors = shard, NearestSearch(shard, maps, repeated), _error_totals(shard, maps)
        self._unit_sums = LabelSums(shard, self._search, missing)
        self.sums = self._unit_sums.totals
        self._search.keep_rows(self._unit_sums.chunks())

    def refresh_codebooks(self) -> None:
        self._search.refresh_centres()

    def enqueue(self, labels_out: NDArray[np.int64] | None = None) -> None:
        """Queue the pass, and fetch the first map's BMUs if they are wanted."""
        self.errors.clear()
        self.sums.clear()
        for chunk in self._unit_sums.chunks():
            bmus = self._search.labels(chunk)
            self._search.add_distances(chunk, bmus, self.errors)
            self._unit_sums.add(chunk, bmus)
            self.bmus = bmus if chunk.n_rows == self._shard.n_rows else None
            if labels_out is not None:
                self._shard.session.download(bmus, np.int32, labels_out[chunk.rows])


class FusedBMUPass:
    """A small job's BMUPass, in one launch. The errors share the buffer of the sums, from `error_offset` on."""

    def __init__(self, shard: Shard, maps: Centres, missing: bool) -> None:
        self._session = shard.session
        self._fused = FusedAssign(shard, maps, missing)
        self.sums = self.errors = Totals(shard.session, shard.dtype, self._fused.size)
        self.error_offset, self.epochs_per_wait = self._fused.n_sums, SOMHeuristics.current().fused_epochs_per_wait

    def refresh_codebooks(self) -> None:
        """The kernel reads them where they are."""

    def enqueue(self, labels_out: NDArray[np.int64] | None = None) -> None:
        self.bmus = self._fused.fill(self.sums)
        if labels_out is not None:
            self._session.download(self.bmus, np.int32, labels_out)


def accumulate(
    shard: Shard, maps: Centres, missing: bool, labels_out: NDArray[np.int64] | None = None
) -> NDArray[np.float64]:
    """The units' sums from one BMUPass, and then those of `sum_quantization_errors`."""
    bmu_pass = BMUPass(shard, maps, missing, repeated=False)
    bmu_pass.enqueue(labels_out)
    return np.concatenate([bmu_pass.sums.read(), bmu_pass.errors.read()])


def sum_quantization_errors(shard: Shard, maps: Centres) -> NDArray[np.float64]:
    """For each map, the rows' weighted distances from their BMUs, and their weights."""
    search, errors = NearestSearch(shard, maps), _error_totals(shard, maps)
    for chunk in search.chunks():
        search.add_distances(chunk, search.labels(chunk), errors)
    return errors.read()


def sum_topographic_errors(shard: Shard, maps: Centres, neighbours: NDArray[np.int32]) -> NDArray[np.float64]:
    """The weight of the rows whose BMU and second BMU are not neighbours, and that of all labelled rows."""
    session, search, totals = shard.session, NearestSearch(shard, maps), Totals(shard.session, shard.dtype, 2)
    kernel, table = session.kernel("som/topographic_error", shard.dtype), session.write("neighbours", neighbours)
    for chunk in search.chunks():
        bmus, partials = search.labels(chunk), session.buffer("partials", 2 * chunk.n_segments * shard.dtype.itemsize)
        best_two = (bmus, search.runners_up(chunk, bmus))
        rows = (chunk.weights, chunk.first_segment)
        kernel(session.queue, chunk.n_segments, *rows, *best_two, table, neighbours.shape[1], partials)
        totals.add(partials, chunk.n_segments, 2)
    return totals.read()


def _error_totals(shard: Shard, maps: Centres) -> Totals:
    return Totals(shard.session, shard.dtype, 2 * maps.n_sets, "errors")
