"""Label each row with its nearest centre, and measure distances.

A large search has two steps. The approximate argmin (approximate.py, fp16_filter.py) settles most rows by dot
products, and exact_argmin.cl settles the ambiguous rest by direct differences. A small search is all exact.
"""

from collections.abc import Iterator
from enum import IntEnum

import pyopencl as cl

from clcluster.nearest.approximate import approximate_argmin
from clcluster.nearest.centres import Centres
from clcluster.nearest.fp16_filter import FP16Filter
from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.nearest.row_major import COPY, copy_row_major
from clcluster.nearest.selfcheck import SearchCase
from clcluster.runtime import SEGMENT
from clcluster.runtime.kernel import Kernel
from clcluster.runtime.profile import ceil_div, power_of_two_above
from clcluster.runtime.totals import Totals
from clcluster.shards import Block, Shard
from clcluster.shards.blocks import arrange_rows
from clcluster.shards.selfcheck import checked


class _Task(IntEnum):
    """As in kernels_cl/nearest/exact_argmin.cl."""

    ALL = 0
    AMBIGUOUS = 1
    RUNNER_UP = 2


def _approximation_pays(shard: Shard, centres: Centres) -> bool:
    profile, limits, n_searches = shard.session.profile, NearestHeuristics.current(), shard.n_rows * centres.n_sets
    work = n_searches * centres.n_centres * shard.n_features
    if profile.gpu and n_searches < limits.approximate_min_rows_per_compute_unit * profile.compute_units:
        return False
    return centres.metric != "manhattan" and work >= limits.approximate_min_work


def _case(shard: Shard, centres: Centres, repeated: bool = False, row_major: bool = False) -> SearchCase:
    missing = any(block.has_missing for block in shard.held)
    return SearchCase.like(shard, centres, missing, _approximation_pays(shard, centres), row_major, NearestSearch)


