"""Rule out whole leaves by products in half precision on tensor cores, where balls rule out few."""

import math

import numpy as np
import pyopencl as cl

from clcluster.meanshift.workspace import RowList, Workspace
from clcluster.runtime.profile import ceil_div, round_up

_WORK_WORTH_A_SIEVE = 1 << 36  # pairs times features; it takes two more builds
_SEEDS_PER_HINT = 64
_SLACK = 1 + 1 / 128  # on the squared reach, for subnormal halves and for the rounding of the distances that follow


def sieve_pays(work: Workspace, n_points: int, leaf: int, reach: float) -> bool:
    able = work.profile.gpu and bool(work.profile.tensor_cores) and work.profile.group_size >= 32 and leaf >= 16
    roomy = 8 * n_points * work.n_features * work.dtype.itemsize <= work.profile.memory  # check_room leaves out halves
    return able and roomy and 1e-15 < reach < 1e15 and n_points**2 * work.n_features >= _WORK_WORTH_A_SIEVE


class Sieve:
    """It never rules out a point within reach. Thousands of reaches from the middle row, it rules out few others."""

    def __init__(
        self, work: Workspace, rows: cl.Buffer, order: RowList, points: cl.Buffer, leaf: int, reach: float
    ) -> None:
        """`points` are the `rows` in this `order`, in leaves."""
        self._work, self._leaf, self._n_leaves = work, leaf, ceil_div(order.n, leaf)
        self._origin = work.take("sieve's origin", rows, RowList(order.buffer, 1), 1, order.n // 2)
        self._scale = 2.0 ** (5 - math.frexp(reach)[1])
        self._allowance = _SLACK * (reach * self._scale) ** 2 / 2
        self._n_blocks = ceil_div(work.n_features, 16)
        self._points = self._to_halves("points", points, order.n, self._n_leaves * leaf, leaf)

    def hints(self, seeds: cl.Buffer, n: int) -> tuple[cl.Buffer, int]:
        """The result of sift.cl for `n` seeds in a block's layout, and its length for each bundle."""
        session, n_bundles = self._work.session, ceil_div(self._n_leaves, self._leaf)
        shape = {"leaf": self._leaf, "tensor_cores": session.profile.tensor_cores}
        kernel = session.kernel("meanshift/sift", np.dtype(np.float32), **shape)
        per_group = kernel.group_size // 32 * _SEEDS_PER_HINT
        n_padded = round_up(n, per_group)
        pitch = n_padded // _SEEDS_PER_HINT
        hints = session.buffer("hints", 8 * n_bundles * pitch)
        given = (*self._to_halves("seeds", seeds, n, n_padded, self._work.tile), *self._points)
        groups = (n_padded // per_group, n_bundles)
        kernel(session.queue, groups, *given, self._n_blocks, self._n_leaves, self._allowance, hints)
        return hints, pitch

    def _to_halves(self, name: str, rows: cl.Buffer, n: int, n_padded: int, tile: int) -> tuple[cl.Buffer, cl.Buffer]:
        work = self._work
        halves = work.session.buffer(f"halves of {name}", n_padded * self._n_blocks * 32)
        squares = work.session.buffer(f"squares of {name}", n_padded * 4)
        # Rounding to halves moves s.y by 2^-10 |s| |y| at most, and |s| |y| is at most (|s|^2 + |y|^2) / 2.
        share = (1 - 2**-9 - work.n_features * 2**-20) / 2
        given = (rows, n, n_padded, work.n_features, tile, self._origin, self._scale, share)
        work.run("to_halves", n_padded // 2, *given, halves, squares)
        return halves, squares
