"""Blocks of rows on a device, and how rows get into and out of them. templates/rows.mako has the layout."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import tee
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.core.columns import list_columns
from clcluster.core.errors import PrecisionWarning, warn
from clcluster.runtime import SEGMENT, Session
from clcluster.runtime.arrays import element_steps, wait_for
from clcluster.runtime.mapped import mapping_of
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.runtime.source import c_type
from clcluster.runtime.transfer import UploadedPiece, piece_bytes
from clcluster.shards.deferred import ShiftedRows, pick_rows
from clcluster.shards.encoded import EncodedRows, decoded
from clcluster.shards.heuristics import ShardHeuristics
from clcluster.shards.magnitudes import LARGEST_VALUE, check_row_sizes, pieces_of, remedy, scientific
from clcluster.shards.origin import split_origin
from clcluster.shards.table import CheckedTable

_LARGEST_EXACT_INTEGER = {4: 1 << 24, 8: 1 << 53}
_NO_ROW = np.iinfo(np.uint32).max
_COLUMNS_PER_GROUP = 32


@dataclass(frozen=True)
class Block:
    """Rows `first_row` onwards of the whole input, which lie in the buffers from `first_segment` on."""

    values: cl.Buffer
    weights: cl.Buffer
    first_row: int
    n_rows: int
    first_segment: int = 0
    has_missing: bool = False
    """If not, no value is NaN."""
    clipped: Sequence[int] = ()
    """If the table `clips`: the rows that were too large, ascending. A chunk of a block keeps the whole list."""

    @property
    def n_segments(self) -> int:
        return ceil_div(self.n_rows, SEGMENT)

    @property
    def rows(self) -> slice:
        return slice(self.first_row, self.first_row + self.n_rows)

    def split(self, max_segments: int) -> Iterator["Block"]:
        """Nearly equal chunks, none over `max_segments`."""
        if self.n_segments <= max_segments:
            yield self
            return
        step = ceil_div(self.n_segments, ceil_div(self.n_segments, max_segments))
        for segment in range(0, self.n_segments, step):
            n_rows = min(step * SEGMENT, self.n_rows - segment * SEGMENT)
            first_row = self.first_row + segment * SEGMENT
            yield replace(self, first_row=first_row, n_rows=n_rows, first_segment=self.first_segment + segment)


class Span(NamedTuple):
    """Rows of a table."""

    table: CheckedTable
    rows: range

    @classmethod
    def whole(cls, table: CheckedTable) -> "Span":
        return cls(table, range(table.n_rows))


def load_block(session: Session, name: str, table: CheckedTable, rows: range, dtype: np.dtype[np.floating]) -> Block:
    """Bring `rows` into the buffers called `name`."""
    (block,) = load_blocks(session, [name], [Span(table, rows)], dtype)
    return block


def load_blocks(
    session: Session, names: Iterable[str], spans: Iterable[Span], dtype: np.dtype[np.floating]
) -> Iterator[Block]:
    """Bring each span into the buffers of the next name, when it is asked for; the host's copies run ahead.

    Refuses values beyond the table's limits unless it `clips`, and NaN unless it is allowed.
    """
    now, ahead = tee(spans)
    pieces = (
        piece for span in ahead if _needs_upload(session, span.table, dtype) for piece in _pieces(session, span, dtype)
    )
    uploads = None
    for span, name in zip(now, names, strict=False):
        if uploads is None and span.table.is_encoded:
            uploads = decoded(session, pieces)
        uploads = uploads or session.staging.upload(pieces, dtype, partial(session.buffer, "upload"))
        yield _load(session, name, span, dtype, uploads)


def _load(
    session: Session, name: str, span: Span, dtype: np.dtype[np.floating], uploads: Iterator[UploadedPiece]
) -> Block:
    table, rows = span
    queue, padded = session.staging.queue, round_up(len(rows), SEGMENT)
    values = session.buffer(f"{name} values", padded * table.n_features * dtype.itemsize)
    weights = session.buffer(f"{name} weights", padded * dtype.itemsize)
    found, flags = np.array([_NO_ROW, 0, 0, 0], np.uint32), session.buffer("flags", 16)
    cleared = cl.enqueue_copy(queue, flags, found, is_blocking=False)  # dropping the event would wait for it
    given_type, least = table.values.dtype, _least_row(table, dtype)
    exact = _LARGEST_EXACT_INTEGER[dtype.itemsize] if given_type.kind in "iu" and table.frame is None else np.inf
    may_have_underflowed = not table.on_device and given_type.itemsize > dtype.itemsize  # in the host's copy
    limits = (_largest_value(table, dtype), exact, least, may_have_underflowed)

    source_type = c_type(table.values.dtype if table.on_device or table.is_encoded else dtype)
    origin = _origin_on_device(session, table, dtype)
    arrange = session.kernel("rows/arrange", dtype, source=source_type, shifted=bool(origin))
    start = 0
    while start < len(rows):
        session.check_cancelled()
        if table.on_device:
            source, n_rows = _device_source(table.values, rows.start), len(rows)
        elif not _needs_upload(session, table, dtype):
            if start:  # the last piece is let go, and Ctrl-C need not wait for the rest
                queue.finish()
            n_borrowed = max(1, ShardHeuristics.current().borrowed_bytes // table.values[0].nbytes)
            piece = table.values[rows.start + start : rows.stop][:n_borrowed]
            source, n_rows = (session.borrow(piece), 0, table.n_features, 1), len(piece)
        else:
            uploaded, n_rows, row_step, column_step = next(uploads)
            source = (uploaded, 0, row_step, column_step)
        n_written = padded - start if start + n_rows == len(rows) else n_rows
        groups = (ceil_div(n_written, SEGMENT), ceil_div(table.n_features, _COLUMNS_PER_GROUP))
        shape = (start, n_rows, n_written, table.n_features, _COLUMNS_PER_GROUP)
        arrange(queue, groups, *source, *shape, *limits, table.allow_nan, values, weights, flags, *origin)
        start += n_rows
    if table.weights is not None:
        given = np.zeros(padded, dtype)
        with np.errstate(under="ignore"):
            given[: len(rows)] = table.weights[rows.start : rows.stop]
        cl.enqueue_copy(queue, weights, given)

    cl.enqueue_copy(queue, found, flags, is_blocking=False).wait()
    del cleared
    first_bad, inexact, missing, tiny = found.tolist()
    if first_bad != _NO_ROW and not table.clips:
        raise bad_value(session, table, rows.start + first_bad, dtype)
    clipped = [] if first_bad == _NO_ROW else _clipped_rows(session, table, rows[first_bad:], dtype)
    for piece in pieces_of(rows, table.n_features) if tiny else ():
        check_row_sizes("X", take_rows(session, table, piece), least, dtype, table.first_row + int(piece[0]))
    if inexact:
        warn(
            f"X holds integers beyond {exact:,}, which {'single' if dtype.itemsize == 4 else 'double'} precision "
            f"rounds. {remedy(dtype, 'Subtract an offset first')}",
            PrecisionWarning,
        )
    return Block(values, weights, table.first_row + rows.start, len(rows), has_missing=bool(missing), clipped=clipped)


def _origin_on_device(session: Session, table: CheckedTable, dtype: np.dtype[np.floating]) -> list[cl.Buffer]:
    """The two parts of the origin, if the kernel is to subtract it. The host does so for the rows that it sends."""
    if table.origin is None or not table.on_device:
        return []
    held, rest = split_origin(table.origin, table.values.dtype)
    return [
        session.write_for_upload("origin", held),
        session.write_for_upload("rest of the origin", rest.astype(dtype)),
    ]


def _needs_upload(session: Session, table: CheckedTable, dtype: np.dtype[np.floating]) -> bool:
    """A CPU reads plain rows of the right type where they lie. A file's go in pieces, whose pages are then dropped."""
    values = table.values
    if session.profile.gpu or not isinstance(values, np.ndarray):
        return not table.on_device
    plain = values.dtype == dtype and table.origin is None and values.flags.c_contiguous and values.flags.aligned
    return not plain or mapping_of(values) is not None