class NearestSearch:
    """Sets of centres, ready on a shard's device. A label is exact, up to the rounding of differences.

    Labels are an int for each set and each row of a chunk, padding included, and are valid until the next call.
    Padding and all-NaN rows have -1.
    """

    @checked(_case)
    def __init__(self, shard: Shard, centres: Centres, repeated: bool = False, row_major: bool = False) -> None:
        """If it will be `repeated` on the same rows, a search may keep a packed copy of them. See row_major.py too."""
        self.row_major = copy_row_major(shard) if row_major else None
        self._shard, self._session, self.centres, self.values = shard, shard.session, centres, centres.buffer(shard)
        self._limits, pays = NearestHeuristics.current(), _approximation_pays(shard, centres)
        self._approx = approximate_argmin(shard, centres, self.values, repeated, self.row_major) if pays else None
        self.work_per_row = (1 if self._approx else 2) * centres.n_sets * centres.n_centres * (shard.n_features + 4)
        self.refresh_centres()

    def refresh_centres(self) -> None:
        """Call this whenever the buffer of the centres has changed."""
        shape = (self.centres.n_sets * self.centres.n_centres, self._shard.n_features)
        self._arranged = arrange_rows(self._session, "arranged centres", self.values, shape, self._shard.dtype)
        if self._approx:
            self._approx.refresh_centres()

    def chunks(self, scratch_per_row: int = 0) -> Iterator[Block]:
        """The shard's rows, in chunks that suit a search and a buffer of `scratch_per_row` bytes a row."""
        scratch_per_row = max(
            scratch_per_row, self.centres.n_sets * (self._approx.scratch_per_row if self._approx else 4)
        )
        n_segments = self._session.profile.segments_per_launch(self._shard.dtype, self.work_per_row, scratch_per_row)
        return self._shard.chunks(n_segments)

    def keep_rows(self, chunks: Iterator[Block]) -> None:
        """Make the packed copy now, if one is kept. A LaunchGraph that recorded the packing would do it each time."""
        if isinstance(self._approx, FP16Filter):
            self._approx.keep_rows(chunks)

    def release_copies(self) -> None:
        """Free the copies of the rows, for a call that goes on to other work. The search is then of no more use."""
        self._session.release(COPY, *(self._approx.kept_names if isinstance(self._approx, FP16Filter) else ()))

    def labels(self, chunk: Block) -> cl.Buffer:
        labels = self._labels_buffer("labels", chunk)
        if self._approx:
            self._approx.run(chunk, labels)
        self._exact(chunk, _Task.AMBIGUOUS if self._approx else _Task.ALL, labels, labels)
        return labels

    def runners_up(self, chunk: Block, labels: cl.Buffer) -> cl.Buffer:
        """Each row's nearest centre other than its label."""
        others = self._labels_buffer("runners-up", chunk)
        self._exact(chunk, _Task.RUNNER_UP, labels, others)
        return others

    def add_distances(self, chunk: Block, labels: cl.Buffer, totals: Totals) -> None:
        """Add, for each set, the weighted distances from labelled rows to their centres, and their weights."""
        if isinstance(self._approx, FP16Filter) and not chunk.has_missing:
            self._approx.add_distances(chunk, labels, totals)
            return
        n_sets, n_centres = self.centres.n_sets, self.centres.n_centres
        partials = self._session.buffer("distance sums", chunk.n_segments * n_sets * 2 * self._shard.dtype.itemsize)
        rows = (chunk.values, chunk.weights, chunk.first_segment, self._shard.n_features)
        kernel, groups = self._kernel("sum_distances", chunk), chunk.n_segments * n_sets
        kernel(self._session.queue, groups, *rows, self._arranged, n_centres, n_sets, labels, partials)
        totals.add(partials, chunk.n_segments, 2 * n_sets)

    def distances(self, chunk: Block) -> cl.Buffer:
        """From each row to each centre of the first set."""
        n_centres, kernel = self.centres.n_centres, self._kernel("distances", chunk)
        out = self._session.buffer("distances", ceil_div(chunk.n_rows, 4) * 4 * n_centres * self._shard.dtype.itemsize)
        team = self._team(kernel)
        groups = ceil_div(ceil_div(chunk.n_rows, 4) * team, kernel.group_size)
        kernel(self._session.queue, groups, *self._rows(chunk), self._arranged, n_centres, team, out)
        return out

    def _exact(self, chunk: Block, task: _Task, known: cl.Buffer, labels: cl.Buffer) -> None:
        centres, span = self.centres, self._limits.exact_max_rows_per_group
        kernel = self._kernel("exact_argmin", chunk, max_span=span)
        pitch, team = chunk.n_segments * SEGMENT, self._team(kernel)
        # Ambiguous rows are few, so a long span fills its batches of four; but every compute unit must have work.
        least = 4 * kernel.group_size // team
        while span > least and chunk.n_rows * centres.n_sets < 8 * span * self._session.profile.compute_units:
            span //= 2
        per_range = self._approx.centres_per_range if self._approx else centres.n_centres
        searched = (self._arranged, centres.n_centres, centres.ties_last, task, per_range)
        groups = (ceil_div(pitch, span), centres.n_sets)
        kernel(self._session.queue, groups, *self._rows(chunk), *searched, pitch, span, team, known, labels)

    def _team(self, kernel: Kernel) -> int:
        """How many work-items divide the centres among them: a power of two."""
        n_vectors = ceil_div(self.centres.n_centres, self._session.profile.vector_width(self._shard.dtype))
        return min(kernel.group_size, power_of_two_above(n_vectors))

    def _kernel(self, name: str, chunk: Block, **values: int) -> Kernel:
        variant = {"metric": self.centres.metric, "missing": chunk.has_missing}
        return self._session.kernel(f"nearest/{name}", self._shard.dtype, **variant, **values)

    def _rows(self, chunk: Block) -> tuple[cl.Buffer, int, int, int]:
        return chunk.values, chunk.first_segment, chunk.n_rows, self._shard.n_features

    def _labels_buffer(self, name: str, chunk: Block) -> cl.Buffer:
        return self._session.buffer(name, self.centres.n_sets * chunk.n_segments * SEGMENT * 4)
