"""Lloyd's k-means, with the stopping rules of scikit-learn's KMeans and its treatment of empty clusters."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.core.types import Doubles, Floats
from clcluster.nearest import row_major
from clcluster.nearest.centres import Centres, SearchScaling
from clcluster.nearest.fused import FusedAssign
from clcluster.nearest.relocation import relocated_means
from clcluster.nearest.search import NearestSearch
from clcluster.nearest.sums import LabelSums
from clcluster.runtime.launch_graph import LaunchGraph
from clcluster.runtime.profile import ceil_div
from clcluster.runtime.totals import Totals
from clcluster.shards import Block, Shard, Shards


class Lloyd:
    """One run from given centres. With one shard they stay on its device, unless a cluster falls empty."""

    def __init__(self, shards: Shards, start: Floats) -> None:
        self._shards, self._centres = shards, start.astype(shards.dtype)
        self._searched = Centres(self._centres, 1, len(start), SearchScaling.of_rows(shards), "euclidean", False)
        self._resident: _ResidentCentres | None = None
        self._fingerprint: list[int] = []
        self.n_iter, self.shift, self.labels_settled = 0, np.inf, False
        self.weights: Doubles = np.zeros(len(start))
        """Of the rows that each centre had in the last iteration, before any was relocated."""

    @property
    def centres(self) -> Doubles:
        return (self._resident.read() if self._resident else self._centres).astype(np.float64)

    def run(self, max_iter: int, tolerance: float, before_each: Callable[[Self], None] | None = None) -> Self:
        """Iterate until no label changes, or until the centres' squared moves add up to at most `tolerance`."""
        while self.n_iter < max_iter and not self.labels_settled and self.shift > tolerance:
            if before_each:
                before_each(self)
            fingerprint = self._step().tolist()
            self.labels_settled, self._fingerprint = fingerprint == self._fingerprint, fingerprint
            self.n_iter += 1
        if self._resident:
            self._resident.assignment.release_copies()
            self.searched()
        return self

    def searched(self) -> Centres:
        """The present centres, for a pass of the caller's own. That may take the buffers which held them."""
        self._centres, self._resident = self.centres.astype(self._shards.dtype), None
        return replace(self._searched, values=self._centres)

    def _step(self) -> NDArray[np.uint32]:
        if shard := self._shards.only_shard:
            self._resident = resident = self._resident or _ResidentCentres(shard, self.searched())
            self.shift, self.weights, fingerprint = resident.step()
            if not self.weights.all():
                self._centres, self._resident = resident.read_previous(), None
                self._update(resident.assignment.sums())
            return fingerprint
        each = self._shards.each(_assign, self.searched())
        self._update(np.sum([found.sums for found in each], axis=0))
        return np.asarray(np.sum([found.fingerprint for found in each], axis=0, dtype=np.uint32))

    def _update(self, sums: Doubles) -> None:
        searched, before = self.searched(), self.centres
        self.weights = sums[:, -1].copy()
        if self.weights.all():
            after = before + sums[:, :-1] / sums[:, -1:]
        else:
            after = relocated_means(self._shards, searched, before, sums)
        self._centres = after.astype(self._shards.dtype)
        self.shift = float(np.square(self._centres - before).sum())


class _Assigned(NamedTuple):
    sums: Doubles
    """For each centre, the sum of w (x - centre, 1) over the rows nearest to it."""
    fingerprint: NDArray[np.uint32]
    """Of the labels: see kernels_cl/nearest/hash_labels.cl."""


class _Assignment:
    """The first half of an iteration. It can be queued again whenever the buffer of the centres has changed."""

    def __init__(self, shard: Shard, centres: Centres, repeated: bool) -> None:
        self._shard, self._session, self._shape = shard, shard.session, (centres.n_centres, shard.n_features + 1)
        self._hash = shard.session.kernel("nearest/hash_labels", shard.dtype)
        self._fused = FusedAssign(shard, centres) if FusedAssign.suits(shard, centres) else None
        if self._fused:
            self.totals = Totals(shard.session, shard.dtype, self._fused.size)
        else:
            self._search = NearestSearch(shard, centres, repeated, repeated and row_major.pays(shard, centres))
            self._sums = LabelSums(shard, self._search)
            self._search.keep_rows(self._sums.chunks())
            self.totals = self._sums.totals
        self.fingerprint = shard.session.write("fingerprint", np.zeros(2, np.uint32))
        self.enqueue = LaunchGraph(shard.session, self._launch)

    def refresh_centres(self) -> None:
        if not self._fused:
            self._search.refresh_centres()

    def release_copies(self) -> None:
        if not self._fused:
            self._search.release_copies()

    def sums(self) -> Doubles:
        return self.totals.read(range(self._shape[0] * self._shape[1])).reshape(self._shape)

    def _launch(self) -> None:
        if self._fused:
            self._add_to_fingerprint(self._shard.held[0], self._fused.fill(self.totals))
            return
        self.totals.clear()
        for chunk in self._sums.chunks():
            labels = self._search.labels(chunk)
            self._sums.add(chunk, labels)
            self._add_to_fingerprint(chunk, labels)

    def _add_to_fingerprint(self, chunk: Block, labels: cl.Buffer) -> None:
        n_groups = min(chunk.n_segments, 16 * self._session.profile.compute_units)
        n_fours = ceil_div(chunk.n_rows, 4)
        self._hash(self._session.queue, n_groups, labels, n_fours, chunk.first_row % 2**32, self.fingerprint)


def _assign(shard: Shard, centres: Centres) -> _Assigned:
    assignment = _Assignment(shard, centres, repeated=False)
    assignment.enqueue()
    return _Assigned(assignment.sums(), shard.session.read(assignment.fingerprint, 2, np.uint32))


class _ResidentCentres:
    """Centres that a device moves. An iteration reads back only two numbers for each."""

    def __init__(self, shard: Shard, centres: Centres) -> None:
        self._session, self._dtype, self._shape = shard.session, shard.dtype, (centres.n_centres, shard.n_features)
        self._values = centres.buffer(shard)
        self._previous = shard.session.buffer(
            "previous centres", centres.n_centres * shard.n_features * shard.dtype.itemsize
        )
        self._outcomes = shard.session.buffer("moves", 2 * (centres.n_centres + 1) * shard.dtype.itemsize)
        self._move = shard.session.kernel("nearest/move_centres", shard.dtype)
        self.assignment = _Assignment(shard, replace(centres, values=self._values), repeated=True)

    def step(self) -> tuple[float, Doubles, NDArray[np.uint32]]:
        """Move the centres, and give their squared moves' sum, their weights and the labels' fingerprint."""
        (n_centres, n_features), totals = self._shape, self.assignment.totals.buffer
        self.assignment.enqueue()
        found = (self._previous, self._outcomes, self.assignment.fingerprint)
        self._move(self._session.queue, n_centres, self._values, n_features, totals, *found)
        self.assignment.refresh_centres()  # before the wait, after which the device is idle until the next launch
        outcomes = self._session.read(self._outcomes, (n_centres + 1, 2), self._dtype)
        shifts, weights = outcomes[:-1].astype(np.float64).T
        return float(shifts.sum()), weights, outcomes[-1].view(np.uint32)[:2]

    def read_previous(self) -> Floats:
        return self._session.read(self._previous, self._shape, self._dtype)

    def read(self) -> Floats:
        return self._session.read(self._values, self._shape, self._dtype)
