"""A built kernel, and its launches."""

from collections.abc import Callable
from typing import Any

import pyopencl as cl

from clcluster.runtime.quirks.launch_lock import Latest, Turns

Groups = int | tuple[int, int]


class Log:
    """What a session's work has done to its device, for a LaunchGraph to do again."""

    def __init__(self) -> None:
        self.launches: list[tuple[Kernel, Groups, tuple[Any, ...]]] | None = None
        """Set to a list to record. Anything but a launch, such as a copy or a wait, sets it to None again."""
        self.n_released = 0
        """The buffers that have been given back."""
        self.latest = Latest()


class Kernel:
    """Launches are counted in work-groups."""

    def __init__(self, kernel: cl.Kernel, group_size: int, log: Log, turns: Turns | None = None) -> None:
        self._kernel, self.name, self.group_size, self._log = kernel, kernel.function_name, group_size, log
        self._arguments: tuple[Any, ...] | None = None
        self._turns = turns

    def __call__(self, queue: cl.CommandQueue, groups: Groups, *arguments: Any) -> cl.Event:
        first, second = groups if isinstance(groups, tuple) else (groups, 1)
        self._arguments = None
        if self._log.launches is not None:
            self._log.launches.append((self, groups, arguments))
        return self._launch(queue, self._kernel, (first * self.group_size, second), (self.group_size, 1), *arguments)

    def repeat(self, queue: cl.CommandQueue, groups: Groups, arguments: tuple[Any, ...], turn: int | None) -> cl.Event:
        """A quicker launch, if the last one had this very tuple. In the kernel, get_global_offset(1) is turn + 1.

        A turn's offset is never 0, for which PoCL would compile the kernel a second time.
        """
        if arguments is not self._arguments:
            self._kernel.set_args(*arguments)
            self._arguments = arguments
        self._log.launches = None
        (first, second), size = groups if isinstance(groups, tuple) else (groups, 1), self.group_size
        offset = None if turn is None else (0, turn + 1)
        return self._launch(queue, cl.enqueue_nd_range_kernel, self._kernel, (first * size, second), (size, 1), offset)

    def _launch(self, queue: cl.CommandQueue, launch: Callable[..., cl.Event], *given: Any) -> cl.Event:
        try:
            return self._turns.take(self._log.latest, queue, launch, *given) if self._turns else launch(queue, *given)
        except cl.Error as error:
            # Some drivers refuse a kernel only at its launch, and do not say which.
            error.add_note(f"at the launch of {self.name!r} in groups of {self.group_size}")
            raise
