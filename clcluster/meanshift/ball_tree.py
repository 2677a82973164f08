"""The index for many features, where boxes prune little: a ball tree of one level, with a ball around each leaf."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.meanshift.index import RangeQuery, SeedState, SpatialIndex, StopRule
from clcluster.meanshift.workspace import Workspace
from clcluster.runtime.fragments import Instruction
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.runtime.source import c_type
from clcluster.runtime.tiling import PACKED_BLOCK_ROWS
from clcluster.shards.lists import RowList

_TIGHT = 2  # the largest leaf, in cutoffs, whose distances come from dot products without cancellation
_SLACK = 1 + 1 / 128  # on the squared cutoff, for fp16 subnormals and for the rounding of the exact distances


class _PartialSums(NamedTuple):
    """For the `n` seeds from index `first` of a list. Seed k has the row partition * pitch + k of `buffer`."""

    buffer: cl.Buffer
    n_partitions: int
    pitch: int
    first: int
    n: int


class BallTreeIndex(SpatialIndex):
    max_steps = 1

    def __init__(self, work: Workspace, rows: cl.Buffer, weights: cl.Buffer, order: RowList, query: RangeQuery) -> None:
        super().__init__(work, rows, weights, order, query)
        self._prefilter = None
        # It packs the points before ball_bounds.cl subtracts the anchors.
        if unit := prefilter_unit(work, order.n, self._leaf, query.cutoff):
            self._prefilter = Fp16Prefilter(work, unit, rows, order, self._points, self._leaf, query.cutoff)
        n_padded = round_up(self._n_leaves, self._leaf)
        shortest = ceil_div(work.n_features, work.heuristics.ball_max_checks)
        self._interval = round_up(shortest, work.heuristics.ball_min_check_interval)
        n_norms = self._leaf * ceil_div(work.n_features, self._interval)
        sizes = {"anchors": work.n_features, "norms": n_norms, "nodes": work.n_features, "radii": 1}
        self._balls = [work.reals(name, n_padded * size) for name, size in sizes.items()]
        self._grid = 2.0 ** math.frexp(np.clip(16 * query.cutoff, 1e-18, 1e18))[1]
        tight = _TIGHT * min(query.cutoff, 3 * query.bandwidth or query.cutoff)
        leaves = (self._points, work.n_features, self._n_leaves, self._interval)
        work.run("ball_bounds", n_padded, *leaves, min(tight * tight, work.largest), *self._balls, leaf=self._leaf)

    def shift(self, seeds: SeedState, active: RowList, steps: range, stop_rule: StopRule) -> None:
        work, (step,) = self.work, steps
        team = 16 if work.profile.gpu else 1
        rule = (self._grid, self._cutoff, stop_rule.tol, step, step == stop_rule.max_iter)
        for sums in self._query(seeds.positions, active, 1 + work.n_features):
            partials = (sums.buffer, sums.n_partitions, sums.pitch, active.buffer, sums.first, sums.n, work.n_features)
            work.run_each("ball_shift", sums.n * team, *partials, *rule, *seeds, query=self._kind, team=team)

    def best_weights(self, seeds: cl.Buffer, chosen: RowList) -> NDArray[Any]:
        found = []
        for sums in self._query(seeds, chosen, 1):
            partials = self.work.session.read(sums.buffer, (sums.n_partitions, sums.pitch), self.work.dtype)
            found.append(partials[:, : sums.n].max(axis=0))
        return np.concatenate(found)

    def _query(self, seeds: cl.Buffer, chosen: RowList, n_columns: int) -> Iterator[_PartialSums]:
        """Launch ball_query.cl. Few seeds cannot fill a device, so the leaves are partitioned among work-groups."""
        work, profile, shape, limits = self.work, self.work.profile, self.work.leaf_shape, self.work.heuristics
        waves = limits.prefilter_waves if self._prefilter else 1
        min_slices = self._leaf // limits.prefilter_leaves_per_partition if self._prefilter else 1
        fitting = profile.scratch(waves) // (n_columns * work.dtype.itemsize)
        per_unit = limits.ball_items_per_gpu_unit if profile.gpu else limits.ball_items_per_cpu_unit
        filling = min(fitting, waves * profile.compute_units * per_unit * shape["lanes"])
        values = {"query": self._kind, **shape}
        for first, n in self._launches(chosen.n, fitting // min_slices):
            pitch = round_up(n, work.tile)
            max_partitions = max(1, filling // pitch)
            n_stripes = min(max(1, max_partitions // min_slices), ceil_div(self._n_leaves, self._leaf))
            n_partitions = n_stripes * min(max_partitions // n_stripes, self._leaf // 4)
            sums = work.reals("sums", n_partitions * pitch * n_columns)
            batch = work.gather("seed batch", seeds, RowList(chosen.buffer, n), work.tile, first)
            masks = self._prefilter.candidates(batch, n) if self._prefilter else (None, 0)
            leaves = (self._points, self._weights, *self._balls, *masks, self._n_leaves, self._interval, n_stripes)
            arguments = (batch, n, work.n_features, *leaves, self._cutoff2, self._falloff, self._grid, pitch, sums)
            work.run("ball_query", ceil_div(n, shape["lanes"]), *arguments, n_partitions=n_partitions, **values)
            yield _PartialSums(sums, n_partitions, pitch, first, n)


def prefilter_unit(work: Workspace, n_points: int, leaf: int, cutoff: float) -> Instruction | None:
    """The device's fp16 instruction, if the prefilter pays."""
    fits = 8 * n_points * work.n_features * work.dtype.itemsize <= work.profile.memory  # with the fp16 copies
    large = n_points**2 * work.n_features >= work.heuristics.prefilter_min_work
    return work.profile.instruction("fp16") if leaf >= 16 and fits and large and 1e-15 < cutoff < 1e15 else None


