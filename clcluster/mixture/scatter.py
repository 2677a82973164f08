"""The scatter: sum each component's count, offsets and scatter matrix over a chunk, weighted by the responsibilities.

Each variant of the kernel writes partial sums for one kind of covariance tile, which are then added to the totals.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.mixture.covariance_tiles import CovarianceTile, one_triangle, tile_layout
from clcluster.mixture.e_step import CUTOFFS, Responsibilities
from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.mixture.selfcheck import ScatterCase
from clcluster.nearest.row_major import copy_row_major, has_room
from clcluster.runtime import SEGMENT
from clcluster.runtime.fragments import Instruction
from clcluster.runtime.kernel import Kernel
from clcluster.runtime.profile import ceil_div, power_of_two_above
from clcluster.runtime.totals import Totals
from clcluster.shards import Block, Shard
from clcluster.shards.selfcheck import checked


def cutoff(shard: Shard) -> float:
    """The log of the least responsibility that a compact scatter sums.

    All that a component then loses is less than the rounding of one row's weight.
    """
    return max(math.log(np.finfo(shard.dtype).eps / shard.n_rows), -CUTOFFS[shard.dtype.itemsize][0])


def may_compact(shard: Shard, n_components: int, full: bool) -> bool:
    """Whether scatter_compact.cl suits the job's shape. It pays if few responsibilities reach the `cutoff`."""
    profile, limits, n = shard.session.profile, MixtureHeuristics.current(), shard.n_features
    if not (profile.gpu and full and shard.dtype.itemsize == 4) or _matrix_unit(shard, full):
        return False
    is_roomy = profile.many_registers and profile.group_size >= 64 and profile.local_memory >= 32 << 10
    is_large = shard.n_rows * n_components * n * n >= limits.compact_min_work
    is_wide = limits.compact_features[0] <= n <= limits.compact_features[1]
    return is_roomy and is_large and is_wide and n_components >= limits.sparse_min_components and has_room(shard)


def _matrix_unit(shard: Shard, full: bool) -> Instruction | None:
    unit = shard.session.profile.instruction_for_reals(shard.dtype.itemsize)
    least = MixtureHeuristics.current().tensor_scatter_min_features[shard.dtype.itemsize == 8]
    return unit if full and unit and unit.symmetric and shard.n_features >= least else None


def _case(shard: Shard, centres: NDArray[np.floating], full: bool, compact: bool = False) -> ScatterCase:
    return ScatterCase(shard.dtype, shard.n_features, len(centres), full, compact, Scatter, Responsibilities)


