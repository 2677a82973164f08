"""The fast first step of a search: a GEMM with an argmin epilogue, and a bound on its rounding error."""

from typing import Any

import numpy as np
import pyopencl as cl

from clcluster.nearest.centres import Centres
from clcluster.nearest.fp16_filter import FP16Filter, HeldFilter, StreamedFilter
from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.runtime import SEGMENT
from clcluster.runtime.fragments import Instruction
from clcluster.runtime.matrix_units import portable
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.runtime.tiling import StagedTiling
from clcluster.shards import Block, Shard

_CANDIDATE_RANGES = 31  # one for each bit of a negative label


def approximate_argmin(
    shard: Shard, centres: Centres, values: cl.Buffer, repeated: bool = False, row_major: cl.Buffer | None = None
) -> "ApproximateArgmin | FP16Filter":
    """The filter for rows that are too wide to stay in registers, where matrix units take fp16.

    Narrower rows get it in k-means, the one user of `row_major`: its centres lie apart, so few are candidates.
    """
    profile, limits = shard.session.profile, NearestHeuristics.current()
    fp16 = _fp16_instruction(shard, centres)
    pays = centres.n_centres >= limits.filter_min_centres or not profile.instruction("single")
    if fp16 and shard.n_features > _max_held_features(fp16) and pays:
        return StreamedFilter(shard, centres, values, fp16, repeated, row_major)
    if fp16 and row_major and pays:
        return HeldFilter(shard, centres, values, fp16, repeated, row_major)
    return ApproximateArgmin(shard, centres, values)


def _fp16_instruction(shard: Shard, centres: Centres) -> Instruction | None:
    suits = shard.dtype.itemsize == 4 and centres.metric == "euclidean"
    return shard.session.profile.instruction("fp16") if suits else None


def _max_held_features(unit: Instruction) -> int:
    return NearestHeuristics.current().fp16_lane_features * unit.depth // unit.own_depth


