"""A built kernel, and its launches."""

from collections.abc import Callable
from typing import Any

import pyopencl as cl

from clcluster.runtime.quirks.launch_lock import LastLaunches, LaunchLock

Groups = int | tuple[int, int]


class LaunchLog:
    """What a session has queued, for a LaunchGraph to replay and for a LaunchLock to wait on."""

    def __init__(self) -> None:
        self.launches: list[tuple[Kernel, Groups, tuple[Any, ...]]] | None = None
        """Set to a list to record. Anything but a launch, such as a copy or a wait, sets it to None again."""
        self.n_released = 0
        """How many buffers have been freed. A recording may refer to one of them."""
        self.last = LastLaunches()


class Kernel:
    """Call it to queue a launch. The grid is counted in work-groups."""

    def __init__(self, kernel: cl.Kernel, group_size: int, log: LaunchLog, lock: LaunchLock | None = None) -> None:
        self._kernel, self.name, self.group_size = kernel, kernel.function_name, group_size
        self._log, self._lock = log, lock
        self._arguments: tuple[Any, ...] | None = None

    def __call__(self, queue: cl.CommandQueue, groups: Groups, *arguments: Any) -> cl.Event:
        first, second = groups if isinstance(groups, tuple) else (groups, 1)
        self._arguments = None
        if self._log.launches is not None:
            self._log.launches.append((self, groups, arguments))
        return self._launch(queue, self._kernel, (first * self.group_size, second), (self.group_size, 1), *arguments)

    def repeat(self, queue: cl.CommandQueue, groups: Groups, arguments: tuple[Any, ...], step: int | None) -> cl.Event:
        """A quicker launch, which does not set the arguments again if the last one had this very tuple.

        The kernel reads `step` as get_global_offset(1) - 1. For an offset of 0, PoCL would compile it a second time.
        """
        if arguments is not self._arguments:
            self._kernel.set_args(*arguments)
            self._arguments = arguments
        self._log.launches = None
        (first, second), size = groups if isinstance(groups, tuple) else (groups, 1), self.group_size
        offset = None if step is None else (0, step + 1)
        return self._launch(queue, cl.enqueue_nd_range_kernel, self._kernel, (first * size, second), (size, 1), offset)

    def _launch(self, queue: cl.CommandQueue, enqueue: Callable[..., cl.Event], *given: Any) -> cl.Event:
        try:
            return self._lock.launch(self._log.last, queue, enqueue, *given) if self._lock else enqueue(queue, *given)
        except cl.Error as error:
            # Some drivers refuse a kernel only at its launch, and do not say which.
            error.add_note(f"at the launch of {self.name!r} in groups of {self.group_size}")
            raise


class IdleKernel(Kernel):
    """Stands in for a kernel that has not been built. Its launches do nothing."""

    def __init__(self, name: str, group_size: int) -> None:
        self.name, self.group_size = name, group_size

    def __call__(self, queue: cl.CommandQueue, groups: Groups, *arguments: Any) -> cl.Event:
        return cl.enqueue_marker(queue)

    def repeat(self, queue: cl.CommandQueue, groups: Groups, arguments: tuple[Any, ...], step: int | None) -> cl.Event:
        return cl.enqueue_marker(queue)
