"""Weighs the signs that a row of numbers holds headings, such as wavelengths or years, and no measurements."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clcluster.io.text.cells import MINUS

_BY_CHANCE = 1e-3  # a pattern that a row of data shows less often than this is a sign
_FEWEST_ROWS = 5  # fewer say little about what is usual, unless they are long
_LONG_ROW = 7  # so many numbers are in order by chance less than once in a thousand rows
_FAR = 1.5  # ranges of a column beyond its other values...
_FAR_ROWS = 60  # ...or this over the number of rows, since a few rows do not show the whole range
_MOST_COLUMNS = 0.8


def count_signs(row: Sequence[str], body: Sequence[Sequence[str]]) -> int:
    """In how many ways the row is like headings and unlike the rows below it. One is ambiguous, and two settle it.

    The signs are: it is far from all the others; it alone is whole; it alone is in order, or in even steps.
    """
    first = np.array([_number(cell) for cell in row])
    if len(row) < 2 or len(body) < (2 if len(row) >= _LONG_ROW else _FEWEST_ROWS) or not np.isfinite(first).all():
        return 0
    steps = np.diff(first)
    is_ordered, n_distinct = bool((steps >= 0).all() or (steps <= 0).all()), len(set(first))
    if n_distinct < len(first) and not (is_ordered and n_distinct > 2):  # replicates stand side by side
        return 0
    below = np.array([[_number(cell) for cell in other] for other in body])
    with np.errstate(all="ignore"):  # a column may be empty or infinite
        n_signs = _alone_is_whole(row, body) + (is_ordered and _alone_is_ordered(first, below))
        # Wavelengths and doses are never negative, so a far row that is, in no order, is an outlier.
        may_be_headings = n_signs > 0 or (first >= 0).all() or (is_ordered and len(first) > 2)
        return n_signs + (bool(may_be_headings) and _is_far(first, below))


def _number(cell: str) -> float:
    try:
        return float(cell.replace(MINUS, "-").replace(",", "."))
    except ValueError:
        return math.nan


def _is_whole(cell: str) -> bool:
    return cell.lstrip("-").isdecimal()


def _is_far(first: NDArray[np.float64], below: NDArray[np.float64]) -> bool:
    lowest, highest = np.fmin.reduce(below), np.fmax.reduce(below)
    margin = max(_FAR, _FAR_ROWS / len(below)) * np.where(highest > lowest, highest - lowest, np.abs(highest))
    return bool(np.mean((first < lowest - margin) | (first > highest + margin)) >= _MOST_COLUMNS)


def _alone_is_whole(row: Sequence[str], body: Sequence[Sequence[str]]) -> bool:
    """Going by how the numbers are typed, in the columns that are mostly of fractions."""
    if not all(map(_is_whole, row)) or any(all(map(_is_whole, other)) and len(set(other)) > 1 for other in body):
        return False
    columns = [[cell for cell in column if not math.isnan(_number(cell))] for column in zip(*body, strict=True)]
    counts = [(sum(map(_is_whole, column)), len(column)) for column in columns]
    fractional = [(n_whole, n_cells) for n_whole, n_cells in counts if 2 * n_whole < n_cells]
    if len(fractional) < 2:
        return False
    n_whole, n_cells = map(sum, zip(*fractional, strict=True))
    return bool(((n_whole + 0.5) / (n_cells + 1)) ** len(fractional) < _BY_CHANCE)


def _alone_is_ordered(first: NDArray[np.float64], below: NDArray[np.float64]) -> bool:
    steps, others = np.diff(first), np.diff(below, axis=1)
    in_order = 2 / math.factorial(min(len(set(first)), 2 * _LONG_ROW))
    if in_order < _BY_CHANCE and not (others * np.sign(steps.sum()) >= 0).all(axis=1).any():
        return True
    is_even = np.isclose(others, others[:, :1]).all(axis=1) & (others[:, 0] != 0)
    if len(first) < 3 or not np.allclose(steps, steps[0]) or is_even.any():
        return False
    # Each number after the second must hit one of the values that the table's digits allow.
    values = np.unique(below[np.isfinite(below)])
    n_values = np.ptp(values) / np.diff(values).min() + 1 if len(values) > 1 else 1
    return bool(in_order * (1 / n_values) ** (len(first) - 2) < _BY_CHANCE)
