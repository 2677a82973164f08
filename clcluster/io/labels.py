"""Reads a file of known labels, one for each row of a table."""

from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from clcluster.io.names import fold, is_identifier, is_label, listed, places_of
from clcluster.io.reader import open_document
from clcluster.io.sheets import unescaped
from clcluster.io.source import naming, open_source
from clcluster.io.text.cells import is_word
from clcluster.io.text.delimiters import DELIMITERS, sample_records
from clcluster.io.text.documents import Document

NO_LABEL = ("unlabeled", "unlabelled", "ungated", "unassigned")
_MANY = 10  # labels that each occur so often make a lone first one suspect


class LabelFile(NamedTuple):
    labels: list[str]
    reading: str  # which column was taken, and how it was matched to the rows; empty if the file has just one


def read_labels(path: Path, n_rows: int, names: list[str] | None = None, column: str | None = None) -> LabelFile:
    """The labels in `column`, a heading or a number from 1; else in the one that is headed like labels, else the last.

    They are matched to the rows' `names` if the file has names too, and otherwise by order.
    """
    with naming(path):
        rows = _rows(open_document(open_source(path)), n_rows, names is not None)
        width = max(map(len, rows), default=1)
        if rows:
            rows[0][:0] = [""] * (width - len(rows[0]))  # R's header is one field short
        columns = [[row[n] if n < len(row) else "" for row in rows] for n in range(width)]
        key = _name_column(columns, names) if names and width > 1 else None
        if names and key is not None:
            order = _order_by_name(columns[key], names)
        elif len(rows) in (n_rows, n_rows + 1):
            order = range(len(rows) - n_rows, len(rows))
        else:
            found = f"{len(rows):,}" if len(rows) < n_rows else "more"
            raise ValueError(f"{n_rows:,} rows need {n_rows:,} labels, but the file has {found}")
        header = [] if 0 in order else rows[0]
        if not header and key is None:
            _require_no_header(columns, column)
        position = _label_column(header, width, key, column)
    taken = repr(header[position]) if header and header[position] else position + 1
    reading = f"column {taken}, matched by {'order' if key is None else 'row name'}" if width > 1 else ""
    return LabelFile([columns[position][row] for row in order], reading)


def _label_column(header: list[str], width: int, key: int | None, wanted: str | None) -> int:
    if wanted is None:
        others = [position for position in reversed(range(width)) if position != key]
        return next((position for position in others if header and is_label(header[position])), others[0])
    numbers = [str(position + 1) for position in range(width)]
    if len(places := places_of(wanted, header) or places_of(wanted, numbers)) != 1:
        raise ValueError(f"{wanted!r} is not the name of one column; there are {listed(header or numbers)}")
    return places[0]


def _name_column(columns: list[list[str]], names: list[str]) -> int | None:
    """The column that holds these names, or else other names. Numbers that only count the lines are none."""
    wanted, found = set(names), []
    for position, (heading, *cells) in enumerate(columns):
        n_shared = len(wanted & {unescaped(cell) for cell in (heading, *cells)})
        are_distinct = 2 * len(set(cells)) > len(cells)
        counts = any(all(cell == str(n) for n, cell in enumerate(cells, first)) for first in (0, 1, 2))
        if n_shared == len(wanted):
            is_names = are_distinct or position == 0
        else:
            leads = position == 0 and (not heading or all(map(is_word, cells)))
            is_names = are_distinct and not counts and (leads or is_identifier(heading) or 2 * n_shared > len(wanted))
        if is_names and not is_label(heading):
            found.append((n_shared, not counts, -position))
    return -max(found)[2] if found else None


def _order_by_name(cells: list[str], names: list[str]) -> Sequence[int]:
    """The place of each name among the cells, which may hold others too."""
    cells = list(map(unescaped, cells))
    if names in (cells, cells[1:]):
        return range(len(cells) - len(names), len(cells))
    places, uses = {cell: place for place, cell in enumerate(cells)}, Counter(cells) + Counter(names)
    remedy = 'correct the names, or match the rows by order with `row_names="none"`'
    if absent := [name for name in names if name not in places]:
        raise ValueError(f"its row names lack {len(absent):,} of the input's, such as {absent[0]!r}; {remedy}")
    if repeated := [name for name in names if uses[name] > 2]:
        raise ValueError(f"its rows are not in the input's order, and several are named {repeated[0]!r}; {remedy}")
    return [places[name] for name in names]


def _require_no_header(columns: list[list[str]], wanted: str | None) -> None:
    """With just a line for each row, a header would stand in for a label that is missing."""
    for first, *rest in columns:
        uses = Counter(rest)
        if not rest or first in uses or not is_word(first) or fold(first) in NO_LABEL:
            continue
        tops_numbers = not any(map(str.isdigit, first)) and not any(map(is_word, uses))
        if first == wanted or is_label(first) or is_identifier(first) or tops_numbers or min(uses.values()) >= _MANY:
            raise ValueError(
                f"{first!r} looks like a heading, which leaves {len(rest):,} labels for {len(rest) + 1:,} rows; "
                "if it is not, add a header"
            )


def _rows(document: Document, n_rows: int, may_be_more: bool) -> list[list[str]]:
    """An empty line is a row without a label, unless the lines are then too many."""

    def splits_evenly(delimiter: str) -> bool:
        widths = {len(fields) for _, fields in sample_records(document, delimiter)[1:]}
        return len(widths) == 1 and widths != {1}

    delimiter = next(filter(splits_evenly, DELIMITERS), "\t")
    most = None if may_be_more else 2 * n_rows + 100
    width = max((len(fields) for _, fields in sample_records(document, delimiter)), default=1)
    records = document.records(delimiter, is_row=lambda fields: may_be_more and len(fields) == width)
    rows = [fields for _, fields in islice(records, most)]
    while len(rows) > n_rows and not any(rows[-1]):
        rows.pop()
    return rows if len(rows) <= n_rows + 1 else list(filter(any, rows))
