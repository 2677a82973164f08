"""Columns that a device makes from a file's stored events: each is a weighted sum of channels, and then a transform."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.core.types import Doubles
from clcluster.io import Logicle
from clcluster.io.curves import Curve, forward
from clcluster.io.fcs.events import Channel, Datatype, linearise
from clcluster.io.fcs.stored import StoredEvents
from clcluster.runtime import SEGMENT, Session
from clcluster.runtime.extended import to_scalars
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.runtime.selfcheck import StageCase, trusted
from clcluster.runtime.transfer import UploadedPiece, piece_bytes
from clcluster.shards.encoded import EncodedPiece, decoded

Format = tuple[Datatype, tuple[int, ...]]
"""A datatype, and the significance of each stored byte."""

NONE = np.iinfo(np.uint32).max
"""In place of a table, a column or a format."""

_MOST_TABULATED_BITS = 16
_PADDING = 16  # reals after each column, so that the columns of an event do not all fall into one set of a cache


def can_decode(events: object) -> bool:
    """Only stored events can be. A logarithmic amplifier's values are looked up, and so must be few."""
    return isinstance(events, StoredEvents) and all(
        channel.bits <= _MOST_TABULATED_BITS for channel in events.channels if channel.decades
    )


@dataclass(frozen=True, eq=False)
class Columns:
    events: StoredEvents
    weights: Doubles
    """Channels x columns. A column without any weight is NaN."""
    curves: Sequence[Curve | None]
    refuses_gaps: bool = False
    """Whether a sum with a missing term is infinite, which loading refuses. Otherwise it is missing too."""

    def pieces(
        self, session: Session, dtype: np.dtype[np.floating], events: range | NDArray[np.integer]
    ) -> Iterator[EncodedPiece]:
        """Those of these events, each of which decodes to these columns."""
        launches, event_bytes = _Launches(session, dtype, self), self.events.stored.shape[1]
        widest = max(event_bytes, max(self.weights.shape) * dtype.itemsize)
        step = max(1, min(piece_bytes(len(events) * widest), session.profile.scratch_bytes) // widest)
        for start in range(0, len(events), step):
            yield EncodedPiece(self.events.stored, events[start : start + step], launches.decode)

    @property
    def formats(self) -> tuple[Format, ...]:
        """Of all channels, so that one kernel serves whichever columns are made of the file."""
        return tuple(sorted({(channel.datatype, channel.significance) for channel in self.events.channels}))

    @property
    def is_mixed(self) -> bool:
        """Whether any column is other than one channel as it is."""
        return bool((np.count_nonzero(self.weights, axis=0) > 1).any() or not np.isin(self.weights, (0, 1)).all())


class _Launches:
    """Nothing is sent before the first piece is decoded, since the pieces of later files are planned ahead."""

    def __init__(self, session: Session, dtype: np.dtype[np.floating], columns: Columns) -> None:
        self._session, self._dtype, self._columns = session, dtype, columns
        self._tables: list[Doubles] = [np.zeros(1)]

    def decode(self, stored: cl.Buffer, n_events: int) -> UploadedPiece:
        session, columns, pitch = self._session, self._columns, round_up(n_events, SEGMENT) + _PADDING
        queue, n_groups, doubles = session.staging.queue, ceil_div(n_events, SEGMENT), session.profile.fp64
        (n_decoded, *channels), mixing = self._arguments
        result = session.buffer("decoded", n_decoded * pitch * self._dtype.itemsize)
        decode = session.kernel("decoding/decode", self._dtype, formats=columns.formats, doubles=doubles)
        decode(queue, n_groups, stored, n_events, columns.events.stored.shape[1], n_decoded, *channels, pitch, result)
        if mixing:
            linear, result = result, session.buffer("unmixed", len(columns.curves) * pitch * self._dtype.itemsize)
            unmix = session.kernel("decoding/unmix", self._dtype, doubles=doubles)
            unmix(queue, n_groups, linear, n_events, len(columns.curves), *mixing, pitch, result)
        return UploadedPiece(result, n_events, 1, pitch)

    @cached_property
    def _arguments(self) -> tuple[list[Any], list[Any]]:
        """Those of decode.cl from `n_columns` to `tables`, and any of unmix.cl from `starts` to `tables`."""
        columns, send, is_mixed = self._columns, self._session.write_for_upload, self._columns.is_mixed
        with trusted(self._session, DecodingCase(self._dtype, columns.formats, is_mixed)):
            pass
        # A column without any weight takes a last channel, which the file lacks.
        weights = np.vstack([columns.weights, ~columns.weights.any(axis=0)]).T
        targets, sources = np.nonzero(weights)
        used = np.unique(sources) if is_mixed else sources
        fields, gains = zip(*map(self._field, used.tolist()), strict=True)
        own_curves = self._curves("", [None] * len(used) if is_mixed else columns.curves)
        last_curves = self._curves("unmixed ", columns.curves) if is_mixed else []
        tables = send("value tables", np.concatenate(self._tables, dtype=self._dtype))
        channels = [send("fields", np.array(fields, np.uint32)), send("gains", np.array(gains, self._dtype))]
        decoding = [len(used), *channels, *own_curves, tables]
        if not is_mixed:
            return decoding, []
        terms = [
            send("term starts", np.searchsorted(targets, np.arange(len(weights) + 1)).astype(np.uint32)),
            send("term sources", np.searchsorted(used, sources).astype(np.uint32)),
            send("term weights", to_scalars(self._session.profile, weights[targets, sources])),
        ]
        return decoding, [*terms, np.inf if columns.refuses_gaps else np.nan, *last_curves, tables]

    def _field(self, position: int) -> tuple[tuple[int, int, int, int], Any]:
        """A channel's entries in decode.cl's `fields` and `gains`."""
        channels = self._columns.events.channels
        if position == len(channels):
            return (0, NONE, 0, NONE), 1
        channel, table = channels[position], NONE
        if channel.datatype == "I" and channel.bits <= _MOST_TABULATED_BITS and (channel.decades or channel.gain != 1):
            linearise(values := np.arange(2.0**channel.bits), channel)
            table = self._add_table(values)
        start = sum(len(earlier.significance) for earlier in channels[:position])
        number = self._columns.formats.index((channel.datatype, channel.significance))
        gain = self._columns.events.dtype.type(channel.gain if table == NONE else 1)  # rounded as on the host
        return (start, number, channel.bits, table), gain

    def _curves(self, prefix: str, curves: Sequence[Curve | None]) -> list[cl.Buffer]:
        """As curve.mako takes them."""
        scales = dict.fromkeys(curve for curve in curves if isinstance(curve, Logicle))
        tables: dict[object, int] = {scale: self._add_table(scale.table.heights) for scale in scales}
        pairs = [(one.table.cofactor, one.zero) if isinstance(one, Logicle) else (one or 0, 0) for one in curves]
        starts, send = (
            np.array([tables.get(curve, NONE) for curve in curves], np.uint32),
            self._session.write_for_upload,
        )
        return [send(f"{prefix}curves", np.array(pairs, self._dtype)), send(f"{prefix}curve tables", starts)]

    def _add_table(self, values: Doubles) -> int:
        self._tables.append(values)
        return sum(map(len, self._tables[:-1]))


def read_columns(session: Session, piece: UploadedPiece, n_columns: int, dtype: np.dtype[np.floating]) -> NDArray[Any]:
    """A decoded piece, as events x columns."""
    session.staging.queue.finish()
    return session.read(piece.buffer, (n_columns, piece.column_step), dtype)[:, : piece.n_rows].T


@dataclass(frozen=True)
class DecodingCase(StageCase):
    """Three channels of each format, beside the host's own decoding."""

    stage: ClassVar[str] = "decoding of FCS events"
    folder: ClassVar[str] = "decoding"

    formats: tuple[Format, ...]
    is_mixed: bool

    def check(self, session: Session) -> None:
        rng, channels, stored, n_events = np.random.default_rng(0), list[Channel](), [], SEGMENT + 77
        for datatype, significance in self.formats * 3:
            size = len(significance)
            decades = 4 * (datatype == "I" and len(channels) < len(self.formats))
            channels.append(Channel("", "", datatype, 8 * size, significance, 256, decades, 1, 2, False))
            numbers = rng.integers(1 << 62, size=(n_events, 1)) if datatype == "I" else rng.normal(0, 99, (n_events, 1))
            lowest_first = numbers.astype("<u8" if datatype == "I" else f"<f{size}").view(np.uint8)
            stored.append(lowest_first[:, significance])
        events, n = StoredEvents(np.ascontiguousarray(np.hstack(stored)), channels), len(channels)
        weights = np.eye(n)[::-1] + self.is_mixed * rng.uniform(0, 0.1, (n, n))
        kinds = [None, 5.0, Logicle()] if self.dtype == np.float32 else [None]
        columns = Columns(events, weights, [kinds[column % len(kinds)] for column in range(n)])
        pieces = decoded(session, columns.pieces(session, self.dtype, range(len(events))))
        found = np.vstack([read_columns(session, piece, n, self.dtype) for piece in pieces])
        wanted = np.column_stack(list(map(forward, columns.curves, (events[:].astype(np.float64) @ weights).T)))
        self.expect("values", found, wanted, np.abs(wanted) + 1)
