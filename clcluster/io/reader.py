"""Tells a file's format from its content, and hands it to that format's reader."""

import gzip
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from clcluster.io.fcs import read_fcs
from clcluster.io.source import first_bytes
from clcluster.io.table import Table

_OTHER_FORMATS = {
    b"PK\x03\x04": "an xlsx workbook or zip archive",
    b"\xd0\xcf\x11\xe0": "an xls workbook",
    b"PAR1\x15": "a Parquet file",
    b"\x93NUMPY": "an NPY file",
    b"\x89HDF": "an HDF5 file",
}


def read_table(path: str | os.PathLike[str]) -> Table:
    """Read a CSV, TSV, FCS, GCT, GEO or featureCounts file, gzipped or not.

    The table has `.values` (rows x numeric columns, NaN where a value is missing), `.columns` and
    `.index` (the row names, or None). A damaged file, or a word in a column of numbers, raises a
    ValueError that names the place.
    """
    with naming(path):
        table = read_with_strays(Path(path))
        table.require_numbers()
    return table


def read_with_strays(path: Path, expression: bool = False) -> Table:
    """Read a file, noting words in numeric columns in `.strays`, since those columns may go unused.

    A table known to hold `expression` has more headings that mark its genes' names and annotations.
    """
    if path.exists() and not path.is_file():
        raise ValueError("this is a folder, not a file" if path.is_dir() else "this is not a regular file")
    try:
        start = first_bytes(path, 8)
        if not start:
            raise ValueError("the file is empty")
        if re.match(rb"FCS\d\.\d", start) or path.name.lower().endswith((".fcs", ".fcs.gz")):
            return read_fcs(path)
        for magic, kind in _OTHER_FORMATS.items():
            if start.startswith(magic):
                raise ValueError(f"this is {kind}; the formats read are text tables and FCS")

        from clcluster.io.delimited import read_delimited  # FCS needs no pyarrow

        return read_delimited(path, expression)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"the gzip data is damaged or cut short ({error})") from None


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Put the file's name in front of any ValueError's message."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None
