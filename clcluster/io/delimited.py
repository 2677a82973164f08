"""Reads CSV, TSV and the like.

Arrow parses a regular file at full speed. Anything irregular, such as a word among numbers or a row of the
wrong length, sends the file through a slower pass that knows line numbers. Both give the same columns.
"""

import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from clcluster.errors import warn
from clcluster.io.cells import MISSING, NEAR_NUMBER, number_pattern
from clcluster.io.expression import find_expression_layout
from clcluster.io.hints import Hints
from clcluster.io.layout import Layout, count_fields, find_layout
from clcluster.io.names import is_identifier, is_time, may_be_expressed
from clcluster.io.records import Record, read_lines
from clcluster.io.source import Source
from clcluster.io.table import Floats, LeftOut, Stray, Table

_BLOCK_CELLS = 1 << 18
_WIDEST_PANEL = 1000  # far beyond any cytometer's, whose time is a channel like the others


def read_delimited(source: Source, expression: bool, hints: Hints) -> Table:
    layout = find_expression_layout(source, expression) or find_layout(source, expression, hints)
    table = _assemble(layout, _parse_quickly(layout) or _parse_carefully(layout))
    if layout.n_rows not in (None, len(table.values)):
        raise ValueError(f"the file announces {layout.n_rows:,} rows, but has {len(table.values):,}")
    for doubt in layout.doubts:
        warn(f"{source.name}: {doubt}")
    if table.index and re.fullmatch(r"(grand )?totals?:?|sum|mean|average", table.index[-1], re.IGNORECASE):
        warn(f"{source.name}: the last row is named {table.index[-1]!r}, but is read as data like the others")
    return table


def _may_name_rows(layout: Layout, position: int) -> bool:
    """Whether the header marks a column as row names, which stay as typed even if they are numbers."""
    if layout.typed:
        return position == 0
    if layout.header is None or layout.width == 1:
        return False
    if layout.expression and position and may_be_expressed(layout.header[position]):
        return False
    if position == 0 and (not layout.header[0] or _is_course(layout)):
        return True
    return is_identifier(layout.header[position], layout.expression)


def _is_course(layout: Layout) -> bool:
    """Whether the rows are the time points of very many genes or the like."""
    return layout.header is not None and is_time(layout.header[0]) and layout.width > _WIDEST_PANEL


def _open_data(layout: Layout) -> tuple[pa.NativeFile, int, str]:
    """A stream that ends with the data, the lines in it before the data, and its encoding."""
    if layout.last_line is None:
        stream = pa.input_stream(layout.source.plain_path or layout.source.open(), None)
        return stream, layout.first_line - 1, layout.source.encoding.removesuffix("-sig")
    data = io.BytesIO()
    data.writelines(text.encode() for _, text in read_lines(layout.source, layout.first_line, layout.last_line))
    return pa.BufferReader(data.getbuffer()), 0, "utf8"


def _parse_quickly(layout: Layout) -> list[pa.ChunkedArray] | None:
    """Columns of numbers and columns of text, or None if the file is irregular."""
    if layout.delimiter == " " and layout.width > 1:
        return None
    types = {
        str(position): pa.float64() if numeric and not _may_name_rows(layout, position) else pa.string()
        for position, numeric in enumerate(layout.numeric)
    }
    try:
        stream, n_skipped, encoding = _open_data(layout)
        with stream:
            columns: list[pa.ChunkedArray] = pyarrow.csv.read_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=list(types),
                    skip_rows=n_skipped,
                    encoding=encoding,
                    block_size=max(1 << 20, layout.width << 12),
                ),
                pyarrow.csv.ParseOptions(delimiter=layout.delimiter, ignore_empty_lines=layout.width > 1),
                pyarrow.csv.ConvertOptions(column_types=types, null_values=MISSING, decimal_point=layout.decimal),
            ).columns
    except (pa.ArrowInvalid, OSError):
        return None

    empty = pa.scalar(True)
    for position, column in enumerate(columns):
        if column.type == pa.string():
            # Line breaks may come of an unclosed quote, and a leading # of a comment.
            if pc.any(pc.match_substring_regex(column, r'[\r\n]|^\s+"|^#')).as_py():
                return None
            columns[position] = column = pc.utf8_trim_whitespace(column)
        empty = pc.and_(empty, pc.equal(column, "") if column.type == pa.string() else column.is_null())
    return None if pc.any(empty).as_py() else columns


