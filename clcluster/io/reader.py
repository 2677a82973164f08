"""Tells a file's format from its content, and hands it to that format's reader."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from clcluster.io.fcs import is_fcs, read_fcs
from clcluster.io.hints import NO_HINTS, Hints
from clcluster.io.records import decoded
from clcluster.io.source import Source, open_source
from clcluster.io.source import naming as naming
from clcluster.io.table import Table

_OTHER_FORMATS = {
    b"PK\x03\x04": "an xlsx workbook or zip archive",
    b"\xd0\xcf\x11\xe0": "an xls workbook",
    b"PAR1\x15": "a Parquet file",
    b"\x93NUMPY": "an NPY file",
    b"\x89HDF": "an HDF5 file",
}


def read_table(path: str | os.PathLike[str], **hints: Any) -> Table:
    """Read a CSV, TSV, FCS, GCT, GEO or featureCounts file, gzipped or not.

    The table has `.values` (rows x numeric columns, NaN where a value is missing), `.columns` and
    `.index` (the row names, or None). A damaged file, or a word in a column of numbers, raises a
    ValueError that names the place.
    """
    with naming(path):
        table = read_with_strays(Path(path), hints=Hints(**hints))
        table.require_numbers()
    return table


def read_with_strays(path: Path, expression: bool = False, hints: Hints = NO_HINTS) -> Table:
    """Read a file, noting words in numeric columns in `.strays`, since those columns may go unused.

    A table known to hold `expression` has more headings that mark its genes' names and annotations.
    """
    source = open_source(path)
    if is_fcs(source):
        return read_fcs(source)

    from clcluster.io.delimited import read_delimited  # FCS needs no pyarrow

    return decoded(as_text(source), hints.encoding, partial(read_delimited, expression=expression, hints=hints))


def as_text(source: Source) -> Source:
    for magic, kind in _OTHER_FORMATS.items():
        if source.start(8).startswith(magic):
            raise ValueError(f"this is {kind}; the formats read are text tables and FCS")
    return source
