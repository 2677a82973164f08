"""Refuses a file that would not fit in memory, and keeps Arrow from using up a capped address space.

Arrow ends the process if it runs out of addresses, even as it loads. So this module does not load it on import.
"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from clcluster.core.address_space import THREAD_BYTES, choose_arrows_allocator, free_address_space, mapping_small_blocks
from clcluster.core.memory import available_memory

_Part = TypeVar("_Part")

# Deflate reaches 1,030-fold on one repeated byte. Counts that are 99.9% zeros reach about 250-fold.
_MOST_INFLATION = 500
_HARMLESS_BYTES = 1 << 24
_SPARE_BYTES = 1 << 28
_LIBRARY_BYTES = 1 << 28  # of address space, to load Arrow
_WORKING_BYTES = 1 << 27  # for the threads that it cannot do without, and its first block
_ALLOCATOR_BYTES = 1 << 31  # Arrow's own allocator reserves a gigabyte at a time
_POOLS = 2  # of a thread for each core: Arrow's, and the one that copies its columns
_BYTES_PER_COLUMN = 1 << 15  # its decoder takes about 20 KB, however few its rows


class UnreadableError(ValueError):
    """The bytes themselves cannot be had, however they might be split into fields."""


def check_memory(n_bytes: int, what: str) -> None:
    """Unlike `core.memory.require_memory`, this checks small sizes too, and blames the file with a ValueError."""
    if n_bytes > _HARMLESS_BYTES and n_bytes > (free := available_memory()):
        raise UnreadableError(f"{what} would take {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are free")


def prepare_to_load_arrow() -> None:
    """Call this before the first import of Arrow."""
    if free_address_space() < _WORKING_BYTES + _LIBRARY_BYTES * ("pyarrow.compute" not in sys.modules):
        raise UnreadableError("the cap on memory (ulimit -v) leaves too little to read a table; raise it")
    choose_arrows_allocator()


def while_memory_lasts(parts: Iterable[_Part]) -> Iterator[_Part]:
    """The parts of a table of unknown size. The first is always given, so that a small table is never refused."""
    for count, part in enumerate(parts):
        if count and available_memory() < _SPARE_BYTES:
            raise MemoryError
        yield part


def check_inflation(packed: int, inflated: int) -> None:
    if inflated > max(_HARMLESS_BYTES, _MOST_INFLATION * packed):
        raise UnreadableError(
            f"the compressed data inflates over {_MOST_INFLATION}-fold, as no table of measurements does; "
            "if the file is sound, give it uncompressed"
        )


def can_use_threads(n_bytes: int = 0) -> bool:
    """Whether the address space holds Arrow's threads and its own allocator, beside so much data."""
    import pyarrow as pa

    n_threads = _POOLS * pa.cpu_count() + pa.io_thread_count()
    return bool(free_address_space() > n_bytes + _ALLOCATOR_BYTES + n_threads * THREAD_BYTES)


def check_memory_to_decode(n_columns: int, n_bytes: int) -> None:
    """Arrow reports a lack of memory for the values, but not for its own objects."""
    check_memory(n_bytes + n_columns * _BYTES_PER_COLUMN, f"decoding {n_columns:,} columns")


@contextmanager
def frugal_allocator() -> Iterator[None]:
    """Where address space is short, use the system's allocator, which takes only what is asked for and returns it."""
    import pyarrow as pa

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