class Scatter:
    """Adds to the first `size` totals, which are (slots, components). It is `compact` only if it `may_compact`."""

    @checked(_case)
    def __init__(self, shard: Shard, centres: NDArray[np.floating], full: bool, compact: bool = False) -> None:
        self._session, self._dtype, self.n_components = shard.session, shard.dtype, len(centres)
        self._heuristics = limits = MixtureHeuristics.current()
        profile, n, unit = shard.session.profile, shard.n_features, _matrix_unit(shard, full)
        self.centres = shard.session.write("centres", centres)
        skips_rows = profile.gpu and not unit and len(centres) >= limits.sparse_min_components
        compact = compact and skips_rows  # the self-check's twin skips none
        self._cutoff = cutoff(shard) if compact else -CUTOFFS[shard.dtype.itemsize][0]
        self.layout = one_triangle(n) if compact else tile_layout(profile, shard.dtype.itemsize, n, full, bool(unit))
        self.size = self.layout.size * len(centres)
        self._launch: Callable[[CovarianceTile, Block, Responsibilities], tuple[cl.Buffer, int]]
        if unit:
            self._launch = partial(self._on_tensor_cores, unit)
        elif compact:
            self._launch, self._row_major = self._compact, copy_row_major(shard)
        elif skips_rows and n >= limits.sparse_min_features:
            self._launch = self._sparse
        else:
            self._launch = self._on_gpu if profile.gpu else self._on_cpu

    def add(self, chunk: Block, resp: Responsibilities, totals: Totals) -> None:
        if self._launch in (self._sparse, self._compact):
            kernel, groups = self._session.kernel("mixture/mask_rows", self._dtype), ceil_div(self.n_components, 16)
            arguments = (*resp, self.n_components, self._cutoff, self._masks(chunk))
            kernel(self._session.queue, (chunk.n_segments, groups), *arguments)
        first = 0
        for tile in self.layout.tiles:
            n_columns = tile.size * self.n_components
            totals.add(*self._launch(tile, chunk, resp), n_columns, first)
            first += n_columns

    def _partial_bytes(self, tile: CovarianceTile) -> int:
        return tile.size * self.n_components * self._dtype.itemsize

    def _arguments(self, chunk: Block, *resp: object) -> tuple[object, ...]:
        return chunk.values, chunk.first_segment, chunk.n_segments, *resp, self.centres, self.n_components

    def _on_gpu(self, tile: CovarianceTile, chunk: Block, resp: Responsibilities) -> tuple[cl.Buffer, int]:
        sizes, staging = self._heuristics.slab_sizes, self._heuristics.slab_staging_cost
        slab = min(sizes, key=lambda size: ceil_div(self.n_components, size) * (size + staging))
        kernel = self._session.kernel("mixture/scatter_gpu", self._dtype, cov_tile=tile, slab_size=slab)
        return self._by_slabs(kernel, min(slab, kernel.group_size), tile, chunk, *resp)

    def _masks(self, chunk: Block) -> cl.Buffer:
        return self._session.buffer("row masks", chunk.n_segments * SEGMENT // 8 * self.n_components)

    def _sparse(self, tile: CovarianceTile, chunk: Block, resp: Responsibilities) -> tuple[cl.Buffer, int]:
        kernel = self._session.kernel("mixture/scatter_sparse", self._dtype, cov_tile=tile)
        slab = min(power_of_two_above(self.n_components), kernel.group_size)
        return self._by_slabs(kernel, slab, tile, chunk, resp.scores, resp.n_scores, self._masks(chunk), slab)

    def _compact(self, tile: CovarianceTile, chunk: Block, resp: Responsibilities) -> tuple[cl.Buffer, int]:
        session, limits = self._session, self._heuristics
        shape = {"n_features": tile.n_features, "rows_per_lane": limits.compact_rows_per_lane}
        kernel = session.kernel("mixture/scatter_compact", self._dtype, **shape)
        # Components differ widely in their rows, so there are many more work-groups than fill the device once.
        n_spans = ceil_div(chunk.n_segments * SEGMENT, 32 * kernel.group_size)
        filling = min(n_spans, ceil_div(16 * session.profile.compute_units, self.n_components))
        n_splits = max(filling, ceil_div(n_spans, limits.compact_spans))
        partials = session.buffer("partials", n_splits * self._partial_bytes(tile))
        arguments = (
            self._row_major,
            chunk.first_segment,
            chunk.n_segments,
            resp.scores,
            resp.n_scores,
            self._masks(chunk),
            self.centres,
        )
        kernel(session.queue, (self.n_components, n_splits), *arguments, self.n_components, partials)
        return partials, n_splits

    def _by_slabs(
        self, kernel: Kernel, slab: int, tile: CovarianceTile, chunk: Block, *resp: object
    ) -> tuple[cl.Buffer, int]:
        """A work-group takes `slab` components, and its work-items form lanes that divide the rows."""
        session, profile, n_rows = self._session, self._session.profile, chunk.n_segments * SEGMENT
        n_lanes, n_groups = kernel.group_size // slab, ceil_div(self.n_components, slab) * tile.count

        # Enough work-groups to fill the device once: the larger the tile, the fewer a compute unit holds.
        n_items = 256 if tile.n_slots * self._dtype.itemsize > 256 else 512
        concurrent = profile.compute_units * n_items // kernel.group_size
        wanted = max(concurrent // n_groups, ceil_div(n_rows, n_lanes * self._heuristics.partial_max_rows))
        fitting = profile.scratch_bytes // (n_lanes * self._partial_bytes(tile))
        min_rows = max(kernel.group_size, self._heuristics.partial_min_rows * n_lanes)
        n_splits = max(1, min(wanted, fitting, n_rows // min_rows))
        partials = session.buffer("partials", n_splits * n_lanes * self._partial_bytes(tile))
        kernel(session.queue, (n_groups, n_splits), *self._arguments(chunk, *resp), partials)
        return partials, n_splits * n_lanes

    def _on_tensor_cores(
        self, unit: Instruction, tile: CovarianceTile, chunk: Block, resp: Responsibilities
    ) -> tuple[cl.Buffer, int]:
        session, profile, n_rows = self._session, self._session.profile, chunk.n_segments * SEGMENT
        members, run = 16 // self._dtype.itemsize, max(unit.n_lanes, 64 if tile.has_sums else 32)
        shape = {"cov_tile": tile, "members": members, "run": run, "unit": unit}
        kernel = session.kernel("mixture/scatter_tensor", self._dtype, **shape)
        n_subgroups = ceil_div(self.n_components, members) * tile.count
        wanted = max(
            48 * profile.compute_units // n_subgroups, ceil_div(n_rows, run * self._heuristics.partial_max_rows)
        )
        n_splits = max(1, min(wanted, profile.scratch_bytes // self._partial_bytes(tile), n_rows // (4 * run)))
        partials = session.buffer("partials", n_splits * self._partial_bytes(tile))
        groups = ceil_div(unit.n_lanes * n_subgroups * n_splits, kernel.group_size)
        kernel(session.queue, groups, *self._arguments(chunk, *resp), partials, n_splits)
        return partials, n_splits

    def _on_cpu(self, tile: CovarianceTile, chunk: Block, resp: Responsibilities) -> tuple[cl.Buffer, int]:
        session, profile = self._session, self._session.profile
        # With 16 registers, a block of sums fits only in vectors of half the width. The rows' layout is the same.
        narrowing = 1 if profile.many_registers else 2
        shape = {
            "width": profile.vector_width(self._dtype) // narrowing,
            "tile_vectors": profile.tile_vectors * narrowing,
        }
        kernel = session.kernel("mixture/scatter_cpu", self._dtype, cov_tile=tile, **shape)
        fitting = profile.scratch_bytes // self._partial_bytes(tile)
        n_splits = max(1, min(ceil_div(chunk.n_segments, self._heuristics.cpu_split_segments), fitting))
        partials = session.buffer("partials", n_splits * self._partial_bytes(tile))
        kernel(session.queue, (tile.count * self.n_components, n_splits), *self._arguments(chunk, *resp), partials)
        return partials, n_splits
