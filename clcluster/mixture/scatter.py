"""Launch the kernels that sum each component's count, offsets and scatter."""

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.mixture.patches import Patch, patch_layout
from clcluster.mixture.responsibilities import Shares
from clcluster.runtime import SEGMENT
from clcluster.runtime.profile import ceil_div
from clcluster.runtime.totals import Totals
from clcluster.shards import Block, Shard

_MAX_TERMS = 4096  # that a GPU work-item adds up plainly, before compensated sums take over
_SLABS = (32, 21, 16, 10, 4)  # components that a GPU work-group takes; each size is a build
_STAGING_COST = 3  # of a slab's rows, in components' worth of arithmetic
_CPU_SPLIT_SEGMENTS = 8  # rows that stay in a core's cache while the components take turns


class Scatter:
    """Adds to the first `size` totals, which are (slots, components)."""

    def __init__(self, shard: Shard, centres: NDArray[np.floating], full: bool) -> None:
        self._session, self._dtype, self._n_components = shard.session, shard.dtype, len(centres)
        self.centres = shard.session.write("centres", centres)
        self.layout = patch_layout(shard.session.profile, shard.dtype.itemsize, shard.n_features, full)
        self.size = self.layout.size * len(centres)

    def add(self, chunk: Block, shares: Shares, totals: Totals) -> None:
        first, launch = 0, self._on_gpu if self._session.profile.gpu else self._on_cpu
        rows = (chunk.values, chunk.first_segment, chunk.n_segments)
        for patch in self.layout.patches:
            n_columns = patch.size * self._n_components
            parts, n_parts = launch(patch, chunk.n_segments, (*rows, *shares, self.centres, self._n_components))
            totals.add(parts, n_parts, n_columns, first)
            first += n_columns

    def _part_bytes(self, patch: Patch) -> int:
        return patch.size * self._n_components * self._dtype.itemsize

    def _on_gpu(self, patch: Patch, n_segments: int, arguments: tuple[object, ...]) -> tuple[cl.Buffer, int]:
        session, profile = self._session, self._session.profile
        slab = min(_SLABS, key=lambda size: ceil_div(self._n_components, size) * (size + _STAGING_COST))
        kernel = session.kernel("mixture/scatter_gpu", self._dtype, patch=patch, slab_size=slab)
        slab = min(slab, kernel.group_size)
        n_lanes, n_groups = kernel.group_size // slab, ceil_div(self._n_components, slab) * patch.count

        # Enough work-groups to fill the device once: the larger the patch, the fewer a compute unit holds.
        resident = profile.compute_units * (2 if patch.n_slots * self._dtype.itemsize > 256 else 4)
        wanted = max(resident // n_groups, ceil_div(n_segments * SEGMENT, n_lanes * _MAX_TERMS))
        fitting = profile.scratch_bytes // (n_lanes * self._part_bytes(patch))
        n_splits = max(1, min(wanted, fitting, n_segments * SEGMENT // kernel.group_size))
        parts = session.buffer("parts", n_splits * n_lanes * self._part_bytes(patch))
        kernel(session.queue, (n_groups, n_splits), *arguments, parts)
        return parts, n_splits * n_lanes

    def _on_cpu(self, patch: Patch, n_segments: int, arguments: tuple[object, ...]) -> tuple[cl.Buffer, int]:
        session, profile = self._session, self._session.profile
        # With 16 registers, a block of sums fits only in vectors of half the width. The rows' layout is the same.
        halves = 1 if profile.many_registers else 2
        shape = {
            "width": profile.vector_width(self._dtype) // halves,
            "tile_vectors": profile.tile_vectors * halves,
        }
        kernel = session.kernel("mixture/scatter_cpu", self._dtype, patch=patch, **shape)
        fitting = profile.scratch_bytes // self._part_bytes(patch)
        n_splits = max(1, min(ceil_div(n_segments, _CPU_SPLIT_SEGMENTS), fitting))
        parts = session.buffer("parts", n_splits * self._part_bytes(patch))
        kernel(session.queue, (patch.count * self._n_components, n_splits), *arguments, parts)
        return parts, n_splits
