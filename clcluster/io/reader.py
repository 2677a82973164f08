"""Tells a file's format from its content, and hands it to that format's reader, which is imported only then."""

import errno
import os
from pathlib import Path
from typing import Any

from clcluster.io.encoding import detect_encoding
from clcluster.io.fcs.reader import is_fcs, read_fcs
from clcluster.io.hints import NO_HINTS, Hints
from clcluster.io.limits import prepare_to_load_arrow
from clcluster.io.selection.annotations import genes_only
from clcluster.io.source import Source, naming, open_archive, open_source
from clcluster.io.table import Table
from clcluster.io.text.documents import Document, TextFile

_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_UNREAD_FORMATS = {
    (b"\xd0\xcf\x11\xe0",): "an xls workbook, or one with a password; save it as xlsx without one",
    (b"\x89HDF",): "an HDF5 file, and not text or a workbook",
    (b"ARROW1",): "a Feather file; save the table as Parquet",
    (b"RDX", b"X\n\0\0"): "R's own format; save the table with write.csv",
    (b"%%MatrixMarket",): "a Matrix Market file; save the dense table as NPY or CSV",
    (b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "compressed, but not by gzip; unpack it, or pipe it in as -",
}


def read_table(path: str | os.PathLike[str], **hints: Any) -> Table:
    """Read a text table, or an xlsx, Parquet, NPY, NPZ, h5ad, ARFF, FCS, GCT, GEO or featureCounts file.

    The format is told from the content, and any file may be gzipped.

    Parameters
    ----------
    path : str or path-like
        The file, or "-" for standard input.
    **hints
        The fields of `clcluster.io.Hints`, such as `sheet` or `decimal`, for a file that can be read in several ways.

    Returns
    -------
    Table
        Every numeric column, time and identifiers included. `default_columns` tells those from the measurements.

    Raises
    ------
    ValueError
        If the file is damaged, ambiguous or too large, or has a word among numbers. The message names the place.
    """
    given = Hints(**hints)
    with naming(path):
        table = read_unchecked(Path(path), hints=given)
        table.require_numbers()
    return table


def read_unchecked(path: Path, expression: bool = False, hints: Hints = NO_HINTS) -> Table:
    """Read a file, and only note its `invalid_cells`, since their columns may go unused.

    A table that is known to hold gene `expression` loses the rows that are no genes.
    """
    try:
        source = open_source(path)
        table = _read(source, hints)
        return genes_only(table, source.name) if expression else table
    except (MemoryError, OSError) as error:
        if isinstance(error, OSError) and error.errno != errno.ENOMEM:  # as from mapping a file
            raise
        raise ValueError("the table is too large for the free memory") from None


def open_document(source: Source, hints: Hints = NO_HINTS) -> Document:
    """A workbook's sheet, or else the text."""
    start = source.start(16)
    if start.startswith(_ZIP):
        from clcluster.io.workbook import read_sheet

        return read_sheet(source, hints)
    for magic, advice in _UNREAD_FORMATS.items():
        if start.startswith(magic):
            raise ValueError(f"this is {advice}")
    return TextFile(source, hints.encoding or detect_encoding(source.blocks()))


def _read(source: Source, hints: Hints) -> Table:
    start = source.start(8)
    if is_fcs(source):
        return read_fcs(source, hints)
    prepare_to_load_arrow()
    if start.startswith(b"PAR1\x15"):
        from clcluster.io.parquet import read_parquet

        return read_parquet(source, hints)
    if start.startswith(b"\x89HDF"):
        from clcluster.io.h5ad import read_h5ad

        return read_h5ad(source, hints)
    if start.startswith(b"\x93NUMPY") or (start.startswith(_ZIP) and _holds_arrays(source)):
        from clcluster.io.arrays import read_npy, read_npz

        return (read_npz if start.startswith(_ZIP) else read_npy)(source, hints)

    from clcluster.io.text.reader import read_document

    return read_document(open_document(source, hints), hints)


def _holds_arrays(source: Source) -> bool:
    with open_archive(source) as archive:
        return {Path(name).suffix for name in archive.namelist()} == {".npy"}
