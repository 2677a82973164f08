"""Reads NumPy's files, and files of raw doubles. They are mapped, not read, so they may be larger than memory."""

import io
import math
import shutil
import tempfile
import tokenize
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clcluster.core.memory import available_memory
from clcluster.core.types import Floats
from clcluster.io.columnar import from_batches, plan_columns
from clcluster.io.hints import Hints
from clcluster.io.limits import check_memory
from clcluster.io.source import Source, damage, open_archive, open_source
from clcluster.io.table import LeftOut, Table, numbered_columns, row_blocks

_LONGEST_HEADER = 1 << 16
_MOST_COLUMNS = 1 << 21


class _Header(NamedTuple):
    shape: tuple[int, ...]
    is_fortran: bool
    dtype: np.dtype[Any]
    offset: int


def read_npy(source: Source, hints: Hints) -> Table:
    with source.open() as file:
        header = _header(file)
    path = source.plain_path
    return _table(_view(np.memmap(path, mode="r") if path else source.content(), header), hints)


def read_npz(source: Source, hints: Hints) -> Table:
    """The one matrix in the file. An array with a value for each of its rows may serve as known labels."""
    with open_archive(source) as archive:
        headers = {}
        for member in archive.namelist():
            with archive.open(member) as file:
                headers[member.removesuffix(".npy")] = _header(file)

        def array(name: str) -> NDArray[Any]:
            return _view(archive.read(f"{name}.npy"), headers[name])

        table = _table(array(chosen := _choose(headers, hints.sheet)), hints)
        del headers[chosen]
        labels = {
            name: pa.array(array(name).tolist())
            for name, header in headers.items()
            if header.shape == table.values.shape[:1] and header.dtype.kind in "biufU"
        }
    others = [LeftOut(name, "another array") for name in headers]
    return replace(table, left_out=[*table.left_out, *others], texts={**table.texts, **labels})


def read_raw(path: Path, n_columns: int) -> Table:
    """A file of nothing but doubles, row after row, which does not say what it is, or how wide."""
    content = open_source(path).content()
    n_bytes, row_bytes = len(content), 8 * n_columns
    if n_bytes % row_bytes:
        raise ValueError(f"{n_bytes:,} bytes are not a whole number of rows of {n_columns:,} doubles")
    values = np.frombuffer(content, "<f8").reshape(-1, n_columns)
    # Any 8 bytes of text make a double, but real numbers do not spell text for long.
    start = values.reshape(-1)[:512].view(np.uint8)
    if len(start) >= 32 and (((start >= 32) & (start < 127)) | np.isin(start, (9, 10, 13))).all():
        raise ValueError("this is text, not raw doubles; leave out `raw_columns=`")
    return Table(values, numbered_columns(n_columns))


def _choose(headers: dict[str, _Header], wanted: str | None) -> str:
    if wanted is not None and wanted in headers:
        return wanted
    matrices = [name for name, header in headers.items() if len(header.shape) > 1 or len(headers) == 1]
    if wanted is None and len(matrices) == 1:
        return matrices[0]
    if {"format", "data", "shape"} <= set(headers):
        raise ValueError("this is a sparse matrix of SciPy's; save its toarray() with numpy.save")
    problem = "it is not clear which array is the table" if wanted is None else f"no array is named {wanted!r}"
    raise ValueError(f"{problem}; use `sheet=` with one of {', '.join(headers)}")


def _header(file: IO[bytes]) -> _Header:
    start = io.BytesIO(file.read(_LONGEST_HEADER))
    faults = (ValueError, SyntaxError, TypeError, IndexError, RecursionError, tokenize.TokenError)
    with damage("NPY header", *faults):
        version = np.lib.format.read_magic(start)
        if version not in ((1, 0), (2, 0), (3, 0)):
            raise ValueError(f"version {version[0]}.{version[1]}")
        read = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
        shape, is_fortran, dtype = read(start, _LONGEST_HEADER)
        if version == (3, 0) and dtype.names:  # the same as 2.0, but in UTF-8
            dtype.names = tuple(name.encode("latin-1").decode() for name in dtype.names)
    return _Header(shape, is_fortran, dtype, start.tell())


def _view(content: bytes | NDArray[np.uint8], header: _Header) -> NDArray[Any]:
    if header.dtype.hasobject:
        raise ValueError("the array holds pickled Python objects, which are never loaded; save it as floats")
    if not header.shape or min(header.shape) < 1 or not header.dtype.itemsize:
        raise ValueError(f"an array of shape {header.shape} has no rows of numbers")
    stored = (np.frombuffer(content, np.uint8) if isinstance(content, bytes) else content)[header.offset :]
    if (needed := math.prod(header.shape) * header.dtype.itemsize) != len(stored):
        fault = "cut short" if needed > len(stored) else "damaged, or holds more than one array"
        raise ValueError(f"the file is {fault}: shape {header.shape} takes {needed:,} bytes, not {len(stored):,}")
    return stored.view(header.dtype).reshape(header.shape, order="F" if header.is_fortran else "C")


def _table(array: NDArray[Any], hints: Hints) -> Table:
    if array.dtype.names and array.ndim == 1:
        return _from_records(array, hints)
    if array.dtype.kind not in "biuf":
        raise ValueError(f"the array holds {array.dtype}, not real numbers")
    if array.ndim > 2 or array[0].size > _MOST_COLUMNS:
        raise ValueError(f"the array has shape {array.shape}; reshape it to rows x features")
    values = array.reshape(len(array), -1)
    return Table(as_floats(values), numbered_columns(values.shape[1]))


def as_floats(values: Any) -> Floats:
    """Of an array or a CSR matrix. What would crowd the memory is mapped from a temporary file."""
    if isinstance(values, np.ndarray) and values.dtype in (np.float32, np.float64):
        return values
    dtype = np.dtype(np.float32 if np.can_cast(values.dtype, np.float32) else np.float64)
    n_bytes = math.prod(values.shape) * dtype.itemsize
    if n_bytes <= available_memory() // 2:
        return _dense(values, dtype)
    if n_bytes > shutil.disk_usage(folder := tempfile.gettempdir()).free:
        raise ValueError(
            f"the array as floats would take {n_bytes / 1e9:,.1f} GB, too much for the memory and for {folder}; "
            "set TMPDIR to a folder with room, or save it as float32"
        )
    with tempfile.TemporaryFile() as file:
        for rows in row_blocks(values):
            file.write(_dense(values[rows], dtype).data)
        file.flush()
        return np.memmap(file, dtype, "r", shape=values.shape)


def _dense(values: Any, dtype: np.dtype[Any]) -> Floats:
    return np.asarray(values if isinstance(values, np.ndarray) else values.astype(dtype).toarray(), dtype, order="C")


def _from_records(records: NDArray[Any], hints: Hints) -> Table:
    names = list(records.dtype.names or ())
    check_memory(2 * records.nbytes, "the array")
    with damage("array of records", pa.ArrowException, UnicodeError):
        native = records.astype(records.dtype.newbyteorder("="))
        fields = pa.table([pa.array(native[name]) for name in names], names)
        return from_batches(fields.schema, plan_columns(fields.schema, hints), fields.to_batches(), len(records))
