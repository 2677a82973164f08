"""Rows and lists of rows that one device holds whole, with the launches that gather and sort them."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.core.types import Floats
from clcluster.runtime import Session
from clcluster.runtime.profile import ceil_div, power_of_two_above, round_up


class RowList(NamedTuple):
    """The indices of `n` rows, as uints on the device."""

    buffer: cl.Buffer
    n: int


class RowLists:
    """A session, with the precision and the number of features. Rows are laid out as in a Block.

    Buffers are known by name, and steps that follow one another reuse a name to save memory.
    """

    folder: ClassVar[str] = "lists"
    """Of kernels_cl: that of a kernel whose name has none."""

    def __init__(self, session: Session, dtype: np.dtype[np.floating], n_features: int) -> None:
        self.session, self.profile, self.dtype, self.n_features = session, session.profile, dtype, n_features

    def run(self, name: str, n_items: int, *arguments: Any, n_partitions: int = 1, **values: Any) -> None:
        """Launch at least n_items x n_partitions work-items."""
        kernel = self.session.kernel(name if "/" in name else f"{self.folder}/{name}", self.dtype, **values)
        kernel(self.session.queue, (ceil_div(n_items, kernel.group_size), n_partitions), *arguments)

    def run_each(self, name: str, n_items: int, *arguments: Any, **values: Any) -> None:
        """Launch a kernel of templates/each.mako."""
        items = 1 if self.profile.gpu else 128
        self.run(name, ceil_div(n_items, items), *arguments, items=items, **values)

    def run_groups(self, name: str, n_groups: int, *arguments: Any) -> None:
        self.session.kernel(f"{self.folder}/{name}", self.dtype)(self.session.queue, n_groups, *arguments)

    def uints(self, name: str, n: int) -> cl.Buffer:
        return self.session.buffer(name, 4 * n)

    def reals(self, name: str, n: int) -> cl.Buffer:
        return self.session.buffer(name, n * self.dtype.itemsize)

    def iota(self, name: str, n: int, step: int = 1) -> RowList:
        """The list 0, step, 2 step, ... of length n."""
        buffer = self.uints(name, n)
        self.run_each("lists/iota", n, n, step, buffer)
        return RowList(buffer, n)

    def write_list(self, name: str, rows: NDArray[np.integer]) -> RowList:
        return RowList(self.session.write(name, rows.astype(np.uint32)), len(rows))

    def zeros(self, name: str, n: int) -> cl.Buffer:
        return self.iota(name, n, step=0).buffer

    def gather(self, name: str, rows: cl.Buffer, chosen: RowList, tile: int, first: int = 0) -> cl.Buffer:
        """The chosen rows, from index `first` of the list, in tiles. Copies of the last fill the last tile."""
        n_padded = round_up(chosen.n, tile)
        out, listed = self.reals(name, n_padded * self.n_features), (chosen.buffer, first, chosen.n)
        self.run_each("lists/gather", n_padded, rows, self.n_features, *listed, n_padded, 1, tile, out)
        return out

    def gather_values(self, name: str, values: cl.Buffer, chosen: RowList, multiple: int = 1) -> cl.Buffer:
        """One real for each chosen row, and zeros up to a multiple."""
        n_padded = round_up(chosen.n, multiple)
        out = self.reals(name, n_padded)
        self.run_each("lists/gather", n_padded, values, 1, chosen.buffer, 0, chosen.n, n_padded, 0, 1, out)
        return out

    def read_rows(self, rows: cl.Buffer, chosen: RowList, out: Floats) -> None:
        self.session.download(self.gather("read", rows, chosen, 1), self.dtype, out)

    def read_list(self, chosen: RowList) -> NDArray[np.intp]:
        out = np.empty(chosen.n, np.intp)
        self.session.download(chosen.buffer, np.uint32, out)
        return out

    def sort_by_key(self, keys: cl.Buffer, rows: cl.Buffer | None, chosen: RowList) -> None:
        """Sort keys and list alike, ascending: by key, and then by the coordinates of any `rows`. It is stable."""
        self.sort_runs(keys, chosen, power_of_two_above(chosen.n), rows)

    def sort_runs(self, keys: cl.Buffer, chosen: RowList, size: int, rows: cl.Buffer | None = None) -> None:
        """`sort_by_key` within each run of `size`. A GPU merges many runs at once: more comparisons, fewer launches."""
        source, target = (keys, chosen.buffer), (self.reals("other keys", chosen.n), self.uints("other list", chosen.n))
        n_bits, ties = size.bit_length() - 1, (keys, 0) if rows is None else (rows, self.n_features)
        n_passes = 2 * ceil_div(n_bits, 10 if self.profile.gpu else 2)  # an even number ends in the caller's buffers
        for number in range(n_passes):
            run, merged = (1 << ceil_div(n_bits * done, n_passes) for done in (number, number + 1))
            self.run_each("lists/merge_runs", chosen.n, *source, chosen.n, run, merged, *ties, *target)
            source, target = target, source
