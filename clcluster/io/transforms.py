"""What a table goes through before it is clustered: compensation and arcsinh, or transposing and log-CPM."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clcluster.errors import warn
from clcluster.io.fcs_keywords import rejoin_decimals
from clcluster.io.names import is_time
from clcluster.io.selection import default_columns
from clcluster.io.table import LeftOut, Table

_SPILLOVER_KEYWORDS = ("$SPILLOVER", "SPILL", "$SPILL", "SPILLOVER")
_BLOCK_ROWS = 1 << 16


def compensate(table: Table) -> Table:
    """Undo the spillover between channels, by the matrix in the table's FCS keywords.

    Every channel of the matrix takes part, so compensate first and choose columns afterwards.
    """
    positions, matrix = spillover(table)
    observed = table.take(positions)
    observed.require_finite()  # one NaN would spread to every channel of its event
    # Logicle and arcsinh values stay below 20; a hundred raw events never do.
    if len(observed.values) >= 100 and np.abs(observed.values).max() < 20:
        warn("the channels look already transformed (all below 20), so compensating them is probably wrong")

    inverse = np.linalg.inv(matrix)
    values = table.values.copy()
    for first in range(0, len(values), _BLOCK_ROWS):
        rows = slice(first, first + _BLOCK_ROWS)
        values[rows, positions] = observed.values[rows] @ inverse
    return replace(table, values=values)


def arcsinh(table: Table, cofactor: float) -> Table:
    """Replace each value x by arcsinh(x / cofactor)."""
    if not 0 < cofactor < math.inf:
        raise ValueError(f"the arcsinh cofactor must be a positive number, not {cofactor:g}")
    scaled = table.values / float(cofactor)
    return replace(table, values=np.arcsinh(scaled, out=scaled))


def transpose(table: Table) -> Table:
    """Make each column a row. Columns of identifiers or labels are left out, and a leading time names the rows."""
    positions, left_out = default_columns(table, expression=True)
    names = table.index
    if is_time(table.columns[0]):
        names = names or [f"{time:.15g}" for time in table.values[:, 0]]
        if positions[:1] == [0]:  # else they were left out already, as a row counter
            left_out.append(LeftOut(table.columns[positions.pop(0)], "time"))
    titles, kept = table.titles, table.take(positions)
    kept.require_finite(allow_missing=True)  # while a fault's line is still known
    return Table(
        np.ascontiguousarray(kept.values.T),
        names or [f"row{row + 1}" for row in range(len(kept.values))],
        index=[titles[position] for position in positions],
        left_out=[*table.left_out, *left_out],
        locate=lambda row: f"row {kept.columns[row]!r} after transposing",
    )


def log_cpm(table: Table) -> Table:
    """Replace each count x by log2(1 + x per million of its column's total)."""
    if (negative := np.argwhere(table.values < 0)).size:
        row, position = negative[0]
        raise ValueError(f"{table.place(row, position)}: log-CPM needs counts, not {table.values[row, position]:g}")
    totals = np.nansum(table.values, axis=0)
    if not totals.all():
        raise ValueError(f"column {table.columns[totals.argmin()]!r} has no counts, so it has no log-CPM")
    return replace(table, values=np.log2(1 + table.values * (1e6 / totals)))


def spillover(table: Table) -> tuple[list[int], NDArray[np.float64]]:
    """The positions of the matrix's channels, and the matrix S with observed = true @ S."""
    if table.markers is None:
        raise ValueError("cannot compensate: only an FCS file carries a spillover matrix")
    faults = []
    for key in _SPILLOVER_KEYWORDS:
        if table.keywords.get(key):
            try:
                return _parse(table.keywords[key], table.columns)
            except ValueError as error:
                faults.append(f"{key} {error}")
    if not faults and table.keywords.get("$COMP"):
        faults.append("the only matrix is $COMP, which does not say which channels it is for")
    raise ValueError(f"cannot compensate: {'; '.join(faults) or 'there is no $SPILLOVER or SPILL keyword'}")


def _parse(text: str, channels: list[str]) -> tuple[list[int], NDArray[np.float64]]:
    """Read "n, n names, n x n numbers"."""
    count, *parts = (part.strip() for part in text.rstrip(", ").split(","))
    if not count.isdecimal() or not int(count):
        raise ValueError("does not begin with a number of channels")
    size = int(count)
    labels, entries = parts[:size], rejoin_decimals(parts[size:], size * size)
    if len(entries) != size * size:
        raise ValueError(f"has {len(entries)} numbers, where {size} channels need {size * size}")
    try:
        matrix = np.array([float(entry) for entry in entries]).reshape(size, size)
    except ValueError:
        raise ValueError("has an entry that is not a number") from None
    if not np.isfinite(matrix).all() or np.linalg.cond(matrix) > 1e12:
        raise ValueError("is a matrix that has no inverse")
    if (matrix.diagonal() <= 0).any():
        raise ValueError("has a diagonal that is not positive")
    return _positions(labels, channels), matrix


def _positions(labels: list[str], channels: list[str]) -> list[int]:
    if all(label.isdecimal() for label in labels) and not set(labels) <= set(channels):
        channels = [str(position + 1) for position in range(len(channels))]
    for label in labels:
        if channels.count(label) != 1:
            raise ValueError(f"names {label!r}, which matches {channels.count(label) or 'no'} channels")
        if labels.count(label) > 1:
            raise ValueError(f"names {label!r} twice")
    return [channels.index(label) for label in labels]
