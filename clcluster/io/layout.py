"""Works out from a text table's first lines how it is laid out: delimiter, decimal mark, title, header."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from clcluster.io.cells import MISSING, is_word, looks_numeric
from clcluster.io.hints import Hints
from clcluster.io.names import is_identifier, is_time
from clcluster.io.records import Record, read_records
from clcluster.io.source import Source, UnreadableError

DELIMITERS = ("\t", ";", ",", "|")
_SAMPLE_RECORDS = 200
_SAMPLE_CELLS = 100_000


@dataclass(frozen=True)
class Layout:
    source: Source
    delimiter: str
    decimal: str
    first_line: int  # of the data
    header: list[str] | None  # "" for a column with no name
    numeric: list[bool]  # whether each column began with numbers alone: a hint, not its type
    doubts: list[str]  # readings that the user should hear of
    last_line: int | None = None  # of the data, if other lines follow
    typed: bool = False  # whether the format says that the first column names the rows, and which are `numeric`
    n_rows: int | None = None  # if the file announces them
    expression: bool = False  # whether the caller knows that the table is of genes

    @property
    def width(self) -> int:
        return len(self.numeric)

    def records(self) -> Iterator[Record]:
        return read_records(self.source, self.delimiter, self.first_line, self.last_line)


def find_layout(source: Source, expression: bool, hints: Hints) -> Layout:
    delimiter, sample = best_split(source, hints.delimiter, 1 + (hints.skip_lines or 0))
    if not sample:
        raise ValueError("the file has no rows")
    if any("\0" in field for field in sample[0].fields):
        raise ValueError("this is a binary file; the formats read are text tables and FCS")
    if not any(_has_number(record.fields) for record in sample):
        if len(sample) == 1:
            raise ValueError("the file has a header but no rows")
        if len(sample) < _SAMPLE_RECORDS:
            raise ValueError("no column holds numbers")
    width = _usual_width(sample)

    doubts = []
    if hints.skip_lines is None and (titles := _count_titles(sample, width)):
        sample = sample[titles:]
        doubts.append(f"the text above line {sample[0].line} is taken for a title and skipped")
    first, *rest = sample
    body = [record.fields for record in rest if len(record.fields) == width]
    header = None if hints.header is False else _header(first, body, width, doubts, expression, bool(hints.header))
    if header is None:
        body.append(first.fields)
    elif not rest:
        raise ValueError("the file has a header but no rows")

    numeric = [not any(is_word(row[n]) for row in body if n < len(row)) for n in range(width)]
    first_line = first.line if header is None else rest[0].line
    decimal = hints.decimal or decimal_mark(body)
    return Layout(source, delimiter, decimal, first_line, header, numeric, doubts, expression=expression)


def best_split(source: Source, given: str | None = None, first_line: int = 1) -> tuple[str, list[Record]]:
    """The delimiter that makes the largest share of the cells numbers, and the records it gives."""
    if given:
        return given, sample_records(source, given, True, first_line)
    samples = {delimiter: sample_records(source, delimiter, False, first_line) for delimiter in (*DELIMITERS, " ")}
    shares = {delimiter: _numeric_share(sample) for delimiter, sample in samples.items()}
    best = max(DELIMITERS, key=shares.__getitem__)
    # Spaces also occur within names, so they need a clear majority to win over a real delimiter.
    if shares[" "] > (max(shares[best], 0.5) if shares[best] > 0 else 0):
        best = " "
    elif shares[best] < 0:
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


def _numeric_share(sample: list[Record]) -> float:
    """-1 where the delimiter does not split the rows at all."""
    width = _usual_width(sample) if sample else 1
    if width == 1:
        return -1
    rows = [record.fields for record in sample if len(record.fields) == width]
    return sum(looks_numeric(cell) for row in rows for cell in row) / (width * len(sample))


def _has_number(fields: list[str]) -> bool:
    return any(map(looks_numeric, fields))


def _usual_width(sample: list[Record]) -> int:
    rows = [record for record in sample if _has_number(record.fields)]
    # With the wrong delimiter a stray row or two may hold a number, and must not speak for the rest.
    voters = rows if 4 * len(rows) > len(sample) else sample
    widths = Counter(len(record.fields) for record in voters)
    return max(widths, key=lambda width: (widths[width], width))


def _count_titles(sample: list[Record], width: int) -> int:
    """How many records stand above a complete header, none of them like a row of data."""
    rows = [record.fields for record in sample if len(record.fields) == width and _has_number(record.fields)]
    filled = [n for n in range(width) if any(row[n] for row in rows)]
    for count, ((_, fields), (_, below)) in enumerate(pairwise(sample)):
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
        raise ValueError(f"line {line} has {count_fields(fields)}, but most rows below it have {width}")

    fields = fields[:width]
    if certain:
        return fields
    measured = [n for n in range(width) if 2 * sum(is_word(row[n]) for row in body) <= len(body)]
    numbers = [fields[n] for n in measured if looks_numeric(fields[n])]
    has_word = any(is_word(fields[n]) for n in measured if any(row[n] for row in body))
    if not numbers:
        return fields if not measured or any(is_word(fields[n]) for n in measured) else None
    if not _could_be_headings(numbers):
        return None
    if is_identifier(fields[0], expression) or is_time(fields[0]):
        return fields
    if has_word or not fields[0] or _is_numbering(fields, body):
        doubts.append(f"line {line} holds numbers but is taken for the header")
        return fields
    return None


def count_fields(fields: list[str]) -> str:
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
    fractions = len(body) >= 5 and all(not cell.lstrip("-").isdecimal() for row in body for cell in row)
    return fractions and fields == [str(n) for n in range(len(fields))]


def decimal_mark(body: list[list[str]]) -> str:
    """A comma only on the evidence of a number like 1,5: in 1,500 it may mark thousands."""
    cells = [cell.lstrip("+-") for row in body for cell in row if cell not in MISSING]
    commas = [cell for cell in cells if re.fullmatch(r"[0-9]*,[0-9]+([eE][-+]?[0-9]+)?", cell)]
    points = sum(re.fullmatch(r"[0-9]*\.[0-9]+([eE][-+]?[0-9]+)?", cell) is not None for cell in cells)
    certain = any(not re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", cell) for cell in commas)
    return "," if certain and len(commas) > points else "."
