"""Launch the kernels that sum each component's count, offsets and scatter."""

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.mixture.covariance_tiles import CovarianceTile, on_tensor_cores, tile_layout
from clcluster.mixture.e_step import Responsibilities
from clcluster.runtime import SEGMENT
from clcluster.runtime.kernel import Kernel
from clcluster.runtime.profile import ceil_div, power_of_two_above
from clcluster.runtime.totals import Totals
from clcluster.shards import Block, Shard

_MAX_TERMS = 4096  # that a GPU work-item adds up plainly, before compensated sums take over
_LEAST_TERMS = 32
_SLABS = (32, 21, 16, 10, 4)  # components that a GPU work-group takes; each size is a build
_STAGING_COST = 3  # of a slab's rows, in components' worth of arithmetic
_MARKED_FEATURES, _MARKED_COMPONENTS = 64, 8  # from these on, passing over rows gains more than it costs
_CPU_SPLIT_SEGMENTS = 8  # rows that stay in a core's cache while the components take turns


class Scatter:
    """Adds to the first `size` totals, which are (slots, components)."""

    def __init__(self, shard: Shard, centres: NDArray[np.floating], full: bool) -> None:
        self._session, self._dtype, self._n_components = shard.session, shard.dtype, len(centres)
        self.centres = shard.session.write("centres", centres)
        self.layout = tile_layout(shard.session.profile, shard.dtype.itemsize, shard.n_features, full)
        self.size = self.layout.size * len(centres)
        profile = shard.session.profile
        if on_tensor_cores(profile, shard.dtype.itemsize, shard.n_features, full):
            self._launch = self._on_tensor_cores
        elif profile.gpu and shard.n_features >= _MARKED_FEATURES and len(centres) >= _MARKED_COMPONENTS:
            self._launch = self._on_marked_rows
        else:
            self._launch = self._on_gpu if profile.gpu else self._on_cpu

    def add(self, chunk: Block, shares: Responsibilities, totals: Totals) -> None:
        if self._launch == self._on_marked_rows:
            self._mark(chunk, shares)
        first = 0
        for patch in self.layout.patches:
            n_columns = patch.size * self._n_components
            parts, n_parts = self._launch(patch, chunk, shares)
            totals.add(parts, n_parts, n_columns, first)
            first += n_columns

    def _part_bytes(self, patch: CovarianceTile) -> int:
        return patch.size * self._n_components * self._dtype.itemsize

    def _arguments(self, chunk: Block, *shares: object) -> tuple[object, ...]:
        return chunk.values, chunk.first_segment, chunk.n_segments, *shares, self.centres, self._n_components

    def _on_gpu(self, patch: CovarianceTile, chunk: Block, shares: Responsibilities) -> tuple[cl.Buffer, int]:
        slab = min(_SLABS, key=lambda size: ceil_div(self._n_components, size) * (size + _STAGING_COST))
        kernel = self._session.kernel("mixture/scatter_gpu", self._dtype, patch=patch, slab_size=slab)
        return self._by_slabs(kernel, min(slab, kernel.group_size), patch, chunk, *shares)

    def _mark(self, chunk: Block, shares: Responsibilities) -> None:
        kernel, groups = self._session.kernel("mixture/mask_rows", self._dtype), ceil_div(self._n_components, 16)
        kernel(self._session.queue, (chunk.n_segments, groups), *shares, self._n_components, self._marks(chunk))

    def _marks(self, chunk: Block) -> cl.Buffer:
        return self._session.buffer("marks", chunk.n_segments * SEGMENT // 8 * self._n_components)

    def _on_marked_rows(self, patch: CovarianceTile, chunk: Block, shares: Responsibilities) -> tuple[cl.Buffer, int]:
        kernel = self._session.kernel("mixture/scatter_sparse", self._dtype, patch=patch)
        slab = min(power_of_two_above(self._n_components), kernel.group_size)
        return self._by_slabs(kernel, slab, patch, chunk, shares.scores, shares.n_scores, self._marks(chunk), slab)

    def _by_slabs(
        self, kernel: Kernel, slab: int, patch: CovarianceTile, chunk: Block, *shares: object
    ) -> tuple[cl.Buffer, int]:
        """A work-group takes `slab` components, and its work-items form lanes that share out the rows."""
        session, profile, n_rows = self._session, self._session.profile, chunk.n_segments * SEGMENT
        n_lanes, n_groups = kernel.group_size // slab, ceil_div(self._n_components, slab) * patch.count

        # Enough work-groups to fill the device once: the larger the patch, the fewer a compute unit holds.
        n_items = 256 if patch.n_slots * self._dtype.itemsize > 256 else 512
        resident = profile.compute_units * n_items // kernel.group_size
        wanted = max(resident // n_groups, ceil_div(n_rows, n_lanes * _MAX_TERMS))
        fitting = profile.scratch_bytes // (n_lanes * self._part_bytes(patch))
        # One work-group adds up a column's parts, so a lane's part should stand for more than a few rows.
        n_splits = max(1, min(wanted, fitting, n_rows // max(kernel.group_size, _LEAST_TERMS * n_lanes)))
        parts = session.buffer("parts", n_splits * n_lanes * self._part_bytes(patch))
        kernel(session.queue, (n_groups, n_splits), *self._arguments(chunk, *shares), parts)
        return parts, n_splits * n_lanes

    def _on_tensor_cores(self, patch: CovarianceTile, chunk: Block, shares: Responsibilities) -> tuple[cl.Buffer, int]:
        session, profile, n_rows = self._session, self._session.profile, chunk.n_segments * SEGMENT
        members, run = 16 // self._dtype.itemsize, 64 if patch.has_sums else 32
        shape = {"patch": patch, "members": members, "run": run, "tensor_cores": profile.tensor_cores}
        kernel = session.kernel("mixture/scatter_tensor", self._dtype, **shape)
        n_warps = ceil_div(self._n_components, members) * patch.count
        wanted = max(48 * profile.compute_units // n_warps, ceil_div(n_rows, run * _MAX_TERMS))
        n_splits = max(1, min(wanted, profile.scratch_bytes // self._part_bytes(patch), n_rows // (4 * run)))
        parts = session.buffer("parts", n_splits * self._part_bytes(patch))
        groups = ceil_div(32 * n_warps * n_splits, kernel.group_size)
        kernel(session.queue, groups, *self._arguments(chunk, *shares), parts, n_splits)
        return parts, n_splits

    def _on_cpu(self, patch: CovarianceTile, chunk: Block, shares: Responsibilities) -> tuple[cl.Buffer, int]:
        session, profile = self._session, self._session.profile
        # With 16 registers, a block of sums fits only in vectors of half the width. The rows' layout is the same.
        halves = 1 if profile.many_registers else 2
        shape = {
            "width": profile.vector_width(self._dtype) // halves,
            "tile_vectors": profile.tile_vectors * halves,
        }
        kernel = session.kernel("mixture/scatter_cpu", self._dtype, patch=patch, **shape)
        fitting = profile.scratch_bytes // self._part_bytes(patch)
        n_splits = max(1, min(ceil_div(chunk.n_segments, _CPU_SPLIT_SEGMENTS), fitting))
        parts = session.buffer("parts", n_splits * self._part_bytes(patch))
        kernel(session.queue, (patch.count * self._n_components, n_splits), *self._arguments(chunk, *shares), parts)
        return parts, n_splits
