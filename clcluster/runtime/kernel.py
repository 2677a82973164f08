"""A built kernel, and its launches."""

from typing import Any

import pyopencl as cl

Groups = int | tuple[int, int]


class Log:
    """What a session's work has done to its device, for a Routine to do again."""

    def __init__(self) -> None:
        self.launches: list[tuple[Kernel, Groups, tuple[Any, ...]]] | None = None
        """Set to a list to record. Anything but a launch, such as a copy or a wait, sets it to None again."""
        self.n_released = 0
        """The buffers that have been given back."""


class Kernel:
    """Launches are counted in work-groups."""

    def __init__(self, kernel: cl.Kernel, group_size: int, log: Log) -> None:
        self._kernel, self.name, self.group_size, self._log = kernel, kernel.function_name, group_size, log
        self._arguments: tuple[Any, ...] | None = None

    def __call__(self, queue: cl.CommandQueue, groups: Groups, *arguments: Any) -> cl.Event:
        first, second = groups if isinstance(groups, tuple) else (groups, 1)
        self._arguments = None
        if self._log.launches is not None:
            self._log.launches.append((self, groups, arguments))
        try:
            return self._kernel(queue, (first * self.group_size, second), (self.group_size, 1), *arguments)
        except cl.Error as error:
            self._sign(error)
            raise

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
        try:
            return cl.enqueue_nd_range_kernel(queue, self._kernel, (first * size, second), (size, 1), offset)
        except cl.Error as error:
            self._sign(error)
            raise

    def _sign(self, error: cl.Error) -> None:
        """Some drivers refuse a kernel only at its launch, and do not say which."""
        error.add_note(f"at the launch of {self.name!r} in groups of {self.group_size}")
