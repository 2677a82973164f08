"""The first step of a search among wide rows: one fp16 product finds candidates, and direct differences settle them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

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

_LANE_COLUMNS, _HELD_LANE_COLUMNS = 16, 8


class FP16Filter(ABC):
    """Used as ApproximateArgmin is. kernels_cl/nearest/fp16_filter.mako has the method."""

    _columns: int
    """The centres of a block."""
    _n_padded: int
    _depth: int
    """The numbers of the centres and of the features, with their padding."""
    _n_ranges: int
    _range_size: int
    """The masks of candidates that a row gets, and the centres of each: 0 for the words of fp16_filter_held.cl."""

    def __init__(
        self,
        shard: Shard,
        centres: Centres,
        values: cl.Buffer,
        unit: Instruction,
        repeated: bool,
        row_major: cl.Buffer | None,
    ) -> None:
        self._shard, self._centres, self._values, self._unit, self._row_major = shard, centres, values, unit, row_major
        limits, largest = NearestHeuristics.current(), power_of_two_below(shard.session.profile.max_group_size)
        group_size = min(limits.filter_group_size, largest, 8 * unit.n_lanes)
        self._plan({"unit": unit, "first_group_size": group_size})
        session, dtype, n_values = shard.session, shard.dtype, centres.n_sets * self._n_padded * self._depth
        shape: dict[str, Any] = {"unit": unit, "columns": self._columns}
        self._pack_rows = session.kernel("nearest/fp16_pack_rows", dtype, **shape, first_group_size=group_size)
        self._pack_centres = session.kernel("nearest/fp16_pack_centres", dtype, **shape)
        variant = {"range_size": self._range_size, "row_major": bool(row_major)}
        self._recheck = session.kernel("nearest/fp16_recheck", dtype, **variant)
        self._terms = session.buffer("centre panels", n_values * 2 * unit.copies)
        self._constants = session.buffer("centre constants", centres.n_sets * self._n_padded * 4)
        self._padded = session.buffer("padded centres", n_values * 4)
        origin = session.write("origin", centres.scaling.origin.astype(dtype))
        self._scaling = (shard.n_features, origin, centres.scaling.scale)

        self._row_bytes, room = 2 * unit.copies * self._depth, limits.kept_memory * session.profile.memory
        self._keep = repeated and shard.is_one_block and shard.n_rows * self._row_bytes <= room
        self._kept: dict[tuple[int, int], tuple[cl.Buffer, cl.Buffer]] = {}
        self.centres_per_range: int = centres.n_centres
        self.scratch_per_row = max(4 * self._n_ranges, 0 if self._keep else ceil_div(self._row_bytes, centres.n_sets))

    @abstractmethod
    def _plan(self, shape: dict[str, Any]) -> None:
        """Build the filter's own kernel with these template values, and set the sizes above."""

    @abstractmethod
    def _find_candidates(self, chunk: Block) -> tuple[cl.Buffer, ...]:
        """The buffers from which fp16_recheck.cl reads them."""

    def refresh_centres(self) -> None:
        session, centres = self._shard.session, self._centres
        self._bounds = session.write("error bounds", np.zeros((centres.n_sets, 2), np.float32))
        groups, given = (self._n_padded // self._unit.columns, centres.n_sets), (self._values, centres.n_centres)
        packed = (self._terms, self._constants, self._bounds, self._padded)
        self._pack_centres(session.queue, groups, *given, *self._scaling, self._depth, *packed)

    @property
    def kept_names(self) -> list[str]:
        """Of the buffers that hold the rows between passes."""
        return [f"{part}fp16 rows {key}" for key in self._kept for part in ("", "sizes of ")]

    def keep_rows(self, chunks: Iterator[Block]) -> None:
        for chunk in chunks if self._keep else ():
            self._kept[chunk.first_segment, chunk.n_segments] = self._packed_rows(chunk)

    def run(self, chunk: Block, labels: cl.Buffer) -> None:
        centres, found = self._centres, self._find_candidates(chunk)
        max_candidates = max(8, int(NearestHeuristics.current().filter_max_candidates * centres.n_centres))
        rows = (self._row_major or chunk.values, chunk.first_segment, chunk.n_rows, self._shard.n_features)
        searched = (self._padded, self._depth, self._n_ranges, centres.ties_last, max_candidates)
        groups = (chunk.n_segments * SEGMENT // self._recheck.group_size, centres.n_sets)
        self._recheck(self._shard.session.queue, groups, *rows, *searched, *found, labels)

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


class StreamedFilter(FP16Filter):
    """For rows of any width, which stream past as the centres do."""

    def _plan(self, shape: dict[str, Any]) -> None:
        shard, centres, unit, limits = self._shard, self._centres, self._unit, NearestHeuristics.current()
        self._columns, self._range_size = unit.partners * _LANE_COLUMNS, min(2, unit.partners) * _LANE_COLUMNS
        shape |= {"columns": self._columns, "ahead": limits.filter_steps_ahead, "range_size": self._range_size}
        self._filter = shard.session.kernel("nearest/fp16_filter", shard.dtype, **shape)

        n_blocks, n_subgroups = ceil_div(centres.n_centres, self._columns), self._filter.group_size // unit.n_lanes
        self._across = min(power_of_two_above(n_blocks), ceil_div(n_subgroups, 2))
        self._n_blocks = round_up(n_blocks, self._across)
        self._n_padded = self._n_blocks * self._columns
        self._n_ranges = self._n_padded // self._range_size
        self._depth = round_up(shard.n_features, 16 * (limits.filter_steps_ahead + 1))

    def _find_candidates(self, chunk: Block) -> tuple[cl.Buffer, ...]:
        session, n_sets, pitch = self._shard.session, self._centres.n_sets, chunk.n_segments * SEGMENT
        (fragments, sizes), n_bytes = self._packed_rows(chunk), n_sets * self._n_ranges * pitch * 4
        found = (self._bounds, sizes, session.buffer("range minima", n_bytes), session.buffer("range masks", n_bytes))
        n_items = pitch // PACKED_BLOCK_ROWS * self._n_blocks * self._unit.n_lanes
        shape = (self._shard.n_features, self._depth // self._unit.depth, self._n_blocks, self._across)
        groups = (n_items // self._filter.group_size, n_sets)
        self._filter(session.queue, groups, fragments, self._terms, *shape, self._constants, *found)
        return found


class HeldFilter(FP16Filter):
    """For one set, whose ties go to the first centre, and rows that a lane can keep in its registers."""

    def _plan(self, shape: dict[str, Any]) -> None:
        shard, centres, unit = self._shard, self._centres, self._unit
        self._columns, self._n_ranges, self._range_size = unit.partners * _HELD_LANE_COLUMNS, 2 * unit.partners, 0
        self._n_padded, self._depth = round_up(centres.n_centres, self._columns), round_up(shard.n_features, unit.depth)
        shape |= {"columns": self._columns, "n_steps": self._depth // unit.depth}
        self._filter = shard.session.kernel("nearest/fp16_filter_held", shard.dtype, **shape)

    def _find_candidates(self, chunk: Block) -> tuple[cl.Buffer, ...]:
        session, pitch, n_blocks = self._shard.session, chunk.n_segments * SEGMENT, self._n_padded // self._columns
        words, n_items = session.buffer("range masks", self._n_ranges * pitch * 4), pitch // 4 * self._unit.partners
        centres = (self._terms, n_blocks, power_of_two_above(n_blocks) - 1, self._constants, self._bounds)
        rows = (*self._packed_rows(chunk), self._shard.n_features)
        self._filter(session.queue, n_items // self._filter.group_size, *rows, *centres, words)
        return (words,)
