"""The SOM's tasks: one pass over one shard, giving sums that add up across shards, or rows of a result."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from clcluster.nearest import Centres, FusedAssign, LabelSums, Metric, NearestSearch
from clcluster.runtime.totals import Totals
from clcluster.shards import Shard


@dataclass(frozen=True)
class Maps:
    """Codebooks, and how a row chooses its unit."""

    centres: Centres
    metric: Metric

    def search(self, shard: Shard) -> NearestSearch:
        return NearestSearch(shard, self.centres, self.metric, ties_last=True)


class Epoch(Protocol):
    """A sweep over a shard, which can be queued again whenever the buffer of the codebooks has changed."""

    sums: Totals
    """It begins with those of the rows that each unit wins."""
    errors: Totals
    first_error: int
    """Where those of `survey` begin in `errors`."""
    per_wait: int
    """How many may be queued at a time."""

    def take_codebooks(self) -> None: ...

    def enqueue(self, labels_out: NDArray[np.int64] | None = None) -> None:
        """Queue the sweep, and fetch the first map's labels if they are wanted."""

    def read(self) -> NDArray[np.float64]:
        """The sweep's sums on the host: those of the units, and then those of `survey`."""


class LargeEpoch:
    first_error, per_wait = 0, 1

    def __init__(self, shard: Shard, maps: Maps, missing: bool) -> None:
        self._shard, self._search, self.errors = shard, maps.search(shard), _error_totals(shard, maps)
        self._adding = LabelSums(shard, self._search, missing)
        self.sums = self._adding.totals

    def take_codebooks(self) -> None:
        self._search.refresh_centres()

    def enqueue(self, labels_out: NDArray[np.int64] | None = None) -> None:
        self.errors.clear()
        self.sums.clear()
        for chunk in self._adding.chunks():
            labels = self._search.labels(chunk)
            self._search.add_distances(chunk, labels, self.errors)
            self._adding.add(chunk, labels)
            if labels_out is not None:
                self._shard.session.download(labels, np.int32, labels_out[chunk.rows])

    def read(self) -> NDArray[np.float64]:
        return np.concatenate([self.sums.read(), self.errors.read()])


class SmallEpoch:
    per_wait = 16

    def __init__(self, shard: Shard, maps: Maps, missing: bool) -> None:
        self._session, self._tally = (
            shard.session,
            FusedAssign(shard, maps.centres, maps.metric, True, missing),
        )
        self.sums = self.errors = Totals(shard.session, shard.dtype, self._tally.size)
        self.first_error = self._tally.n_sums

    def take_codebooks(self) -> None:
        """The kernel reads them where they are."""

    def enqueue(self, labels_out: NDArray[np.int64] | None = None) -> None:
        labels = self._tally.fill(self.sums)
        if labels_out is not None:
            self._session.download(labels, np.int32, labels_out)

    def read(self) -> NDArray[np.float64]:
        return self.sums.read()


def choose_epoch(shard: Shard, maps: Maps, missing: bool) -> Epoch:
    small = FusedAssign.suits(shard, maps.centres.n_centres, maps.centres.n_sets, missing)
    return (SmallEpoch if small else LargeEpoch)(shard, maps, missing)


def accumulate(
    shard: Shard, maps: Maps, missing: bool, labels_out: NDArray[np.int64] | None = None
) -> NDArray[np.float64]:
    """One sweep's sums, as `Epoch.read` gives them."""
    epoch = LargeEpoch(shard, maps, missing)
    epoch.enqueue(labels_out)
    return epoch.read()


def survey(shard: Shard, maps: Maps) -> NDArray[np.float64]:
    """For each map, the rows' weighted distances from their winners, and their weights."""
    search, errors = maps.search(shard), _error_totals(shard, maps)
    for chunk in search.chunks():
        search.add_distances(chunk, search.labels(chunk), errors)
    return errors.read()


def fill_labels(shard: Shard, maps: Maps, out: NDArray[np.int64]) -> None:
    search = maps.search(shard)
    for chunk in search.chunks():
        shard.session.download(search.labels(chunk), np.int32, out[chunk.rows])


def fill_distances(shard: Shard, maps: Maps, out: NDArray[np.floating]) -> None:
    search = maps.search(shard)
    for chunk in search.chunks(out.shape[1] * shard.dtype.itemsize):
        shard.session.download(search.distances(chunk), shard.dtype, out[chunk.rows])


def count_hits(shard: Shard, maps: Maps) -> NDArray[np.int64]:
    session, search, n_units = shard.session, maps.search(shard), maps.centres.n_centres
    kernel, hits = session.kernel("som/count_hits", shard.dtype), np.zeros(n_units, np.int64)
    for chunk in search.chunks():  # a chunk's counts fit in 32 bits
        counts = session.write("hits", np.zeros(n_units, np.uint32))
        kernel(session.queue, chunk.n_segments, search.labels(chunk), counts)
        hits += session.read(counts, n_units, np.uint32)
    return hits


def count_tears(shard: Shard, maps: Maps, neighbours: NDArray[np.int32]) -> NDArray[np.float64]:
    """The weight of the rows whose two nearest units are not neighbours, and that of all labelled rows."""
    session, search, totals = shard.session, maps.search(shard), Totals(shard.session, shard.dtype, 2)
    kernel, table = session.kernel("som/topographic_error", shard.dtype), session.write("neighbours", neighbours)
    for chunk in search.chunks():
        labels, parts = search.labels(chunk), session.buffer("parts", 2 * chunk.n_segments * shard.dtype.itemsize)
        winners = (labels, search.runners_up(chunk, labels))
        rows = (chunk.weights, chunk.first_segment)
        kernel(session.queue, chunk.n_segments, *rows, *winners, table, neighbours.shape[1], parts)
        totals.add(parts, chunk.n_segments, 2)
    return totals.read()


def _error_totals(shard: Shard, maps: Maps) -> Totals:
    return Totals(shard.session, shard.dtype, 2 * maps.centres.n_sets, "errors")
