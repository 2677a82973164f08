"""What a table goes through before it is clustered: compensation, arcsinh or logicle; transposing, log-CPM."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from clcluster.core.columns import list_columns
from clcluster.core.errors import warn
from clcluster.io.biexponential import Logicle
from clcluster.io.curves import Curve
from clcluster.io.fcs.spillover import Spillover, place_spillover
from clcluster.io.fcs.treatment import Compensation, Transform, compensation_of, transform_of, transformed_columns
from clcluster.io.names import is_time
from clcluster.io.selection.columns import default_columns
from clcluster.io.table import KNOWN_LABELS, LeftOut, Table, row_blocks

Cofactors = float | Sequence[float | None]


def margin_events(table: Table, positions: Sequence[int] | None = None) -> NDArray[np.bool_]:
    """Mark the saturated events: those at the top of a channel's range (`$PnR`).

    Parameters
    ----------
    table : Table
        From an FCS file, and not yet compensated or transformed.
    positions : sequence of int, optional
        The columns to look at; by default, all. The time never counts.

    Returns
    -------
    ndarray of bool, of shape (n_rows,)
    """
    if table.ceilings is None:
        raise ValueError("saturated events can be told only in an FCS file, before it is compensated or transformed")
    chosen = list(range(len(table.columns)) if positions is None else positions)
    ceilings = np.array(table.ceilings)[chosen]
    saturated = np.empty(len(table.values), bool)
    for rows in row_blocks(table.values):
        saturated[rows] = (table.values[rows, chosen] >= ceilings).any(axis=1)
    return saturated


def compensate(table: Table, spillover: Spillover | None = None) -> Table:
    """Undo the spillover between channels: the values become `observed @ inv(S)`.

    Parameters
    ----------
    table : Table
        It must have every channel of the matrix, so compensate first and choose columns afterwards.
    spillover : Spillover, optional
        By default, the matrix in the table's FCS keywords.

    Returns
    -------
    Table
        The same table, with a warning, if it is compensated or transformed already.
    """
    if compensation_of(table, spillover) is Compensation.DONE:
        warn("the values are compensated already, so they are not compensated again")
        return table
    if transform_of(table) is Transform.DONE:
        warn("the values are transformed already, and so cannot be compensated; they stay as they are")
        return table
    return unmix(table, spillover)


def unmix(table: Table, spillover: Spillover | None) -> Table:
    """`compensate`, for a caller who knows that the values are raw."""
    try:
        positions, matrix = place_spillover(table, spillover)
    except ValueError as error:
        remedy = "; give a matrix with `spillover=`" if spillover is None else ""
        raise ValueError(f"cannot compensate: {error}{remedy}") from None
    observed = table.take(positions)
    observed.require_finite()  # one NaN would spread to every channel of its event
    inverse = np.linalg.inv(matrix)
    values = np.array(table.values, order="C")
    for rows in row_blocks(values):
        values[rows, positions] = observed.values[rows] @ inverse
    return replace(table, values=values, ceilings=None, compensated=True, spillover=spillover)


def arcsinh(table: Table, cofactor: Cofactors) -> Table:
    """Replace each value x by arcsinh(x / cofactor).

    Parameters
    ----------
    table : Table
    cofactor : float, or sequence of float or None
        One for all the columns, or one for each, where None leaves that column alone.

    Returns
    -------
    Table
        Columns that are transformed already stay as they are, with a warning.
    """
    return _transform_once(table, each_cofactor(cofactor, len(table.columns)))


def logicle(table: Table, scale: Logicle | Sequence[Logicle | None]) -> Table:
    """Replace each value by its place on a logicle scale, in decades.

    Parameters
    ----------
    table : Table
    scale : Logicle, or sequence of Logicle or None
        One for all the columns, or one for each, where None leaves that column alone.

    Returns
    -------
    Table
        Columns that are transformed already stay as they are, with a warning.
    """
    each = [scale] * len(table.columns) if isinstance(scale, Logicle) else scale
    if len(each) != len(table.columns):
        raise ValueError(f"there are {len(each)} logicle scales for {len(table.columns)} columns")
    return _transform_once(table, each)


def _transform_once(table: Table, curves: Sequence[Curve | None]) -> Table:
    if not (positions := [position for position, one in enumerate(curves) if one]):
        return table
    done = list(compress(positions, transformed_columns(table, positions, transform_of(table, positions))))
    if done:
        warn(f"{list_columns(done, table.titles)}: the values are transformed already, and are not transformed again")
    return apply_curves(table, [None if position in done else one for position, one in enumerate(curves)])


def apply_curves(table: Table, curves: Sequence[Curve | None]) -> Table:
    """`arcsinh` or `logicle`, for a caller who knows that the values are linear."""
    if not any(curves):
        return table
    cofactors = [None if isinstance(curve, Logicle) else curve for curve in curves]
    values = table.values / np.array([one or 1 for one in cofactors], np.result_type(table.values, 1.0))
    np.arcsinh(values, out=values, where=[one is not None for one in cofactors] if None in cofactors else True)
    for column, curve in zip(values.T, curves, strict=True):
        if isinstance(curve, Logicle):
            column[:] = curve.forward(column)
    taken = [new or old for new, old in zip(curves, table.curves or curves, strict=True)]
    return replace(table, values=values, ceilings=None, curves=taken)


def each_cofactor(cofactor: Cofactors | None, n_columns: int) -> list[float | None]:
    """A positive number or None for each column, from one for all or from one for each."""
    given = np.array(cofactor, object)
    each = [None if one is None else float(one) for one in (given if given.ndim else [given.item()] * n_columns)]
    if len(each) != n_columns:
        raise ValueError(f"there are {len(each)} arcsinh cofactors for {n_columns} columns")
    for one in each:
        if one is not None and not 0 < one < math.inf:
            raise ValueError(f"the arcsinh cofactor must be a positive number, not {one:g}")
    return each


def transpose(table: Table) -> Table:
    """Make each column a row.

    Parameters
    ----------
    table : Table
        Its columns of identifiers or labels are left out first.

    Returns
    -------
    Table
        Its columns are named by the row names, else by a first column of times, else "row1", "row2" and so on.
    """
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
        left_out=[*table.left_out, *left_out, *(LeftOut(name, KNOWN_LABELS) for name in kept.row_texts)],
        texts=kept.row_texts,
        locate=lambda row: f"row {kept.columns[row]!r} after transposing",
        transposed=True,
    )


def log_cpm(table: Table) -> Table:
    """Replace each count by log2(1 + counts per million of its column's total).

    Parameters
    ----------
    table : Table
        Genes x samples. A negative value, or a column without counts, is a ValueError.
    """
    totals = np.zeros(len(table.columns))
    for rows in row_blocks(table.values):
        if (negative := np.argwhere(table.values[rows] < 0)).size:
            row, position = negative[0] + (rows.start, 0)
            raise ValueError(f"{table.place(row, position)}: log-CPM needs counts, not {table.values[row, position]:g}")
        totals += np.nansum(table.values[rows], axis=0, dtype=np.float64)
    if not totals.all():
        raise ValueError(f"column {table.columns[totals.argmin()]!r} has no counts, so it has no log-CPM")
    values = table.values * (1e6 / totals).astype(np.result_type(table.values, 1.0))
    values += 1
    return replace(table, values=np.log2(values, out=values), ceilings=None)
