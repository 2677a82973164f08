"""Works out from a text table's first lines how it is laid out: delimiter, decimal mark, title, header."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, islice
from typing import Self

from clcluster.io.hints import Hints
from clcluster.io.names import is_identifier
from clcluster.io.source import Source
from clcluster.io.text.cells import MISSING, UNCLEAR_NUMBER, decimal_mark, is_word, looks_numeric
from clcluster.io.text.delimiters import SAMPLE_RECORDS, best_split, has_number, usual_width
from clcluster.io.text.headers import (
    are_units,
    count_fields,
    count_titles,
    find_header,
    may_be_headings,
    measured_columns,
)
from clcluster.io.text.records import Record, is_comment, read_lines, read_records


@dataclass(frozen=True)
class Layout:
    source: Source
    delimiter: str
    decimal: str | None  # None if the first rows do not tell
    first_line: int  # of the data
    header: list[str] | None  # "" for a column with no name
    numeric: list[bool]  # whether each column began with numbers alone: a hint, not its type
    hints: Hints
    notes: Sequence[str] = ()  # what was skipped or settled, which the user should hear of
    last_line: int | None = None  # of the data, if other lines follow
    annotations: Mapping[int, str] = field(default_factory=dict)  # columns that the format says are no measurements
    usual_index: int | None = None  # the column that names the rows, by the format or by its spelling
    n_rows: int | None = None  # if the file announces them

    @property
    def width(self) -> int:
        return len(self.numeric)

    @cached_property
    def names(self) -> list[str]:
        return [name or f"column{position + 1}" for position, name in enumerate(self.header or [""] * self.width)]

    @cached_property
    def index(self) -> int | None:
        """The column that names the rows, if that is settled before the rows are read."""
        return self.usual_index if self.hints.row_names is None else self.hints.find_row_names(self.names)

    def is_named_row(self, fields: list[str]) -> bool:
        """Whether a line that begins like a comment is a full row, in a table whose first column holds names."""
        if self.numeric[0] or len(fields) < self.width or any(fields[self.width :]):
            return False
        cells = list(compress(fields, self.numeric))
        return any(cells) and not any(map(is_word, cells))

    def with_rows_from(self, line: int) -> Self:
        """Rows whose names begin like comments may stand between this line and the first that was taken for data."""
        for number, text in read_lines(self.source, line, self.first_line - 1):
            if text.startswith("# ") and not is_comment(text, self.delimiter, self.is_named_row):
                return replace(self, first_line=number)
        return self

    def rows(self, gaps: list[int]) -> Iterator[Record]:
        """The records that hold data. `gaps` gains the lines between them that have only empty fields."""
        width = self.width
        pending = []
        for record in read_records(self.source, self.delimiter, self.first_line, self.last_line, self.is_named_row):
            line, fields = record
            if not any(fields):
                if len(fields) == width:
                    pending.append(line)
                continue
            if len(fields) < width or any(fields[width:]):
                remedy = "correct it, or begin it with '# ' to skip it"
                raise ValueError(f"line {line} has {count_fields(fields)}, but the table has {width}; {remedy}")
            del fields[width:]
            gaps += pending
            pending.clear()
            yield record

    def line_of(self, row: int) -> str:
        record = next(islice(self.rows([]), row, None), None)
        return f"row {row + 1}" if record is None else f"line {record.line}"


def find_layout(source: Source, hints: Hints) -> Layout:
    top = 1 + (hints.skip_lines or 0)
    delimiter, sample = best_split(source, hints.delimiter, top)
    _require_table(sample)
    width = usual_width(sample)
    if delimiter == hints.decimal and not hints.delimiter and _may_be_one_column(sample):
        return find_layout(source, replace(hints, delimiter=";"))
    if delimiter == "," and not (hints.delimiter or hints.decimal):
        _require_two_columns(sample)

    notes = []
    if hints.skip_lines is None and (titles := count_titles(sample, width)):
        top, sample = sample[titles - 1].line + 1, sample[titles:]
        notes.append(f"the text above line {sample[0].line} is taken for a title and skipped; see --skip-lines")
    first, *rest = sample
    if hints.header is not False and (commented := _commented_header(source, delimiter, sample, top)):
        first, rest, hints = commented, sample, replace(hints, header=True)
    body = [record.fields for record in rest if len(record.fields) == width]
    header = None if hints.header is False else find_header(first, body, width, notes, bool(hints.header))
    if header is not None:
        top = first.line + 1
        if len(rest) > 1 and are_units(rest[0].fields, body[1:]):
            line = rest.pop(0).line
            top, remedy = line + 1, f"if it is the header, use --skip-lines {line - 1}"
            notes.append(f"line {line} has no numbers, so it is taken for units and skipped; {remedy}")
        elif not hints.header and rest and may_be_headings(rest[0].fields, header, body[1:]):
            line = rest[0].line
            raise ValueError(
                f"line {line} alone has no name, and may be a second header; "
                f"if it is, use --header --skip-lines {line - 1}, and if it is data, use --header"
            )
    rows = sample if header is None else rest
    if not rows:
        raise ValueError("the file has a header but no rows")
    # In a single column, an empty line straight below the header is a row like any other.
    first_line = first.line + 1 if header and width == 1 and "\n" not in header[0] else rows[0].line

    rows = [record for record in rows if len(record.fields) == width]
    columns = [[fields[n] for _, fields in rows] for n in range(width)]
    numeric = [any(column) and not any(map(is_word, column)) for column in columns]
    measured = measured_columns([fields for _, fields in rows], width)
    decimal = hints.decimal or decimal_mark(cell for position in measured for cell in columns[position])
    layout = Layout(source, delimiter, decimal, first_line, header, numeric, hints, notes).with_rows_from(top)
    if width > 1 and _are_codes(columns[0]) and not is_identifier(layout.names[0]):
        layout = replace(layout, usual_index=0)
    if hints.decimal or not decimal:
        return layout
    if decimal == "," and delimiter != ";" and any(_note_thousands(layout, rows)):
        layout = replace(layout, decimal=".")  # 1,2 is more likely a list than every 7.125 a whole number
    return replace(layout, notes=[*notes, *_note_thousands(layout, rows)])


def _commented_header(source: Source, delimiter: str, sample: list[Record], top: int) -> Record | None:
    """A comment with a word for each column, straight above a row of data, as NumPy writes it."""
    (below, first), body = sample[0], [fields for _, fields in sample[1:] if len(fields) == len(sample[0].fields)]
    if len(first) == 1 or not has_number(first) or is_identifier(first[0]):
        return None
    if any(is_word(first[position]) for position in measured_columns(body, len(first))):
        return None
    # Rows whose names begin like comments may stand between the two.
    for line, text in reversed(list(read_lines(source, top, below - 1))):
        names = [name.strip() for name in text.lstrip("#").split(delimiter.strip(" ") or None)]
        if not text.startswith("#") or len(names) != len(first):
            break
        if all(map(is_word, names)):
            return Record(line, names)
    return None


def _require_table(sample: list[Record]) -> None:
    if not sample:
        raise ValueError("the file has no rows")
    if any("\0" in field for field in sample[0].fields):
        raise ValueError("this is a binary file, in none of the formats that are read")
    if not any(has_number(record.fields) for record in sample):
        if len(sample) == 1:
            raise ValueError("the file has a header but no rows")
        if len(sample) < SAMPLE_RECORDS:
            raise ValueError("no column holds numbers; if the fields are parted by an unusual mark, give --delimiter")


def _may_be_one_column(sample: list[Record]) -> bool:
    """Whether splitting at commas may have split nothing but decimals."""
    return all(len(row) == 1 or (len(row) == 2 and looks_numeric(",".join(row))) for _, row in sample)


def _require_two_columns(sample: list[Record]) -> None:
    """Rows such as -0,5 and 1,05 speak for one column, but the second of two may be padded with zeros."""
    for line, fields in sample if _may_be_one_column(sample) else ():
        if re.fullmatch(r"-0,\d+|-?\d+,0\d+", text := ",".join(fields)):
            raise ValueError(f"line {line}: {text} may be one number or two; use --decimal , or --delimiter ,")


def _are_codes(cells: list[str]) -> bool:
    """Whether numbers are distinct and padded with zeros to one length, like 007 and 012."""
    is_padded = any(cell.startswith("0") for cell in cells) and len({len(cell) for cell in cells}) == 1
    return is_padded and len(set(cells)) == len(cells) > 1 and all(len(cell) > 2 and cell.isdecimal() for cell in cells)


def _note_thousands(layout: Layout, rows: list[Record]) -> Iterator[str]:
    """A column of nothing but numbers like 1.234 shows no decimal mark of its own, and follows the other columns."""
    other = "." if layout.decimal == "," else ","
    for position, name in enumerate(layout.names):
        cells = [(line, fields[position]) for line, fields in rows if fields[position] not in MISSING]
        if cells and all(other in cell and re.fullmatch(UNCLEAR_NUMBER, cell) for _, cell in cells):
            line, cell = cells[0]
            reading = f"{cell} is read as {cell.replace(other, '')}, going by the decimal mark of other columns"
            yield f"line {line}, column {name!r}: {reading}; see --decimal"
            return
