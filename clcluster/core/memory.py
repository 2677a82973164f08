"""How much of the host's memory a table or a result may take."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import DTypeLike, NDArray

from clcluster.core.address_space import free_address_space
from clcluster.core.heuristics import Heuristics

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@dataclass(frozen=True)
class MemoryHeuristics(Heuristics):
    unchecked_bytes: int = 1 << 30
    """So much is taken to be free, which spares small jobs the time of asking the system."""


def available_memory(limit_files: Iterable[str | Path] = _CONTAINER_LIMITS) -> int:
    """The bytes that the system, a container's limit and a cap on the address space all leave."""
    process = psutil.Process()
    limits = [int(psutil.virtual_memory().available)]
    for path in limit_files:
        with suppress(OSError, ValueError):  # there is no such file, or it says "max"
            limit, used = int(Path(path).read_text()), process.memory_info()
            limits.append(limit - used.rss + used.shared)  # the pages of mapped files give way
    return max(0, int(min(*limits, free_address_space())))


def require_memory(n_bytes: int, what: str, remedy: str) -> None:
    """Call this before allocating: the system may grant more than it has, and end the process once that is used."""
    if n_bytes > MemoryHeuristics.current().unchecked_bytes and n_bytes > (free := available_memory()):
        raise MemoryError(f"{what} need {n_bytes / 1e9:,.1f} GB, and {free / 1e9:,.1f} GB are free. {remedy}")


def new_result(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An empty array for a result with a row for each row."""
    what = f"{' x '.join(f'{side:,}' for side in shape)} results"
    require_memory(math.prod(shape) * np.dtype(dtype).itemsize, what, "Take fewer rows at a time.")
    return np.empty(shape, dtype)
