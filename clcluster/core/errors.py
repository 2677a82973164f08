"""The errors and warnings of clcluster's own. Bad data and bad arguments raise ValueError or TypeError."""

import contextlib
import inspect
import os
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from pathlib import Path
from types import FrameType


class DeviceError(RuntimeError):
    """No OpenCL device can do the work: none is installed or matches, or the chosen one failed."""


class BuildError(DeviceError):
    """The driver could not compile a kernel."""


class DeviceMemoryError(DeviceError, MemoryError):
    """The device cannot hold a buffer that the work needs."""


class CollapseWarning(UserWarning):
    """A mixture component is empty, or has no spread along some columns."""


class PrecisionWarning(UserWarning):
    """Data is computed in single precision, which cannot hold all of its digits."""


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    allowed = sorted(choices)
    if value not in allowed:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, allowed))}, not {value!r}.")


Warned = list[tuple[str, type[Warning]]]

_collected: ContextVar[Warned | None] = ContextVar("clcluster_warnings", default=None)


@contextlib.contextmanager
def collecting_warnings() -> Iterator[Warned]:
    """Keep this thread's warnings, for a worker to send to the process that the user watches."""
    warned: Warned = []
    token = _collected.set(warned)
    try:
        yield warned
    finally:
        _collected.reset(token)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a warning that points at the first caller outside this package."""
    if (warned := _collected.get()) is not None:
        warned.append((message, category))
        return
    # The body of a context manager is called by contextlib.
    inside = (f"{Path(__file__).parents[1]}{os.sep}", contextlib.__file__)
    frame: FrameType | None = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(inside):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
