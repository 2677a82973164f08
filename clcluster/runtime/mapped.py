"""Arrays that are mapped from files, whose pages need not stay in the process."""

import mmap
from contextlib import suppress

import numpy as np

_MARGIN = 2 << 20  # Linux maps up to this much around a page that is read


def mapping_of(array: object) -> mmap.mmap | None:
    """The map behind a memmap or any view of one; not of a copy-on-write map, whose changes exist nowhere else."""
    shared = False
    while isinstance(array, np.ndarray):
        shared |= isinstance(array, np.memmap) and array.mode in ("r", "r+", "w+")
        array = array.base
    return array if shared and isinstance(array, mmap.mmap) else None


def drop_pages(array: object) -> None:
    """Unmap the pages of a mapped array. The system's cache keeps them, changes included, while memory allows.

    They would otherwise count as the process's own, and job schedulers kill by that count.
    """
    mapping = mapping_of(array)
    if mapping is None or not isinstance(array, np.ndarray) or not hasattr(mmap, "MADV_DONTNEED"):
        return
    origin = np.frombuffer(mapping, np.uint8).ctypes.data
    start, end = (address - origin for address in np.lib.array_utils.byte_bounds(array))
    start = max(0, start - _MARGIN) // mmap.PAGESIZE * mmap.PAGESIZE
    with suppress(OSError):  # locked pages stay
        mapping.madvise(mmap.MADV_DONTNEED, start, min(end + _MARGIN, len(mapping)) - start)
