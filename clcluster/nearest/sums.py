"""Sum the rows of each label in a fixed order, without atomics, so that results repeat bit for bit."""

from collections.abc import Iterator
from typing import Any

import pyopencl as cl

from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.nearest.search import NearestSearch
from clcluster.nearest.selfcheck import SumsCase
from clcluster.runtime import SEGMENT
from clcluster.runtime.profile import ceil_div, power_of_two_above, power_of_two_below, round_up
from clcluster.runtime.totals import Totals
from clcluster.shards import Block, Shard
from clcluster.shards.selfcheck import checked


def count_sums(n_features: int, missing: bool) -> int:
    """How many sums a LabelSums has for each centre."""
    return 2 * n_features if missing else n_features + 1


def _case(shard: Shard, search: NearestSearch, missing: bool = False) -> SumsCase:
    return SumsCase.like(shard, search.centres, missing, bool(search.row_major), NearestSearch, LabelSums)


class LabelSums:
    """For each set and centre, the sums of w (x - centre), and then of w: once, or for each feature if `missing`."""

    @checked(_case)
    def __init__(self, shard: Shard, search: NearestSearch, missing: bool = False) -> None:
        self._shard, self._session, self._search, self._missing = shard, shard.session, search, missing
        self._n_sets, self._n_centres, profile = search.centres.n_sets, search.centres.n_centres, shard.session.profile
        self._n_columns = count_sums(shard.n_features, missing)
        self._size = self._n_sets * self._n_centres * self._n_columns
        self._max_partials = max(1, profile.scratch_bytes // (self._size * shard.dtype.itemsize))
        self._limits, local_rows = NearestHeuristics.current(), profile.local_memory // (5 * shard.dtype.itemsize + 1)
        self._run = min(self._limits.max_rows_per_sort, power_of_two_below(local_rows))
        largest = min(16 // shard.dtype.itemsize * profile.group_size, power_of_two_below(profile.local_memory // 24))
        self._range_size = max(profile.group_size, min(largest, power_of_two_above(self._n_centres)))
        self._n_ranges = ceil_div(self._n_centres, self._range_size)
        self._layout: dict[str, Any] = {"run": self._run, "range_size": self._range_size}
        self.totals = Totals(shard.session, shard.dtype, self._size)

    def chunks(self) -> Iterator[Block]:
        members = 2 * self._n_ranges if self._search.row_major else 0
        return self._search.chunks(max(members, ceil_div(2 * self._n_sets * self._n_centres, self._run)))

    def add(self, chunk: Block, labels: cl.Buffer) -> None:
        on_gpu = self._add_members if self._search.row_major else self._add_sorted
        (on_gpu if self._session.profile.gpu else self._add_in_order)(chunk, labels)

    def _add_in_order(self, chunk: Block, labels: cl.Buffer) -> None:
        """On a CPU, one work-item adds consecutive rows into its own partial sums."""
        session, shard, max_rows = self._session, self._shard, self._limits.max_rows_per_partial
        rows = min(ceil_div(chunk.n_rows * self._n_sets, 4 * session.profile.compute_units), max_rows)
        # Partial sums are cleared and added up for every centre, so they need several rows a centre to pay.
        rows_per_partial = round_up(max(rows, 8 * self._n_centres, ceil_div(chunk.n_rows, self._max_partials)), 16)
        n_partials = ceil_div(chunk.n_rows, rows_per_partial)
        transposes = not self._missing and shard.n_features >= session.profile.vector_width(shard.dtype)
        kernel = session.kernel("nearest/sum_by_label", shard.dtype, transposes=transposes)
        partials = self._partials(n_partials)
        block = (chunk.values, chunk.weights, chunk.first_segment, chunk.n_rows, shard.n_features, self._n_columns)
        sets = (labels, chunk.n_segments * SEGMENT, self._search.values, self._n_centres, self._n_sets)
        kernel(session.queue, n_partials * self._n_sets, *block, *sets, rows_per_partial, partials)
        self.totals.add(partials, n_partials, self._size)

    def _add_sorted(self, chunk: Block, labels: cl.Buffer) -> None:
        """On a GPU, each run of rows is sorted by label, and a work-item adds the rows of its own labels."""
        session, profile, dtype = self._session, self._session.profile, self._shard.dtype
        add = session.kernel("nearest/sum_sorted", dtype, **self._layout, missing=self._missing)
        pitch, (n_runs, positions, ends) = chunk.n_segments * SEGMENT, self._sort(chunk, labels, lists_members=False)

        # There are only as many partial sums as fill the device, unless that would make them too long.
        n_groups = ceil_div(self._shard.n_features, 4) * self._n_sets * self._n_ranges
        items_per_label = max(1, add.group_size // power_of_two_above(self._n_centres))
        n_splits = min(items_per_label, power_of_two_below(self._max_partials))
        wanted = max(
            ceil_div(12 * profile.compute_units, n_groups), ceil_div(n_runs, self._limits.max_runs_per_partial)
        )
        runs_per_partial = ceil_div(n_runs, min(wanted, self._max_partials // n_splits))
        n_partials = ceil_div(n_runs, runs_per_partial)
        partials = self._partials(n_partials * n_splits)
        block = (chunk.values, chunk.weights, chunk.first_segment, pitch, self._shard.n_features, positions, ends)
        sets = (self._search.values, self._n_centres, self._n_sets)
        add(session.queue, (n_groups, n_partials), *block, *sets, runs_per_partial, n_splits, partials)
        self.totals.add(partials, n_partials * n_splits, self._size)

    def _add_members(self, chunk: Block, labels: cl.Buffer) -> None:
        """With a row-major copy, a work-item fetches the rows of its label where they lie."""
        session, n_features, limits = self._session, self._shard.n_features, self._limits
        add = session.kernel("nearest/sum_members", self._shard.dtype, **self._layout)
        n_runs, *lists = self._sort(chunk, labels, lists_members=True)
        n_items = self._n_centres * ceil_div(n_features, 4)
        filling = ceil_div(limits.row_major_items_per_compute_unit * session.profile.compute_units, n_items)
        wanted = max(filling, ceil_div(n_runs, limits.max_runs_per_partial))
        runs_per_partial = ceil_div(n_runs, min(wanted, self._max_partials))
        partials = self._partials(n_partials := ceil_div(n_runs, runs_per_partial))
        rows = (self._search.row_major, chunk.weights, chunk.first_segment * SEGMENT, n_runs, n_features)
        centres, groups = (self._search.values, self._n_centres), (ceil_div(n_items, add.group_size), n_partials)
        add(session.queue, groups, *rows, *lists, *centres, runs_per_partial, partials)
        self.totals.add(partials, n_partials, self._size)

    def _sort(self, chunk: Block, labels: cl.Buffer, lists_members: bool) -> tuple[int, cl.Buffer, cl.Buffer]:
        """The number of runs, and the two results of sort_labels.cl."""
        session, pitch, n_ranges = self._session, chunk.n_segments * SEGMENT, self._n_ranges
        n_runs = ceil_div(pitch, self._run)
        n_bytes = 2 * n_runs * n_ranges * self._run if lists_members else 4 * self._n_sets * pitch
        order = session.buffer("sorted positions", n_bytes)
        ends = session.buffer("label ends", self._n_sets * n_runs * self._n_centres * 2)
        sort = session.kernel("nearest/sort_labels", self._shard.dtype, **self._layout, lists_members=lists_members)
        sort(session.queue, (n_runs * n_ranges, self._n_sets), labels, pitch, self._n_centres, n_ranges, order, ends)
        return n_runs, order, ends

    def _partials(self, n_partials: int) -> cl.Buffer:
        return self._session.buffer("partials", n_partials * self._size * self._shard.dtype.itemsize)