class Fp16Prefilter:
    """A GEMM on matrix units that rules out whole leaves, where their balls rule out few.

    It never rules out a point within the cutoff. Thousands of cutoffs from the median row, it rules out little.
    """

    def __init__(
        self,
        work: Workspace,
        unit: Instruction,
        rows: cl.Buffer,
        order: RowList,
        points: cl.Buffer,
        leaf: int,
        cutoff: float,
    ) -> None:
        """`points` are the `rows` in this `order`, in leaves."""
        self._work, self._leaf, self._n_leaves = work, leaf, ceil_div(order.n, leaf)
        self._origin = work.gather("prefilter origin", rows, RowList(order.buffer, 1), 1, order.n // 2)
        self._scale = 2.0 ** (5 - math.frexp(cutoff)[1])
        self._threshold = _SLACK * (cutoff * self._scale) ** 2 / 2
        self._unit, self._n_steps = unit, ceil_div(work.n_features, unit.depth)
        self._columns = min(leaf, 32, 16 * unit.partners)  # of a block of points
        self._points = self._pack("points", points, order.n, self._n_leaves * leaf, leaf)

    def candidates(self, seeds: cl.Buffer, n: int) -> tuple[cl.Buffer, int]:
        """fp16_prefilter.cl's bit masks for `n` seeds in a block's layout, and their number for each branch."""
        session, n_branches = self._work.session, ceil_div(self._n_leaves, self._leaf)
        shape = {"leaf": self._leaf, "unit": self._unit, "columns": self._columns}
        kernel = session.kernel("meanshift/fp16_prefilter", np.dtype(np.float32), **shape)
        per_group = kernel.group_size // self._unit.n_lanes * PACKED_BLOCK_ROWS
        n_padded = round_up(n, per_group)
        pitch = n_padded // PACKED_BLOCK_ROWS
        masks = session.buffer("candidates", 8 * n_branches * pitch)
        given = (*self._pack("seeds", seeds, n, n_padded, self._work.tile), *self._points)
        groups = (n_padded // per_group, n_branches)
        kernel(session.queue, groups, *given, self._n_steps, self._n_leaves, self._threshold, masks)
        return masks, pitch

    def _pack(self, name: str, rows: cl.Buffer, n: int, n_padded: int, tile: int) -> tuple[cl.Buffer, cl.Buffer]:
        work, unit = self._work, self._unit
        fragments = work.session.buffer(f"fp16 {name}", n_padded * self._n_steps * unit.depth * 2 * unit.copies)
        norms = work.session.buffer(f"norms of {name}", n_padded * 4)
        # Rounding to fp16 moves s.y by 2^-10 |s| |y| at most, and |s| |y| is at most (|s|^2 + |y|^2) / 2.
        norm_scale = (1 - 2**-9 - work.n_features * 2**-20) / 2
        given = (rows, n, n_padded, work.n_features, tile, self._origin, self._scale, norm_scale)
        shape = {"unit": unit, "columns": self._columns, "side": name, "given": c_type(work.dtype)}
        kernel = work.session.kernel("meanshift/prefilter_pack", np.dtype(np.float32), **shape)
        n_items = n_padded // (PACKED_BLOCK_ROWS if name == "seeds" else self._columns) * unit.n_lanes
        kernel(work.session.queue, ceil_div(n_items, kernel.group_size), *given, fragments, norms)
        return fragments, norms
