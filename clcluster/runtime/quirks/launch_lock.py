"""Keep one kernel from running in two queues at once, which aborts the process under PoCL.

PoCL loads a kernel anew for each wider grid, and as a launch ends it counts down the newest copy, whichever one ran.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary, ref

import pyopencl as cl

from clcluster.runtime.programs import is_pocl

_VERSIONS = ("1", "3", "4", "5", "6")  # 3.1 and 5.0 are seen to abort


class Latest(dict["Turns", tuple[cl.CommandQueue, cl.Event]]):
    """A session's latest launch of each kernel. It is emptied as a call ends, so no application's queue is kept."""


class Turns:
    """Shared by all kernels of one source, on every device and in every context."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holder: Callable[[], Latest | None] = lambda: None

    def take(self, latest: Latest, queue: cl.CommandQueue, launch: Callable[..., cl.Event], *given: Any) -> cl.Event:
        with self._lock:
            holder = self._holder()
            earlier = holder.get(self) if holder else None
            if earlier and earlier[0] is not queue:
                with suppress(cl.Error):  # its own session reports that
                    earlier[1].wait()
            event = launch(queue, *given)
            latest[self], self._holder = (queue, event), ref(latest)
            return event


_lock = threading.Lock()
_of_source: WeakValueDictionary[str, Turns] = WeakValueDictionary()


def turns_of(handle: cl.Device, source: str) -> Turns | None:
    """None for a driver that needs none."""
    with _lock:
        return _of_source.setdefault(source, Turns()) if is_pocl(handle, _VERSIONS) else None
