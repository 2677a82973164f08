"""Sorts a text table's parsed columns into numbers, row names and the rest, judging each by all of its rows."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from clcluster.io.columnar import stack
from clcluster.io.hints import DecimalMark
from clcluster.io.limits import check_memory
from clcluster.io.names import is_gene, is_locus, is_numbering
from clcluster.io.selection.annotations import is_increasing
from clcluster.io.table import InvalidCell, LeftOut, Table
from clcluster.io.text import cells
from clcluster.io.text.layout import Layout
from clcluster.io.text.thousands import matching, settle_marks

_SURELY_A_WORD = "^[A-HJ-MO-Za-hj-mo-z]"  # no Inf or NA; it spares a column of names the full tests
_MEANT_AS_NUMBER = f"{cells.NEAR_NUMBER}|{cells.MINUS}?{cells.number_pattern('.,')}|{cells.UNCALCULATED}"


def assemble(layout: Layout, parsed: list[pa.ChunkedArray]) -> Table:
    header, names = layout.header or [""] * layout.width, layout.names
    reasons = dict(layout.annotations) | ({} if layout.index is None else {layout.index: "row names"})
    measured = {n: column for n, column in enumerate(parsed) if layout.numeric[n] and n not in reasons}
    check_memory(8 * len(parsed[0]) * len(measured), f"{len(parsed[0]):,} rows")  # before text becomes numbers
    decimal, ambiguous = (layout.decimal, {}) if layout.decimal else settle_marks(measured, layout.delimiter)
    numeric: dict[int, pa.ChunkedArray] = {}
    invalid_cells: dict[int, InvalidCell] = {}
    for position, column in enumerate(parsed):
        if position in reasons:
            continue
        numbers, invalid = _as_numbers(column, decimal)
        if numbers is None or _only_names(layout, position, numbers, invalid is not None):
            reasons[position] = "text"
        elif numbers.null_count == len(numbers) and not invalid:
            reasons[position] = "empty"
        else:
            if invalid:
                invalid_cells[len(numeric)] = _with_hints(invalid, layout, position, numbers)
            elif (row := ambiguous.get(position)) is not None:
                invalid_cells[len(numeric)] = InvalidCell(row, _fault(column[row].as_py(), "."))
            numeric[position] = numbers
    if not numeric:
        raise ValueError("no column holds numbers")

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
        invalid_cells=invalid_cells,
        locate=layout.line_of,
        texts={names[position]: parsed[position] for position, why in reasons.items() if why != "empty"},
    )


def _with_hints(invalid: InvalidCell, layout: Layout, position: int, numbers: pa.ChunkedArray) -> InvalidCell:
    if invalid.row == 0 and layout.header is None and layout.hints.header is None:
        return InvalidCell(invalid.row, f"{invalid.fault}; if this line is the header, use `header=True`")
    if position == 0 and layout.width > 1 and layout.index is None and _are_whole(numbers.drop_null()):
        return InvalidCell(invalid.row, f"{invalid.fault}; if the column names the rows, use `row_names=`")
    return invalid


def _only_names(layout: Layout, position: int, numbers: pa.ChunkedArray, has_words: bool) -> bool:
    """Whether a column that is mostly numbers holds names or codes, and is no column of the values."""
    heading = layout.header[position] if layout.header else ""
    if not layout.may_name_rows(position):
        return has_words and is_locus(heading)
    if is_numbering(heading):
        return has_words and _are_whole(present := numbers.drop_null()) and is_increasing(present.to_numpy())
    if has_words:
        return True
    if is_gene(heading):  # a gene's name may spell a number or a missing value
        is_filled = numbers.null_count < len(numbers)
        return is_filled and not _are_whole(numbers) and (position == 0 or _are_whole(numbers.drop_null()))
    return position == 0 and (layout.is_time_course or (not heading and _are_whole(numbers)))


def _as_numbers(
    column: pa.ChunkedArray, decimal: DecimalMark | None
) -> tuple[pa.ChunkedArray | None, InvalidCell | None]:
    """The column as numbers, or None if it is mostly words; and its first cell that is no number."""
    if column.type != pa.string():
        return column, None
    if 2 * pc.sum(pc.match_substring_regex(column, _SURELY_A_WORD)).as_py() > len(column):
        return None, None
    mark, invalid = decimal or ".", None
    is_number, is_missing = matching(column, cells.number_pattern(mark)), pc.is_in(column, pa.array(cells.MISSING))
    if others := column.filter(pc.invert(pc.or_(is_number, is_missing))):
        near = pc.sum(matching(others, _MEANT_AS_NUMBER)).as_py()
        if pc.sum(is_number).as_py() + near < len(others) - near:
            return None, None
        plain = _plainly_written(column, decimal) if near else column
        is_number = matching(plain, cells.number_pattern(mark)) if near else is_number
        if (row := pc.index(pc.or_(is_number, is_missing), False).as_py()) >= 0:
            invalid = InvalidCell(row, _fault(column[row].as_py(), mark))
        column = plain
    kept = pc.if_else(is_number, column, None)
    return (kept if mark == "." else pc.replace_substring(kept, mark, ".")).cast(pa.float64()), invalid


def _plainly_written(column: pa.ChunkedArray, decimal: DecimalMark | None) -> pa.ChunkedArray:
    """With no typographic minus, and no marks between thousands."""
    signed = pc.replace_substring(column, cells.MINUS, "-")
    ungrouped = pc.replace_substring_regex(signed, f"[{cells.thousands_marks(decimal)}]", "")
    return pc.if_else(matching(signed, cells.grouped_pattern(decimal)), ungrouped, signed)


def _fault(cell: str, mark: str) -> str:
    if re.fullmatch(cells.UNCLEAR_NUMBER, cell):
        return f"{cell!r} may have a decimal mark or a thousands mark; give the decimal mark with `decimal=`"
    remedy = "correct it, write NA, or leave the column out with `columns=`"
    if re.fullmatch(cells.number_pattern(".,"), cell):
        remedy = f"give `decimal=`, {remedy}"
    return f"{cell[:40]!r} is not a plain number such as -1234{mark}5; {remedy}"


def _are_whole(numbers: pa.ChunkedArray) -> bool:
    """False if any is missing."""
    return bool(pc.all(pc.equal(numbers, pc.floor(numbers)), skip_nulls=False).as_py())


def _index_position(
    layout: Layout, parsed: list[pa.ChunkedArray], numeric: dict[int, pa.ChunkedArray], text: list[int]
) -> int | None:
    """The column that names the rows: one headed so, else text that is mostly distinct, else leading text."""
    if layout.index is not None or layout.hints.no_row_names:
        return layout.index

    def tells_rows_apart(position: int) -> bool:
        # Several probes may measure one gene, and others no known gene, so its names repeat.
        column = parsed[position]
        return is_gene(layout.names[position]) or bool(2 * pc.count_distinct(column).as_py() > len(column))

    def are_keys(position: int) -> bool:
        numbers = numeric[position]
        return _are_whole(numbers) and (not is_numbering(layout.names[position]) or is_increasing(numbers.to_numpy()))

    headed = [n for n in sorted([*text, *numeric]) if layout.may_name_rows(n)]
    candidates = list(dict.fromkeys([*(n for n in headed if n in text or are_keys(n)), *text]))
    # Counting distinct names is slow, and leading text needs it only to beat a rival.
    if 0 in text and not any(tells_rows_apart(n) for n in candidates if n):
        return 0
    return next(filter(tells_rows_apart, candidates), None)