def _largest_value(table: CheckedTable, dtype: np.dtype[np.floating]) -> float:
    if table.takes_any_value:
        return np.inf
    return min(LARGEST_VALUE[dtype.itemsize], float(np.finfo(dtype).max) / 2 / table.gain)


def _least_row(table: CheckedTable, dtype: np.dtype[np.floating]) -> float:
    given = table.values.dtype
    if table.least_row is None or given.kind != "f":
        return 0.0
    widened_there = table.on_device and given.itemsize < dtype.itemsize  # which loses denormals
    return table.least_row[4 if widened_there else dtype.itemsize]


def arrange_rows(
    session: Session, name: str, source: cl.Buffer, shape: tuple[int, int], dtype: np.dtype[np.floating]
) -> cl.Buffer:
    """Queue a copy of a model's matrix, which is stored row after row, in the layout of a block."""
    (n_rows, n_features), padded, columns_per_group = shape, round_up(shape[0], SEGMENT), 4
    values = session.buffer(name, padded * n_features * dtype.itemsize)
    unread = (session.buffer(f"{name} weights", padded * dtype.itemsize), session.buffer(f"{name} flags", 16))
    arrange = session.kernel("rows/arrange", dtype, source=c_type(dtype), shifted=False)
    groups = (padded // SEGMENT, ceil_div(n_features, columns_per_group))
    extent = (0, n_rows, padded, n_features, columns_per_group)
    unchecked = (np.inf, np.inf, 0, False, False)
    arrange(session.queue, groups, source, 0, n_features, 1, *extent, *unchecked, values, *unread)
    return values


def _device_source(array: Any, first_row: int = 0) -> tuple[cl.Buffer, int, int, int]:
    """A buffer, and in elements: where its first value is, and the steps to the next row and the next column."""
    wait_for(array)
    first, row_step, column_step = element_steps(array)
    return array.base_data, first + first_row * row_step, row_step, column_step


def _pieces(session: Session, span: Span, dtype: np.dtype[np.floating]) -> Iterator[Any]:
    table, rows = span
    if isinstance(table.values, EncodedRows):
        return table.values.pieces(session, rows)
    row_bytes = table.n_features * dtype.itemsize
    step = max(1, min(piece_bytes(len(rows) * row_bytes), session.profile.scratch_bytes) // row_bytes)
    pieces = (table.values[start : min(start + step, rows.stop)] for start in rows[::step])
    return pieces if table.origin is None else (ShiftedRows(piece, table.origin, dtype) for piece in pieces)


def take_rows(session: Session, table: CheckedTable, indices: NDArray[np.integer]) -> NDArray[Any]:
    """These rows of the table, on the host, in the table's own type."""
    if not table.on_device:
        return pick_rows(table.values, indices)
    given, shape = table.values.dtype, (len(indices), table.n_features)
    gather = session.kernel("rows/gather", np.dtype(np.float32), source=c_type(given))
    taken = session.buffer("taken", shape[0] * shape[1] * given.itemsize)
    chosen = session.write("indices", indices.astype(np.int64))
    gather(session.queue, len(indices), *_device_source(table.values), chosen, table.n_features, taken)
    return session.read(taken, shape, given)


def _clipped_rows(session: Session, table: CheckedTable, rows: range, dtype: np.dtype[np.floating]) -> list[int]:
    """Those of `rows` that are too large. Infinite ones are refused, and only the host can tell the two apart."""
    clipped, limit = [], dtype.type(_largest_value(table, dtype))
    for piece in pieces_of(rows, table.n_features):
        values = take_rows(session, table, piece)
        if (refused := np.isinf(values) if table.allow_nan else ~np.isfinite(values)).any():
            raise bad_value(session, table, int(piece[refused.any(axis=1).argmax()]), dtype)
        with np.errstate(over="ignore", under="ignore"):
            too_large = (np.abs(table.shift(values).astype(dtype)) > limit).any(axis=1)
        clipped += (table.first_row + piece[too_large]).tolist()
    return clipped


def bad_value(session: Session, table: CheckedTable, row: int, dtype: np.dtype[np.floating]) -> ValueError:
    values = take_rows(session, table, np.array([row]))[0].astype(np.longdouble)
    sizes = np.abs(values if table.origin is None else values - table.origin)
    column = int((np.nanargmax if table.allow_nan else np.argmax)(sizes))  # NaN counts as the largest
    place = f"row {table.first_row + row}, {list_columns([column], table.columns)}"
    if not np.isfinite(values[column]):
        what = "NaN" if np.isnan(values[column]) else "infinity"
        return ValueError(f"Input X contains {what}, first in {place}. Drop such rows, or fill them in.")
    limit = _largest_value(table, dtype)
    use = "square and sum" if limit == LARGEST_VALUE[dtype.itemsize] else "multiply by the model's weights"
    return ValueError(
        f"Input X contains a value too large to {use} in {dtype}: {scientific(values[column])} in {place}, "
        f"where the limit is {limit:g}. {remedy(dtype)}"
    )