def _parse_carefully(layout: Layout) -> list[pa.ChunkedArray]:
    """Every column as text."""
    chunks: list[list[pa.Array]] = [[] for _ in range(layout.width)]
    gaps: list[int] = []
    rows = (record.fields for record in _rows(layout, gaps))
    while block := list(islice(rows, max(64, _BLOCK_CELLS // layout.width))):
        for column, cells in zip(chunks, zip(*block, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    if gaps:
        more = f" and {len(gaps) - 1:,} more" if len(gaps) > 1 else ""
        warn(f"{layout.source.name}: skipped the empty row on line {gaps[0]}{more}")
    return [pa.chunked_array(column, pa.string()) for column in chunks]


def _rows(layout: Layout, gaps: list[int]) -> Iterator[Record]:
    """The records that hold data. `gaps` gains the lines between them that have only empty fields."""
    width = layout.width
    pending = []
    for record in layout.records():
        line, fields = record
        if not any(fields):
            if len(fields) == width:
                pending.append(line)
            continue
        if len(fields) < width or any(fields[width:]):
            raise ValueError(f"line {line} has {count_fields(fields)}, but the table has {width}")
        del fields[width:]
        gaps += pending
        pending.clear()
        yield record


def _line_of(layout: Layout, row: int) -> str:
    record = next(islice(_rows(layout, []), row, None), None)
    return f"row {row + 1}" if record is None else f"line {record.line}"


def _assemble(layout: Layout, parsed: list[pa.ChunkedArray]) -> Table:
    """Sort the columns into numbers, row names and the rest, judging each by all of its rows."""
    header = layout.header or [""] * layout.width
    names = [name or f"column{position + 1}" for position, name in enumerate(header)]
    numeric: dict[int, pa.ChunkedArray] = {}
    strays: dict[int, Stray] = {}
    reasons: dict[int, str] = {}
    for position, column in enumerate(parsed):
        if layout.typed and not layout.numeric[position] and (header[position] or not position):
            reasons[position] = "annotation"
            continue
        numbers, stray = _as_numbers(column, layout.decimal)
        if numbers is None or (stray and _may_name_rows(layout, position)):
            reasons[position] = "text"
        elif numbers.null_count == len(numbers) and not stray:
            reasons[position] = "empty"
        elif (position == 0 and _is_course(layout)) or (
            not header[position] and _may_name_rows(layout, position) and _are_keys(numbers)
        ):
            reasons[position] = "text"
        else:
            if stray:
                strays[len(numeric)] = stray
            numeric[position] = numbers
    if not numeric:
        raise ValueError("no column holds numbers")

    text = [position for position, why in reasons.items() if why == "text"]
    index = 0 if layout.typed else _index_position(layout, parsed, numeric, text)
    if index in reasons:
        reasons[index] = "row names"
    return Table(
        _stack(list(numeric.values())),
        [names[position] for position in numeric],
        index=None if index is None else parsed[index].to_numpy().tolist(),
        index_name="" if index is None else header[index],
        left_out=[LeftOut(names[n], why) for n, why in reasons.items() if header[n] or why != "empty"],
        strays=strays,
        locate=partial(_line_of, layout),
        texts={names[n]: parsed[n] for n, why in reasons.items() if why != "empty"},
    )


def _as_numbers(column: pa.ChunkedArray, decimal: str) -> tuple[pa.ChunkedArray | None, Stray | None]:
    """The column as numbers, or None if it is mostly words; and its first cell that is no number."""
    if column.type != pa.string():
        return column, None
    is_number = pc.match_substring_regex(column, f"^({number_pattern(decimal)})$")
    is_stray = pc.invert(pc.or_(is_number, pc.is_in(column, pa.array(MISSING))))
    stray = None
    if others := column.filter(is_stray):
        near = pc.sum(pc.match_substring_regex(others, f"^({NEAR_NUMBER}|{number_pattern('.,')})$")).as_py()
        if pc.sum(is_number).as_py() + near < len(others) - near:
            return None, None
        fault = f"{others[0].as_py()[:40]!r} is not a plain number such as -1234{decimal}5"
        stray = Stray(pc.index(is_stray, True).as_py(), fault)
    cells = pc.if_else(is_number, column, None)
    return (cells if decimal == "." else pc.replace_substring(cells, decimal, ".")).cast(pa.float64()), stray


def _are_keys(numbers: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.equal(numbers, pc.floor(numbers)), skip_nulls=False).as_py())


def _index_position(
    layout: Layout, parsed: list[pa.ChunkedArray], numeric: dict[int, pa.ChunkedArray], text: list[int]
) -> int | None:
    """The column that names the rows: one headed so, else text that is mostly distinct, else leading text."""

    def mostly_distinct(position: int) -> bool:
        return bool(2 * pc.count_distinct(parsed[position]).as_py() > len(parsed[position]))

    headed = [n for n in sorted([*text, *numeric]) if _may_name_rows(layout, n)]
    for position in [*(n for n in headed if n in text or _are_keys(numeric[n])), *text]:
        if mostly_distinct(position):
            return position
    # Several probes may measure one gene, so its number repeats.
    return 0 if 0 in text or (layout.expression and 0 in headed and _are_keys(numeric[0])) else None


def _stack(columns: list[pa.ChunkedArray]) -> Floats:
    """Rows x columns, filled a block of rows at a time so that the writes stay in cache."""
    values = np.empty((len(columns[0]), len(columns)))
    first = 0
    table = pa.table(columns, names=[str(position) for position in range(len(columns))])
    for batch in table.to_batches(max(1024, _BLOCK_CELLS // len(columns))):
        for position, column in enumerate(batch.columns):
            values[first : first + len(batch), position] = column.to_numpy(zero_copy_only=False)
        first += len(batch)
    return values
