"""Works out from a text table's first lines how it is laid out: delimiter, decimal mark, title, header."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, islice
from typing import Self, TypeVar

from clcluster.core.errors import warn
from clcluster.io.hints import DecimalMark, Hints
from clcluster.io.names import is_identifier, is_locus, is_numbering, is_time
from clcluster.io.text import headers
from clcluster.io.text.cells import MISSING, UNCLEAR_NUMBER, decimal_mark, is_word, looks_numeric, number_pattern
from clcluster.io.text.delimiters import SAMPLE_RECORDS, best_split, has_number, usual_width
from clcluster.io.text.documents import Document, Record, is_comment

_WIDEST_PANEL = 1000  # far beyond any cytometer's, whose time is a channel like the others
_Cell = TypeVar("_Cell", str, float | str)


@dataclass(frozen=True)
class Layout:
    """What is known of a table before its rows are parsed."""

    document: Document
    delimiter: str
    decimal: DecimalMark | None  # None if the first rows do not tell
    first_line: int  # of the data
    header: list[str] | None  # "" for a column with no name
    numeric: list[bool]  # whether each column began with numbers alone: a hint, not its type
    hints: Hints
    notes: Sequence[str] = ()  # what was skipped or settled, which the user should hear of
    last_line: int | None = None  # of the data, if other lines follow
    annotations: Mapping[int, str] = field(default_factory=dict)  # columns that the format says are no measurements
    usual_index: int | None = None  # the column that names the rows, by the format or by its spelling
    formatted: Collection[int] = ()  # columns whose numbers have thousands marks or the like, which Arrow cannot parse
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

    @property
    def is_time_course(self) -> bool:
        """Whether the rows are the time points of very many genes or the like."""
        return self.width > _WIDEST_PANEL and is_time(self.names[0])

    def may_name_rows(self, position: int) -> bool:
        """Whether a column is marked as row names, which stay as typed even if they are numbers."""
        if self.index is not None or self.hints.no_row_names:
            return position == self.index
        if self.header is None or self.width == 1:
            return False
        heading = self.header[position]
        may_lead = not heading or is_numbering(heading) or self.is_time_course
        return is_identifier(heading) or (position == 0 and may_lead)

    def expects_doubles(self, position: int) -> bool:
        """Whether a column can be parsed straight to numbers, since its cells will not be needed as they are typed."""
        is_plain = self.numeric[position] and position not in self.formatted and not is_locus(self.names[position])
        return is_plain and self.hints.label_row is None and not self.may_name_rows(position)

    def is_named_row(self, fields: list[str]) -> bool:
        """Whether a line that begins like a comment is a full row, in a table whose first column holds names."""
        if self.numeric[0] or len(fields) < self.width or any(fields[self.width :]):
            return False
        cells = list(compress(fields, self.numeric))
        return any(cells) and not any(map(is_word, cells))

    def with_rows_from(self, line: int) -> Self:
        """Rows whose names begin like comments may stand between this line and the first that was taken for data."""
        for number, text in self.document.lines(line, self.first_line - 1):
            if text.startswith("# ") and not is_comment(text, self.delimiter, self.is_named_row):
                return replace(self, first_line=number)
        return self

    def records(self) -> Iterator[Record]:
        return self.document.records(self.delimiter, self.first_line, self.last_line, self.is_named_row)

    def data_rows(
        self, records: Iterable[tuple[int, list[_Cell]]], announce_gaps: bool = False
    ) -> Iterator[tuple[int, list[_Cell]]]:
        """The records that are not empty, cut to the table's width. A gap is a row of empty fields above one."""
        width, gaps, n_gaps = self.width, [], 0
        for line, fields in records:
            if fields.count("") == len(fields):
                if len(fields) == width:
                    gaps.append(line)
                continue
            if len(fields) < width or any(fields[width:]):
                remedy = "correct it, or begin it with '# ' to skip it"
                raise ValueError(f"line {line} has {headers.count_fields(fields)}, but the table has {width}; {remedy}")
            n_gaps = len(gaps)
            yield line, fields[:width]
        if announce_gaps and n_gaps:
            more = f" and {n_gaps - 1:,} more" if n_gaps > 1 else ""
            warn(f"{self.document.name}: skipped the empty row on line {gaps[0]}{more}")

    def line_of(self, row: int) -> str:
        found = next(islice(self.data_rows(self.records()), row, None), None)
        return f"line {found[0]}" if found else f"row {row + 1}"


