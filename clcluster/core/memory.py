"""How much of the host's memory a table or a result may take."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import DTypeLike, NDArray

from clcluster.core.address_space import free_address_space

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_SURELY_FREE = 1 << 30  # bytes


def available_memory() -> int:
    process = psutil.Process()
    limits = [int(psutil.virtual_memory().available)]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # there is no such file, or it says "max"
            limit, used = int(Path(path).read_text()), process.memory_info()
            limits.append(limit - used.rss + used.shared)  # the pages of mapped files give way
    return max(0, int(min(*limits, free_address_space())))


def require_memory(n_bytes: int, what: str, remedy: str) -> None:
    """The system may grant more than it has, and end the process once that is used."""
    if n_bytes > _SURELY_FREE and n_bytes > (room := available_memory()):
        raise MemoryError(f"{what} need {n_bytes / 1e9:,.1f} GB, and {room / 1e9:,.1f} GB are free. {remedy}")


def new_result(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An empty array for a result with a row for each row."""
    what = f"{' x '.join(f'{side:,}' for side in shape)} results"
    require_memory(math.prod(shape) * np.dtype(dtype).itemsize, what, "Take fewer rows at a time.")
    return np.empty(shape, dtype)
