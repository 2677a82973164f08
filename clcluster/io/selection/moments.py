"""The count, sum, spread and range of each column, gathered block by block."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from clcluster.io.selection.rounding import Doubles


class BlockMoments(NamedTuple):
    """Of the cells that are present. The sums are taken about an origin, so that an offset costs no digits."""

    n_cells: Doubles
    sums: Doubles
    squares: Doubles
    lowest: Doubles
    highest: Doubles

    @classmethod
    def of(cls, rows: Doubles, origin: Doubles) -> Self:
        columns = np.subtract(rows.T, origin[:, None], order="C")  # NumPy reduces contiguous numbers fastest
        lowest = np.fmin.reduce(columns, axis=1, initial=np.inf) + origin
        highest = np.fmax.reduce(columns, axis=1, initial=-np.inf) + origin
        n_cells, sums = np.full(len(origin), float(len(rows))), columns.sum(axis=1)
        if not np.isfinite(sums).all():
            is_present = np.isfinite(columns)
            columns[~is_present] = 0
            n_cells, sums = is_present.sum(axis=1, dtype=np.float64), columns.sum(axis=1)
        return cls(n_cells, sums, np.einsum("ij,ij->i", columns, columns), lowest, highest)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        n_cells, sums, squares, lowest, highest = np.array(parts).swapaxes(0, 1)
        return cls(n_cells.sum(axis=0), sums.sum(axis=0), squares.sum(axis=0), lowest.min(axis=0), highest.max(axis=0))

    def total(self, origin: Doubles) -> Doubles:
        return self.sums + self.n_cells * origin

    def variance(self, ddof: int) -> Doubles:
        return np.maximum(self.squares - self.sums**2 / self.n_cells, 0) / (self.n_cells - ddof)
