"""Splits a text file into records, keeping their line numbers."""

import csv
import io
import json
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeVar

from clcluster.io.limits import UnreadableError
from clcluster.io.source import Source
from clcluster.io.text.cells import ERRORS

_LONGEST_LINE = 1 << 25  # characters: the names of a million cells fit
_TOO_LONG = f"a line is over {_LONGEST_LINE:,} characters long, so this is no table"
_MOST_FIELDS = 1 << 21
_BLOCK_CHARACTERS = 1 << 23

_Result = TypeVar("_Result")
RowTest = Callable[[list[str]], bool]


class Record(NamedTuple):
    line: int  # where the record starts, counted from 1
    fields: list[str]


def decoded(source: Source, encoding: str | None, read: Callable[[Source], _Result]) -> _Result:
    """What `read` makes of the text: in the encoding given, else in Unicode, else in Windows-1252."""
    unicode = json.detect_encoding(source.start(4))  # UTF-8, -16 or -32
    if encoding == "utf-8" and unicode == "utf-8-sig":
        encoding = unicode
    for attempt in [encoding] if encoding else [unicode, "cp1252"] if unicode == "utf-8" else [unicode]:
        with suppress(UnicodeError):
            return read(replace(source, encoding=attempt))
    if encoding:
        raise ValueError(f"this is not text in {encoding}")
    raise ValueError("this is not text in UTF-8, UTF-16 or Windows-1252; if it is text, name its --encoding")


def read_lines(
    source: Source, first_line: int = 1, last_line: int | None = None
) -> Generator[tuple[int, str], None, None]:
    """Each line with its number, counted from 1."""
    with io.TextIOWrapper(source.open(), source.encoding, newline="") as file:
        for number, line in islice(enumerate(iter(partial(file.readline, _LONGEST_LINE), ""), 1), last_line):
            if len(line) == _LONGEST_LINE:
                raise UnreadableError(_TOO_LONG)
            if number >= first_line:
                yield number, line


def read_blocks(source: Source, first_line: int, last_line: int | None) -> Iterator[str]:
    """The same lines, many at a time, each ending in a line feed."""
    n_left = last_line and last_line - first_line + 1
    with io.TextIOWrapper(source.open(), source.encoding) as file:
        for _ in range(first_line - 1):
            file.readline()
        while n_left != 0 and (block := file.read(_BLOCK_CHARACTERS)):
            if len(rest := file.readline(_LONGEST_LINE)) == _LONGEST_LINE:
                raise UnreadableError(_TOO_LONG)
            block = (block + rest).removesuffix("\n")
            if n_left:
                lines = block.split("\n")[:n_left]
                block, n_left = "\n".join(lines), n_left - len(lines)
            yield block + "\n"


def is_comment(line: str, delimiter: str, is_row: RowTest | None = None) -> bool:
    """A first field may well begin with #. With a space after that, `is_row` must vouch for the line's fields."""
    if not line.startswith("#") or line.startswith(ERRORS):
        return False
    if line.startswith("##") or not (delimiter in line or (delimiter == " " and "\t" in line)):
        return True
    if not line.startswith("# "):
        return False
    if is_row is None or delimiter == " ":
        return True
    try:
        fields = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    return not is_row([field.strip() for field in fields])


def read_records(
    source: Source, delimiter: str, first_line: int = 1, last_line: int | None = None, is_row: RowTest | None = None
) -> Iterator[Record]:
    """The records in these lines, without comments. A blank line is a record of one empty field.

    A space as the delimiter stands for any run of spaces and tabs.
    """
    start = 0  # the line on which the record under way began; 0 between records

    def lines(file: Iterator[tuple[int, str]]) -> Iterator[str]:
        nonlocal start
        for number, line in file:
            if not start and is_comment(line, delimiter, is_row):
                continue
            start = start or number
            if len(line) > _MOST_FIELDS and line.count(delimiter) > _MOST_FIELDS:
                raise UnreadableError(f"line {number} has over {_MOST_FIELDS:,} fields")
            yield line.replace("\t", " ").strip() + "\n" if delimiter == " " else line

    with closing(read_lines(source, first_line, last_line)) as file:
        try:
            for fields in csv.reader(lines(file), delimiter=delimiter, skipinitialspace=True, strict=True):
                yield Record(start, [field.strip() for field in fields] or [""])
                start = 0
        except csv.Error as error:
            raise ValueError(f"line {start}: a quoted field is not closed properly ({error})") from None
