"""Sorts a text table's parsed columns into numbers, row names and the rest, judging each by all of its rows."""

import re
from functools import partial
from itertools import compress

import pyarrow as pa
import pyarrow.compute as pc

from clcluster.errors import warn
from clcluster.io import cells
from clcluster.io.columnar import stack
from clcluster.io.layout import Layout
from clcluster.io.names import is_identifier, is_time, may_be_expressed
from clcluster.io.table import LeftOut, Stray, Table

_WIDEST_PANEL = 1000  # far beyond any cytometer's, whose time is a channel like the others
_SURELY_A_WORD = "^[A-HJ-MO-Za-hj-mo-z]"  # no Inf or NA; it spares a column of names the full tests


def may_name_rows(layout: Layout, position: int) -> bool:
    """Whether a column is marked as row names, which stay as typed even if they are numbers."""
    if layout.index is not None or layout.hints.no_row_names:
        return position == layout.index
    if layout.header is None or layout.width == 1:
        return False
    if layout.expression and position and may_be_expressed(layout.header[position]):
        return False
    if position == 0 and (not layout.header[0] or _is_course(layout)):
        return True
    return is_identifier(layout.header[position], layout.expression)


def assemble(layout: Layout, parsed: list[pa.ChunkedArray]) -> Table:
    header, names = layout.header or [""] * layout.width, layout.names
    reasons = dict(layout.annotations) | ({} if layout.index is None else {layout.index: "row names"})
    decimal = layout.decimal or _late_decimal_mark(list(compress(parsed, layout.numeric)))
    numeric: dict[int, pa.ChunkedArray] = {}
    strays: dict[int, Stray] = {}
    for position, column in enumerate(parsed):
        if position in reasons:
            continue
        numbers, stray = _as_numbers(column, decimal)
        if numbers is None or (may_name_rows(layout, position) and (stray or _only_names(layout, position, numbers))):
            reasons[position] = "text"
        elif numbers.null_count == len(numbers) and not stray:
            reasons[position] = "empty"
        else:
            if stray:
                strays[len(numeric)] = _with_hints(stray, layout, position, numbers)
            numeric[position] = numbers
    if not numeric:
        raise ValueError("no column holds numbers")
    if layout.decimal_doubt and not decimal:
        warn(f"{layout.source.name}: {layout.decimal_doubt}")

    text = sorted(position for position, why in reasons.items() if why == "text")
    index = _index_position(layout, parsed, numeric, text)
    if index in reasons:
        reasons[index] = "row names"
    return Table(
        stack(list(numeric.values())),
        [names[position] for position in numeric],
        index=None if index is None else parsed[index].to_numpy().tolist(),
        index_name="" if index is None else header[index],
        left_out=[LeftOut(names[n], why) for n, why in sorted(reasons.items()) if header[n] or why != "empty"],
        strays=strays,
        locate=partial(Layout.line_of, layout),
        texts={names[position]: parsed[position] for position, why in reasons.items() if why != "empty"},
    )


def _with_hints(stray: Stray, layout: Layout, position: int, numbers: pa.ChunkedArray) -> Stray:
    if stray.row == 0 and layout.header is None and layout.hints.header is None:
        return Stray(stray.row, f"{stray.fault}; if this line is the header, use --header")
    if position == 0 and layout.width > 1 and layout.index is None and _are_keys(numbers.drop_null()):
        return Stray(stray.row, f"{stray.fault}; if the column names the rows, use --row-names")
    return stray


def _is_course(layout: Layout) -> bool:
    """Whether the rows are the time points of very many genes or the like."""
    return layout.header is not None and is_time(layout.header[0]) and layout.width > _WIDEST_PANEL


def _only_names(layout: Layout, position: int, numbers: pa.ChunkedArray) -> bool:
    """Whether numbers that may name the rows are for that alone."""
    return (
        position == 0
        and layout.header is not None
        and (_is_course(layout) or (not layout.header[0] and _are_keys(numbers)))
    )


