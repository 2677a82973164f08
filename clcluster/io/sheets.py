"""Reads a small table of text that describes other things: a study's samples, its panel, or its populations' names.

Such a table may hold no number, so its layout is found from its keys: the cells that name what it describes.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from clcluster.io.hints import Hints
from clcluster.io.names import listed, places_of, words
from clcluster.io.reader import open_document
from clcluster.io.source import open_source
from clcluster.io.text.delimiters import DELIMITERS
from clcluster.io.text.documents import Document, Sheet

_MOST_ROWS = 100_000
_NOT_GIVEN = ("", "na", "n/a", "#n/a", "<na>", "nan", "null")  # but "none" or "-" may well be a treatment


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


def read_annotations(source: Any, is_key: Callable[[str], bool], sheet: str | None = None) -> Annotations:
    """From a file, a DataFrame or a dict of columns. Titles, empty rows and empty columns are passed over."""
    if isinstance(source, str | os.PathLike):
        document = open_document(open_source(Path(source)), Hints(sheet=sheet))
        rows = max(_splits(document), key=lambda rows: _most_keys(rows, is_key)[0])
    else:
        table = pa.table(source)
        cells = [pc.fill_null(column.cast(pa.string()), "").to_pylist() for column in table.columns]
        rows = [table.column_names, *map(list, zip(*cells, strict=True))]
    _, key = _most_keys(rows, is_key)

    # Above the first key stand titles, the header and perhaps rows whose keys are wrong. The header is the fullest.
    first = next((n for n, row in enumerate(rows) if key < len(row) and is_key(row[key])), len(rows))
    top = max(range(first), key=lambda n: sum(map(bool, rows[n][1:])) + (len(rows[n]) == 1) * n / first, default=-1)
    header, body = rows[top] if top >= 0 else [], rows[top + 1 :]
    width = max(map(len, [header, *body]))
    if body and min(map(len, body)) == len(header) + 1 and all(row[-1] for row in body):  # as R writes row names
        header = ["", *header]
    padded = [[*row, *[""] * (width - len(row))] for row in (header, *body)]
    kept = [n for n in range(width) if n == key or any(row[n] for row in padded)]
    columns = [[given_text(row[n]) for row in padded[1:]] for n in kept]
    return Annotations([unescaped(padded[0][n]) for n in kept], columns, kept.index(key))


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


def _splits(document: Document) -> list[list[list[str]]]:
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


def _rows(document: Document, delimiter: str) -> list[list[str]]:
    records = islice(document.records(delimiter), _MOST_ROWS + 1)
    rows = [fields for _, fields in records if any(fields) and not fields[0].startswith("sep=")]
    if len(rows) > _MOST_ROWS:
        raise ValueError(f"it has over {_MOST_ROWS:,} rows, and so is no table of samples, channels or names")
    return rows


def _most_keys(rows: list[list[str]], is_key: Callable[[str], bool]) -> tuple[int, int]:
    """The number of keys in the column that has most, and its position."""
    counts = [sum(is_key(row[n]) for row in rows if n < len(row)) for n in range(max(map(len, rows)))]
    return max(counts), counts.index(max(counts))
