"""The table that every reader returns."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clcluster.core.columns import FileTable
from clcluster.core.types import Floats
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
    """The first cell of a numeric column that holds something else than a number."""

    row: int
    fault: str


def row_blocks(values: NDArray[Any]) -> Iterator[slice]:
    """The rows, so few at a time that a temporary copy is small. A mapped file may be larger than memory."""
    step = max(1, IOHeuristics.current().row_block_cells // max(1, values[:1].size))
    return (slice(first, first + step) for first in range(0, len(values), step))


def sampled_rows(values: NDArray[Any]) -> NDArray[np.intp]:
    """All rows of a small table, and always the same random ones of a large one, in order."""
    n_rows, n_columns = values.shape
    most = max(_FEWEST_SAMPLED_ROWS, _SAMPLED_CELLS // max(n_columns, 16))
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).integers(n_rows, size=most))


def numbered_columns(count: int) -> list[str]:
    return [f"column{position + 1}" for position in range(count)]


def _among(locate: Callable[[int], str], rows: NDArray[np.intp], row: int) -> str:
    return locate(int(rows[row]))


def _row_number(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True, eq=False, repr=False)
class Table(FileTable):
    """The numeric columns of a file.

    Attributes:
        values: Rows x columns. A missing value is NaN.
        columns: The column names; of an FCS file, the channel names ($PnN).
        index: The row names as typed, or None if the file has none.
        index_name: The heading of the row names, or "".
        markers: Of an FCS file, each column's marker name ($PnS) or "". None for other formats.
        keywords: Of an FCS file, the keywords, with names in capitals.
        left_out: The file's columns that are not in `values`, each with the reason.
        invalid_cells: For each column position, the first cell that is not a number. It is NaN in `values`.
        locate: Says where a row is in the file, such as "line 12".
        texts: The cells of the columns in `left_out`, by name, as Arrow arrays. `text` gives them as strings.
        ceilings: Of an FCS file as read, the value at which each channel is saturated. Otherwise None.
        row_texts: The cells of a row that is kept as text, by name, as an Arrow array with one for each column.
        chosen: Whether `take` chose the columns, so that an estimator uses them all.
        transposed: Whether `transpose` made the table.
        compensated: Whether `compensate` made it.
        spillover: The matrix that it was compensated by, if that was not the file's own.
        cofactors: If `arcsinh` made it, each column's cofactor, or None for one that was left alone.
    """

    values: Floats
    columns: list[str]
    index: list[str] | None = None
    index_name: str = ""
    markers: list[str] | None = None
    keywords: Mapping[str, str] = field(default_factory=dict)
    left_out: Sequence[LeftOut] = ()
    invalid_cells: Mapping[int, InvalidCell] = field(default_factory=dict)
    locate: Callable[[int], str] = _row_number
    texts: Mapping[str, Any] = field(default_factory=dict)
    ceilings: list[float] | None = None
    row_texts: Mapping[str, Any] = field(default_factory=dict)
    chosen: bool = False
    transposed: bool = False
    compensated: bool = False
    spillover: "Spillover | None" = None
    cofactors: list[float | None] | None = None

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
        """The cells of a column that is left out, such as known labels. A missing one is ""."""
        keys = list(self.texts)
        known = next((keys[place] for place in places_of(name, keys)), name)
        return ["" if cell is None else str(cell) for cell in self.texts[known].to_pylist()]

    def take(self, positions: Sequence[int]) -> Self:
        """The table of the columns at `positions`, in that order. Adjacent columns of a mapped file stay mapped."""
        positions, every = list(positions), list(range(len(self.columns)))
        if positions == every:
            return replace(self, chosen=True)
        span = slice(positions[0], positions[-1] + 1) if positions else slice(0)
        is_view = isinstance(self.values, np.memmap) and positions == every[span]
        values = self.values[:, span] if is_view else np.empty((len(self.values), len(positions)), self.values.dtype)
        if not is_view:
            for rows in row_blocks(self.values):  # NumPy's `take` would first copy all of a strided array
                values[rows] = self.values[rows].take(positions, axis=1)
        return replace(
            self,
            values=values,
            columns=[self.columns[old] for old in positions],
            markers=None if self.markers is None else [self.markers[old] for old in positions],
            invalid_cells={
                new: self.invalid_cells[old] for new, old in enumerate(positions) if old in self.invalid_cells
            },
            ceilings=None if self.ceilings is None else [self.ceilings[old] for old in positions],
            row_texts={name: cells.take(np.array(positions, np.intp)) for name, cells in self.row_texts.items()},
            chosen=True,
            cofactors=None if self.cofactors is None else [self.cofactors[old] for old in positions],
        )

    def take_rows(self, rows: ArrayLike) -> Self:
        """The table of the rows at these positions, or of those where a mask is true."""
        wanted = np.asarray(rows)
        kept = np.arange(len(self.values))[wanted if wanted.size else slice(0)]
        invalid_cells = {}
        for position, (row, fault) in self.invalid_cells.items():
            if (places := np.flatnonzero(kept == row)).size:
                invalid_cells[position] = InvalidCell(int(places[0]), fault)
        return replace(
            self,
            values=self.values[kept],
            index=None if self.index is None else [self.index[row] for row in kept.tolist()],
            invalid_cells=invalid_cells,
            locate=partial(_among, self.locate, kept),
            texts={name: cells.take(kept) for name, cells in self.texts.items()},
        )

    def sample(self, positions: Sequence[int]) -> NDArray[np.float64]:
        """A bounded number of rows of these columns, from which to judge them."""
        rows = sampled_rows(self.values)
        return np.array(self.values[rows[:, None], np.array(positions, np.intp)], np.float64)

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
