"""The table that every reader returns."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from clcluster.core.columns import FileTable
from clcluster.core.types import Floats
from clcluster.io.curves import Curve
from clcluster.io.heuristics import IOHeuristics
from clcluster.io.names import places_of

if TYPE_CHECKING:
    from clcluster.io.fcs.spillover import Spillover


KNOWN_LABELS = "`truth=`"
"""The reason for leaving out the column or row that holds known labels."""

_SAMPLED_CELLS = 1 << 21
_FEWEST_SAMPLED_ROWS = 1000


class LeftOut(NamedTuple):
    """A column that is not used, and why."""

    name: str
    reason: str


class InvalidCell(NamedTuple):
    """The first cell of a numeric column that holds something other than a number."""

    row: int
    fault: str


def row_blocks(values: NDArray[Any]) -> Iterator[slice]:
    """Slices of so few rows that a temporary copy is small, since a mapped file may be larger than memory."""
    step = max(1, IOHeuristics.current().row_block_cells // max(1, math.prod(values.shape[1:])))
    return (slice(first, min(first + step, values.shape[0])) for first in range(0, values.shape[0], step))


def sampled_rows(values: Any) -> NDArray[np.intp]:
    """All rows of a small table, and always the same random ones of a large one, in order."""
    n_rows, n_columns = values.shape
    most = max(_FEWEST_SAMPLED_ROWS, _SAMPLED_CELLS // max(n_columns, 16))
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).integers(n_rows, size=most))


def finite_or_zero(values: Floats) -> Floats:
    is_finite = np.isfinite(values)
    return values if is_finite.all() else np.where(is_finite, values, 0)


def numbered_columns(count: int) -> list[str]:
    return [f"column{position + 1}" for position in range(count)]


def _row_number(row: int) -> str:
    return f"row {row + 1}"


def _locate_among(locate: Callable[[int], str], rows: NDArray[np.intp], row: int) -> str:
    return locate(int(rows[row]))


@dataclass(frozen=True, eq=False, repr=False)
class Table(FileTable):
    """The numeric columns of a file, with the names of its rows and columns, as `read_table` returns them.

    Every estimator accepts a table in place of an array. Its methods, and the transforms, return new tables.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_columns)
        A missing value is NaN. The type is float64, or float32 if an FCS, Parquet or NPY file holds that.
    columns : list of str
        The column names. For FCS, the channel names (`$PnN`).
    index : list of str or None
        The row names as typed, if the file has any.
    index_name : str
        The heading of the row names, or "".
    markers : list of str or None
        For FCS, each channel's marker name (`$PnS`) or "".
    keywords : mapping of str to str
        For FCS, every keyword, with its name in capitals.
    left_out : sequence of (name, reason)
        The file's columns that are not in `values`. `text` gives their cells.
    """

    values: Floats
    columns: list[str]
    index: list[str] | None = None
    index_name: str = ""
    markers: list[str] | None = None
    keywords: Mapping[str, str] = field(default_factory=dict)
    left_out: Sequence[LeftOut] = ()
    invalid_cells: Mapping[int, InvalidCell] = field(default_factory=dict)  # by column; each is NaN in `values`
    locate: Callable[[int], str] = _row_number  # says where a row is in the file, such as "line 12"
    texts: Mapping[str, Any] = field(default_factory=dict)  # the columns that are left out, as Arrow arrays
    ceilings: list[float] | None = None  # the value at which each FCS channel saturates, until it is transformed
    row_texts: Mapping[str, Any] = field(default_factory=dict)  # the row of known labels, as an Arrow array
    chosen: bool = False  # by `take`, so that an estimator uses all the columns
    transposed: bool = False
    compensated: bool = False
    spillover: "Spillover | None" = None  # that it was compensated by, if that was not the file's own
    curves: list[Curve | None] | None = None  # that the columns were transformed by; None for one that was left alone

    def __repr__(self) -> str:
        return f"<Table of {len(self.values):,} rows x {len(self.columns):,} columns>"

    @property
    def titles(self) -> list[str]:
        """What to call each column: its marker where that names it alone, else its own name."""
        if self.markers is None:
            return self.columns
        pairs = list(zip(self.columns, self.markers, strict=True))
        uses = Counter(name for pair in pairs for name in set(pair))
        return [marker if marker and uses[marker] == 1 else column for column, marker in pairs]

    def text(self, name: str) -> list[str]:
        """The cells of the column `name` in `left_out`, such as known labels, as strings. A missing one is ""."""
        keys = list(self.texts)
        known = next((keys[place] for place in places_of(name, keys)), name)
        return ["" if cell is None else str(cell) for cell in self.texts[known].to_pylist()]

    def take(self, positions: Sequence[int]) -> Self:
        """The table of the columns at `positions`, in that order. Adjacent columns of a mapped file stay mapped."""
        positions, every = list(positions), list(range(len(self.columns)))
        if positions == every:
            return replace(self, chosen=True)
        span = slice(positions[0], positions[-1] + 1) if positions else slice(0)
        if isinstance(self.values, np.memmap) and positions == every[span]:
            values: Floats = self.values[:, span]
        else:
            values = np.empty((len(self.values), len(positions)), self.values.dtype)
            for rows in row_blocks(self.values):  # NumPy's `take` would first copy all of a strided array
                values[rows] = self.values[rows].take(positions, axis=1)
        return replace(
            self,
            values=values,
            columns=[self.columns[old] for old in positions],
            markers=None if self.markers is None else [self.markers[old] for old in positions],
            invalid_cells={new: cell for new, old in enumerate(positions) if (cell := self.invalid_cells.get(old))},
            ceilings=None if self.ceilings is None else [self.ceilings[old] for old in positions],
            row_texts={name: cells.take(np.array(positions, np.intp)) for name, cells in self.row_texts.items()},
            chosen=True,
            curves=None if self.curves is None else [self.curves[old] for old in positions],
        )

    def take_rows(self, rows: ArrayLike) -> Self:
        """The table of the rows at these positions, or of those where a mask is true."""
        wanted = np.asarray(rows)
        are_positions = wanted.dtype.kind == "i" and wanted.min(initial=0) >= 0
        kept = wanted if are_positions else np.arange(len(self.values))[wanted if wanted.size else slice(0)]
        invalid_cells = {
            position: InvalidCell(int(places[0]), fault)
            for position, (row, fault) in self.invalid_cells.items()
            if (places := np.flatnonzero(kept == row)).size
        }
        return replace(
            self,
            values=self.values[kept],
            index=None if self.index is None else [self.index[row] for row in kept.tolist()],
            invalid_cells=invalid_cells,
            locate=partial(_locate_among, self.locate, kept),
            texts={name: cells.take(kept) for name, cells in self.texts.items()},
        )

    def with_values(self, values: Any) -> Self:
        """The same columns, with other rows."""
        return replace(self, values=values, index=None, invalid_cells={}, locate=_row_number, texts={})

    def sample(self, positions: Sequence[int], dtype: DTypeLike = np.float64) -> Floats:
        """A bounded number of rows of these columns, from which to judge them."""
        rows = self.values[sampled_rows(self.values)] if isinstance(self.values, np.ndarray) else self.values.sample
        if list(positions) == list(range(len(self.columns))):
            return np.array(rows, dtype)
        return np.asarray(rows).take(np.array(positions, np.intp), axis=1).astype(dtype, copy=False)

    def require_numbers(self) -> None:
        """Raise ValueError at the first cell that is neither a number nor missing."""
        if self.invalid_cells:
            position, (row, fault) = min(self.invalid_cells.items(), key=lambda item: item[1].row)
            raise ValueError(f"{self.place(row, position)}: {fault}")

    def require_finite(self, allow_missing: bool = False) -> None:
        """Raise ValueError at the first cell that is not a finite number, nor missing where that is allowed."""
        self.require_numbers()
        first, others = None, -1
        for rows in row_blocks(self.values):
            faulty = np.isinf(self.values[rows]) if allow_missing else ~np.isfinite(self.values[rows])
            if count := int(np.count_nonzero(faulty)):
                first = rows.start * len(self.columns) + int(faulty.argmax()) if first is None else first
                others += count
        if first is None:
            return
        row, position = divmod(first, len(self.columns))
        fault = "missing" if np.isnan(self.values[row, position]) else "infinite"
        more = f" ({others:,} more {'' if allow_missing else 'missing or '}infinite)" if others else ""
        raise ValueError(f"{self.place(row, position)}: the value is {fault}{more}")

    def place(self, row: int, position: int) -> str:
        """Where a cell is in the file."""
        return f"{self.locate(row)}, column {self.columns[position]!r}"
