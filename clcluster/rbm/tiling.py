"""How a GEMM is tiled on each kind of device. kernels_cl/rbm/gemm/ has a file for each method."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from clcluster.rbm.heuristics import RBMHeuristics
from clcluster.runtime import Profile
from clcluster.runtime.profile import ceil_div, power_of_two_below


@dataclass(frozen=True)
class Tiling:
    method: Literal["cpu", "gpu", "mma"]
    rows: int
    columns: int
    block_rows: int
    block_columns: int
    """The block is what one work-item, or on tensor cores one warp, keeps in registers."""
    depth: int
    """The values of k that are held at a time."""
    group_size: int

    def n_tiles(self, n_rows: int, n_columns: int) -> int:
        return ceil_div(n_rows, self.rows) * ceil_div(n_columns, self.columns)

    def n_partials(self, slices: int, real_bytes: int, local_memory: int) -> int:
        """How many slices of k can keep their partial sums in local memory at once."""
        fitting = max(1, _bytes_for_sums(local_memory) // (self.rows * self.columns * real_bytes))
        return min(slices, power_of_two_below(fitting))


def _bytes_for_sums(local_memory: int) -> int:
    """Not all local memory: a driver may add bytes of its own, and smaller work-groups would not make a tile fit."""
    return min(local_memory * 2 // 3, 32 << 10)


def row_multiple(profile: Profile) -> int:
    """What the rows of a batch are padded to, because they are the depth of the update's GEMM."""
    return 16 if profile.gpu else 1


def choose_tiling(
    profile: Profile, dtype: np.dtype[np.floating], n_rows: int, n_columns: int, *, update: bool
) -> Tiling:
    """Large tiles read less memory; small ones are for products that would leave compute units idle."""
    width = profile.vector_width(dtype)
    if not profile.gpu:
        fits = profile.local_memory >= 32 << 10
        if profile.many_registers and fits:
            return Tiling("cpu", 120, 2 * width, 8, 2 * width, 128, 1)
        return Tiling("cpu", 120, width, 6, width, 256 if fits else 128, 1)
    if profile.tensor_cores:
        choices = [Tiling("mma", 64, 64, 16 * width, 32, 16, 256), Tiling("mma", 32, 32, 32, 32, 16, 256)]
        if not update:
            choices.append(Tiling("mma", 16, 32, 16, 32, 16, 256))
    else:
        group_size, depth = min(256, power_of_two_below(profile.max_group_size)), 128 // dtype.itemsize
        choices = [Tiling("gpu", 32, 32, 4, 4, depth, group_size)]
        fits = 64 * 64 * dtype.itemsize <= _bytes_for_sums(profile.local_memory)
        if profile.many_registers and fits and group_size == 256:
            choices.insert(0, Tiling("gpu", 64, 64, 8, 2 * width, depth, group_size))
    busy = (tiling for tiling in choices if 3 * tiling.n_tiles(n_rows, n_columns) >= 2 * profile.compute_units)
    chosen = next(busy, choices[-1])
    if profile.tensor_cores and dtype.itemsize == 8 and chosen.n_tiles(n_rows, n_columns) > profile.compute_units:
        # Some tiles would wait for a second wave, while small ones with fewer warps each may all run at once.
        max_warps = RBMHeuristics.current().mma_double_warps
        warps = max_warps * profile.compute_units // choices[1].n_tiles(n_rows, n_columns)
        if 0 < warps < max_warps:
            return replace(choices[1], group_size=32 * power_of_two_below(warps))
    return chosen
