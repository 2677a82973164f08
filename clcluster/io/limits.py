"""Refuses a file that would not fit in memory, before the memory is taken."""

import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

from clcluster.core.address_space import choose_arrows_allocator, free_address_space
from clcluster.core.memory import available_memory

_Part = TypeVar("_Part")

# Deflate reaches 1,030-fold on one repeated byte. Counts that are 99.9% zeros reach about 250-fold.
_MOST_INFLATION = 500
_HARMLESS_BYTES = 1 << 24
_SPARE_BYTES = 1 << 28
_LIBRARY_BYTES = 1 << 28  # of address space, to load Arrow
_WORKING_BYTES = 1 << 27  # for the threads that it cannot do without, and its first block


class UnreadableError(ValueError):
    """The bytes themselves cannot be had, however they might be split into fields."""


def require_memory(n_bytes: int, what: str) -> None:
    if n_bytes > _HARMLESS_BYTES and n_bytes > (free := available_memory()):
        raise UnreadableError(f"{what} would take {n_bytes / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB are free")


def prepare_to_load_arrow() -> None:
    """Arrow ends the process if it runs out of address space as it loads, so call this first."""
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
