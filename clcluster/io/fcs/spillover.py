"""Spillover matrices: from an FCS file's keywords, or from a file that FlowJo, FACSDiva or R exported."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clcluster.core.errors import warn
from clcluster.io.fcs.channel_names import bare_name
from clcluster.io.fcs.keywords import rejoin_decimals
from clcluster.io.fcs.reader import is_fcs, read_fcs
from clcluster.io.reader import open_document
from clcluster.io.source import Source, naming, open_source
from clcluster.io.table import Table
from clcluster.io.text.cells import is_word
from clcluster.io.text.delimiters import best_split
from clcluster.io.text.documents import Document, Record, TextFile

_KEYWORDS = ("$SPILLOVER", "SPILL", "$SPILL", "SPILLOVER")
_MOST_CHANNELS = 1000


class Spillover(NamedTuple):
    """How much of each dye's light reaches each detector.

    Attributes
    ----------
    channels : list of str
        The names of the channels, or of their markers, in the matrix's order.
    matrix : ndarray of shape (n_channels, n_channels)
        S in `observed = true @ S`, with a row for each dye and a column for each detector.
    """

    channels: list[str]
    matrix: NDArray[np.float64]


def read_spillover(path: str | os.PathLike[str]) -> Spillover:
    """Read a spillover matrix, for `compensate`.

    Parameters
    ----------
    path : str or path-like
        A square table of fractions or percentages under a row of channel names, as FlowJo and R write it;
        FACSDiva's list of detector, dye and percentage; or an FCS file.
    """
    with naming(path):
        source = open_source(Path(path))
        if is_fcs(source):
            table = read_fcs(source)
            positions, matrix = place_spillover(table, None)
            return Spillover([table.columns[position] for position in positions], matrix)
        header, *rows = _records(open_document(source))
        is_list = rows and all(len(row) == 3 and is_word(row[1]) for _, row in rows)
        channels, matrix = _from_list(rows) if is_list else _from_square(header, rows)
        if np.allclose(matrix.diagonal(), 100, rtol=0.5):
            matrix = matrix / 100
        _check(matrix, "this")
    if matrix.sum() < matrix.trace():
        # A spillover matrix has ones on its diagonal. Its inverse, the compensation matrix, has larger numbers.
        inverse = np.linalg.inv(matrix).astype(np.float64)
        if np.abs(inverse.diagonal() - 1).max() < np.abs(matrix.diagonal() - 1).max() / 2:
            warn(f"{source.name}: this is mostly negative and the inverse of a spillover matrix, so it is inverted")
            return Spillover(channels, inverse)
        warn(f"{source.name}: the spillover is mostly negative, as in the inverse of a spillover matrix")
    return Spillover(channels, matrix)


def records_spill(table: Table) -> bool:
    """Whether the keywords hold a matrix, usable or not, other than what instruments write when they have none.

    That is the identity, or the channels' names without any numbers.
    """
    try:
        _, matrix = place_spillover(table, None)
    except ValueError:
        lists = (table.keywords.get(key, "").rstrip(", ").split(",") for key in _KEYWORDS)
        return any(count.strip("0 ") and len(rest) > 0 and count.strip() != str(len(rest)) for count, *rest in lists)
    return not np.allclose(matrix, np.eye(len(matrix)))


def place_spillover(table: Table, given: Spillover | None) -> tuple[list[int], NDArray[np.float64]]:
    """The positions in the table of a matrix's channels, and the matrix. By default it is the table's own."""
    if given is not None:
        matrix = np.asarray(given.matrix, np.float64)
        if matrix.shape != (len(given.channels),) * 2:
            raise ValueError(f"the spillover matrix has shape {matrix.shape} for {len(given.channels)} channels")
        _check(matrix, "the spillover")
        return _positions(given.channels, table, "the spillover matrix"), matrix
    if table.markers is None:
        raise ValueError("only an FCS file carries a spillover matrix")
    faults = []
    for key in filter(table.keywords.get, _KEYWORDS):
        try:
            channels, matrix = _from_keyword(table.keywords, key)
            return _positions(channels, table, key), matrix
        except ValueError as error:
            faults.append(str(error))
    if not faults and table.keywords.get("$COMP"):
        faults.append("the only matrix is $COMP, which does not say which channels it is for")
    raise ValueError("; ".join(faults) or "there is no $SPILLOVER or SPILL keyword")


def partial_spillover(table: Table, given: Spillover | None) -> tuple[list[int], NDArray[np.float64]]:
    """As `place_spillover`, but only for the channels that the table has: enough to tell if it is compensated."""
    with suppress(ValueError):
        return place_spillover(table, given)
    key = next(filter(table.keywords.get, _KEYWORDS), None)
    channels, matrix = given or (_from_keyword(table.keywords, key) if key else Spillover([], np.eye(0)))
    present = [n for n, channel in enumerate(channels) if len(_matches(channel, table.columns)) == 1]
    if len(present) < 2:
        raise ValueError("the table lacks the spillover matrix's channels")
    part = Spillover([channels[n] for n in present], np.asarray(matrix)[np.ix_(present, present)])
    return place_spillover(table, part)


def _from_keyword(keywords: Mapping[str, str], key: str) -> Spillover:
    """Read "n, n names, n x n numbers"."""
    count, *parts = (part.strip() for part in keywords[key].rstrip(", ").split(","))
    if not re.fullmatch("0*[1-9][0-9]{0,5}", count[:20]):
        raise ValueError(f"{key} does not begin with a number of channels")
    size = int(count)
    labels, entries = parts[:size], rejoin_decimals(parts[size:], size * size)
    if len(entries) != size * size:
        raise ValueError(f"{key} has {len(entries)} numbers, where {size} channels need {size * size}")
    try:
        matrix = np.array([float(entry) for entry in entries]).reshape(size, size)
    except ValueError:
        raise ValueError(f"{key} has an entry that is not a number") from None
    _check(matrix, key)
    return Spillover(labels, matrix)


def _records(document: Document) -> list[Record]:
    """The line above the first numbers, and all below it. NumPy writes that line as a comment."""
    if any(document.lines(10 * _MOST_CHANNELS + 1)):
        raise ValueError("this is too long for a spillover matrix")
    if isinstance(document, TextFile):
        lines = (re.sub(r"^# ?(?=\S*[,;\t])|(?<=\d) ?%", "", line) for _, line in document.lines())
        document = TextFile(Source(document.name, "".join(lines).encode()))
    records = [record for record in document.records(best_split(document)[0]) if any(record.fields)]
    width = max((n + 1 for _, fields in records for n, field in enumerate(fields) if field), default=0)
    records = [Record(line, fields[:width]) for line, fields in records]
    for count, (_, fields) in enumerate(records):
        if len(fields) == width > 1 and fields[-1] and not is_word(fields[-1]):
            if count:
                return records[count - 1 :]
            break
    raise ValueError("a spillover matrix needs a row of channel names, and below it a row of numbers for each")


def _entry(cell: str, line: int) -> float:
    try:
        return float(cell.removesuffix("%").replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        raise ValueError(f"line {line}: {cell[:40]!r} is not a number") from None


def _from_square(header: Record, rows: list[Record]) -> Spillover:
    size, width = len(rows), len(rows[0].fields)
    for line, fields in rows:
        if len(fields) != width:
            raise ValueError(f"line {line} has {len(fields)} fields, but line {rows[0].line} has {width}")
    channels = [name for name in header.fields if name][-size:]
    labels = [fields[0] for _, fields in rows]
    is_labelled = all(map(is_word, labels)) or labels in ([str(n + first) for n in range(size)] for first in (0, 1))
    if len(channels) != size or not (width == size or (width == size + 1 and is_labelled)):
        raise ValueError(f"a spillover matrix is square, but this has {size} rows of {width} fields")
    matrix = np.array([[_entry(cell, line) for cell in fields[-size:]] for line, fields in rows])
    # Rows may be named after dyes or control files instead, and are then in the order of the columns.
    order = [_matches(channel, labels) for channel in channels]
    if sorted(order) == [[row] for row in range(size)]:
        matrix = matrix[[row for (row,) in order]]
    return Spillover(channels, matrix)


def _from_list(rows: list[Record]) -> Spillover:
    """FACSDiva's rows of "detector, dye, percentage"."""
    channels = list(dict.fromkeys(name for _, fields in rows for name in fields[:2]))
    if len(channels) > _MOST_CHANNELS:
        raise ValueError("this has too many channels for a spillover matrix")
    matrix = 100 * np.eye(len(channels))
    for line, (detector, dye, percentage) in rows:
        matrix[channels.index(dye), channels.index(detector)] = _entry(percentage, line)
    return Spillover(channels, matrix)


