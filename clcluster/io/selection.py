"""Which of a table's columns to cluster on."""

from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np

from clcluster.errors import warn
from clcluster.io import channels, names
from clcluster.io.table import Floats, LeftOut, Table, row_blocks

_SHORTEST_COUNTER = 20  # fewer consecutive numbers may well be measurements


def find_columns(table: Table, wanted: Sequence[str]) -> list[int]:
    """The positions of the columns with these names or marker names. An exact spelling comes first."""
    positions: dict[int, str] = {}
    for name in wanted:
        position = _find(table, name)
        if others := [n for n, marker in enumerate(table.markers or ()) if marker == name and n != position]:
            warn(
                f"{name!r} is taken for the channel of that name, but is also the marker on {table.columns[others[0]]}"
            )
        if position in positions:
            raise ValueError(f"{positions[position]!r} and {name!r} are the same column")
        positions[position] = name
    return list(positions)


def default_columns(table: Table, *, expression: bool = False) -> tuple[list[int], list[LeftOut]]:
    """The positions of the columns that hold measurements, and the other columns with the reason for each.

    A text table of `expression` is never taken for a cytometer's export, although a sample be named "SSc 1".
    """
    reasons = [_bookkeeping(table, position, expression) for position in range(len(table.columns))]
    if table.markers is not None or (not expression and channels.is_cytometry(table)):
        reasons = channels.reasons_to_leave_out(table, reasons)
    every_name = {names.fold(name) for name in (*table.columns, *(name for name, _ in table.left_out))}
    if expression and every_name >= set(names.FEATURE_COLUMNS):  # featureCounts' table, saved under another header
        reasons = [
            "annotation" if names.fold(name) in names.FEATURE_COLUMNS else why
            for name, why in zip(table.columns, reasons, strict=True)
        ]
    left_out = [LeftOut(title, why) for title, why in zip(table.titles, reasons, strict=True) if why]
    positions = [position for position, why in enumerate(reasons) if not why]
    channels.warn_of_shared_markers(table, positions)
    _warn_of_serial_numbers(table, positions)
    return positions, left_out


def _warn_of_serial_numbers(table: Table, positions: list[int]) -> None:
    """Distinct whole numbers that come before nothing but fractions, whatever their heading."""
    sample = table.values[next(row_blocks(table.values), slice(0))]
    if table.markers is not None or len(positions) < 2 or len(sample) < _SHORTEST_COUNTER:
        return
    first, *others = (sample[:, position] for position in positions)
    name = table.columns[positions[0]]
    is_serial = _are_whole(first) and len(np.unique(first)) == len(first) and not names.is_time(name)
    if is_serial and not any(map(_are_whole, others)):
        warn(f"column {name!r} is used, but its distinct whole numbers look like identifiers; see --columns")


def _bookkeeping(table: Table, position: int, expression: bool) -> str | None:
    name, column = table.columns[position], table.values[:, position]
    if expression and names.is_read_tally(name):
        return "reads of no gene"
    is_measured = expression and names.may_be_expressed(name) and name != table.index_name
    is_identifier = names.is_identifier(name, expression) and not is_measured
    for reason, is_named_so in (("identifier", is_identifier), ("labels", names.is_label(name))):
        if is_named_so and all(_are_whole(column[rows]) for rows in row_blocks(column)):
            return reason
    could_count = position == 0 and len(table.columns) > 1 and len(column) >= _SHORTEST_COUNTER
    if could_count and column[0] in (0, 1) and all(_counts_up(column, rows) for rows in row_blocks(column)):
        return "row counter"
    return None


def _are_whole(cells: Floats) -> bool:
    return np.array_equal(cells, np.round(cells), equal_nan=True)


def _counts_up(column: Floats, rows: slice) -> bool:
    return np.array_equal(column[rows], float(column[0]) + np.arange(*rows.indices(len(column))))


def _find(table: Table, name: str) -> int:
    markers = table.markers or []
    for spell in (str, names.fold):
        for known in (table.columns, markers):
            matches = [position for position, other in enumerate(known) if spell(other) == spell(name)]
            if name and len(matches) == 1:
                return matches[0]
            if name and matches:
                raise ValueError(_ambiguity(table, name, matches))

    for column, reason in table.left_out:
        if names.fold(column) == names.fold(name):
            raise ValueError(f"column {column!r} holds no numbers to cluster on ({reason})")
    choices = list(dict.fromkeys(filter(None, [*table.columns, *markers])))
    if close := get_close_matches(name, choices, n=3):
        raise ValueError(f"no column is named {name!r}; the nearest names are {', '.join(close)}")
    listed = ", ".join(table.titles[:60]) + (", ..." if len(table.columns) > 60 else "")
    raise ValueError(f"no column is named {name!r}; there are {listed}")


def _ambiguity(table: Table, name: str, matches: list[int]) -> str:
    columns = [table.columns[position] for position in matches]
    if len(set(columns)) == len(columns):
        return f"{name!r} is ambiguous: name one of {', '.join(columns)}"
    return f"{name!r} is ambiguous: {len(matches)} columns have that name"
