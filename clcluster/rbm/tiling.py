"""How a GEMM is tiled on each kind of device. kernels_cl/rbm/gemm/ has a file for each method."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from clcluster.rbm.heuristics import RBMHeuristics
from clcluster.runtime import Profile
from clcluster.runtime.fragments import Instruction
from clcluster.runtime.matrix_units import portable
from clcluster.runtime.profile import ceil_div, power_of_two_below


@dataclass(frozen=True)
class Tiling:
    method: Literal["cpu", "gpu", "mma"]
    rows: int
    columns: int
    block_rows: int
    block_columns: int
    """The block is what one work-item, or on matrix units one subgroup, keeps in registers."""
    depth: int
    """The values of k that are held at a time."""
    group_size: int
    unit: Instruction | None = field(default=None, repr=False)
    """What a GPU multiplies with."""

    def blocks(self, group_size: int) -> tuple[int, int]:
        """How many blocks lie down a tile and across it. In a small work-group, each work-item takes a larger one."""
        down, across = self.rows // self.block_rows, self.columns // self.block_columns
        while self.method == "gpu" and down * across > group_size:
            down, across = (down // 2, across) if down >= across else (down, across // 2)
        return down, across

    def n_tiles(self, n_rows: int, n_columns: int) -> int:
        return ceil_div(n_rows, self.rows) * ceil_div(n_columns, self.columns)

    def n_partials(self, slices: int, real_bytes: int, local_memory: int) -> int:
        """How many slices of k can keep their partial sums in local memory at once."""
        fitting = max(1, _bytes_for_sums(local_memory) // (self.rows * self.columns * real_bytes))
        return min(slices, fitting)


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
    unit = profile.instruction_for_reals(dtype.itemsize)
    if unit and unit.depth == 4 * unit.own_depth:
        return _on_matrix_units(profile, unit, width, n_rows, n_columns, update)
    return _in_plain_arithmetic(profile, dtype.itemsize, n_rows, n_columns, update)


def _first_busy(profile: Profile, choices: list[Tiling], n_rows: int, n_columns: int) -> Tiling:
    busy = (tiling for tiling in choices if 3 * tiling.n_tiles(n_rows, n_columns) >= 2 * profile.compute_units)
    return next(busy, choices[-1])


def _on_matrix_units(
    profile: Profile, unit: Instruction, width: int, n_rows: int, n_columns: int, update: bool
) -> Tiling:
    columns = 4 * unit.row_lanes
    shapes = [(64, 64, 16 * width if update else 32), (32, columns, 32), (16, columns, 16)][: 2 if update else 3]
    choices = [Tiling("mma", *shape, columns, 16, 256, unit) for shape in shapes]
    chosen = _first_busy(profile, choices, n_rows, n_columns)
    if unit.element == "fp64" and chosen.n_tiles(n_rows, n_columns) > profile.compute_units:
        # Some tiles would wait for a second wave, while small ones with fewer subgroups each may all run at once.
        most = RBMHeuristics.current().mma_double_work_items // unit.n_lanes
        n_subgroups = most * profile.compute_units // choices[1].n_tiles(n_rows, n_columns)
        if 0 < n_subgroups < most:
            return replace(choices[1], group_size=unit.n_lanes * power_of_two_below(n_subgroups))
    return chosen


def _in_plain_arithmetic(profile: Profile, itemsize: int, n_rows: int, n_columns: int, update: bool) -> Tiling:
    group_size, room = min(256, power_of_two_below(profile.max_group_size)), _bytes_for_sums(profile.local_memory)

    def tiling(rows: int, columns: int, block_rows: int, block_columns: int, max_depth: int) -> Tiling:
        depth = min(max_depth, power_of_two_below(room // ((rows + columns) * itemsize)))
        return Tiling("gpu", rows, columns, block_rows, block_columns, depth, group_size, portable(itemsize))

    choices = [tiling(32, 32, 4, 4, 64)]
    if group_size == 256 and 64 * 64 * itemsize <= room:
        if profile.many_registers:
            choices.insert(0, tiling(64, 64, 8, 32 // itemsize, 64))
        if not update:
            choices.append(tiling(16, 32, 4, 4, 128))
    chosen = _first_busy(profile, choices, n_rows, n_columns)
    if chosen.rows == 64 and chosen.n_tiles(n_rows, n_columns) > profile.compute_units:
        return replace(chosen, depth=128 // itemsize, group_size=128)  # so that two fit in a compute unit
    if chosen.rows == 64 and update and itemsize == 4 and room >= 24 << 10:
        smaller = replace(chosen, rows=80, columns=40, block_rows=20, block_columns=4, depth=48)
        if smaller.n_tiles(n_rows, n_columns) <= profile.compute_units:  # all still run at once
            return smaller
    return chosen
