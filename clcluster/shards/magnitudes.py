"""How large and how small values may be, and the checks that a precision can tell them apart.

Devices take denormal numbers as 0. Limits are keyed by the size of a real in bytes.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clcluster.core.columns import list_columns
from clcluster.core.errors import PrecisionWarning, warn
from clcluster.shards.table import CheckedTable

LARGEST_VALUE = {4: 1e14, 8: 1e140}
"""Squared differences, summed over a billion rows, stay finite below this."""
LEAST_SQUARED = {4: 1e-16, 8: 1e-146}
"""From this length on, what underflows in a sum of squares is no more than what is rounded away."""
LEAST_PLAIN = {4: 1e-30, 8: 1e-300}
"""The same for a length that is not squared."""
FEWEST_STEPS = 64
"""A range counts as resolved if it spans this many rounding steps (ulps)."""

Take = Callable[[NDArray[np.integer]], NDArray[Any]]
"""Gives these rows of a table, in the table's own type."""

_SAMPLED_ROWS = 64
_SCANNED_VALUES = 1 << 20


def remedy(dtype: np.dtype[np.floating], advice: str = "Rescale the data") -> str:
    return advice + (", or use precision='double'." if dtype.itemsize == 4 else ".")


def check_magnitude(name: str, values: ArrayLike, dtype: np.dtype[np.floating], limit: float | None = None) -> None:
    """Refuse a part of a model that kernels cannot compare with rows."""
    limit = limit or 4 * LARGEST_VALUE[dtype.itemsize]  # a PCA start reaches a little beyond the rows
    if np.isnan(largest := float(np.abs([np.min(values), np.max(values)]).max())):
        raise ValueError(f"{name} contains NaN.")
    if largest > limit:
        raise ValueError(
            f"{name} contains a value too large to square and sum in {dtype}: {largest:g}, where the limit is "
            f"{limit:g}. {remedy(dtype)}"
        )


def check_row_sizes(name: str, rows: NDArray[Any], least: float, dtype: np.dtype[np.floating], first: int = 0) -> None:
    """Refuse a row that is not zero, but has no value as large as `least`."""
    sizes = np.fmax.reduce(np.abs(rows), axis=1).astype(np.longdouble)
    if len(lost := np.flatnonzero((sizes > 0) & (sizes < least))):
        raise ValueError(
            f"Row {first + lost[0]} of {name} is too small for {dtype}: its largest value is "
            f"{scientific(sizes[lost[0]])}, where at least {least:g} is needed. {remedy(dtype)}"
        )


def check_centres(name: str, centres: NDArray[Any], dtype: np.dtype[np.floating], least: float | None = None) -> None:
    """Refuse a model's vectors if kernels could not tell which is nearest. They may be of another precision."""
    check_magnitude(name, centres, dtype)
    with np.errstate(over="ignore", under="ignore"):
        single = centres.astype(np.float32, copy=False)
    # The last digits of a fit in single precision are noise.
    own = single if single is centres or np.array_equal(single, centres) else centres
    check_spread(name, CheckedTable(own), own.__getitem__, dtype, least=least)


def check_spread(
    name: str,
    table: CheckedTable,
    take: Take,
    dtype: np.dtype[np.floating],
    *,
    least: float | None = None,
    negligible: float = 0.0,
) -> None:
    """Refuse rows that differ, if `dtype` loses that in every column; and warn if rounding does in some.

    A range up to `negligible` is of no consequence. A few rows settle the matter, unless they are all alike.
    """
    least, given = least or LEAST_SQUARED[dtype.itemsize], table.values.dtype
    own_step = np.finfo(given).eps if given.kind == "f" else 0
    for ranges, sizes in _extents(table, take):
        if (ranges >= np.maximum(least, FEWEST_STEPS * np.finfo(dtype).eps * sizes)).all():
            return
        if (sizes > LARGEST_VALUE[dtype.itemsize]).any():
            return  # loading refuses such a value, and names its row
        varying = ranges > np.maximum(FEWEST_STEPS * own_step * sizes, negligible)
        steps = np.finfo(dtype).eps * sizes
        if (varying & (ranges >= np.maximum(least, steps))).any():
            break
    else:
        if varying.any():
            column = np.where(varying, ranges, 0).argmax()
            what = f"The range of {name}'s widest column, {scientific(ranges[column])}, is too small"
            if ranges[column] < least:
                raise ValueError(f"{what} to square in {dtype}, where at least {least:g} is needed. {remedy(dtype)}")
            beside = f"beside its values of about {scientific(sizes[column])}"
            raise ValueError(f"{what} for {dtype} {beside}. {remedy(dtype, 'Subtract an offset first')}")
    coarse = np.flatnonzero(varying & (ranges < FEWEST_STEPS * steps))
    if len(coarse) and given.kind == "f":  # loading warns of integers
        warn(
            f"In {list_columns(coarse, table.columns)}, {name} varies so little beside its size that {dtype} rounds "
            f"most of that away. {remedy(dtype, 'Subtract an offset first')}",
            PrecisionWarning,
        )


def count_vanishing_weights(table: CheckedTable) -> int:
    """How many weights are not 0, but would be in single precision."""
    if table.weights is None:
        return 0
    return table.n_usable - int(np.count_nonzero(table.weights >= np.finfo(np.float32).tiny))


def warn_if_weights_vanish(table: CheckedTable, dtype: np.dtype[np.floating]) -> None:
    if dtype == np.float32 and (n_lost := count_vanishing_weights(table)):
        warn(
            f"In single precision, {n_lost:,} of the weights are too small beside the others, and their rows may "
            "found no cluster. Use precision='double'.",
            PrecisionWarning,
        )


def _extents(table: CheckedTable, take: Take) -> Iterator[tuple[NDArray[np.longdouble], NDArray[np.longdouble]]]:
    """Each column's range and largest size, about the origin and NaN aside: in a few rows, then in ever more."""
    rows = table.shift(take(table.spaced_rows(_SAMPLED_ROWS)))
    pieces = pieces_of(range(table.n_rows if table.n_rows > _SAMPLED_ROWS else 0), table.n_features)
    while True:
        ends = np.array([np.fmin.reduce(rows), np.fmax.reduce(rows)])
        wide = np.where(ends == ends, ends.astype(np.longdouble), 0).clip(-1e300, 1e300)
        yield wide[1] - wide[0], np.abs(wide).max(axis=0)
        if (piece := next(pieces, None)) is None:
            return
        rows = np.concatenate([ends, table.shift(take(piece))])


def pieces_of(rows: range, n_features: int) -> Iterator[NDArray[np.integer]]:
    """The rows' numbers, in runs whose values the host can look through at a time."""
    step = max(1, _SCANNED_VALUES // n_features)
    return (np.arange(start, min(start + step, rows.stop)) for start in rows[::step])


def scientific(value: np.floating[Any]) -> str:
    """As the format "g", which cannot show every long double."""
    if value == 0 or np.finfo(np.float64).tiny <= abs(value) <= np.finfo(np.float64).max:
        return f"{float(value):g}"
    return np.format_float_scientific(value, 5, unique=False)
