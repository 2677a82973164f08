"""Keeps Arrow from using up a capped address space, where it would end the process."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from clcluster.core.address_space import THREAD_BYTES, free_address_space, mapping_small_blocks
from clcluster.io.limits import require_memory

_ALLOCATOR_BYTES = 1 << 31  # Arrow's own allocator reserves a gigabyte at a time
_POOLS = 2  # of a thread for each core: Arrow's, and the one that copies its columns
_BYTES_PER_COLUMN = 1 << 15  # its decoder takes about 20 KB, however few its rows


def can_use_threads(n_bytes: int = 0) -> bool:
    """Whether the address space holds Arrow's threads and its own allocator, beside so much data."""
    n_threads = _POOLS * pa.cpu_count() + pa.io_thread_count()
    return bool(free_address_space() > n_bytes + _ALLOCATOR_BYTES + n_threads * THREAD_BYTES)


def require_memory_to_decode(n_columns: int, n_bytes: int) -> None:
    """Arrow reports a lack of memory for the values, but not for its own objects."""
    require_memory(n_bytes + n_columns * _BYTES_PER_COLUMN, f"decoding {n_columns:,} columns")


@contextmanager
def frugal_allocator() -> Iterator[None]:
    """Where address space is short, use the system's allocator, which takes only what is asked for and returns it."""
    usual = pa.default_memory_pool()
    if can_use_threads():
        yield
        return
    pa.set_memory_pool(pa.system_memory_pool())
    try:
        with mapping_small_blocks():
            yield
    finally:
        pa.set_memory_pool(usual)
