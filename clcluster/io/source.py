"""The bytes of an input: a file or what came through a pipe, plain, gzipped or a zip archive."""

import gzip
import io
import lzma
import mmap
import os
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, BinaryIO, cast

from clcluster.io.limits import UnreadableError, check_inflation, check_memory

STANDARD_INPUT = Path("-")
_BLOCK_BYTES = 1 << 16  # chardet reads two of these whole
_CHECKED_BYTES = 1 << 24  # the memory is checked again after each so many
# zipfile raises RuntimeError for an encrypted member or an unknown method, and OSError for an impossible offset.
_FAULTS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError, UnicodeError)


@dataclass(frozen=True)
class Source:
    """An input that can be read as often as needed, and is inflated as it is read if it is gzipped."""

    name: str  # for warnings
    stored: Path | bytes = field(repr=False)

    @property
    def is_gzipped(self) -> bool:
        with self._open_stored() as file:
            return file.read(2) == b"\x1f\x8b"

    @property
    def plain_path(self) -> Path | None:
        """The file, if it holds the very bytes, so that it can be mapped or handed to a library."""
        return self.stored if isinstance(self.stored, Path) and not self.is_gzipped else None

    def open(self) -> BinaryIO:
        return io.BufferedReader(_Inflating(self._open_stored())) if self.is_gzipped else self._open_stored()

    def open_seekable(self) -> BinaryIO:
        return io.BytesIO(self.content()) if self.is_gzipped else self._open_stored()

    def start(self, count: int) -> bytes:
        with self.open() as file:
            return file.read(count)

    def blocks(self) -> Iterator[bytes]:
        with self.open() as file:
            while block := file.read(_BLOCK_BYTES):
                yield block

    def content(self) -> bytes:
        """All the bytes. Those of a plain file are mapped, and then have only the methods of a buffer."""
        with self.open() as file:
            if self.plain_path is None:
                return _read_all(file)
            return cast(bytes, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))

    def _open_stored(self) -> BinaryIO:
        return self.stored.open("rb") if isinstance(self.stored, Path) else io.BytesIO(self.stored)


def open_source(path: Path) -> Source:
    """Standard input for "-"."""
    stored: Path | bytes = path
    if path == STANDARD_INPUT:
        if sys.stdin is None or sys.stdin.isatty():
            raise ValueError("nothing is piped in; name a file instead of -")
        stored = _read_all(sys.stdin.buffer)
    elif path.is_fifo():
        with path.open("rb") as pipe:
            stored = _read_all(pipe)
    elif path.exists() and not path.is_file():
        raise ValueError("this is a folder, not a file" if path.is_dir() else "this is not a regular file")
    if not (source := Source(_name(path), stored)).start(1):
        raise ValueError("the file is empty")
    return source


@contextmanager
def open_archive(source: Source) -> Iterator[zipfile.ZipFile]:
    """Open a workbook or an NPZ file. No member yields more bytes than the archive declares, and those are checked."""
    with source.open_seekable() as file, damage("workbook or zip archive", *_FAULTS), zipfile.ZipFile(file) as archive:
        inflated = sum(member.file_size for member in archive.infolist())
        check_inflation(file.seek(0, os.SEEK_END), inflated)
        check_memory(inflated, "the archive's content")
        yield archive


def _read_all(file: IO[bytes]) -> bytes:
    content = io.BytesIO()
    while chunk := file.read(_CHECKED_BYTES):
        content.write(chunk)
        check_memory(content.tell(), "the table in this much data")
    return content.getvalue()


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Put the name of a file, an option or the like in front of any ValueError's message."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{_name(path)}: {error}") from None


@contextmanager
def damage(subject: str, *faults: type[BaseException]) -> Iterator[None]:
    """Turn the errors that a library raises for a damaged file into a ValueError of one line."""
    try:
        yield
    except (MemoryError, UnreadableError):
        raise
    except faults as error:
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise UnreadableError(f"the {subject} is damaged or cut short ({reason})") from None


def _name(path: str | os.PathLike[str]) -> str:
    return "standard input" if Path(path) == STANDARD_INPUT else os.fspath(path)


class _Inflating(io.RawIOBase):
    """Inflates gzip data, and stops early if it is damaged or will not fit in memory."""

    def __init__(self, packed: BinaryIO) -> None:
        self._packed, self._inflated = packed, gzip.GzipFile(fileobj=packed)
        self._packed_bytes, self._next_check = packed.seek(0, os.SEEK_END), _CHECKED_BYTES
        packed.seek(0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with damage("gzip data", EOFError, gzip.BadGzipFile, zlib.error):
            count = self._inflated.readinto(buffer)
        if (inflated := self._inflated.tell()) > self._next_check:
            packed, self._next_check = self._packed.tell(), inflated + _CHECKED_BYTES
            check_inflation(packed, inflated)
            # The rest is taken to inflate like the start. Text is seldom twice the size of its numbers.
            check_memory((self._packed_bytes - packed) * inflated // packed // 2, "the gzip data")
        return count

    def close(self) -> None:
        self._inflated.close()
        self._packed.close()
        super().close()
