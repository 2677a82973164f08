"""Works out from a text table's first lines how it is laid out: delimiter, decimal mark, title, header."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

from clcluster.io.cells import MISSING, UNCLEAR_NUMBER, decimal_mark, is_word, looks_numeric
from clcluster.io.delimiters import SAMPLE_RECORDS, best_split, has_number, usual_width
from clcluster.io.headers import are_units, count_fields, count_titles, find_header, lacks_a_name, measured_columns
from clcluster.io.hints import Hints
from clcluster.io.names import is_identifier
from clcluster.io.records import Record, read_lines, read_records
from clcluster.io.source import Source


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
    usual_index: int | None = None  # the column that names the rows, by the format or by its spelling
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
        """The column that names the rows, if that is settled before the rows are read."""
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
                raise ValueError(f"line {line} has {count_fields(fields)}, but the table has {width}; {remedy}")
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
    width = usual_width(sample)
    if delimiter == hints.decimal and not hints.delimiter and _may_be_one_column(sample):
        return find_layout(source, expression, replace(hints, delimiter=";"))

    doubts = []
    if delimiter == "," and not (hints.delimiter or hints.decimal) and _splits_fractions(sample):
        doubts.append("commas are taken to part two columns; if they are decimal marks, use --decimal ,")
    if hints.skip_lines is None and (titles := count_titles(sample, width)):
        sample = sample[titles:]
        doubts.append(f"the text above line {sample[0].line} is taken for a title and skipped; see --skip-lines")
    first, *rest = sample
    if hints.header is not False and (commented := _commented_header(source, delimiter, first, hints.skip_lines or 0)):
        if hints.header:
            first, rest = commented, sample
        else:
            doubts.append(f"line {commented.line} is skipped as a comment; if it names the columns, use --header")
    body = [record.fields for record in rest if len(record.fields) == width]
    header = None if hints.header is False else find_header(first, body, width, doubts, expression, bool(hints.header))
    if header is not None and len(rest) > 1 and are_units(rest[0].fields, body[1:]):
        line = rest.pop(0).line
        remedy = f"if it is the header, use --skip-lines {line - 1}"
        doubts.append(f"line {line} has no numbers, so it is taken for units and skipped; {remedy}")
    elif header is not None and rest and lacks_a_name(rest[0].fields, body[1:]):
        line = rest[0].line
        remedy = f"if it is part of the header, use --header --skip-lines {line - 1}"
        doubts.append(f"line {line} alone has no name, but is read as data; {remedy}")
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
    layout = Layout(source, delimiter, decimal, first_line, header, numeric, hints, doubts, expression=expression)
    if width > 1 and _are_codes(columns[0]) and not is_identifier(layout.names[0], expression):
        layout = replace(layout, usual_index=0)
    if not decimal:
        return replace(layout, decimal_doubt=_doubt_points(layout, rows))
    if hints.decimal:
        return layout
    if decimal == "," and delimiter != ";" and any(_doubt_thousands(layout, rows)):
        layout = replace(layout, decimal=".")  # 1,2 is more likely a list than every 7.125 a whole number
    return replace(layout, doubts=[*doubts, *_doubt_thousands(layout, rows)])


def _commented_header(source: Source, delimiter: str, first: Record, n_skipped: int) -> Record | None:
    """A comment with a word for each column, straight above a row of nothing but numbers, as NumPy writes it."""
    line = first.line - 1
    if line <= n_skipped or len(first.fields) == 1 or any(map(is_word, first.fields)):
        return None
    ((_, text),) = read_lines(source, line, line)
    names = [name.strip() for name in text.lstrip("#").split(delimiter.strip(" ") or None)]
    is_header = text.startswith("#") and len(names) == len(first.fields) and all(map(is_word, names))
    return Record(line, names) if is_header else None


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


def _splits_fractions(sample: list[Record]) -> bool:
    """Whether rows such as -0,5 and 1,05 speak for one column."""
    rows = (",".join(row) for _, row in sample)
    return _may_be_one_column(sample) and any(re.fullmatch(r"-0,\d+|-?\d+,0\d+", row) for row in rows)


def _are_codes(cells: list[str]) -> bool:
    """Whether numbers are distinct and padded with zeros to one length, like 007 and 012."""
    is_padded = any(cell.startswith("0") for cell in cells) and len({len(cell) for cell in cells}) == 1
    return is_padded and len(set(cells)) == len(cells) > 1 and all(len(cell) > 2 and cell.isdecimal() for cell in cells)


def _doubt_thousands(layout: Layout, rows: list[Record]) -> Iterator[str]:
    """A column of nothing but numbers like 1.234 may not follow the others, whose decimal mark is a comma."""
    other = "." if layout.decimal == "," else ","
    for position, name in enumerate(layout.names):
        cells = [(line, fields[position]) for line, fields in rows if fields[position] not in MISSING]
        if cells and all(other in cell and re.fullmatch(UNCLEAR_NUMBER, cell) for _, cell in cells):
            line, cell = cells[0]
            reading = f"{cell} is read as {cell.replace(other, '')}, going by the decimal mark of other columns"
            yield f"line {line}, column {name!r}: {reading}; see --decimal"
            return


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
