"""Writing a file atomically: a reader finds the old content or the new, and never a part."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

Writer = Callable[[BinaryIO], object]
"""Writes a file's content to the open file."""

DRAFT_PREFIX = ".clcluster-"


def write_atomically(path: Path, content: bytes | Writer) -> None:
    """Write a hidden draft beside `path`, flush it to the disk, and rename it. A failure leaves `path` as it was."""
    draft = path.with_name(f"{DRAFT_PREFIX}{secrets.token_hex(8)}.tmp")
    with errors_naming(path):
        file = draft.open("x+b")
        try:
            with file:
                content(file) if callable(content) else file.write(content)
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """An OSError that names no file, as a full disk's does, or only a hidden draft, names `path` instead."""
    try:
        yield
    except OSError as error:
        if error.errno and (not error.filename or DRAFT_PREFIX in str(error.filename)):
            error.filename = os.fspath(path)
            del error.filename2
        raise