def _matching(column: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(column, f"^({pattern})$")


def _late_decimal_mark(columns: list[pa.ChunkedArray]) -> str | None:
    """For a table whose first rows did not tell."""
    chunks = [chunk for column in columns if column.type == pa.string() for chunk in column.chunks]
    texts = pa.chunked_array(chunks, pa.string())
    marked = texts.filter(_matching(texts, "[-+0-9]*[.,][0-9.,]*[0-9]"))
    telling = marked.filter(pc.invert(_matching(marked, cells.UNCLEAR_NUMBER)))
    return cells.decimal_mark(telling[: cells.TELLING_CELLS].to_pylist())


def _as_numbers(column: pa.ChunkedArray, decimal: str | None) -> tuple[pa.ChunkedArray | None, Stray | None]:
    """The column as numbers, or None if it is mostly words; and its first cell that is no number."""
    if column.type != pa.string():
        return column, None
    if 2 * pc.sum(pc.match_substring_regex(column, _SURELY_A_WORD)).as_py() > len(column):
        return None, None
    mark, stray = decimal or ".", None
    is_number, is_missing = _matching(column, cells.number_pattern(mark)), pc.is_in(column, pa.array(cells.MISSING))
    if others := column.filter(pc.invert(pc.or_(is_number, is_missing))):
        near = pc.sum(_matching(others, f"{cells.NEAR_NUMBER}|{cells.MINUS}?{cells.number_pattern('.,')}")).as_py()
        if pc.sum(is_number).as_py() + near < len(others) - near:
            return None, None
        plain = _plainly_written(column, decimal) if near else column
        is_number = _matching(plain, cells.number_pattern(mark)) if near else is_number
        if (row := pc.index(pc.or_(is_number, is_missing), False).as_py()) >= 0:
            stray = Stray(row, _fault(column[row].as_py(), mark))
        column = plain
    kept = pc.if_else(is_number, column, None)
    return (kept if mark == "." else pc.replace_substring(kept, mark, ".")).cast(pa.float64()), stray


def _plainly_written(column: pa.ChunkedArray, decimal: str | None) -> pa.ChunkedArray:
    """With no typographic minus, and no marks between thousands."""
    signed = pc.replace_substring(column, cells.MINUS, "-")
    ungrouped = pc.replace_substring_regex(signed, f"[{cells.thousands_marks(decimal)}]", "")
    return pc.if_else(_matching(signed, cells.grouped_pattern(decimal)), ungrouped, signed)


def _fault(cell: str, mark: str) -> str:
    if re.fullmatch(cells.UNCLEAR_NUMBER, cell):
        return f"{cell!r} may have a decimal mark or a thousands mark; give the decimal mark with --decimal"
    remedy = "correct it, write NA, or leave the column out with --columns"
    if re.fullmatch(cells.number_pattern(".,"), cell):
        remedy = f"give --decimal, {remedy}"
    return f"{cell[:40]!r} is not a plain number such as -1234{mark}5; {remedy}"


def _are_keys(numbers: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.equal(numbers, pc.floor(numbers)), skip_nulls=False).as_py())


def _index_position(
    layout: Layout, parsed: list[pa.ChunkedArray], numeric: dict[int, pa.ChunkedArray], text: list[int]
) -> int | None:
    """The column that names the rows: one headed so, else text that is mostly distinct, else leading text."""
    if layout.index is not None or layout.hints.no_row_names:
        return layout.index

    def mostly_distinct(position: int) -> bool:
        return bool(2 * pc.count_distinct(parsed[position]).as_py() > len(parsed[position]))

    headed = [n for n in sorted([*text, *numeric]) if may_name_rows(layout, n)]
    candidates = list(dict.fromkeys([*(n for n in headed if n in text or _are_keys(numeric[n])), *text]))
    # Counting distinct names is slow, and leading text needs it only to beat a rival.
    if 0 in text and not any(mostly_distinct(n) for n in candidates if n):
        return 0
    for position in candidates:
        if mostly_distinct(position):
            return position
    # Several probes may measure one gene, so its number repeats.
    return 0 if layout.expression and 0 in candidates else None
