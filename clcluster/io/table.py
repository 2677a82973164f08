"""The table that every reader returns."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]


class LeftOut(NamedTuple):
    """A column that is not used, and why."""

    name: str
    reason: str


class Stray(NamedTuple):
    """The first cell of a numeric column that holds something else than a number."""

    row: int
    fault: str


def _row_number(row: int) -> str:
    return f"row {row + 1}"


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """The numeric columns of a file.

    Attributes:
        values: Rows x columns. A missing value is NaN.
        columns: The column names; of an FCS file, the channel names ($PnN).
        index: The row names as typed, or None if the file has none.
        index_name: The heading of the row names, or "".
        markers: Of an FCS file, each column's marker name ($PnS) or "". None for other formats.
        keywords: Of an FCS file, the keywords, with names in capitals.
        left_out: The file's columns that are not in `values`, each with the reason.
        strays: For each column position, the first cell that is not a number. It is NaN in `values`.
        locate: Says where a row is in the file, such as "line 12".
    """

    values: Floats
    columns: list[str]
    index: list[str] | None = None
    index_name: str = ""
    markers: list[str] | None = None
    keywords: Mapping[str, str] = field(default_factory=dict)
    left_out: Sequence[LeftOut] = ()
    strays: Mapping[int, Stray] = field(default_factory=dict)
    locate: Callable[[int], str] = _row_number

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

    def take(self, positions: Sequence[int]) -> Self:
        """The table of the columns at `positions`, in that order."""
        if list(positions) == list(range(len(self.columns))):
            return self
        return replace(
            self,
            values=self.values.take(positions, axis=1),
            columns=[self.columns[old] for old in positions],
            markers=None if self.markers is None else [self.markers[old] for old in positions],
            strays={new: self.strays[old] for new, old in enumerate(positions) if old in self.strays},
        )

    def require_numbers(self) -> None:
        """Raise ValueError at the first cell that is neither a number nor missing."""
        if self.strays:
            position, (row, fault) = min(self.strays.items(), key=lambda item: item[1].row)
            raise ValueError(f"{self.place(row, position)}: {fault}")

    def require_finite(self, allow_missing: bool = False) -> None:
        """Raise ValueError at the first cell that is not a finite number, nor missing where that is allowed."""
        self.require_numbers()
        finite = ~np.isinf(self.values) if allow_missing else np.isfinite(self.values)
        if finite.all():
            return
        row, position = divmod(int(finite.argmin()), len(self.columns))
        fault = "missing" if np.isnan(self.values[row, position]) else "infinite"
        others = finite.size - np.count_nonzero(finite) - 1
        more = f" ({others:,} more {'' if allow_missing else 'missing or '}infinite)" if others else ""
        raise ValueError(f"{self.place(row, position)}: the value is {fault}{more}")

    def place(self, row: int, position: int) -> str:
        """Where a cell is in the file."""
        return f"{self.locate(row)}, column {self.columns[position]!r}"
