"""Splits a text file into records, keeping their line numbers."""

import csv
import io
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from clcluster.io.source import open_bytes

# What a spreadsheet writes for a failed formula. In a file of one column it would pass for a comment.
_ERROR_CELLS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "####")


class Record(NamedTuple):
    line: int  # where the record starts, counted from 1
    fields: list[str]


def read_lines(
    path: Path, encoding: str, first_line: int = 1, last_line: int | None = None
) -> Generator[tuple[int, str], None, None]:
    """Each line with its number, counted from 1."""
    with io.TextIOWrapper(open_bytes(path), encoding, newline="") as file:
        yield from islice(enumerate(file, 1), first_line - 1, last_line)


def read_records(
    path: Path, encoding: str, delimiter: str, first_line: int = 1, last_line: int | None = None
) -> Iterator[Record]:
    """The records in these lines, without comments. A blank line is a record of one empty field.

    A space as the delimiter stands for any run of spaces and tabs.
    """
    start = 0  # the line on which the record under way began; 0 between records

    def lines(file: Iterator[tuple[int, str]]) -> Iterator[str]:
        nonlocal start
        for number, line in file:
            is_comment = line.startswith(("# ", "##")) or (line.startswith("#") and delimiter not in line)
            if not start and is_comment and not line.startswith(_ERROR_CELLS):
                continue
            start = start or number
            yield line.replace("\t", " ").strip() + "\n" if delimiter == " " else line

    with closing(read_lines(path, encoding, first_line, last_line)) as file:
        try:
            for fields in csv.reader(lines(file), delimiter=delimiter, skipinitialspace=True, strict=True):
                yield Record(start, [field.strip() for field in fields] or [""])
                start = 0
        except csv.Error as error:
            raise ValueError(f"line {start}: a quoted field is not closed properly ({error})") from None
