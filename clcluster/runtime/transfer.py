"""Move large arrays through pinned memory: threads convert and copy pieces while others cross the bus."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from itertools import islice
from typing import Any, Literal, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.runtime.heuristics import RuntimeHeuristics
from clcluster.runtime.mapped import drop_pages

_N_THREADS = min(12, os.cpu_count() or 1)
_N_SLOTS = _N_THREADS + 2

Order = Literal["C", "F"]


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_N_THREADS, thread_name_prefix="clcluster-copy")


def piece_bytes(n_bytes: int) -> int:
    """The size of the pieces in which so many bytes keep every thread busy."""
    sizes = RuntimeHeuristics.current()
    return min(max(n_bytes // _N_THREADS, 2 * sizes.threaded_min_bytes), sizes.max_piece_bytes)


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
        """Copy once the slot's transfer is done. A worker thread does it, unless the array is small."""
        if source.nbytes < RuntimeHeuristics.current().threaded_min_bytes:
            _copy(destination, source, self.transfer)
        else:
            self.copy = _threads().submit(_copy, destination, source, self.transfer)

    def finish_copy(self) -> None:
        copy, self.copy = self.copy, None
        if copy is not None:
            copy.result()


def _copy(destination: NDArray[Any], source: NDArray[Any], after: cl.Event | None = None) -> None:
    if after is not None:
        after.wait()
    with np.errstate(over="ignore", under="ignore"):  # what overflows single precision is found on the device
        np.copyto(destination, source, casting="unsafe")
    drop_pages(source)
    drop_pages(destination)


def _in_pieces(out: NDArray[Any], dtype: np.dtype[Any]) -> tuple[NDArray[Any], int, int]:
    """A view of `out`, the bytes of one of its rows as `dtype`, and the rows of a piece."""
    rows = out.reshape(-1) if out.flags.c_contiguous else out
    row_bytes = rows[:1].size * dtype.itemsize
    return rows, row_bytes, max(1, piece_bytes(len(rows) * row_bytes) // row_bytes)


def download_in_place(queue: cl.CommandQueue, buffer: cl.Buffer, dtype: np.dtype[Any], out: NDArray[Any]) -> None:
    """As `Staging.download`, for a device whose buffers lie in the host's memory: the threads read them there."""
    rows, _, step = _in_pieces(out, dtype)
    flags: Any = cl.map_flags.READ
    mapped, ready = cl.enqueue_map_buffer(queue, buffer, flags, 0, rows.shape, dtype, is_blocking=False)
    copies: list[Future[None]] = []
    try:
        ready.wait()
        for start in range(0, len(rows), step):
            copies.append(_threads().submit(_copy, rows[start : start + step], mapped[start : start + step]))
        for copy in copies:
            copy.result()
    finally:
        wait([copy for copy in copies if not copy.cancel()])
        mapping: Any = mapped.base
        mapping.release(queue)


class UploadedPiece(NamedTuple):
    """A piece whose copy to `buffer` is queued. The steps to its next row and column are in elements."""

    buffer: cl.Buffer
    n_rows: int
    row_step: int
    column_step: int


class Staging:
    """Pinned slots, and a queue for uploads that runs beside the kernels' queue."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self.queue = queue
        self._free: deque[_Slot] = deque()

    def finish(self) -> None:
        """Call it once the kernels' queue is done. An event would keep that queue alive, and it may not be ours."""
        self.queue.finish()
        for slot in list(self._free):
            slot.transfer = None

    def _take_slot(self, n_bytes: int) -> _Slot:
        slot = self._free.popleft() if self._free else None
        if slot and slot.memory.nbytes >= n_bytes:
            return slot
        return _Slot(self.queue, max(n_bytes, RuntimeHeuristics.current().max_piece_bytes))

    def _give_back(self, slots: Iterable[_Slot | None]) -> None:
        for slot in filter(None, slots):
            if slot.copy:
                wait([slot.copy])
                slot.copy = None
            self._free.append(slot)

    def upload(
        self, pieces: Iterable[Any], dtype: np.dtype[Any], destination: Callable[[int], cl.Buffer]
    ) -> Iterator[UploadedPiece]:
        """Queue the copy of each matrix, as `dtype`, to the buffer that `destination` gives for its bytes.

        Before asking for the next, the caller puts whatever reads that buffer on `self.queue`. Meanwhile, threads
        prepare the pieces that follow.
        """
        started = (self._start_filling(piece, dtype) for piece in pieces)
        filling: deque[tuple[_Slot | None, NDArray[Any]]] = deque()
        try:
            filling.extend(islice(started, _N_SLOTS))
            while filling:
                slot, staged = filling[0]
                buffer = destination(staged.nbytes)
                if slot is None:
                    cl.enqueue_copy(self.queue, buffer, staged, is_blocking=False).wait()
                else:
                    slot.finish_copy()
                    slot.transfer = cl.enqueue_copy(self.queue, buffer, staged, is_blocking=False)
                    self.queue.flush()
                self._give_back([filling.popleft()[0]])
                filling.extend(islice(started, 1))
                yield UploadedPiece(buffer, len(staged), *(stride // dtype.itemsize for stride in staged.strides))
        finally:
            self._give_back(slot for slot, _ in filling)

    def _start_filling(self, piece: NDArray[Any], dtype: np.dtype[Any]) -> tuple[_Slot | None, NDArray[Any]]:
        # A piece keeps the caller's order, so that the host never transposes.
        order: Order = "F" if abs(piece.strides[0]) < abs(piece.strides[1]) else "C"
        if piece.nbytes < RuntimeHeuristics.current().pinned_min_bytes:
            small = np.empty(piece.shape, dtype, order)
            _copy(small, piece)
            return None, small
        slot = self._take_slot(piece.size * dtype.itemsize)
        staged = slot.view(piece.shape, dtype, order)
        slot.copy_later(staged, piece)
        return slot, staged

    def download(self, queue: cl.CommandQueue, buffer: cl.Buffer, dtype: np.dtype[Any], out: NDArray[Any]) -> None:
        """Fill `out` from `buffer`, which holds `dtype` in C order, after the work on `queue`. Any strides will do."""
        if out.nbytes < RuntimeHeuristics.current().pinned_min_bytes:
            small = np.empty(out.shape, dtype)
            cl.enqueue_copy(queue, small, buffer, is_blocking=False).wait()
            _copy(out, small)
            return
        rows, row_bytes, step = _in_pieces(out, dtype)
        starts = range(0, len(rows), step)
        slots = [self._take_slot(step * row_bytes) for _ in starts[:_N_SLOTS]]
        try:
            for number, start in enumerate(starts):
                slot, piece = slots[number % _N_SLOTS], rows[start : start + step]
                slot.finish_copy()
                if slot.transfer is not None:
                    slot.transfer.wait()  # an upload, on the other queue, may still be reading the slot
                staged = slot.view(piece.shape, dtype)
                slot.transfer = cl.enqueue_copy(queue, staged, buffer, src_offset=start * row_bytes, is_blocking=False)
                queue.flush()
                slot.copy_later(piece, staged)
            for slot in slots:
                slot.finish_copy()
        finally:
            self._give_back(slots)
