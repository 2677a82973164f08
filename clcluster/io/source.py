"""Opens a file whether or not it is gzipped."""

import gzip
from pathlib import Path
from typing import BinaryIO, cast


def is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def open_bytes(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path)) if is_gzipped(path) else path.open("rb")


def first_bytes(path: Path, count: int) -> bytes:
    with open_bytes(path) as file:
        return file.read(count)
