"""Rows and lists of rows on one device, with the launches that deduplicate them and sort them into a tree."""

import numpy as np
import pyopencl as cl

from clcluster.core.errors import DeviceMemoryError
from clcluster.meanshift.heuristics import MeanShiftHeuristics
from clcluster.runtime import SEGMENT, Session
from clcluster.runtime.profile import ceil_div, power_of_two_above, round_up
from clcluster.shards import Block, CheckedTable
from clcluster.shards.blocks import load_block
from clcluster.shards.lists import RowList, RowLists
from clcluster.shards.magnitudes import LARGEST_VALUE, remedy

_MAX_ROWS = 1 << 29  # the hash table of `unique_rows` is indexed in 32 bits


def check_capacity(session: Session, n_rows: int, n_features: int, dtype: np.dtype[np.floating]) -> None:
    """Refuse rows or seeds that cannot be held whole."""
    profile, n_bytes = session.profile, round_up(n_rows, SEGMENT) * n_features * dtype.itemsize
    # Four copies (as given, sorted, moving, and as ends), and about sixteen numbers for each row.
    in_one, in_all = max(n_bytes, 16 * n_rows), 4 * n_bytes + 16 * n_rows * dtype.itemsize
    if n_rows > _MAX_ROWS:
        raise ValueError(f"Mean shift takes at most {_MAX_ROWS:,} rows or seeds, not {n_rows:,}.")
    if in_one > profile.max_allocation or in_all > profile.memory:
        raise DeviceMemoryError(
            f"Mean shift holds all its rows on the device. {n_rows:,} x {n_features} in {dtype} need {in_all:,} "
            f"bytes, {in_one:,} of them in one buffer; {session.device} allows {profile.memory:,} and "
            f"{profile.max_allocation:,}. Fit a sample, and label the rest with predict."
        )


class Workspace(RowLists):
    folder = "meanshift"

    def __init__(self, session: Session, dtype: np.dtype[np.floating], n_features: int) -> None:
        super().__init__(session, dtype, n_features)
        self.heuristics = MeanShiftHeuristics.current()
        self.wide = n_features > self.heuristics.kd_max_features
        self.largest = float(np.finfo(dtype).max)
        self.tile = self.profile.tile_vectors * self.profile.vector_width(dtype)
        self.leaf_size = self.leaf_shape["leaf"] if self.wide else self.heuristics.kd_leaf_size

    @property
    def leaf_shape(self) -> dict[str, int]:
        """The values of feature_loop.mako: a work-item compares `lanes` rows with `at_once` points of a leaf."""
        many_registers = self.profile.many_registers
        if self.profile.gpu:
            leaf = min(256 // self.dtype.itemsize if many_registers else 16, self.heuristics.ball_max_gpu_leaf_size)
            return {"lanes": 2, "leaf": leaf, "at_once": leaf}
        return {"lanes": self.profile.vector_width(self.dtype), "leaf": 16, "at_once": 16 if many_registers else 4}

    def check_squarable(self, name: str, length: float) -> None:
        if 0 < length < 1 / LARGEST_VALUE[self.dtype.itemsize]:
            raise ValueError(f"{name}, {length:g}, is too small to square in {self.dtype}. {remedy(self.dtype)}")

    def load(self, name: str, table: CheckedTable) -> Block:
        check_capacity(self.session, table.n_rows, self.n_features, self.dtype)
        self.session.queue.finish()  # uploads have a queue of their own, and kernels may be using this name
        return load_block(self.session, name, table, range(table.n_rows), self.dtype)

    def unique_rows(
        self,
        name: str,
        rows: cl.Buffer,
        weights: cl.Buffer,
        chosen: RowList,
        parents: cl.Buffer,
        *,
        first: bool = False,
    ) -> RowList:
        """A new list, in the same order, of one representative for each set of equal rows of positive weight.

        That is the set's last row, or its `first`. `parents` gets each chosen row's; a row without weight is its own.
        """
        n_slots, n_segments = 2 * power_of_two_above(chosen.n), ceil_div(chosen.n, SEGMENT)
        table, flip = self.zeros("hash table", n_slots), 0xFFFFFFFF if first else 0
        slots, counts = self.uints("other list", chosen.n), self.uints("counts", n_segments)
        kept, total = self.uints(name, chosen.n), self.uints("total", 1)
        self.run_each("hash_insert", chosen.n, rows, self.n_features, weights, *chosen, flip, table, n_slots, 0, slots)
        self.run_groups("mark_unique", n_segments, *chosen, flip, table, slots, parents, counts)
        self.run_groups("compact", n_segments, *chosen, slots, counts, kept, total)
        return RowList(kept, int(self.session.read(total, 1, np.uint32)[0]))

    def kd_sort(self, rows: cl.Buffer, chosen: RowList) -> None:
        """Put the list in the order of a k-d tree: every aligned run of leaf_size x 2^k rows lies close together.

        Nodes are split at medians, so their number follows the rows, and neither their range nor the bandwidth.
        """
        keys, size = self.reals("keys", chosen.n), power_of_two_above(chosen.n)
        while size > self.leaf_size:
            n_items = chosen.n if self.profile.gpu else ceil_div(chosen.n, size)
            self.run("kd_split", n_items, rows, self.n_features, *chosen, size, keys, wide=self.wide)
            if self.profile.gpu:
                self.sort_runs(keys, chosen, size)
            size //= 2
