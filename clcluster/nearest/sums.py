"""Sum the rows that each centre wins."""

import pyopencl as cl

from clcluster.nearest.screen import TUNE
from clcluster.nearest.search import NearestSearch
from clcluster.runtime import SEGMENT
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.runtime.totals import Totals
from clcluster.shards import Block, Shard

_MAX_ROWS_PER_PART = 4096  # within a part, sums are not compensated
_MIN_LOCAL_PARTS = 2


class LabelSums:
    """For each set and centre, the sums of w (x - centre), and then of w: once, or for each feature if `missing`."""

    def __init__(self, shard: Shard, search: NearestSearch, missing: bool = False) -> None:
        self._shard, self._search, profile = shard, search, shard.session.profile
        self.n_columns = 2 * shard.n_features if missing else shard.n_features + 1
        self._part_size = search.centres.n_centres * self.n_columns
        self.totals = Totals(shard.session, shard.dtype, search.centres.n_sets * self._part_size)

        # Small tables are kept in local memory, several to a work-group.
        capacity = (profile.local_memory - 1024) // shard.dtype.itemsize // 1024 * 1024
        fitting = min(capacity // self._part_size, profile.group_size // self.n_columns)
        self._local_parts = fitting if profile.gpu and fitting >= TUNE.get("minlocal", _MIN_LOCAL_PARTS) else 0
        self._local_size = round_up(self._local_parts * self._part_size, 1024)
        variant = {"local_size": self._local_size, "batch": TUNE.get("batch", 2) if profile.gpu else 1}
        self._kernel = shard.session.kernel("nearest/sum_by_label", shard.dtype, **variant)
        self._local_parts = min(self._local_parts, self._kernel.group_size // self.n_columns)

    def add(self, chunk: Block, labels: cl.Buffer) -> None:
        session, centres, kernel = self._shard.session, self._search.centres, self._kernel
        rows_per_part = self._rows_per_part(chunk.n_rows)
        n_runs = ceil_div(chunk.n_rows, rows_per_part)
        n_parts = n_runs * centres.n_sets
        parts = session.buffer("parts", n_parts * self._part_size * self._shard.dtype.itemsize)
        n_owners = self.n_columns if session.profile.gpu else 1
        groups = ceil_div(n_parts, self._local_parts) if self._local_parts else ceil_div(n_parts * n_owners, kernel.group_size)
        rows = (chunk.values, chunk.weights, chunk.first_segment, chunk.n_rows, self._shard.n_features, self.n_columns)
        sets = (self._search.values, centres.n_centres, centres.n_sets)
        labelled = (labels, chunk.n_segments * SEGMENT)
        kernel(session.queue, groups, *rows, *labelled, *sets, rows_per_part, self._local_parts, parts)
        self.totals.add(parts, n_runs, centres.n_sets * self._part_size)

    def _rows_per_part(self, n_rows: int) -> int:
        """A part is cleared and added up whole, so there are only as many as fill the device."""
        profile, centres = self._shard.session.profile, self._search.centres
        wanted = profile.compute_units * (ceil_div(TUNE.get("threads", 512), self.n_columns) if profile.gpu else 4)
        rows = min(ceil_div(n_rows * centres.n_sets, wanted), _MAX_ROWS_PER_PART)
        fitting = max(1, profile.scratch_bytes // (centres.n_sets * self._part_size * self._shard.dtype.itemsize))
        return round_up(max(rows, ceil_div(n_rows, fitting), (1 if profile.gpu else 16) * centres.n_centres // 2, 64), 32)
