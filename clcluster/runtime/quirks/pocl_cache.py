"""Keep PoCL away from damaged entries of its own cache, which it trusts, and which then abort the process.

An entry is a folder that is named by a digest of a program's source and options. It holds `program.bc`, and a library
`KERNEL/VARIANT/KERNEL.so` for each way in which a kernel has been launched. A crash or a full disk can leave these
files empty or cut short. PoCL makes again any that are missing.

Nothing is deleted here, so processes need no lock. A program whose entry is damaged is built with one more option,
which gives it a new entry.
"""

import os
import re
import struct
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from clcluster.core.errors import DeviceError
from clcluster.runtime import binaries
from clcluster.runtime.discovery import POCL_CACHE_REMEDY

_ENTRY = re.compile(rb"[A-P]{2}/[A-P]{30,}")  # as the header of a program's binary names it
_HEADER_BYTES = 128
_KERNEL_BYTES = 256 << 10  # room for the files of a large kernel
_ELF_64, _BITCODE = b"\x7fELF\x02\x01", b"BC\xc0\xde"


def folder() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("POCL_CACHE_DIR") or os.path.join(caches, "pocl", "kcache"))


def why_unwritable() -> str | None:
    """What stops PoCL from adding a kernel to its cache, if anything does."""
    if not folder().is_dir():  # PoCL has made its folder by now, so it is another
        return None
    try:
        with tempfile.TemporaryFile(dir=folder()) as file:
            file.write(bytes(_KERNEL_BYTES))
    except OSError as error:
        return f"{folder()}: {error.strerror}. {POCL_CACHE_REMEDY}"
    return None


def can_load(binary: bytes, kernel: str) -> bool:
    """Whether the entry that this binary names is sound. If it is missing, PoCL must be able to write it."""
    if not (named := _ENTRY.search(binary[:_HEADER_BYTES])):
        return True
    entry = folder() / named[0].decode()
    if not _libraries(entry, kernel):
        _require_writable()
    return not _is_damaged(entry, kernel)


def options_for_build(kernel: str) -> str:
    """What to add to the options of a build from source, so that it meets no damaged entry.

    PoCL does not say beforehand which entry a source has, so every entry with a kernel of this name counts. The same
    damage gives the same option, so that later builds find the new entry.
    """
    _require_writable()
    entries = (entry for group in _children(folder()) for entry in _children(group))
    damaged = [entry for entry in entries if os.path.isdir(f"{entry}/{kernel}") and _is_damaged(Path(entry), kernel)]
    return f" -DCLCLUSTER_ENTRY_{binaries.key(*sorted(damaged))[:16]}" if damaged else ""


def _require_writable() -> None:
    """PoCL does not make its folder again for a build from source, if that was removed while the process ran."""
    with suppress(OSError):
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    if reason := why_unwritable():
        raise DeviceError(reason)


def _children(path: str | Path) -> list[str]:
    """As text, which is several times as quick as a Path in a cache of thousands of entries."""
    try:
        return [f"{path}/{name}" for name in os.listdir(path)]
    except OSError:
        return []


def _libraries(entry: Path, kernel: str) -> list[str]:
    return [path for variant in _children(entry / kernel) if os.path.exists(path := f"{variant}/{kernel}.so")]


def _is_damaged(entry: Path, kernel: str) -> bool:
    return _fails(_is_whole_bitcode, entry / "program.bc") or any(
        _fails(_is_whole_library, path) for path in _libraries(entry, kernel)
    )


def _fails(is_whole: Callable[[BinaryIO], bool], path: str | Path) -> bool:
    try:
        with open(path, "rb", buffering=0) as file:
            return not is_whole(file)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)


def _is_whole_library(file: BinaryIO) -> bool:
    """An ELF file ends with its table of sections, whose place and size are in its header."""
    header = file.read(64)
    if len(header) < 64 or not header.startswith(_ELF_64):
        return _may_be_another_format(header)
    start, size, count = struct.unpack_from("<Q10xHH", header, 40)
    if start + size * count > file.seek(0, os.SEEK_END) or not count:
        return False
    file.seek(start + size * (count - 1))
    return any(file.read(size))


def _is_whole_bitcode(file: BinaryIO) -> bool:
    """LLVM's bitcode is a chain of blocks, each of which gives its length in words. The last ends with the file."""
    if (magic := file.read(4)) != _BITCODE:
        return _may_be_another_format(magic)
    place, end = len(magic), file.seek(0, os.SEEK_END)
    while place + 8 <= end:
        file.seek(place + 4)
        if not (n_words := int.from_bytes(file.read(4), "little")):
            return False
        place += 8 + 4 * n_words
    return place == end > len(magic)


def _may_be_another_format(start: bytes) -> bool:
    """Outside 64-bit Linux, only a file that is empty or begins with zeros is known to be damaged."""
    return any(start) and not (sys.platform == "linux" and sys.maxsize > 1 << 32 and sys.byteorder == "little")
