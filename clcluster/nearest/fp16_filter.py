"""The first step of a search among wide rows: one fp16 product finds candidates, and direct differences settle them."""

from collections.abc import Iterator

import numpy as np
import pyopencl as cl

from clcluster.nearest.centres import Centres
from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.runtime import SEGMENT
from clcluster.runtime.fragments import Instruction
from clcluster.runtime.profile import ceil_div, power_of_two_above, power_of_two_below, round_up
from clcluster.runtime.tiling import PACKED_BLOCK_ROWS
from clcluster.runtime.totals import Totals
from clcluster.shards import Block, Shard

_LANE_COLUMNS = 16


class FP16Filter:
    """Used as ApproximateArgmin is. kernels_cl/nearest/fp16_filter.mako has the method."""

    def __init__(self, shard: Shard, centres: Centres, values: cl.Buffer, unit: Instruction, repeated: bool) -> None:
        self._shard, self._centres, self._values, self._unit = shard, centres, values, unit
        session, dtype, n_sets, limits = shard.session, shard.dtype, centres.n_sets, NearestHeuristics.current()
        columns, range_size = unit.partners * _LANE_COLUMNS, min(2, unit.partners) * _LANE_COLUMNS
        shape = {"unit": unit, "columns": columns}
        group_size = min(limits.filter_group_size, power_of_two_below(session.profile.max_group_size), 8 * unit.n_lanes)
        tuning = {"ahead": limits.filter_steps_ahead, "first_group_size": group_size}
        self._filter = session.kernel("nearest/fp16_filter", dtype, **shape, **tuning, range_size=range_size)
        self._pack_rows = session.kernel("nearest/fp16_pack_rows", dtype, **shape, first_group_size=group_size)
        self._pack_centres = session.kernel("nearest/fp16_pack_centres", dtype, **shape)
        self._recheck = session.kernel("nearest/fp16_recheck", dtype, range_size=range_size)

        n_blocks, n_subgroups = ceil_div(centres.n_centres, columns), self._filter.group_size // unit.n_lanes
        self._across = min(power_of_two_above(n_blocks), ceil_div(n_subgroups, 2))
        self._n_blocks = round_up(n_blocks, self._across)
        self._n_padded, self._n_ranges = self._n_blocks * columns, self._n_blocks * columns // range_size
        self._depth = round_up(shard.n_features, 16 * (limits.filter_steps_ahead + 1))
        self._terms = session.buffer("centre panels", n_sets * self._n_padded * self._depth * 2 * unit.copies)
        self._constants = session.buffer("centre constants", n_sets * self._n_padded * 4)
        self._padded = session.buffer("padded centres", n_sets * self._n_padded * self._depth * 4)
        origin = session.write("origin", centres.scaling.origin.astype(dtype))
        self._scaling = (shard.n_features, origin, centres.scaling.scale)

        self._row_bytes, profile = 2 * unit.copies * self._depth, session.profile
        room = limits.filter_kept_memory * profile.memory
        self._keep = repeated and shard.is_one_block and shard.n_rows * self._row_bytes <= room
        self._kept: dict[tuple[int, int], tuple[cl.Buffer, cl.Buffer]] = {}
        self.centres_per_range: int = centres.n_centres
        self.scratch_per_row: int = max(4 * self._n_ranges, 0 if self._keep else ceil_div(self._row_bytes, n_sets))

    def refresh_centres(self) -> None:
        session, centres = self._shard.session, self._centres
        self._bounds = session.write("error bounds", np.zeros((centres.n_sets, 2), np.float32))
        groups, given = (self._n_padded // self._unit.columns, centres.n_sets), (self._values, centres.n_centres)
        packed = (self._terms, self._constants, self._bounds, self._padded)
        self._pack_centres(session.queue, groups, *given, *self._scaling, self._depth, *packed)

    def keep_rows(self, chunks: Iterator[Block]) -> None:
        for chunk in chunks if self._keep else ():
            self._kept[chunk.first_segment, chunk.n_segments] = self._packed_rows(chunk)

    def run(self, chunk: Block, labels: cl.Buffer) -> None:
        session, centres, pitch = self._shard.session, self._centres, chunk.n_segments * SEGMENT
        (fragments, sizes), n_features = self._packed_rows(chunk), self._shard.n_features
        n_bytes = centres.n_sets * self._n_ranges * pitch * 4
        found = (self._bounds, sizes, session.buffer("range minima", n_bytes), session.buffer("range masks", n_bytes))

        n_items = pitch // PACKED_BLOCK_ROWS * self._n_blocks * self._unit.n_lanes
        shape = (n_features, self._depth // self._unit.depth, self._n_blocks, self._across)
        groups = (n_items // self._filter.group_size, centres.n_sets)
        self._filter(session.queue, groups, fragments, self._terms, *shape, self._constants, *found)

        max_candidates = max(8, int(NearestHeuristics.current().filter_max_candidates * centres.n_centres))
        rows = (chunk.values, chunk.first_segment, chunk.n_rows, n_features)
        searched = (self._padded, self._depth, self._n_ranges, centres.ties_last, max_candidates)
        groups = (pitch // self._recheck.group_size, centres.n_sets)
        self._recheck(session.queue, groups, *rows, *searched, *found, labels)

    def add_distances(self, chunk: Block, labels: cl.Buffer, totals: Totals) -> None:
        """NearestSearch.add_distances for rows without NaN. The padded centres make it several times quicker."""
        session, n_sets = self._shard.session, self._centres.n_sets
        kernel = session.kernel("nearest/sum_padded_distances", self._shard.dtype)
        n_groups = chunk.n_segments * SEGMENT // kernel.group_size
        partials = session.buffer("distance sums", n_groups * n_sets * 2 * 4)
        rows = (chunk.values, chunk.weights, chunk.first_segment, self._shard.n_features)
        kernel(session.queue, (n_groups, n_sets), *rows, self._padded, self._depth, self._n_padded, labels, partials)
        totals.add(partials, n_groups, 2 * n_sets)

    def _packed_rows(self, chunk: Block) -> tuple[cl.Buffer, cl.Buffer]:
        """The chunk's fragments, and the two sizes of each row."""
        session, pitch, key = self._shard.session, chunk.n_segments * SEGMENT, (chunk.first_segment, chunk.n_segments)
        if key in self._kept:
            return self._kept[key]
        name = f"fp16 rows {key}" if self._keep else "fp16 rows"
        packed = session.buffer(name, pitch * self._row_bytes), session.buffer(f"sizes of {name}", pitch * 8)
        n_groups = pitch // PACKED_BLOCK_ROWS * self._unit.n_lanes // self._pack_rows.group_size
        rows = (chunk.values, chunk.first_segment, *self._scaling, self._depth // self._unit.depth)
        self._pack_rows(session.queue, n_groups, *rows, *packed)
        return packed
