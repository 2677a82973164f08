"""The fp16 prefilter: a GEMM on tensor cores that rules out whole leaves, where their balls rule out few."""

import math

import numpy as np
import pyopencl as cl

from clcluster.meanshift.workspace import RowList, Workspace
from clcluster.runtime.profile import ceil_div, round_up

_SEEDS_PER_WARP = 64
_SLACK = 1 + 1 / 128  # on the squared cutoff, for fp16 subnormals and for the rounding of the exact distances


def prefilter_pays(work: Workspace, n_points: int, leaf: int, cutoff: float) -> bool:
    able = work.profile.gpu and bool(work.profile.tensor_cores) and work.profile.group_size >= 32 and leaf >= 16
    fits = 8 * n_points * work.n_features * work.dtype.itemsize <= work.profile.memory  # with the fp16 copies
    large = n_points**2 * work.n_features >= work.heuristics.prefilter_min_work
    return able and fits and large and 1e-15 < cutoff < 1e15


class Fp16Prefilter:
    """It never rules out a point within the cutoff. Thousands of cutoffs from the median row, it rules out little."""

    def __init__(
        self, work: Workspace, rows: cl.Buffer, order: RowList, points: cl.Buffer, leaf: int, cutoff: float
    ) -> None:
        """`points` are the `rows` in this `order`, in leaves."""
        self._work, self._leaf, self._n_leaves = work, leaf, ceil_div(order.n, leaf)
        self._origin = work.gather("prefilter origin", rows, RowList(order.buffer, 1), 1, order.n // 2)
        self._scale = 2.0 ** (5 - math.frexp(cutoff)[1])
        self._threshold = _SLACK * (cutoff * self._scale) ** 2 / 2
        self._n_blocks = ceil_div(work.n_features, 16)
        self._points = self._pack("points", points, order.n, self._n_leaves * leaf, leaf)

    def candidates(self, seeds: cl.Buffer, n: int) -> tuple[cl.Buffer, int]:
        """fp16_prefilter.cl's bit masks for `n` seeds in a block's layout, and their number for each branch."""
        session, n_branches = self._work.session, ceil_div(self._n_leaves, self._leaf)
        shape = {"leaf": self._leaf, "tensor_cores": session.profile.tensor_cores}
        kernel = session.kernel("meanshift/fp16_prefilter", np.dtype(np.float32), **shape)
        per_group = kernel.group_size // 32 * _SEEDS_PER_WARP
        n_padded = round_up(n, per_group)
        pitch = n_padded // _SEEDS_PER_WARP
        masks = session.buffer("candidates", 8 * n_branches * pitch)
        given = (*self._pack("seeds", seeds, n, n_padded, self._work.tile), *self._points)
        groups = (n_padded // per_group, n_branches)
        kernel(session.queue, groups, *given, self._n_blocks, self._n_leaves, self._threshold, masks)
        return masks, pitch

    def _pack(self, name: str, rows: cl.Buffer, n: int, n_padded: int, tile: int) -> tuple[cl.Buffer, cl.Buffer]:
        work = self._work
        fragments = work.session.buffer(f"fp16 {name}", n_padded * self._n_blocks * 32)
        norms = work.session.buffer(f"norms of {name}", n_padded * 4)
        # Rounding to fp16 moves s.y by 2^-10 |s| |y| at most, and |s| |y| is at most (|s|^2 + |y|^2) / 2.
        norm_scale = (1 - 2**-9 - work.n_features * 2**-20) / 2
        given = (rows, n, n_padded, work.n_features, tile, self._origin, self._scale, norm_scale)
        work.run("pack_fp16", n_padded // 2, *given, fragments, norms)
        return fragments, norms
