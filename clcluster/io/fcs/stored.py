"""An FCS file's events as they are stored. They stand in for the array of their values, and decode what is indexed."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clcluster.core.types import Floats
from clcluster.io.fcs.events import Channel, decode_events, decoded_type, linearise
from clcluster.io.heuristics import IOHeuristics
from clcluster.io.limits import check_memory
from clcluster.io.table import sampled_rows

Rows = slice | NDArray[np.integer]


@dataclass(frozen=True)
class FileBytes:
    """Events x bytes, in a file. Only those in use are mapped, so that a study holds no descriptors and no pages."""

    path: Path
    start: int
    shape: tuple[int, int]
    version: tuple[int, int]
    """The file's size and time when its keywords were read."""

    @classmethod
    def of(cls, path: Path, start: int, shape: tuple[int, int]) -> Self:
        return cls(path.resolve(), start, shape, _version(path.stat()))

    def __getitem__(self, rows: Rows) -> NDArray[np.uint8]:
        """Consecutive events stay mapped, and others are copied."""
        if isinstance(rows, slice):
            events = range(self.shape[0])[rows]
            if events and events.step == 1:
                return self._mapped(events.start, events.stop)
            rows = np.arange(events.start, events.stop, events.step)
        picked = np.empty((len(rows), self.shape[1]), np.uint8)
        windows = rows.astype(np.intp) // max(1, IOHeuristics.current().mapped_window_bytes // self.shape[1])
        for window in np.flatnonzero(np.bincount(windows)):
            inside = np.flatnonzero(windows == window)
            first, last = int((own := rows[inside]).min()), int(own.max())
            some = self._mapped(first, last + 1).take(own - first, axis=0)
            if len(some) == len(rows):
                return some
            picked[inside] = some
        return picked

    def _mapped(self, first: int, end: int) -> NDArray[np.uint8]:
        with self.path.open("rb") as file:
            if _version(os.fstat(file.fileno())) != self.version:
                raise ValueError(f"{self.path} has changed since it was read; read it again")
            offset, shape = self.start + first * self.shape[1], (end - first, self.shape[1])
            return np.asarray(np.memmap(file, np.uint8, "r", offset, shape))


def _version(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns


@dataclass(frozen=True, eq=False)
class StoredEvents:
    """Events x channels. `events[rows]` and `events[rows, columns]` give linear values."""

    stored: FileBytes | NDArray[np.uint8]
    channels: list[Channel]

    ndim = 2

    @classmethod
    def of_values(cls, values: Floats) -> Self:
        """Those of a file that would hold just these floats."""
        size = values.itemsize
        channel = Channel("", "", "F" if size == 4 else "D", 8 * size, tuple(range(size)), 0, 0, 1, 1, False)
        return cls(np.ascontiguousarray(values, f"<f{size}").view(np.uint8), [channel] * values.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return self.stored.shape[0], len(self.channels)

    @property
    def size(self) -> int:
        return len(self) * len(self.channels)

    @property
    def dtype(self) -> np.dtype[np.floating]:
        return decoded_type(self.channels)

    def __len__(self) -> int:
        return int(self.stored.shape[0])

    def __getitem__(self, key: Any) -> Any:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        if not isinstance(rows, slice):
            return self._decoded(rows)[:, columns]
        events = range(len(self))[rows]
        shape = (len(events), *np.arange(len(self.channels))[columns].shape)
        check_memory(int(np.prod(shape)) * self.dtype.itemsize, f"{len(events):,} events")
        values, step = np.empty(shape, self.dtype), max(1, IOHeuristics.current().row_block_cells // self.shape[1])
        for first in range(0, len(events), step):
            some = events[first : first + step]
            values[first : first + step] = self._decoded(slice(some.start, some.stop, some.step))[:, columns]
        return values

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    @cached_property
    def sample(self) -> Floats:
        """The events by which the file is judged. Picking them takes longer than that."""
        return self._decoded(sampled_rows(self))

    def with_true_ranges(self) -> Self:
        """A range that floats exceed is that of the integers which they were converted from, as is the gain."""
        channels = list(self.channels)
        if doubtful := [position for position, channel in enumerate(channels) if channel.was_logarithmic]:
            for position, largest in zip(doubtful, self.unamplified()[:, doubtful].max(axis=0), strict=True):
                if largest > channels[position].limit:
                    channels[position] = replace(channels[position], limit=0, gain=1)
        return replace(self, channels=channels)

    def unamplified(self) -> Self:
        """The same events, with the numbers that the file holds."""
        return replace(self, channels=[replace(channel, decades=0, gain=1) for channel in self.channels])

    def ceilings(self) -> list[float]:
        """The linear value at which each channel is saturated."""
        tops = np.array([[channel.top for channel in self.channels]], self.dtype)  # rounded as the events are
        for column, channel in zip(tops.T, self.channels, strict=True):
            linearise(column, channel)
        return [float(top) * (1 - 1e-12) for top in tops[0]]  # a vectorised power may differ in its last digit

    def _decoded(self, rows: Rows) -> Floats:
        values = decode_events(self.stored[rows], self.channels)
        for position, channel in enumerate(self.channels):
            if channel.decades or channel.gain != 1:
                linearise(values[:, position], channel)
        return values
