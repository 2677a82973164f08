"""Keep a running kernel from being launched in another queue, or built again, which aborts the process under PoCL.

PoCL loads a copy of a kernel for each build and for each wider grid. As a launch ends it lowers the reference count of
the newest copy, whichever one ran.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakValueDictionary, ref

import pyopencl as cl

from clcluster.runtime.programs import is_pocl

_VERSIONS = ("1", "3", "4", "5", "6")  # 3.1 and 5.0 are seen to abort


class LastLaunches(dict["LaunchLock", tuple[cl.CommandQueue, cl.Event]]):
    """A session's last launch of each kernel. It is emptied as a call ends, so no application's queue is kept."""


class LaunchLock:
    """Shared by all kernels of one source, on every device and in every context."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holder: Callable[[], LastLaunches | None] = lambda: None

    def launch(
        self, own: LastLaunches, queue: cl.CommandQueue, enqueue: Callable[..., cl.Event], *given: Any
    ) -> cl.Event:
        """`enqueue(queue, *given)`, once the kernel's last launch on any other queue has ended."""
        with self._lock:
            self._wait(unless_on=queue)
            event = enqueue(queue, *given)
            own[self], self._holder = (queue, event), ref(own)
            return event

    @contextmanager
    def idle(self) -> Iterator[None]:
        """A block in which the kernel runs nowhere, so that it can be built."""
        with self._lock:
            self._wait(unless_on=None)
            yield

    def _wait(self, unless_on: cl.CommandQueue | None) -> None:
        holder = self._holder()
        earlier = holder.get(self) if holder else None
        if earlier and earlier[0] is not unless_on:
            with suppress(cl.Error):  # its own session reports that
                earlier[1].wait()


_lock = threading.Lock()
_of_source: WeakValueDictionary[str, LaunchLock] = WeakValueDictionary()


def launch_lock(handle: cl.Device, source: str) -> LaunchLock | None:
    """None for a driver that needs none."""
    with _lock:
        return _of_source.setdefault(source, LaunchLock()) if is_pocl(handle, _VERSIONS) else None
