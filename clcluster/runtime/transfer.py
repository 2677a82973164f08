"""Move large arrays through pinned memory: threads convert and copy pieces while others cross the bus."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, Literal

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

PIECE_BYTES = 8 << 20
_N_THREADS = min(8, os.cpu_count() or 1)
_N_SLOTS = _N_THREADS + 2
_PINNED_FROM = 256 << 10  # below this, a thread and a pinned buffer cost more than they save

Order = Literal["C", "F"]


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_N_THREADS, thread_name_prefix="clcluster-copy")


class _Slot:
    """A piece of pinned host memory, and the last transfer and host copy that used it."""

    def __init__(self, queue: cl.CommandQueue, n_bytes: int) -> None:
        self._buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, n_bytes)
        flags: Any = cl.map_flags.READ | cl.map_flags.WRITE
        self.memory, _ = cl.enqueue_map_buffer(queue, self._buffer, flags, 0, (n_bytes,), np.dtype(np.uint8))
        self.transfer: cl.Event | None = None
        self.copy: Future[None] | None = None

    def view(self, shape: tuple[int, ...], dtype: np.dtype[Any], order: Order = "C") -> NDArray[Any]:
        return np.ndarray(shape, dtype, self.memory.data, order=order)

    def copy_later(self, destination: NDArray[Any], source: NDArray[Any]) -> None:
        """On a worker thread, once the slot's transfer is done."""
        self.copy = _threads().submit(_copy, destination, source, self.transfer)

    def finish_copy(self) -> None:
        copy, self.copy = self.copy, None
        if copy is not None:
            copy.result()


def _copy(destination: NDArray[Any], source: NDArray[Any], after: cl.Event | None = None) -> None:
    if after is not None:
        after.wait()
    with np.errstate(over="ignore"):  # what overflows single precision is found on the device
        np.copyto(destination, source, casting="unsafe")


class Staging:
    """A ring of pinned slots, and a queue for uploads that runs beside the kernels' queue."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self.queue = queue
        self._slots: dict[int, _Slot] = {}

    def _slot(self, turn: int, n_bytes: int) -> _Slot:
        index = turn % _N_SLOTS
        if index in self._slots:
            self._slots[index].finish_copy()
        if index not in self._slots or self._slots[index].memory.nbytes < n_bytes:
            self._slots[index] = _Slot(self.queue, max(n_bytes, PIECE_BYTES))
        return self._slots[index]

    def upload(
        self, pieces: Sequence[NDArray[Any]], dtype: np.dtype[Any], order: Order, buffer: cl.Buffer
    ) -> Iterator[int]:
        """Queue the copy of each piece in turn to `buffer`, as `dtype`, and yield the piece's number.

        Before asking for the next, the caller puts whatever reads `buffer` on `self.queue`.
        """
        if len(pieces) == 1 and pieces[0].nbytes < _PINNED_FROM:
            small = np.empty(pieces[0].shape, dtype, order)
            _copy(small, pieces[0])
            cl.enqueue_copy(self.queue, buffer, small, is_blocking=False).wait()
            yield 0
            return
        filling: deque[tuple[_Slot, NDArray[Any]]] = deque()
        for number in range(len(pieces)):
            while len(filling) < _N_SLOTS and (ahead := number + len(filling)) < len(pieces):
                slot = self._slot(ahead, pieces[ahead].size * dtype.itemsize)
                staged = slot.view(pieces[ahead].shape, dtype, order)
                slot.copy_later(staged, pieces[ahead])
                filling.append((slot, staged))
            slot, staged = filling.popleft()
            slot.finish_copy()
            slot.transfer = cl.enqueue_copy(self.queue, buffer, staged, is_blocking=False)
            yield number
            self.queue.flush()

    def download(self, queue: cl.CommandQueue, buffer: cl.Buffer, dtype: np.dtype[Any], out: NDArray[Any]) -> None:
        """Fill `out` from `buffer`, which holds `dtype` in C order, after the work on `queue`. Any strides will do."""
        if out.nbytes < _PINNED_FROM:
            small = np.empty(out.shape, dtype)
            cl.enqueue_copy(queue, small, buffer, is_blocking=False).wait()
            _copy(out, small)
            return
        rows = out.reshape(-1) if out.flags.c_contiguous else out
        row_bytes = rows[:1].size * dtype.itemsize
        step = max(1, PIECE_BYTES // row_bytes)
        for turn, start in enumerate(range(0, len(rows), step)):
            piece = rows[start : start + step]
            slot = self._slot(turn, step * row_bytes)
            staged = slot.view(piece.shape, dtype)
            slot.transfer = cl.enqueue_copy(queue, staged, buffer, src_offset=start * row_bytes, is_blocking=False)
            queue.flush()
            slot.copy_later(piece, staged)
        for slot in self._slots.values():
            slot.finish_copy()
