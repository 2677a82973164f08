"""The columns that are summed up, and the way of their rows to a device."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

from clcluster.core.errors import DeviceError
from clcluster.core.types import Integers
from clcluster.runtime import Session, open_sessions, select
from clcluster.shards import CheckedTable, Shard
from clcluster.shards.blocks import Span
from clcluster.shards.encoded import EncodedRows
from clcluster.shards.placing import kept_shard
from clcluster.summaries.heuristics import SummaryHeuristics

_MAX_ROWS = 1 << 30  # kernels number them, with their padding, in 32 bits


@dataclass(frozen=True, eq=False)
class Selection:
    """Some columns of a NumPy or Dask array, or of encoded rows. Indexing gives some rows of them."""

    values: Any
    columns: Sequence[int]

    @classmethod
    def of(cls, values: Any, columns: Sequence[int] | None = None) -> Self:
        if isinstance(values, cls):
            return values
        if columns is not None and isinstance(values, np.ndarray):
            values, columns = (
                np.array([values[:, n] for n in columns], np.result_type(values.dtype, np.float32)).T,
                None,
            )
        return cls(values, range(values.shape[1]) if columns is None else columns)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> NDArray[Any]:
        return np.asarray(self.values[rows])[:, self.columns]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self._alone(), dtype)

    @property
    def dtype(self) -> np.dtype[np.floating]:
        """The least that holds the values."""
        return np.result_type(self.values.dtype, np.float32)

    def part(self, first: int, count: int) -> Self:
        return replace(self, columns=self.columns[first : first + count])

    @contextmanager
    def device(self, n_bytes: int) -> Iterator[Session | None]:
        """The first of the chosen devices, unless the work is the host's. It needs a buffer of `n_bytes`."""
        values = self.values
        is_large = isinstance(values, np.ndarray) and values.nbytes >= SummaryHeuristics.current().device_min_bytes
        is_large = is_large and _has_device()
        if not (is_large or isinstance(values, EncodedRows)) or self.dtype.itemsize > 8 or len(self) > _MAX_ROWS:
            yield None
            return
        with open_sessions(None) as (session, *_):
            profile = session.profile
            has_room = max(n_bytes, 4 * len(self)) <= min(profile.max_allocation, profile.memory // 8)
            yield session if has_room and (profile.fp64 or self.dtype.itemsize == 4) else None

    def shard(self, session: Session) -> tuple[Shard, Sequence[int]]:
        """The rows, and the places of these columns in them. Those that are not on the device yet are streamed."""
        if shard := kept_shard(session, Span.whole(_table(self.values)), self.dtype):
            return shard, self.columns
        return Shard.streaming(session, _table(self._alone()), self.dtype), range(len(self.columns))

    def _alone(self) -> Any:
        columns = self.columns
        if isinstance(self.values, EncodedRows):
            return self.values.take_columns(columns)
        return self.values[:, slice(columns.start, columns.stop) if isinstance(columns, range) else columns]


def _has_device() -> bool:
    """An array can be drawn on a machine without OpenCL, such as the one that drives a Dask cluster."""
    try:
        return bool(select())
    except DeviceError:
        return False


def _table(values: Any) -> CheckedTable:
    return CheckedTable(values, allow_nan=True, takes_any_value=True)


def write_numbers(session: Session, name: str, n_rows: int, numbers_of: Callable[[slice], Integers]) -> cl.Buffer:
    """A uint for each row, such as its group's. The host never holds them all."""
    buffer, step = session.buffer(name, 4 * n_rows), SummaryHeuristics.current().written_rows
    for first in range(0, n_rows, step):
        numbers = numbers_of(slice(first, first + step)).astype(np.uint32)
        cl.enqueue_copy(session.queue, buffer, numbers, dst_offset=4 * first)
    return buffer
