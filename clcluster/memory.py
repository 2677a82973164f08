"""How much of the host's memory a table or a result may take."""

from contextlib import suppress
from pathlib import Path

import psutil

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_memory() -> int:
    process = psutil.Process()
    limits = [int(psutil.virtual_memory().available)]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # there is no such file, or it says "max"
            limit, used = int(Path(path).read_text()), process.memory_info()
            limits.append(limit - used.rss + used.shared)  # the pages of mapped files give way
    # As a batch system or `ulimit -v` sets it.
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        limits.append(cap - process.memory_info().vms)
    return max(0, min(limits))