def _choose_variant(shard: Shard, centres: Centres) -> tuple[str, dict[str, Any]]:
    """The ending of a kernel's name, and its template values, which approx_argmin.mako explains."""
    profile, n_features, size = shard.session.profile, shard.n_features, shard.dtype.itemsize
    limits, euclidean, many = NearestHeuristics.current(), centres.metric == "euclidean", profile.many_registers
    if not profile.gpu:
        capacity = min(limits.fp32_max_features, profile.local_memory // 128)
        rounded = euclidean and size == 8 and n_features <= capacity and centres.n_centres >= limits.fp32_min_centres
        return "cpu", {"panel": 12 if many else 6, "block": 6, "fp32_capacity": capacity * rounded}
    fp16 = _fp16_instruction(shard, centres)
    if fp16 and limits.fp16_min_features <= n_features <= _max_held_features(fp16):
        panel = max(16, 4 * fp16.partners)  # its constants keep the widest fragments aligned
        return "fp16", {"unit": fp16, "panel": panel, "block": 4, "n_steps": ceil_div(n_features, fp16.depth)}
    unit = profile.instruction_for_reals(size)
    if unit and euclidean and n_features >= limits.mma_min_features:
        return "mma", {"unit": unit, "panel": 256 // size, "block": 4}
    if n_features <= (limits.narrow_max_features_many_registers if many else limits.narrow_max_features):
        panel = 8 if many else 4
        staged = min(128, profile.local_memory // 2 // ((n_features + 1) * size)) // panel
        return "narrow", {"panel": panel, "block": panel, "n_features": n_features, "staged": staged}
    large = many and profile.local_memory >= 32 << 10
    tiling = StagedTiling(down=32, strips=1, lane_columns=16, slab=16 if large and n_features > 128 else 8)
    return "wide", {"unit": portable(size), "tiling": tiling, "block": 8 if large else 4}


class ApproximateArgmin:
    """Labels the rows that it settles as surely as direct differences would. The ambiguous get a negative label."""

    scratch_per_row = 4
    """The bytes of its largest buffer, for each set."""

    def __init__(self, shard: Shard, centres: Centres, values: cl.Buffer) -> None:
        self._shard, self._centres, session, n_features = shard, centres, shard.session, shard.n_features
        self._variant, shape = _choose_variant(shard, centres)
        rounded, unit, tiling = bool(shape.get("fp32_capacity")), shape.get("unit"), shape.get("tiling")
        dtype = np.dtype(np.float32) if rounded else shard.dtype
        self._kernel = session.kernel(f"nearest/approx_argmin_{self._variant}", dtype, **shape)
        group_size, width = self._kernel.group_size, session.profile.vector_width(dtype)

        # Each variant's panel, the features that its terms are padded to, and the rows of a work-group.
        form: dict[str, Any] = {"form": "rounded" if rounded else centres.metric, "unit": None}
        if tiling and unit:
            panel, depth = tiling.panel(unit, group_size), round_up(n_features, tiling.slab)
            self._group_rows = tiling.vectors(unit, group_size) * width
        elif unit:
            panel, depth = shape["panel"], round_up(n_features, unit.depth)
            self._group_rows, form = 4 * group_size // unit.partners, {"form": self._variant, "unit": unit}
        else:
            panel, depth, self._group_rows = shape["panel"], n_features, group_size * width
        panel_size = panel * (1 + depth * (unit.copies if unit else 1))

        n_panels, per_bound = ceil_div(centres.n_centres, panel), NearestHeuristics.current().centres_per_bound
        n_padded, panels_per_range = n_panels * panel, ceil_div(n_panels, _CANDIDATE_RANGES)
        self.centres_per_range: int = panels_per_range * panel
        extras = {"cpu": (panels_per_range, *[centres.scaling.scale] * rounded), "wide": (panel_size,)}
        self._extras = extras.get(self._variant, ())
        n_bounds = ceil_div(n_padded, per_bound)
        panels = session.buffer("centre panels", centres.n_sets * n_panels * panel_size * dtype.itemsize)
        bounds = session.buffer("error bounds", centres.n_sets * n_bounds * 2 * dtype.itemsize)
        origin = session.write("origin", centres.scaling.origin.astype(shard.dtype))
        self._prepare = session.kernel("nearest/prepare_centres", dtype, **form, panel=panel)
        given = (values, centres.n_centres, n_features, origin, centres.scaling.scale)
        self._preparation = ((n_bounds, centres.n_sets), *given, n_padded, per_bound, depth, panel_size, panels, bounds)

        tolerance = 2 * (n_features + 4) * np.finfo(dtype).eps if centres.metric == "euclidean" else 0
        typical = min(1 / 8, 0.7 / n_features**0.5)  # errors add up as a random walk: this is four deviations or more
        self._terms = (n_features, origin, tolerance, typical, panels, n_panels, bounds, n_bounds)

    def refresh_centres(self) -> None:
        """Call this before the first run, and whenever the buffer of the centres has changed."""
        self._prepare(self._shard.session.queue, *self._preparation)

    def run(self, chunk: Block, labels: cl.Buffer) -> None:
        session, kernel, n_sets = self._shard.session, self._kernel, self._centres.n_sets
        arguments = (chunk.values, chunk.first_segment, *self._terms, labels)
        n_groups = chunk.n_segments * SEGMENT // self._group_rows
        if self._variant == "fp16":
            # A work-group converts its rows once for all of its sets.
            sets_per_group = max(1, min(n_sets, n_sets * n_groups // (16 * session.profile.compute_units)))
            groups = (n_groups, ceil_div(n_sets, sets_per_group))
            kernel(session.queue, groups, *arguments, self._centres.scaling.scale, n_sets, sets_per_group)
        else:
            kernel(session.queue, (n_groups, n_sets), *arguments, *self._extras)
