"""What one call uses of one device: a queue, kernels and named buffers."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any
from weakref import ProxyType, proxy

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike, NDArray

from clcluster.core.address_space import cap_note
from clcluster.core.errors import DeviceError, DeviceMemoryError, warn
from clcluster.runtime import binaries
from clcluster.runtime.device_cache import DeviceCache, cache_of
from clcluster.runtime.discovery import POCL, check_not_forked
from clcluster.runtime.heuristics import RuntimeHeuristics
from clcluster.runtime.kernel import IdleKernel, Kernel, LaunchLog
from clcluster.runtime.profile import Profile
from clcluster.runtime.programs import launcher_cache_explained
from clcluster.runtime.quirks.launch_lock import launch_lock
from clcluster.runtime.quirks.rusticl import local_memory_cost
from clcluster.runtime.selection import (
    DeviceSelector,
    Target,
    application_queues,
    memory_limit,
    settings,
    target_of_queue,
    targets,
)
from clcluster.runtime.source import render, scalar_types
from clcluster.runtime.transfer import Staging, download_in_place

_OUT_OF_MEMORY = (cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE, cl.status_code.OUT_OF_HOST_MEMORY)
_MAX_PENDING_WRITES = 64


class Cancelled(Exception):
    """The work on another device has failed or was interrupted, so this one's is of no use."""