def _check(matrix: NDArray[np.float64], subject: str) -> None:
    if not np.isfinite(matrix).all() or np.linalg.cond(matrix) > 1e12:
        raise ValueError(f"{subject} is a matrix that has no inverse")
    if (matrix.diagonal() <= 0).any():
        raise ValueError(f"{subject} has a diagonal that is not positive")


def _positions(labels: Sequence[str], table: Table, subject: str) -> list[int]:
    channels = table.columns
    if all(label.isdecimal() for label in labels) and not set(labels) <= set(channels):
        channels = [str(position + 1) for position in range(len(channels))]
    positions: list[int] = []
    for label in labels:
        found = _matches(label, channels) or _matches(label, table.markers or [])
        if len(found) != 1:
            raise ValueError(f"{subject} names {label!r}, which matches {len(found) or 'no'} channels")
        if found[0] in positions:
            raise ValueError(f"{subject} names {label!r} twice")
        positions += found
    return positions


def _matches(label: str, names: Sequence[str]) -> list[int]:
    """The names that a label may stand for. FACSDiva leaves out the "-A" of a pulse's area."""
    spellings: list[tuple[Callable[[str], str], str]] = [(str, label), (bare_name, label), (bare_name, f"{label}-A")]
    for spell, wanted in spellings:
        if found := [position for position, name in enumerate(names) if name and spell(name) == spell(wanted)]:
            return found
    return []
