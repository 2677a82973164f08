"""Reads a small table of text that describes other things: a study's samples, its panel, or its populations' names.

Such a table may hold no number, so its layout is found from its keys: the cells that name what it describes.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from clcluster.core.columns import is_frame
from clcluster.io.hints import Hints
from clcluster.io.names import listed, places_of, words
from clcluster.io.reader import open_document
from clcluster.io.source import open_source
from clcluster.io.text.delimiters import DELIMITERS
from clcluster.io.text.documents import Document, Sheet

_MOST_ROWS = 100_000
_NOT_GIVEN = ("", "na", "n/a", "#n/a", "<na>", "nan", "null")  # but "none" or "-" may well be a treatment

Rows = list[list[str]]


class SheetKind(NamedTuple):
    is_key: Callable[[str], bool]
    heading_words: set[str]
    """A cell of only these words marks the header."""
    pair: tuple[str, str]
    """The headings of a table that is given as a plain mapping."""


@dataclass(frozen=True)
class Annotations:
    headings: list[str]
    """Empty strings, if the table has no header."""
    columns: list[list[str]]
    key: int
    """The column with the most keys; of several, the first."""

    def headed(self, *usual: str) -> int | None:
        """The column with the first of these headings that occurs, whatever its case and punctuation."""
        spelt = [words(heading) for heading in self.headings]
        return next((spelt.index(heading) for heading in usual if heading in spelt), None)


def read_annotations(source: Any, kind: SheetKind, sheet: str | None = None) -> Annotations:
    """From a file, a DataFrame, a dict of columns or a mapping. Titles and empty rows and columns are passed over."""
    if isinstance(source, str | os.PathLike):
        document = open_document(open_source(Path(source)), Hints(sheet=sheet))
        header, body = _split_header(max(_splits(document), key=lambda rows: _most_keys(rows, kind)[0]), kind)
    else:
        header, body = _from_python(source, kind)
    width = max(map(len, [header, *body]))
    header, *body = ([*row, *[""] * (width - len(row))] for row in (header, *body))
    # The row numbers that R and pandas write would pass for the keys 1, 2, 3.
    is_counted = any(header) and not header[0] and _are_row_numbers([row[0] for row in body])
    first = int(is_counted and _most_keys([row[1:] for row in body], kind)[0] > 0)
    kept = [n for n in range(first, width) if header[n] or any(row[n] for row in body)]
    rows = [[given_text(row[n]) for n in kept] for row in body]
    columns = [[row[n] for row in rows] for n in range(len(kept))]
    return Annotations([unescaped(header[n]) for n in kept], columns, _most_keys(rows, kind)[1])


def find_heading(name: str, headings: Sequence[str]) -> int:
    """In any case, unless one has the exact spelling."""
    if len(places := places_of(name, headings)) != 1:
        raise ValueError(f"{name!r} is not the name of one column; there are {listed(list(filter(None, headings)))}")
    return places[0]


def unescaped(name: str) -> str:
    """Without the apostrophe that a table of results puts before a name, so that a spreadsheet sees no formula."""
    return name[1:] if name.startswith(("'=", "'+", "'-", "'@")) else name


def origin_of(source: Any, keyword: str) -> str:
    """What messages call a table."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else f"`{keyword}=`"


def given_text(cell: str) -> str:
    """A cell such as NA is empty."""
    return "" if cell.casefold() in _NOT_GIVEN else unescaped(cell)


def _from_python(source: Any, kind: SheetKind) -> tuple[list[str], Rows]:
    if is_frame(source):
        is_indexed = any(source.index.names) or source.index.dtype.kind != "i"
        source = (source.reset_index() if is_indexed else source).to_dict("list")
    columns = source.to_pydict() if hasattr(source, "to_pydict") else dict(source)
    if all(isinstance(cell, str) or not hasattr(cell, "__iter__") for cell in columns.values()):
        columns = dict(zip(kind.pair, (columns.keys(), columns.values()), strict=True))
    if len(set(map(len, columns.values()))) > 1:
        raise ValueError("its columns are not equally long")
    rows = zip(*columns.values(), strict=True)
    return list(map(str, columns)), [["" if cell is None else str(cell).strip() for cell in row] for row in rows]


def _splits(document: Document) -> list[Rows]:
    """The rows by each delimiter that gives some."""
    splits, fault = [], ValueError("the table has no rows")
    for delimiter in ("\t",) if isinstance(document, Sheet) else (*DELIMITERS, " "):
        try:
            splits.append(_rows(document, delimiter))
        except ValueError as error:  # as from quotes that close before another delimiter
            fault = error
    if not any(splits):
        raise fault
    return list(filter(None, splits))


def _rows(document: Document, delimiter: str) -> Rows:
    records = islice(document.records(delimiter), _MOST_ROWS + 1)
    rows = [fields for _, fields in records if any(fields) and not fields[0].startswith("sep=")]
    if len(rows) > _MOST_ROWS:
        raise ValueError(f"it has over {_MOST_ROWS:,} rows, and so is no table of samples, channels or names")
    return rows


def _split_header(rows: Rows, kind: SheetKind) -> tuple[list[str], Rows]:
    """Above the first key stand titles, the header, and perhaps rows whose keys are wrong.

    The header is the one of those with most of the usual headings, or else the first of the fullest.
    """

    def likeness(row: list[str]) -> tuple[int, int]:
        spelt = (set(words(cell).split()) for cell in row)
        return sum(bool(own) and own <= kind.heading_words for own in spelt), sum(map(bool, row[1:]))

    _, key = _most_keys(rows, kind)
    first = next((n for n, row in enumerate(rows) if key < len(row) and kind.is_key(row[key])), len(rows))
    top = max(range(first), key=lambda n: likeness(rows[n]), default=-1)
    header, body = rows[top] if top >= 0 else [], rows[top + 1 :]
    is_one_short = header and body and min(map(len, body)) == len(header) + 1 and any(row[-1] for row in body)
    return ["", *header] if is_one_short else header, body  # as R heads its row names


def _are_row_numbers(cells: list[str]) -> bool:
    """They may be out of order, in a table that was sorted or filtered."""
    return all(map(str.isdecimal, cells)) and len(set(cells)) == len(cells)


def _most_keys(rows: Rows, kind: SheetKind) -> tuple[int, int]:
    """The number of keys in the column that has most, and its position."""
    width = max(map(len, rows), default=0)
    counts = [sum(kind.is_key(row[n]) for row in rows if n < len(row)) for n in range(width)] or [0]
    return max(counts), counts.index(max(counts))
