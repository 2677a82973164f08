"""Settles from a text table's values whether the mark in 1.381 or 1,381 is a decimal mark or marks thousands."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcluster.io.hints import DecimalMark
from clcluster.io.text import cells

_FEWEST_WHOLE = 5  # distinct ones; fewer may be codes, such as 0 or 999, among numbers with three decimals
_WHOLE_BY_CHANCE = 0.01  # one in a thousand numbers with three decimals is whole


def may_hide_thousands(column: pa.ChunkedArray, delimiter: str) -> bool:
    """Whether a column that was parsed with points as decimal marks must be looked at as it is typed."""
    if delimiter == ",":
        return False
    sizes = pc.abs(column)
    fractions = sizes.filter(pc.not_equal(sizes, pc.floor(sizes)))
    if not len(fractions) or pc.min(fractions).as_py() < 1 or (largest := pc.max(sizes).as_py()) >= 1000:
        return False
    n_whole = len(column) - column.null_count - len(fractions)
    return delimiter == ";" or n_whole > _WHOLE_BY_CHANCE * len(column) or largest > 2 * pc.max(fractions).as_py()


def settle_marks(columns: Mapping[int, pa.ChunkedArray], delimiter: str) -> tuple[DecimalMark | None, dict[int, int]]:
    """For a table whose first rows have no number, such as 1,5 or 0.25, that tells the decimal mark.

    Gives the mark, or None if 1.381 is a fraction; and for each column that can be read either way, its first such row.
    """
    typed = {position: column for position, column in columns.items() if column.type == pa.string()}
    texts = pa.chunked_array([chunk for column in typed.values() for chunk in column.chunks], pa.string())
    marked = texts.filter(matching(texts, "[-+0-9]*[.,][0-9.,]*[0-9]"))
    decisive = marked.filter(pc.invert(matching(marked, cells.UNCLEAR_NUMBER)))
    if (decimal := cells.decimal_mark(decisive[: cells.DECISIVE_CELLS].to_pylist())) or not len(marked):
        return decimal, {}

    points = {} if delimiter == "," else _unclear_columns(typed, ".")
    commas = _unclear_columns(typed, ",")
    if any(column.has_long_whole for column in points.values()):
        return None, {}
    if commas and not points and any(column.marks_thousands for column in commas.values()):
        return ".", {}
    if not commas and any(column.marks_thousands for column in points.values()):
        return ",", {}
    # Semicolons are the delimiter of those who write decimal commas.
    is_ambiguous = delimiter == ";" or any(column.has_large_whole for column in points.values())
    return None, {position: column.first_row for position, column in points.items() if is_ambiguous}


def matching(column: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    return pc.match_substring_regex(column, f"^({pattern})$")


class _Unclear(NamedTuple):
    """What the whole numbers in a column say about its numbers like 1.381."""

    first_row: int
    has_long_whole: bool  # such as 1381: thousands are not marked
    marks_thousands: bool
    has_large_whole: bool  # such as 674: far above the others if they are fractions


def _unclear_columns(typed: Mapping[int, pa.ChunkedArray], mark: str) -> dict[int, _Unclear]:
    """Fractions are written with three decimals throughout, 674.000 too, or else without their final zeros."""
    found = {}
    for position, column in typed.items():
        is_unclear = matching(column, cells.UNCLEAR_NUMBER.replace("[.,]", f"[{mark}]"))
        if not len(unclear := column.filter(is_unclear)):
            continue
        whole = np.abs(column.filter(matching(column, "-?[0-9]+")).unique().cast(pa.float64()).to_numpy())
        largest = pc.max(pc.abs(pc.replace_substring(unclear, mark, ".").cast(pa.float64()))).as_py()
        keeps_zeros = pc.any(pc.ends_with(unclear, "0")).as_py()
        is_long = bool((whole >= 1000).any())
        marks_thousands = len(whole) >= _FEWEST_WHOLE and keeps_zeros and not is_long
        is_large = bool((whole > 2 * largest).any() or (len(whole) >= _FEWEST_WHOLE and np.median(whole) > largest))
        found[position] = _Unclear(pc.index(is_unclear, True).as_py(), is_long, marks_thousands, is_large)
    return found
