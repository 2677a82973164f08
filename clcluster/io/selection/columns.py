"""Which of a table's columns to cluster on."""

from collections.abc import Sequence
from difflib import get_close_matches

from clcluster.core.errors import warn
from clcluster.io import names
from clcluster.io.fcs import channels
from clcluster.io.fcs.channel_names import bare_name, split_heading
from clcluster.io.selection.annotations import find_identifiers, gene_annotations
from clcluster.io.selection.totals import total_column
from clcluster.io.table import LeftOut, Table


def find_columns(table: Table, wanted: Sequence[str]) -> list[int]:
    """Find columns by their names or marker names.

    Parameters
    ----------
    table : Table
    wanted : sequence of str
        Letter case is ignored, unless a column has the exact spelling. An unknown or ambiguous name is a ValueError.

    Returns
    -------
    list of int
        The position of each, for `Table.take`.
    """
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


def find_channel(table: Table, name: str) -> int:
    """As `find_columns`, or else by either part of an exported heading such as "Comp-PE-A :: CD4"."""
    try:
        return find_columns(table, [name])[0]
    except ValueError:
        parts = [(bare_name(heading), bare_name(split_heading(heading)[1])) for heading in table.columns]
        alike = [position for position, own in enumerate(parts) if bare_name(name) in filter(None, own)]
        if len(alike) != 1 or not channels.is_cytometry(table):
            raise
        return alike[0]


def default_columns(table: Table, *, expression: bool = False) -> tuple[list[int], list[LeftOut]]:
    """Choose the columns that hold measurements, as the command and the estimators do.

    Parameters
    ----------
    table : Table
    expression : bool, default=False
        Whether the rows are genes. Columns that describe them, such as their length, are then left out, and only an
        FCS file is taken for cytometry.

    Returns
    -------
    positions : list of int
        The columns to use, for `Table.take`.
    left_out : list of (name, reason)
        The others, such as identifiers, totals, and a cytometer's time and scatter.
    """
    reasons = default_reasons(table, expression)
    left_out = [LeftOut(title, why) for title, why in zip(table.titles, reasons, strict=True) if why]
    positions = [position for position, why in enumerate(reasons) if not why]
    channels.warn_of_shared_markers(table, positions)
    return positions, left_out


def default_reasons(table: Table, expression: bool = False) -> list[str | None]:
    """For each column, why it holds no measurements, or None."""
    reasons = find_identifiers(table, expression)
    if table.markers is not None or (not expression and channels.is_cytometry(table)):
        return channels.reasons_to_leave_out(table, reasons)
    for position, why in gene_annotations(table).items() if expression else ():
        reasons[position] = why
    if (total := total_column(table, [n for n, why in enumerate(reasons) if not why])) is not None:
        reasons[total] = "total"
    return reasons


def _find(table: Table, name: str) -> int:
    markers = table.markers or []
    for spell in (str, names.fold):
        for known in (table.columns, markers):
            matches = [position for position, other in enumerate(known) if spell(other) == spell(name)]
            if name and len(matches) == 1:
                return matches[0]
            if name and matches:
                columns = [table.columns[position] for position in matches]
                if len(set(columns)) == len(columns):
                    raise ValueError(f"{name!r} is ambiguous: name one of {', '.join(columns)}")
                raise ValueError(f"{name!r} is ambiguous: {len(matches)} columns have that name")

    for column, reason in table.left_out:
        if names.fold(column) == names.fold(name):
            raise ValueError(f"column {column!r} holds no numbers to cluster on ({reason})")
    choices = list(dict.fromkeys(filter(None, [*table.columns, *markers])))
    if close := get_close_matches(name, choices, n=3):
        raise ValueError(f"no column is named {name!r}; the nearest names are {', '.join(close)}")
    raise ValueError(f"no column is named {name!r}; there are {names.listed(table.titles)}")
