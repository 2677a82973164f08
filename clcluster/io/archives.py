"""Opens a zip archive, which is what a workbook and an NPZ file are."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from clcluster.io.limits import check_inflation, require_memory
from clcluster.io.source import Source, damage

# zipfile raises RuntimeError for an encrypted member or an unknown method, and OSError for an impossible offset.
_FAULTS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError, UnicodeError)


@contextmanager
def open_archive(source: Source) -> Iterator[zipfile.ZipFile]:
    """No member yields more bytes than the archive declares, and those are checked here."""
    with source.open_seekable() as file, damage("workbook or zip archive", *_FAULTS), zipfile.ZipFile(file) as archive:
        inflated = sum(member.file_size for member in archive.infolist())
        check_inflation(file.seek(0, 2), inflated)
        require_memory(inflated, "the archive's content")
        yield archive