class Session:
    """Used by one thread at a time. Queues, kernels, pinned memory and a few spare buffers outlive a call."""

    __slots__ = ("__dict__", "__weakref__", "profile")  # for `with_profile`

    def __init__(self, cache: DeviceCache) -> None:
        self.device, self.profile = cache.target.device, cache.profile
        self.peak_bytes, self.log = 0, LaunchLog()
        with self.translating_errors():
            self.queue = self._own_queue = cl.CommandQueue(cache.context, cache.target.handle)
            self.staging = Staging(cl.CommandQueue(cache.context, cache.target.handle))
        self.cancelled = False
        """Another thread sets this to end the work at its next wait."""
        # No cycle, so a dropped cache is freed at once with its sessions.
        self.cache: DeviceCache = cache if isinstance(cache, ProxyType) else proxy(cache)
        # PoCL otherwise allocates at a buffer's first use, and aborts the process if that fails.
        at_once = self.device.platform == POCL and self.device.kind == "cpu"
        self._flags = cl.mem_flags.READ_WRITE | (cl.mem_flags.ALLOC_HOST_PTR if at_once else 0)
        self.is_scratch = self.in_check = False
        """Whether `scratch` made this session, and whether its stages are being checked and so need no verdict."""
        self.sources: set[tuple[str, str]] = set()
        """The name of each kernel that has been asked for, and a digest of its source."""
        self.rehearsal: dict[str, str] | None = None
        """If not None, no kernel is built or run. It only gains the function of each source that is asked for."""
        self._kernels: dict[object, Kernel] = {}
        self._buffers: dict[str, cl.Buffer] = {}
        self._sizes: dict[str, int] = {}  # asking the driver takes longer
        self._spares: dict[tuple[str, int], cl.Buffer] = {}
        self._writes: list[cl.Event] = []
        self._last_marker: cl.Event | None = None
        self._borrowed: cl.Buffer | None = None  # keeps the array alive, since a kernel may read it after Ctrl-C

    def kernel(self, name: str, dtype: np.dtype[np.floating], **values: Any) -> Kernel:
        """The kernel of kernels_cl/`name`.cl, rendered with `values`. Its function is named as its file.

        The value `first_group_size`, a power of two, replaces the profile's work-group size.
        """
        key = (name, dtype, self.profile, *values.items())
        if (kernel := self._kernels.get(key)) is None:
            with launcher_cache_explained():
                kernel = self._kernels[key] = self._build(name, dtype, values)
        return kernel

    def _build(self, name: str, dtype: np.dtype[np.floating], values: dict[str, Any]) -> Kernel:
        entry, handle = name.rpartition("/")[2], self.cache.target.handle
        group_size, earlier_local = values.get("first_group_size", self.profile.group_size), None
        while True:
            source = render(name, self.profile, dtype, group_size, **values)
            if "cl_khr_fp64" in source and not self.profile.fp64:
                raise DeviceError(f"{self.device} has no double precision, so it cannot read float64. Use float32.")
            if self.rehearsal is not None:
                self.rehearsal[source] = entry
                return IdleKernel(entry, group_size)
            self.sources.add((name, binaries.key(source)))
            self.cache.builders.claim(source)
            lock = launch_lock(handle, source)
            with lock.idle() if lock else nullcontext():
                kernel = self.cache.programs.kernel(source, entry)
            allowed = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, handle)
            local = kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, handle)
            local //= local_memory_cost(handle)
            if group_size <= allowed and local <= self.profile.local_memory:
                kernel.set_scalar_arg_dtypes(scalar_types(source, entry, dtype))
                return Kernel(kernel, group_size, self.log, lock)
            # Smaller groups unroll into longer kernels, which can take a compiler minutes.
            if group_size == 1 or (earlier_local is not None and local >= earlier_local > self.profile.local_memory):
                raise DeviceError(
                    f"The kernel {entry!r} needs more local memory than {self.device} has: "
                    f"{local:,} bytes, of {self.profile.local_memory:,}."
                )
            group_size, earlier_local = group_size // 2, local

    def with_profile(self, profile: Profile) -> "Session":
        """This very session, with its queue and buffers, as seen by a stage that must choose other kernels."""
        if profile is self.profile:
            return self
        view = object.__new__(Session)
        view.__dict__, view.profile = self.__dict__, profile
        return view

    @contextmanager
    def scratch(self, profile: Profile) -> Iterator["Session"]:
        """Another session with the same programs, whose buffers start as zeros and are not kept."""
        other = Session(self.cache)
        other.profile, other.is_scratch = profile, True
        try:
            yield other
        finally:
            with suppress(cl.Error):
                other.end()
                other._release_spares()

    def buffer(self, name: str, n_bytes: int) -> cl.Buffer:
        """The buffer of this name, of at least `n_bytes`. Its content is lost if it has to grow."""
        if name not in self._buffers or self._sizes[name] < n_bytes:
            if n_bytes > self.profile.max_allocation:
                raise DeviceMemoryError(
                    f"The buffer {name!r} needs {n_bytes:,} bytes, and {self.device} allows "
                    f"{self.profile.max_allocation:,} in one. Use fewer features or components."
                )
            self.release(name)
            self.peak_bytes = max(self.peak_bytes, n_bytes + sum(map(self._sizes.__getitem__, self._buffers)))
            spare = self._spares.pop((name, n_bytes), None)
            self._buffers[name] = spare or cl.Buffer(self.cache.context, self._flags, n_bytes)
            self._sizes[name] = n_bytes
            if self.is_scratch:  # or a kernel that writes nothing could pass, on what an earlier check left there
                # A rehearsal goes further on counts of 1, since a stage may stop where it has nothing to do.
                pattern = np.zeros(1, np.uint8) if self.rehearsal is None or n_bytes % 4 else np.ones(1, np.uint32)
                cl.enqueue_fill_buffer(self.queue, self._buffers[name], pattern, 0, n_bytes).wait()
        return self._buffers[name]

    def release(self, *names: str) -> None:
        """Free these buffers, once the queued work that uses them is done."""
        for name in names:
            if name in self._buffers:
                self._buffers.pop(name).release()
                self.log.n_released += 1

    def detach(self, *buffers: cl.Buffer) -> None:
        """Let these outlive the call, for later sessions on this device. Each is freed with its last reference."""
        self._buffers = {name: held for name, held in self._buffers.items() if held not in buffers}

    def borrow(self, values: NDArray[Any]) -> cl.Buffer:
        """A read-only buffer over a contiguous array, which a CPU does not copy. It is valid until the next call."""
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.USE_HOST_PTR
        self._borrowed = cl.Buffer(self.cache.context, flags, hostbuf=values)
        return self._borrowed

    def write(self, name: str, values: NDArray[Any]) -> cl.Buffer:
        """Queue a copy of `values`, which must not change until the next read, to the buffer of this name."""
        buffer, self.log.launches = self.buffer(name, values.nbytes), None
        # The event holds the host array, and waits for the copy when it is dropped.
        self._writes.append(cl.enqueue_copy(self.queue, buffer, np.ascontiguousarray(values), is_blocking=False))
        del self._writes[:-_MAX_PENDING_WRITES]
        return buffer

    def write_for_upload(self, name: str, values: NDArray[Any]) -> cl.Buffer:
        """As `write`, for the kernels on the staging queue. It waits for the copy."""
        buffer = self.buffer(name, values.nbytes)
        cl.enqueue_copy(self.staging.queue, buffer, np.ascontiguousarray(values))
        return buffer

    def read(
        self,
        buffer: cl.Buffer,
        shape: int | tuple[int, ...],
        dtype: DTypeLike,
        after: cl.Event | None = None,
        first: int = 0,
    ) -> NDArray[Any]:
        """The values of `buffer` from number `first` on, once the whole queue is done, or only the event `after`."""
        self.check_cancelled()
        values = np.empty(shape, dtype)
        if after is not None:
            self.queue.flush()
            after.wait()
        queue = self.queue if after is None else self.staging.queue
        # A blocking copy can hide a failed launch; waiting on the event does not.
        cl.enqueue_copy(queue, values, buffer, src_offset=first * values.itemsize, is_blocking=False).wait()
        if after is None:
            self._writes.clear()
        return values

    def download(self, buffer: cl.Buffer, dtype: DTypeLike, out: NDArray[Any]) -> None:
        """Wait for the queue, and fill the array `out` from `buffer`, which holds `dtype` in C order."""
        self.check_cancelled()
        in_place = not self.profile.gpu and out.nbytes >= RuntimeHeuristics.current().threaded_min_bytes
        download = download_in_place if in_place else self.staging.download
        download(self.queue, buffer, np.dtype(dtype), out)

    def throttle(self) -> None:
        """Wait for what was queued before the previous `throttle`. The device stays busy, yet Ctrl-C is prompt."""
        self.check_cancelled()
        earlier, self._last_marker = self._last_marker, cl.enqueue_marker(self.queue)
        if earlier is not None:
            self.queue.flush()
            earlier.wait()

    def check_cancelled(self) -> None:
        """Call this before any wait. It also ends a recording, since a LaunchGraph cannot replay a wait."""
        self.log.launches = None
        if self.cancelled:
            raise Cancelled

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Turn the driver's errors into ours, which name this device."""
        try:
            yield
        except cl.Error as error:
            needed = (
                f"with {self.peak_bytes:,} bytes asked for. Under a lower CLCLUSTER_MEMORY_LIMIT or "
                "context(memory_limit=), algorithms that can stream rows do so."
            )
            if error.code in _OUT_OF_MEMORY:
                raise DeviceMemoryError(f"{self.device} ran out of memory, {needed}") from error
            vague = error.code == cl.status_code.OUT_OF_RESOURCES  # which some drivers also say of a kernel's fault
            guess = f". It may have run out of memory, {needed}" if vague else f".{cap_note()}"
            where = "".join(f", {note}" for note in getattr(error, "__notes__", ()))
            raise DeviceError(f"OpenCL failed on {self.device}: {error}{where}{guess}") from error

    @property
    def _spare_capacity(self) -> int:
        limits = RuntimeHeuristics.current()
        most = limits.max_spare_bytes_gpu if self.cache.profile.gpu else limits.max_spare_bytes_cpu
        return min(most, self.profile.memory // 64)

    def begin(self, target: Target, limit: int | None) -> None:
        changes = settings().profile_changes
        profile = replace(self.cache.profile, **dict(changes)) if changes else self.cache.profile
        self.profile = replace(profile, memory=min(limit, profile.memory)) if limit else profile
        if sum(size for _, size in self._spares) > self._spare_capacity:
            self._release_spares()
        self.peak_bytes, self.cancelled = 0, False
        out_of_order = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        if target.queue is not None and not target.queue.properties & out_of_order:
            self.queue = target.queue
        for queue in application_queues():
            queue.finish()  # it may be filling the rows, even those of a NumPy array

    def end(self) -> None:
        """Keep the smallest buffers as spares. Free the rest even after a failure: its traceback holds the session."""
        self._release_spares()
        try:
            self.queue.finish()
            self.staging.finish()
            self._writes.clear()
            capacity = self._spare_capacity
            for name in sorted(self._buffers, key=self._sizes.__getitem__):
                if (capacity := capacity - self._sizes[name]) >= 0:
                    self._spares[name, self._sizes[name]] = self._buffers.pop(name)
        finally:
            self.release(*self._buffers)
            self.log.last.clear()
            self.queue, self._last_marker, self._borrowed = self._own_queue, None, None

    def _release_spares(self) -> None:
        while self._spares:
            self._spares.popitem()[1].release()


@contextmanager
def _session(target: Target) -> Iterator[Session]:
    limit, cache = memory_limit(), cache_of(target)
    try:
        session = cache.idle.pop()
    except IndexError:
        session = Session(cache)
    try:
        with session.translating_errors():
            session.begin(target, limit)
            yield session
        if limit and session.peak_bytes > limit:
            warn(
                f"The memory limit of {limit:,} bytes is too small for this model and the fewest rows that are "
                f"worked on at a time: they took {session.peak_bytes:,} on {target.device}."
            )
    finally:
        with suppress(cl.Error):  # a session whose queue has failed is not used again
            session.end()
            cache.idle.append(session)


@contextmanager
def open_sessions(device: DeviceSelector, data_queue: cl.CommandQueue | None = None) -> Iterator[list[Session]]:
    """A session on each chosen device; or, for data that is on a device already, on that one."""
    check_not_forked()
    if data_queue is None:
        chosen = targets(device)
    else:
        chosen = (target_of_queue(data_queue),)
        if device is not None and chosen[0].handle not in [target.handle for target in targets(device)]:
            raise ValueError(f"X is on {chosen[0].device}, but device={device!r} names another device.")
    with ExitStack() as stack:
        yield [stack.enter_context(_session(target)) for target in chosen]


def last_peak_bytes(device: DeviceSelector = None) -> int:
    """The most buffer memory that the latest call held at once on the chosen devices."""
    caches = map(cache_of, targets(device))
    return sum(cache.idle[-1].peak_bytes for cache in caches if cache.idle)
