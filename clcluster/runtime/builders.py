"""Other processes that build kernels ahead of their use, since a driver builds only one at a time in each.

They leave the binaries in the kernel cache. Whatever they do not get to, or fail at, is built as usual.
"""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress

from clcluster import __version__
from clcluster.core.helpers import HelperError, helper, spare_cores
from clcluster.runtime import binaries
from clcluster.runtime.discovery import Device
from clcluster.runtime.heuristics import RuntimeHeuristics
from clcluster.runtime.profile import Profile
from clcluster.runtime.selection import targets


def count_builders(device: Device, profile: Profile) -> int:
    """Each needs a core, and GPU memory for its context. A CPU's driver does most of its work at the first launch."""
    limits = RuntimeHeuristics.current()
    if limits.n_builders is not None:
        return limits.n_builders
    if device.kind != "gpu" or device.id == "unlisted":
        return 0
    return min(limits.max_builders, spare_cores(), profile.memory // limits.memory_per_builder)


def is_first_use(device: Device) -> bool:
    """Whether the kernel cache has never met this device, with this driver and release."""
    if is_first := binaries.load(key := binaries.key("used", __version__, device.name, device.driver)) is None:
        binaries.store(key, b"yes")
    return is_first


class Builders:
    """Those of one device. They end when they have had nothing to do for a few seconds."""

    def __init__(self, device_id: str) -> None:
        self._device_id, self._changed, self._n_running = device_id, threading.Condition(), 0
        self._waiting: dict[str, str] = {}
        self._begun: set[str] = set()

    def submit(self, entries: Mapping[str, str], n_builders: int) -> None:
        """`entries` has the function of each source."""
        with self._changed:
            self._waiting |= {source: entry for source, entry in entries.items() if source not in self._begun}
            self._changed.notify_all()
            self.start(min(n_builders, len(self._waiting) + len(self._begun)))

    def start(self, n_builders: int) -> None:
        """Each takes about a second to get ready."""
        with self._changed:
            for _ in range(n_builders - self._n_running if n_builders and binaries.is_writable() else 0):
                self._n_running += 1
                patience = RuntimeHeuristics.current().builder_idle_seconds
                threading.Thread(target=self._run_one, args=(patience,), name="clcluster-builder", daemon=True).start()

    def claim(self, source: str) -> None:
        """Wait if this source is being built. Otherwise it is the caller's to build."""
        with self._changed:
            self._waiting.pop(source, None)
            self._changed.wait_for(lambda: source not in self._begun, RuntimeHeuristics.current().build_wait_seconds)

    def _run_one(self, patience: float) -> None:
        try:
            with suppress(HelperError), helper(f"{__name__}:start_builder", self._device_id) as build:
                while job := self._next(patience):
                    try:
                        build(*job)
                    finally:
                        with self._changed:
                            self._begun.discard(job[0])
                            self._changed.notify_all()
        finally:
            with self._changed:
                self._n_running -= 1

    def _next(self, patience: float) -> tuple[str, str] | None:
        """The longest source, which is likely to take longest."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._waiting, patience):
                return None
            self._begun.add(source := max(self._waiting, key=len))
            return source, self._waiting.pop(source)


def start_builder(device_id: str) -> Callable[[str, str], None]:
    """In a helper."""
    from clcluster.runtime.device_cache import cache_of

    return cache_of(targets(device_id)[0]).programs.store
