"""Sum the rows that each centre wins, in a fixed order."""

from collections.abc import Iterator

import pyopencl as cl

from clcluster.nearest.search import NearestSearch
from clcluster.runtime import SEGMENT
from clcluster.runtime.profile import ceil_div, power_of_two_above, power_of_two_below, round_up
from clcluster.runtime.totals import Totals
from clcluster.shards import Block, Shard

_MAX_RUN = 2048  # rows that a GPU sorts at a time
# Within a part, sums are not compensated.
_MAX_ROWS_PER_PART = 4096
_MAX_RUNS_PER_PART = 64


def count_sums(n_features: int, missing: bool) -> int:
    """How many sums a LabelSums has for each centre."""
    return 2 * n_features if missing else n_features + 1


class LabelSums:
    """For each set and centre, the sums of w (x - centre), and then of w: once, or for each feature if `missing`."""

    def __init__(self, shard: Shard, search: NearestSearch, missing: bool = False) -> None:
        self._shard, self._session, self._search, self._missing = shard, shard.session, search, missing
        self._n_sets, self._n_centres, profile = search.centres.n_sets, search.centres.n_centres, shard.session.profile
        self._n_columns = count_sums(shard.n_features, missing)
        self._size = self._n_sets * self._n_centres * self._n_columns
        self._max_parts = max(1, profile.scratch_bytes // (self._size * shard.dtype.itemsize))
        self._run = min(_MAX_RUN, power_of_two_below(profile.local_memory // (5 * shard.dtype.itemsize + 1)))
        self.totals = Totals(shard.session, shard.dtype, self._size)

    def chunks(self) -> Iterator[Block]:
        return self._search.chunks(ceil_div(2 * self._n_sets * self._n_centres, self._run))

    def add(self, chunk: Block, labels: cl.Buffer) -> None:
        (self._add_sorted if self._session.profile.gpu else self._add_in_order)(chunk, labels)

    def _add_in_order(self, chunk: Block, labels: cl.Buffer) -> None:
        # A part is cleared and added up whole, so it needs several rows for each centre to pay.
        rows = min(ceil_div(chunk.n_rows * self._n_sets, 4 * self._session.profile.compute_units), _MAX_ROWS_PER_PART)
        rows_per_part = round_up(max(rows, 8 * self._n_centres, ceil_div(chunk.n_rows, self._max_parts)), 16)
        n_parts = ceil_div(chunk.n_rows, rows_per_part)
        parts, kernel = self._parts(n_parts), self._session.kernel("nearest/sum_by_label", self._shard.dtype)
        block = (
            chunk.values,
            chunk.weights,
            chunk.first_segment,
            chunk.n_rows,
            self._shard.n_features,
            self._n_columns,
        )
        sets = (labels, chunk.n_segments * SEGMENT, self._search.values, self._n_centres, self._n_sets)
        kernel(self._session.queue, n_parts * self._n_sets, *block, *sets, rows_per_part, parts)
        self.totals.add(parts, n_parts, self._size)

    def _add_sorted(self, chunk: Block, labels: cl.Buffer) -> None:
        session, profile, dtype = self._session, self._session.profile, self._shard.dtype
        largest = min(16 // dtype.itemsize * profile.group_size, power_of_two_below(profile.local_memory // 24))
        range_size = max(profile.group_size, min(largest, power_of_two_above(self._n_centres)))
        layout = {"run": self._run, "range_size": range_size}
        sort = session.kernel("nearest/sort_labels", dtype, **layout)
        add = session.kernel("nearest/sum_sorted", dtype, **layout, missing=self._missing)

        pitch, n_ranges = chunk.n_segments * SEGMENT, ceil_div(self._n_centres, range_size)
        n_runs = ceil_div(pitch, self._run)
        places = session.buffer("places of rows", self._n_sets * pitch * 4)
        ends = session.buffer("ends of labels", self._n_sets * n_runs * self._n_centres * 2)
        sort(session.queue, (n_runs * n_ranges, self._n_sets), labels, pitch, self._n_centres, n_ranges, places, ends)

        # There are only as many parts as fill the device, unless that would make them too long.
        n_groups = ceil_div(self._shard.n_features, 4) * self._n_sets * n_ranges
        shares = min(max(1, add.group_size // power_of_two_above(self._n_centres)), power_of_two_below(self._max_parts))
        wanted = max(ceil_div(12 * profile.compute_units, n_groups), ceil_div(n_runs, _MAX_RUNS_PER_PART))
        runs_per_part = ceil_div(n_runs, min(wanted, self._max_parts // shares))
        n_parts = ceil_div(n_runs, runs_per_part)
        parts = self._parts(n_parts * shares)
        block = (chunk.values, chunk.weights, chunk.first_segment, pitch, self._shard.n_features, places, ends)
        sets = (self._search.values, self._n_centres, self._n_sets)
        add(session.queue, (n_groups, n_parts), *block, *sets, runs_per_part, shares, parts)
        self.totals.add(parts, n_parts * shares, self._size)

    def _parts(self, n_parts: int) -> cl.Buffer:
        return self._session.buffer("parts", n_parts * self._size * self._shard.dtype.itemsize)
