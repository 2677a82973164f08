"""Label each row with its nearest centre, and measure distances."""

from collections.abc import Iterator
from enum import IntEnum

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.nearest.centres import Centres
from clcluster.nearest.screen import Screen
from clcluster.runtime import SEGMENT
from clcluster.runtime.kernel import Kernel
from clcluster.runtime.profile import ceil_div, power_of_two_above
from clcluster.runtime.totals import Totals
from clcluster.shards import Block, Shard
from clcluster.shards.blocks import arrange_rows

METRICS = {"euclidean", "cosine", "manhattan"}
_MAX_SPAN = 4 * SEGMENT
_WORK_WORTH_A_SCREEN = 1 << 24


class _Task(IntEnum):
    """As in kernels_cl/nearest/nearest.cl."""

    ALL = 0
    DOUBTFUL = 1
    RUNNER_UP = 2


class NearestSearch:
    """Sets of centres, ready on a shard's device. The winner is the truly nearest, up to the rounding of differences.

    Labels are an int for each set and each row of a chunk, padding included, and are valid until the next call.
    Padding and rows without values have -1.
    """

    def __init__(
        self, shard: Shard, centres: Centres | NDArray[np.floating], metric: str = "euclidean", ties_last: bool = False
    ) -> None:
        self.centres = centres = centres if isinstance(centres, Centres) else Centres.of(centres)
        self.values = centres.buffer(shard)
        self._shard, self._session, self._metric, self._ties_last = shard, shard.session, metric, ties_last
        self._screen = Screen(shard, centres, self.values, metric) if self._screening_pays() else None
        self.work_per_row = (1 if self._screen else 2) * centres.n_sets * centres.n_centres * (shard.n_features + 4)
        self.take_centres()

    def take_centres(self) -> None:
        """Call this whenever the buffer of the centres has changed."""
        shape = (self.centres.n_sets * self.centres.n_centres, self._shard.n_features)
        self._arranged = arrange_rows(self._session, "arranged centres", self.values, shape, self._shard.dtype)
        if self._screen:
            self._screen.take_centres()

    def _screening_pays(self) -> bool:
        """A screen takes two more builds, and on a GPU, many rows to fill it."""
        profile, n_searches = self._session.profile, self._shard.n_rows * self.centres.n_sets
        work = n_searches * self.centres.n_centres * self._shard.n_features
        filled = not profile.gpu or n_searches >= 32 * profile.compute_units
        return self._metric != "manhattan" and work >= _WORK_WORTH_A_SCREEN and filled

    def chunks(self, scratch_per_row: int = 0) -> Iterator[Block]:
        """The shard's rows, in parts that suit a search, and a buffer of `scratch_per_row` bytes a row."""
        scratch_per_row = max(scratch_per_row, 4 * self.centres.n_sets)
        return self._shard.chunks(self._session.profile.segments_per_launch(self.work_per_row, scratch_per_row))

    def labels(self, chunk: Block) -> cl.Buffer:
        labels = self._labels_buffer("labels", chunk)
        if self._screen:
            self._screen.run(chunk, labels)
        self._search(chunk, _Task.DOUBTFUL if self._screen else _Task.ALL, labels, labels)
        return labels

    def runners_up(self, chunk: Block, labels: cl.Buffer) -> cl.Buffer:
        """The nearest centre but for that of `labels`."""
        others = self._labels_buffer("runners-up", chunk)
        self._search(chunk, _Task.RUNNER_UP, labels, others)
        return others

    def add_distances(self, chunk: Block, labels: cl.Buffer, totals: Totals) -> None:
        """Add, for each set, the weighted distances from labelled rows to their centres, and their weights."""
        n_sets, n_centres = self.centres.n_sets, self.centres.n_centres
        parts = self._session.buffer("measured", chunk.n_segments * n_sets * 2 * self._shard.dtype.itemsize)
        rows = (chunk.values, chunk.weights, chunk.first_segment, self._shard.n_features)
        kernel = self._kernel("measure", chunk)
        kernel(self._session.queue, chunk.n_segments * n_sets, *rows, self._arranged, n_centres, n_sets, labels, parts)
        totals.add(parts, chunk.n_segments, 2 * n_sets)

    def distances(self, chunk: Block) -> cl.Buffer:
        """From each row to each centre of the first set."""
        n_centres, kernel = self.centres.n_centres, self._kernel("distances", chunk)
        out = self._session.buffer("distances", ceil_div(chunk.n_rows, 4) * 4 * n_centres * self._shard.dtype.itemsize)
        team = self._team(kernel)
        groups = ceil_div(ceil_div(chunk.n_rows, 4) * team, kernel.group_size)
        kernel(self._session.queue, groups, *self._rows(chunk), self._arranged, n_centres, team, out)
        return out

    def _search(self, chunk: Block, task: _Task, known: cl.Buffer, labels: cl.Buffer) -> None:
        kernel, centres = self._kernel("nearest", chunk, max_span=_MAX_SPAN), self.centres
        pitch, team = chunk.n_segments * SEGMENT, self._team(kernel)
        # Doubtful rows are usually few, so a long span fills its batches of four; but all units must have work.
        span, least = _MAX_SPAN, 4 * kernel.group_size // team
        while span > least and chunk.n_rows * centres.n_sets < 8 * span * self._session.profile.compute_units:
            span //= 2
        stretch = self._screen.stretch if self._screen else centres.n_centres
        searched = (self._arranged, centres.n_centres, self._ties_last, task, stretch)
        groups = (ceil_div(pitch, span), centres.n_sets)
        kernel(self._session.queue, groups, *self._rows(chunk), *searched, pitch, span, team, known, labels)

    def _team(self, kernel: Kernel) -> int:
        """The work-items that share out the centres: a power of two."""
        n_vectors = ceil_div(self.centres.n_centres, self._session.profile.vector_width(self._shard.dtype))
        return min(kernel.group_size, power_of_two_above(n_vectors))

    def _kernel(self, name: str, chunk: Block, **values: int) -> Kernel:
        variant = {"metric": self._metric, "missing": chunk.has_missing}
        return self._session.kernel(f"nearest/{name}", self._shard.dtype, **variant, **values)

    def _rows(self, chunk: Block) -> tuple[cl.Buffer, int, int, int]:
        return chunk.values, chunk.first_segment, chunk.n_rows, self._shard.n_features

    def _labels_buffer(self, name: str, chunk: Block) -> cl.Buffer:
        return self._session.buffer(name, self.centres.n_sets * chunk.n_segments * SEGMENT * 4)
