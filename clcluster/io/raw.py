"""Reads a file of nothing but doubles, row after row."""

from pathlib import Path

import numpy as np

from clcluster.io.source import open_source
from clcluster.io.table import Table, numbered_columns

_DOUBLE = np.dtype("<f8")


def read_raw(path: Path, n_columns: int) -> Table:
    """Such a file does not say what it is, or how wide."""
    content = open_source(path).content()
    n_bytes, row_bytes = len(content), n_columns * _DOUBLE.itemsize
    if n_bytes % row_bytes:
        raise ValueError(f"{n_bytes:,} bytes are not a whole number of rows of {n_columns:,} doubles")
    values = np.frombuffer(content, _DOUBLE).reshape(-1, n_columns)
    # Any 8 bytes of text make a double, but real numbers do not spell text for long.
    start = values.reshape(-1)[:512].view(np.uint8)
    if len(start) >= 32 and (((start >= 32) & (start < 127)) | np.isin(start, (9, 10, 13))).all():
        raise ValueError("this is text, not raw doubles; leave out `raw_columns=`")
    return Table(values, numbered_columns(n_columns))
