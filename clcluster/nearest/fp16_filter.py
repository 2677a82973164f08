"""The first step of a search among wide rows: one fp16 product finds candidates, and direct differences settle them."""

import numpy as np
import pyopencl as cl

from clcluster.nearest.centres import Centres
from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.runtime import SEGMENT, Profile
from clcluster.runtime.fragments import Instruction
from clcluster.runtime.profile import ceil_div, power_of_two_below, round_up
from clcluster.runtime.tiling import StagedTiling
from clcluster.shards import Block, Shard

_LANE_COLUMNS = 16
_SLAB = 32


def _group_size(profile: Profile) -> int:
    return min(256, power_of_two_below(profile.max_group_size))


def filter_tiling(profile: Profile, unit: Instruction) -> StagedTiling | None:
    """Four subgroups across, if the device has the work-items and the local memory for them."""
    group_size = _group_size(profile)
    strips = 2 if unit.own_rows == 2 else 1  # as many instructions in each step, and twice the sums for NVIDIA's lanes
    tiling = StagedTiling(group_size // (4 * unit.n_lanes), strips, _LANE_COLUMNS, _SLAB)
    return tiling if tiling.down and tiling.local_bytes(unit, group_size) <= profile.local_memory else None


class FP16Filter:
    """Used as ApproximateArgmin is. kernels_cl/nearest/fp16_filter.mako has the method."""

    def __init__(
        self, shard: Shard, centres: Centres, values: cl.Buffer, unit: Instruction, tiling: StagedTiling
    ) -> None:
        self._shard, self._centres, self._values, self._unit = shard, centres, values, unit
        session, dtype, n_sets = shard.session, shard.dtype, centres.n_sets
        range_size = min(2, unit.partners) * tiling.lane_columns  # a bit for each centre, in one uint
        shape = {"unit": unit, "tiling": tiling, "range_size": range_size}
        self._filter = session.kernel(
            "nearest/fp16_filter", dtype, **shape, first_group_size=_group_size(session.profile)
        )
        panel = tiling.panel(unit, self._filter.group_size)
        self._group_rows = 4 * tiling.vectors(unit, self._filter.group_size)
        self._pack = session.kernel(
            "nearest/fp16_pack_centres", dtype, unit=unit, panel=panel, lane_columns=tiling.lane_columns
        )
        self._recheck = session.kernel("nearest/fp16_recheck", dtype, range_size=range_size)

        self._n_panels, self._depth = ceil_div(centres.n_centres, panel), round_up(shard.n_features, tiling.slab)
        self._n_padded = self._n_panels * panel
        self._n_ranges = self._n_padded // range_size
        self.centres_per_range: int = centres.n_centres
        self.scratch_per_row: int = 4 * self._n_ranges

        n_fragments = n_sets * self._n_padded // unit.columns * self._depth // unit.depth
        self._terms = session.buffer("centre panels", n_fragments * unit.terms_bytes)
        self._constants = session.buffer("centre constants", n_sets * self._n_padded * 4)
        self._padded = session.buffer("padded centres", n_sets * self._n_padded * self._depth * 4)
        origin = np.pad(centres.scaling.origin.astype(dtype), (0, self._depth - shard.n_features))
        self._scaling = (shard.n_features, session.write("origin", origin), centres.scaling.scale)

    def refresh_centres(self) -> None:
        session, centres = self._shard.session, self._centres
        self._bounds = session.write("error bounds", np.zeros((centres.n_sets, 2), np.float32))
        groups = (self._n_padded // self._unit.columns, centres.n_sets)
        packed = (self._terms, self._constants, self._bounds, self._padded)
        self._pack(session.queue, groups, self._values, centres.n_centres, *self._scaling, self._depth, *packed)

    def run(self, chunk: Block, labels: cl.Buffer) -> None:
        session, centres, pitch = self._shard.session, self._centres, chunk.n_segments * SEGMENT
        rows, n_bytes = (chunk.values, chunk.first_segment), centres.n_sets * pitch * self.scratch_per_row
        buffers = {"row sizes": 8 * pitch, "range minima": n_bytes, "candidate masks": n_bytes}
        found = (self._bounds, *(session.buffer(name, size) for name, size in buffers.items()))

        groups = (pitch // self._group_rows * self._n_panels, centres.n_sets)
        self._filter(session.queue, groups, *rows, *self._scaling, self._terms, self._n_panels, self._constants, *found)

        max_candidates = max(8, int(NearestHeuristics.current().filter_max_candidates * centres.n_centres))
        searched = (self._padded, self._depth, self._n_ranges, centres.ties_last, max_candidates)
        groups = (pitch // self._recheck.group_size, centres.n_sets)
        self._recheck(session.queue, groups, *rows, chunk.n_rows, self._shard.n_features, *searched, *found, labels)
