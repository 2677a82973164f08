"""Work under a cap on the address space, as `ulimit -v` and some batch systems set it.

The cap counts what is only reserved. Each thread reserves a stack and a heap of its own, and Arrow's allocator a
gigabyte, however little they use. And a library that finds no addresses ends the process instead of raising an error.
"""

import ctypes
import math
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

THREAD_BYTES = 72 << 20  # a stack, and the heap that glibc gives each thread
DRIVER_BYTES = 1 << 29  # to load PoCL with its compiler, and start its threads
GPU_BYTES = 1 << 30  # that a GPU's driver maps as it works. Mesa's ends the process if it cannot
COMPILER_BYTES = 3 << 27  # PoCL takes 256 MB to hand over any kernel's binary, and does not check that it got them

_COMMAND_BYTES = 3 << 28  # NumPy, SciPy, Arrow and an OpenCL driver cannot even be loaded in less
_AMPLE_BYTES = 1 << 32  # beside what the cores' threads take
_BYTES_PER_CORE = 1 << 29  # its threads in two BLAS libraries, OpenMP, Arrow and PoCL, with their buffers
_THREAD_COUNTS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")
_MMAP_THRESHOLD, _ARENA_MAX = -3, -8  # glibc's numbers for these settings
_SMALL_BLOCK, _LARGE_BLOCK = 1 << 14, 1 << 22


def free_address_space() -> float:
    """The bytes that the cap leaves, or infinity if there is none."""
    if not hasattr(psutil, "RLIMIT_AS"):
        return math.inf
    process = psutil.Process()
    cap = process.rlimit(psutil.RLIMIT_AS)[0]
    return math.inf if cap == psutil.RLIM_INFINITY else max(0, int(cap - process.memory_info().vms))


def require_address_space(n_bytes: int, purpose: str) -> None:
    """Call this before a library that aborts when it runs out, such as a kernel compiler."""
    if (free := free_address_space()) < n_bytes:
        raise MemoryError(
            f"The memory cap (ulimit -v) leaves {free / 1e9:.2f} GB, and {n_bytes / 1e9:.2f} GB are needed {purpose}."
        )


def cap_note() -> str:
    """For an error about a missing or failing device. A GPU's driver reserves gigabytes, and does not say so."""
    return "" if math.isinf(free_address_space()) else " The memory cap (ulimit -v) may be too low for a GPU's driver."


def limit_reservations() -> None:
    """Under a tight cap, have the libraries that are yet to be loaded reserve less. For a program's first line."""
    if not _is_tight():
        return
    require_address_space(_COMMAND_BYTES, "to start")
    choose_arrows_allocator()
    for name in _THREAD_COUNTS:  # the kernels do the work, so these cost little speed
        os.environ.setdefault(name, "1")
    n_threads = min(os.cpu_count() or 1, max(2, int(free_address_space()) // _BYTES_PER_CORE))
    os.environ.setdefault("POCL_MAX_PTHREAD_COUNT", str(n_threads))
    _tune_malloc(_ARENA_MAX, 1)


def choose_arrows_allocator() -> None:
    """The system's, under a tight cap. Arrow reads this once, when it is loaded."""
    if _is_tight():
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


@contextmanager
def mapping_small_blocks() -> Iterator[None]:
    """Map even small blocks one by one. The heap cannot shrink past a block in use, so it would keep the addresses."""
    _tune_malloc(_MMAP_THRESHOLD, _SMALL_BLOCK)
    try:
        yield
    finally:
        _tune_malloc(_MMAP_THRESHOLD, _LARGE_BLOCK)


def _is_tight() -> bool:
    return free_address_space() < _AMPLE_BYTES + (os.cpu_count() or 1) * _BYTES_PER_CORE


def _tune_malloc(setting: int, value: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(setting, value)
