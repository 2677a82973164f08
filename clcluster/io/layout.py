"""Works out from a text table's first lines how it is laid out: delimiter, decimal mark, title, header."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

from clcluster.io.cells import UNCLEAR_NUMBER, decimal_mark, is_word, looks_numeric
from clcluster.io.hints import Hints
from clcluster.io.limits import UnreadableError
from clcluster.io.names import is_identifier, is_time
from clcluster.io.records import Record, read_lines, read_records
from clcluster.io.source import Source

DELIMITERS = ("\t", ";", ",", "|")
_SAMPLE_RECORDS = 200
_SAMPLE_CELLS = 100_000


@dataclass(frozen=True)
class Layout:
    source: Source
    delimiter: str
    decimal: str | None  # None if the first rows do not tell
    first_line: int  # of the data
    header: list[str] | None  # "" for a column with no name
    numeric: list[bool]  # whether each column began with numbers alone: a hint, not its type
    hints: Hints
    doubts: Sequence[str] = ()  # readings that the user should hear of
    decimal_doubt: str = ""  # another, unless later rows tell the decimal mark
    last_line: int | None = None  # of the data, if other lines follow
    annotations: Mapping[int, str] = field(default_factory=dict)  # columns that the format says are no measurements
    usual_index: int | None = None  # the column that the format says names the rows
    n_rows: int | None = None  # if the file announces them
    expression: bool = False  # whether the caller knows that the table is of genes

    @property
    def width(self) -> int:
        return len(self.numeric)

    @cached_property
    def names(self) -> list[str]:
        return [name or f"column{position + 1}" for position, name in enumerate(self.header or [""] * self.width)]

    @cached_property
    def index(self) -> int | None:
        """The column that names the rows, if the user or the format says which."""
        return self.usual_index if self.hints.row_names is None else self.hints.find_row_names(self.names)

    def rows(self, gaps: list[int]) -> Iterator[Record]:
        """The records that hold data. `gaps` gains the lines between them that have only empty fields."""
        width = self.width
        pending = []
        for record in read_records(self.source, self.delimiter, self.first_line, self.last_line):
            line, fields = record
            if not any(fields):
                if len(fields) == width:
                    pending.append(line)
                continue
            if len(fields) < width or any(fields[width:]):
                remedy = "correct it, or begin it with '# ' to skip it"
                raise ValueError(f"line {line} has {_count_fields(fields)}, but the table has {width}; {remedy}")
            del fields[width:]
            gaps += pending
            pending.clear()
            yield record

    def line_of(self, row: int) -> str:
        record = next(islice(self.rows([]), row, None), None)
        return f"row {row + 1}" if record is None else f"line {record.line}"


def find_layout(source: Source, expression: bool, hints: Hints) -> Layout:
    delimiter, sample = best_split(source, hints.delimiter, 1 + (hints.skip_lines or 0))
    _require_table(sample)
    width = _usual_width(sample)

    doubts = []
    if hints.skip_lines is None and (titles := _count_titles(sample, width)):
        sample = sample[titles:]
        doubts.append(f"the text above line {sample[0].line} is taken for a title and skipped; see --skip-lines")
    first, *rest = sample
    body = [record.fields for record in rest if len(record.fields) == width]
    header = None if hints.header is False else _header(first, body, width, doubts, expression, bool(hints.header))
    if header is not None and len(rest) > 1 and _are_units(rest[0].fields, body[1:]):
        doubts.append(f"line {rest.pop(0).line} has words above the numbers, so it is taken for units and skipped")
    rows = sample if header is None else rest
    if not rows:
        raise ValueError("the file has a header but no rows")
    # In a single column, an empty line straight below the header is a row like any other.
    first_line = first.line + 1 if header and width == 1 and "\n" not in header[0] else rows[0].line

    rows = [record for record in rows if len(record.fields) == width]
    numeric = [not any(is_word(fields[n]) for _, fields in rows) for n in range(width)]
    decimal = hints.decimal or decimal_mark(cell for _, fields in rows for cell in fields)
    layout = Layout(source, delimiter, decimal, first_line, header, numeric, hints, doubts, expression=expression)
    return layout if decimal else replace(layout, decimal_doubt=_doubt_points(layout, rows))


def best_split(source: Source, given: str | None = None, first_line: int = 1) -> tuple[str, list[Record]]:
    """The delimiter that makes the largest share of the cells numbers, and the records it gives."""
    with closing(read_lines(source, first_line)) as lines:
        if told := re.fullmatch(r'"?sep=([ -/:-@|\t])"?[,;\t]*\r?\n?', next(lines, (0, ""))[1]):  # as Excel reads it
            given, first_line = given or told[1], first_line + 1
    if given:
        return given, sample_records(source, given, True, first_line)
    samples = {delimiter: sample_records(source, delimiter, False, first_line) for delimiter in (*DELIMITERS, " ")}
    scores = {delimiter: _score(sample) for delimiter, sample in samples.items()}
    best = max(DELIMITERS, key=lambda delimiter: scores[delimiter].share)
    rival, spaces = scores[best], scores[" "]
    # Spaces also occur within names, so they need a clear majority to win over a real delimiter.
    if spaces.share > (max(rival.share, 0.5) if rival.share > 0 else 0) and spaces.numbers > rival.numbers:
        best = " "
    elif rival.share < 0:
        best = ","  # one column
    return best, samples[best] or sample_records(source, best, True, first_line)


def sample_records(
    source: Source,
    delimiter: str,
    strict: bool = False,
    first_line: int = 1,
    last_line: int | None = None,
    extra: int = 0,
) -> list[Record]:
    """The usual number of first records that are not empty, and `extra`. Unless `strict`, a quoting fault ends them."""
    sample: list[Record] = []
    cells = 0
    try:
        for record in read_records(source, delimiter, first_line, last_line):
            if any(record.fields):
                sample.append(record)
                cells += len(record.fields)
            if len(sample) == _SAMPLE_RECORDS + extra or (cells > _SAMPLE_CELLS and len(sample) > 10 + extra):
                break
    except (UnicodeError, UnreadableError):
        raise
    except ValueError:
        if strict:
            raise
    return sample


class _Score(NamedTuple):
    share: float  # of the cells that are numbers; -1 where the delimiter does not split the rows at all
    numbers: float  # in an average record


def _score(sample: list[Record]) -> _Score:
    width = _usual_width(sample) if sample else 1
    if width == 1:
        return _Score(-1, 0)
    rows = [record.fields for record in sample if len(record.fields) == width]
    numbers = sum(looks_numeric(cell) for row in rows for cell in row) / len(sample)
    return _Score(numbers / width, numbers)


def _require_table(sample: list[Record]) -> None:
    if not sample:
        raise ValueError("the file has no rows")
    if any("\0" in field for field in sample[0].fields):
        raise ValueError("this is a binary file, in none of the formats that are read")
    if not any(_has_number(record.fields) for record in sample):
        if len(sample) == 1:
            raise ValueError("the file has a header but no rows")
        if len(sample) < _SAMPLE_RECORDS:
            raise ValueError("no column holds numbers; if the fields are parted by an unusual mark, give --delimiter")


def _has_number(fields: list[str]) -> bool:
    return any(map(looks_numeric, fields))


def _usual_width(sample: list[Record]) -> int:
    rows = [record for record in sample if _has_number(record.fields)]
    # With the wrong delimiter a stray row or two may hold a number, and must not speak for the rest.
    voters = rows if 4 * len(rows) > len(sample) else sample
    widths = Counter(len(record.fields) for record in voters)
    return max(widths, key=lambda width: (widths[width], width))


def _count_titles(sample: list[Record], width: int) -> int:
    """How many records stand above the header, or above the data if there is none."""
    if width == 1:
        return max(0, next((count for count, (_, (cell, *_)) in enumerate(sample) if not is_word(cell)), 0) - 1)
    rows = [record.fields for record in sample if len(record.fields) == width and _has_number(record.fields)]
    filled = [n for n in range(width) if any(row[n] for row in rows)]
    for count, ((_, fields), (_, below)) in enumerate(pairwise(sample)):
        # A lone phrase heads no table of three columns, nor a header that is one field short.
        is_phrase = is_word(fields[0]) and not any(fields[1:]) and len(filled) > 2
        if is_phrase and _has_number(below) and len(below) >= width - 1 and 2 * sum(map(bool, below)) > len(filled):
            return count + 1
        if _has_number(fields):
            if not any(map(is_word, fields)) or (len(fields) == width and 2 * sum(map(bool, fields)) > width):
                break
        elif (len(fields) >= width and not any(fields[width:]) and all(fields[n] for n in filled if n)) or (
            len(below) == width and _has_number(below)
        ):
            return count
    return 0


def _header(
    first: Record, body: list[list[str]], width: int, doubts: list[str], expression: bool, certain: bool
) -> list[str] | None:
    """The column names, or None if the first record is data."""
    line, fields = first
    if len(fields) == width - 1 and body:
        if not any(row[-1] for row in body):  # the rows end in a delimiter
            return _header(Record(line, [*fields, ""]), body, width, doubts, expression, certain)
        # R writes no heading over its row names. Numbers alone could as well be a short row, or, under a
        # single name, one column with decimal commas.
        names = [row[0] for row in body]
        if certain or (width > 2 and not _has_number(fields) and len(set(names)) == len(names)):
            return ["", *fields]
        if all(map(is_word, names)) and not (is_word(fields[0]) and _has_number(fields)):
            return ["", *fields]
    if len(fields) < width or any(fields[width:]):
        remedy = f"correct it, or use --skip-lines {line}"
        raise ValueError(f"line {line} has {_count_fields(fields)}, but most rows below it have {width}; {remedy}")

    fields = fields[:width]
    if certain:
        return fields
    measured = _measured(body, width)
    numbers = [fields[n] for n in measured if looks_numeric(fields[n])]
    has_word = any(is_word(fields[n]) for n in measured if any(row[n] for row in body))
    if not numbers:
        return fields if not measured or any(is_word(fields[n]) for n in measured) else None
    if not _could_be_headings(numbers):
        return None
    if is_identifier(fields[0], expression) or is_time(fields[0]):
        return fields
    if has_word or not fields[0] or _is_numbering(fields, body):
        doubts.append(f"line {line} holds numbers but is taken for the header; if it is data, use --no-header")
        return fields
    if len(numbers) > 2 and all(map(str.isdecimal, numbers)) and _are_fractions(body):
        doubts.append(f"line {line} alone has whole numbers, but is read as data; if it is the header, use --header")
    return None


def _measured(body: list[list[str]], width: int) -> list[int]:
    return [n for n in range(width) if 2 * sum(is_word(row[n]) for row in body) <= len(body)]


def _are_units(fields: list[str], body: list[list[str]]) -> bool:
    """Whether a row has words above several columns of numbers, and nothing else: no number, and no name."""
    if not body or len(fields) != len(body[0]) or _has_number(fields):
        return False
    words = {n for n, field in enumerate(fields) if is_word(field)}
    return len(words) > 1 and all(any(looks_numeric(row[n]) for row in body) for n in words)


def _doubt_points(layout: Layout, rows: list[Record]) -> str:
    """Where commas would be decimal marks, as beside semicolons, 1.234 may be a whole number."""
    for position, name in enumerate(layout.names if layout.delimiter in ";\t" else ()):
        cells = [(line, fields[position]) for line, fields in rows]
        unclear = [(line, cell) for line, cell in cells if "." in cell and re.fullmatch(UNCLEAR_NUMBER, cell)]
        if unclear and (layout.delimiter == ";" or any(cell.isdecimal() for _, cell in cells)):
            line, cell = unclear[0]
            return (
                f"line {line}, column {name!r}: {cell} is read as a fraction; if points mark thousands, use --decimal ,"
            )
    return ""


def _count_fields(fields: list[str]) -> str:
    return "1 field" if len(fields) == 1 else f"{len(fields)} fields"


def _could_be_headings(numbers: list[str]) -> bool:
    """Years, time points and wavelengths are distinct whole numbers, or rise along the row."""
    if all(number.isdecimal() for number in numbers):
        return len(set(numbers)) == len(numbers)
    with suppress(ValueError):
        return len(numbers) > 3 and all(float(a) < float(b) for a, b in pairwise(numbers))
    return False


def _is_numbering(fields: list[str], body: list[list[str]]) -> bool:
    """Whether this is pandas' heading for unnamed columns, 0, 1, 2, ..., above rows of fractions."""
    return _are_fractions(body) and fields == [str(n) for n in range(len(fields))]


def _are_fractions(body: list[list[str]]) -> bool:
    return len(body) >= 5 and all(not cell.lstrip("-").isdecimal() for row in body for cell in row)