def find_layout(document: Document, hints: Hints) -> Layout:
    top = 1 + (hints.skip_lines or 0)  # the first line that is not yet accounted for
    delimiter, sample = best_split(document, hints.delimiter, top)
    _require_table(sample)
    width = usual_width(sample)
    if delimiter == hints.decimal and not hints.delimiter and _may_be_one_column(sample):
        return find_layout(document, replace(hints, delimiter=";"))
    if delimiter == "," and not (hints.delimiter or hints.decimal):
        _require_two_columns(sample)

    notes = []
    if hints.skip_lines is None and (titles := headers.count_titles(sample, width)):
        top, sample = sample[titles - 1].line + 1, sample[titles:]
        notes.append(f"the text above line {sample[0].line} is taken for a title and skipped; see `skip_lines=`")
    first, *rest = sample
    if hints.header is not False and (commented := _commented_header(document, delimiter, sample, top)):
        first, rest, hints = commented, sample, replace(hints, header=True)
    body = [record.fields for record in rest if len(record.fields) == width]
    header = None if hints.header is False else headers.find_header(first, body, width, notes, bool(hints.header))
    if header is not None and rest:
        top, (line, fields) = first.line + 1, rest[0]
        skip = f"`skip_lines={line - 1}`"
        if len(rest) > 1 and headers.are_units(fields, body[1:]):
            top, rest, remedy = line + 1, rest[1:], f"if it is the header, use {skip}"
            notes.append(f"line {line} has no numbers, so it is taken for units and skipped; {remedy}")
        elif not hints.header and headers.may_be_headings(fields, header, body[1:]):
            remedy = f"if it is, use `header=True` {skip}, and if it is data, use `header=True`"
            raise ValueError(f"line {line} alone has no name, and may be a second header; {remedy}")
    if not (rows := sample if header is None else rest):
        raise ValueError("the file has a header but no rows")
    # In a single column, an empty line straight below the header is a row like any other.
    first_line = first.line + 1 if header and width == 1 and "\n" not in header[0] else rows[0].line

    rows = [record for record in rows if len(record.fields) == width]
    columns = [[fields[n] for _, fields in rows] for n in range(width)]
    numeric = [any(column) and not any(map(is_word, column)) for column in columns]
    measured = headers.measured_columns([fields for _, fields in rows], width)
    decimal = hints.decimal or decimal_mark(cell for position in measured for cell in columns[position])
    layout = Layout(document, delimiter, decimal, first_line, header, numeric, hints, notes).with_rows_from(top)
    if width > 1 and _are_codes(columns[0]) and not is_identifier(layout.names[0]):
        layout = replace(layout, usual_index=0)
    if decimal:
        plain = re.compile(number_pattern(decimal))
        formatted = {n for n in measured if not all(plain.fullmatch(cell) or cell in MISSING for cell in columns[n])}
        layout = replace(layout, formatted=formatted, notes=notes + _check_thousands(layout, rows))
    return layout


def _commented_header(document: Document, delimiter: str, sample: list[Record], top: int) -> Record | None:
    """A comment with a word for each column, straight above a row of data, as NumPy writes it."""
    (below, first), body = sample[0], [fields for _, fields in sample[1:] if len(fields) == len(sample[0].fields)]
    if len(first) == 1 or not has_number(first) or is_identifier(first[0]):
        return None
    if any(is_word(first[position]) for position in headers.measured_columns(body, len(first))):
        return None
    # Rows whose names begin like comments may stand between the two.
    for line, text in reversed(list(document.lines(top, below - 1))):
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
            raise ValueError("no column holds numbers; if the fields are parted by an unusual mark, give `delimiter=`")


def _may_be_one_column(sample: list[Record]) -> bool:
    """Whether splitting at commas may have split nothing but decimals."""
    return all(len(row) == 1 or (len(row) == 2 and looks_numeric(",".join(row))) for _, row in sample)


def _require_two_columns(sample: list[Record]) -> None:
    """Rows such as -0,5 and 1,05 speak for one column, but the second of two may be padded with zeros."""
    for line, fields in sample if _may_be_one_column(sample) else ():
        if re.fullmatch(r"-0,\d+|-?\d+,0\d+", text := ",".join(fields)):
            raise ValueError(f'line {line}: {text} may be one number or two; use `decimal=","` or `delimiter=","`')


def _are_codes(cells: list[str]) -> bool:
    """Whether numbers are distinct and padded with zeros to one length, like 007 and 012."""
    is_padded = any(cell.startswith("0") for cell in cells) and len({len(cell) for cell in cells}) == 1
    return is_padded and len(set(cells)) == len(cells) > 1 and all(len(cell) > 2 and cell.isdecimal() for cell in cells)


def _check_thousands(layout: Layout, rows: list[Record]) -> list[str]:
    """Notes a column of nothing but numbers like 1.234, which shows no decimal mark and must follow the others."""
    other = "." if layout.decimal == "," else ","
    for position, name in enumerate(() if layout.hints.decimal else layout.names):
        cells = [(line, fields[position]) for line, fields in rows if fields[position] not in MISSING]
        if cells and all(other in cell and re.fullmatch(UNCLEAR_NUMBER, cell) for _, cell in cells):
            line, cell = cells[0]
            place = f"line {line}, column {name!r}: {cell}"
            if other == "." and layout.delimiter != ";":  # the other columns' 1,2 may as well be a list
                raise ValueError(f"{place} may have a decimal mark or a thousands mark; give `decimal=`")
            reading = f"is read as {cell.replace(other, '')}, going by the decimal mark of other columns"
            return [f"{place} {reading}; see `decimal=`"]
    return []
