"""What is kept between calls for each device and context, and how to free it."""

import ctypes
import os
import threading
from dataclasses import replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import pyopencl as cl

from clcluster.core.address_space import GPU_BYTES, cap_note, require_address_space
from clcluster.core.errors import DeviceError
from clcluster.runtime.builders import Builders, count_builders, is_first_use
from clcluster.runtime.discovery import POCL, POCL_CACHE_REMEDY, check_not_forked
from clcluster.runtime.programs import Programs
from clcluster.runtime.quirks.probe import check_alive, check_pocl, check_rasteriser
from clcluster.runtime.selection import Target
from clcluster.runtime.tuning import tuned_profile

if TYPE_CHECKING:
    from clcluster.runtime.selfcheck import Verdict
    from clcluster.runtime.session import Session

_MAX_APPLICATION_CONTEXTS = 8

_lock = threading.Lock()


class DeviceCache:
    """A context on one device, with its built programs and its idle sessions."""

    def __init__(self, target: Target) -> None:
        if target.device.kind == "gpu":
            require_address_space(GPU_BYTES, "to use a GPU")
        try:
            check_alive(target.handle)
            check_pocl(target.device)
            check_rasteriser(target.device)
            self.profile, self.builders = tuned_profile(target.device, target.handle), Builders(target.device.id)
            if (n_builders := count_builders(target.device, self.profile)) and is_first_use(target.device):
                self.builders.start(n_builders)  # they make their contexts while this process makes its own
            self.context = target.context or _own_context(target.handle)
        except cl.Error as error:
            remedy = POCL_CACHE_REMEDY if target.device.platform == POCL else "Other programs may hold its memory."
            raise DeviceError(f"{target.device} could not be opened: {error}. {remedy}{cap_note()}") from error
        self.target = target
        self.programs = Programs(self.context, target.handle)
        self.rehearsed: set[object] = set()
        self.idle: list[Session] = []
        self.verdicts: dict[object, Verdict] = {}
        self.kept_rows: WeakKeyDictionary[object, Any] = WeakKeyDictionary()
        """Rows that stay on the device for as long as their owner lives: see shards/placing.py."""


@cache
def _own_context(handle: cl.Device) -> cl.Context:
    """Never replaced, since a Dask worker's rows stay in it from call to call."""
    return cl.Context([handle])


_own_caches: dict[Target, DeviceCache] = {}
"""Those in contexts that this package made. An application's contexts have theirs in `_caches_in`."""


@lru_cache(maxsize=_MAX_APPLICATION_CONTEXTS)
def _caches_in(context: cl.Context) -> dict[Target, DeviceCache]:
    return {}


def cache_of(target: Target) -> DeviceCache:
    """Opens the device at the first call."""
    key = replace(target, queue=None)
    with _lock:
        caches = _own_caches if target.context is None else _caches_in(target.context)
        if key not in caches:
            caches[key] = DeviceCache(key)
        return caches[key]


def release_resources() -> None:
    """Free the buffers, pinned memory, queues and kernels that are kept between calls.

    No reference to an application's pyopencl context remains. Calls that are under way are not disturbed, fitted
    models stay usable, and the next call loads its kernels again.
    """
    if _own_caches or _caches_in.cache_info().currsize:
        check_not_forked()
        with _lock:
            _own_caches.clear()
            _caches_in.cache_clear()


def _never_free() -> None:
    """As a forked child exits, freeing what it has inherited would call a driver that has not survived the fork."""
    for holder in (_own_caches, _own_context, _caches_in):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(holder))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_never_free)
