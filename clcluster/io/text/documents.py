"""A text file and a workbook's sheet. Both give numbered lines and records, from which a table's layout is found."""

import csv
import io
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import NamedTuple

from clcluster.io.heuristics import IOHeuristics
from clcluster.io.hints import DecimalMark
from clcluster.io.limits import UnreadableError
from clcluster.io.source import Source
from clcluster.io.text.cells import ERRORS

_LONGEST_LINE = 1 << 25  # characters: the names of a million cells fit
_MOST_FIELDS = 1 << 21

Lines = Generator[tuple[int, str], None, None]
RowTest = Callable[[list[str]], bool]


class Record(NamedTuple):
    line: int  # where the record starts, counted from 1
    fields: list[str]


@dataclass(frozen=True)
class TextFile:
    source: Source
    encoding: str = "utf-8"

    @property
    def name(self) -> str:
        return self.source.name

    def lines(self, first_line: int = 1, last_line: int | None = None) -> Lines:
        with self._open(newline="") as file:
            yield from islice(enumerate(iter(partial(_read_line, file), ""), 1), first_line - 1, last_line)

    def blocks(self, first_line: int, last_line: int | None) -> Iterator[str]:
        """The same lines, many at a time, each ending in a line feed."""
        n_left = last_line and last_line - first_line + 1
        with self._open(newline=None) as file:
            for _ in range(first_line - 1):
                file.readline()
            while n_left != 0 and (block := file.read(IOHeuristics.current().text_block_characters)):
                block = (block + _read_line(file)).removesuffix("\n")
                if n_left:
                    lines = block.split("\n")[:n_left]
                    block, n_left = "\n".join(lines), n_left - len(lines)
                yield block + "\n"

    def records(
        self, delimiter: str, first_line: int = 1, last_line: int | None = None, is_row: RowTest | None = None
    ) -> Iterator[Record]:
        """Without comments. A blank line has one empty field. A space as the delimiter is any run of spaces or tabs."""
        start = 0  # the line on which the record under way began; 0 between records

        def uncommented(lines: Lines) -> Iterator[str]:
            nonlocal start
            for number, line in lines:
                if not start and is_comment(line, delimiter, is_row):
                    continue
                start = start or number
                if len(line) > _MOST_FIELDS and line.count(delimiter) > _MOST_FIELDS:
                    raise UnreadableError(f"line {number} has over {_MOST_FIELDS:,} fields")
                yield line.replace("\t", " ").strip() + "\n" if delimiter == " " else line

        with closing(self.lines(first_line, last_line)) as lines:
            try:
                for fields in csv.reader(uncommented(lines), delimiter=delimiter, skipinitialspace=True, strict=True):
                    yield Record(start, [field.strip() for field in fields] or [""])
                    start = 0
            except csv.Error as error:
                raise ValueError(f"line {start}: a quoted field is not closed properly ({error})") from None

    @contextmanager
    def _open(self, newline: str | None) -> Iterator[io.TextIOWrapper]:
        codec = "utf-8-sig" if self.encoding == "utf-8" else self.encoding  # skips a byte-order mark, if there is one
        try:
            with io.TextIOWrapper(self.source.open(), codec, newline=newline) as file:
                yield file
        except UnicodeError:
            raise UnreadableError(f"this is not text in {self.encoding}; if it is text, give `encoding=`") from None


@dataclass(frozen=True)
class Sheet:
    """Each cell is a number or text, and an empty one is "". A "line" is a row, and there is no delimiter."""

    name: str  # of the file
    rows: list[list[float | str]] = field(repr=False)
    decimal: DecimalMark | None  # of the numbers that are stored as text; None if they do not tell

    def lines(self, first_line: int = 1, last_line: int | None = None) -> Lines:
        for number, row in islice(enumerate(self.rows, 1), first_line - 1, last_line):
            yield number, "\t".join(map(self.as_text, row))

    def cells(self, first_line: int, last_line: int | None) -> Iterator[tuple[int, list[float | str]]]:
        """The numbered rows, without comments. Beside other cells, "# 5" is a name and "# cells" a heading."""
        for number, row in islice(enumerate(self.rows, 1), first_line - 1, last_line):
            if row.count("") < len(row) - 1 or not is_comment(str(row[0]) + "\t" * (len(row) - 1), "\t"):
                yield number, row

    def records(
        self, delimiter: str, first_line: int = 1, last_line: int | None = None, is_row: RowTest | None = None
    ) -> Iterator[Record]:
        return (Record(number, list(map(self.as_text, row))) for number, row in self.cells(first_line, last_line))

    def as_text(self, cell: float | str) -> str:
        return cell if isinstance(cell, str) else repr(cell).removesuffix(".0").replace(".", self.decimal or ".")


Document = TextFile | Sheet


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


def _read_line(file: io.TextIOWrapper) -> str:
    if len(line := file.readline(_LONGEST_LINE)) == _LONGEST_LINE:
        raise UnreadableError(f"a line is over {_LONGEST_LINE:,} characters long, so this is no table")
    return line
