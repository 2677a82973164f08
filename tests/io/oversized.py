"""Small files that claim, or inflate to, more than memory holds."""

import gzip
import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from tests.io.fcs_files import fcs_bytes
from tests.io.fuzz import ROWS, attempt, cap_memory
from tests.io.table_files import members, written, xlsx_bytes, zip_bytes

HUGE = 1 << 33


def npy_header(shape, dtype="<f8"):
    description = {"descr": dtype, "fortran_order": False, "shape": shape}
    return written(lambda file: np.lib.format.write_array_header_1_0(file, description))


def inflating(start, unit):
    """A gzip file may have many members, so one small piece of work makes gigabytes."""
    return gzip.compress(start) + gzip.compress(unit * ((1 << 22) // len(unit))) * (HUGE >> 22)


def workbook(part, old, new):
    parts = members(xlsx_bytes(Data=ROWS))
    parts.setdefault("xl/sharedStrings.xml", b'<sst uniqueCount="1"><si><t>a</t></si></sst>')
    assert old in parts[part]
    return zip_bytes(parts | {part: parts[part].replace(old, new)})


def constant_parquet():
    """Run lengths store a million equal values in a few bytes."""
    group = pa.table({"x": np.zeros(1 << 20, np.int8)})
    with pyarrow.parquet.ParquetWriter(file := io.BytesIO(), group.schema) as writer:
        writer.write_table(group)
    metadata, one = (pyarrow.parquet.read_metadata(io.BytesIO(file.getvalue())) for _ in range(2))
    for _ in range(1000):
        metadata.append_row_groups(one)
    return written(lambda out: (out.write(file.getvalue()), metadata.write_metadata_file(out)))


def files():
    """Each is a name, a pattern in its refusal, a start, and a number of zero bytes that follow and take no disk."""
    large, inflates, sheet = "memory", "inflates over", "xl/worksheets/sheet1.xml"
    gzipped = f"{inflates}|the gzip data would take"  # by how far Python's gzip reads ahead
    one_event = partial(fcs_bytes, [[1, 2]], header_offsets=lambda *_: (0, 0))
    yield "fcs, $TOT", "cut short", one_event(keywords={"$TOT": HUGE // 8}, end_shift=HUGE - 8), 0
    yield "fcs, $PAR", "P3B is missing", one_event(keywords={"$PAR": 10**17}), 0
    yield "fcs, events", large, one_event(keywords={"$TOT": HUGE // 8}, end_shift=HUGE - 8), HUGE
    yield "fcs, keywords", "its keywords take", one_event(raw_text=b"a/b/" * 3_000_000), 0
    yield "fcs, gzip", gzipped, inflating(one_event(), b"\0"), 0
    yield "npy, shape", "cut short", npy_header((10**12, 10**12)) + bytes(64), 0
    yield "npy, header", "header is damaged", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", 0
    yield "npy, integers", large, npy_header((1 << 26, 8), "|u1"), 1 << 29
    yield "npy, gzip", gzipped, inflating(npy_header((HUGE // 8, 1)), b"\0"), 0
    yield "npz", inflates, zip_bytes({"X.npy": npy_header((1 << 22, 1)) + bytes(1 << 25)}), 0
    yield "csv, rows", large, b"x,y\n" + b"1,2\n" * (1 << 20), HUGE
    yield "csv, one line", "characters long", b"x", HUGE
    yield "csv, fields", "fields", b"1," * 10_000_000, 0
    yield "csv, gzip", gzipped, inflating(b"x,y\n", b"1,2\n"), 0
    yield "csv, gzip of blank lines", large, inflating(b"x,y\n", b" " * 99 + b"\n"), 0
    yield "csv, gzip of one line", f"{gzipped}|characters long", inflating(b"x,y\n1,", b"2"), 0
    yield "gct", "no rows", b"#1.3\n1\t1\t1\t99999999999999\nid\ta\tb\ng\t1\t2\n", 0
    attributes = "".join(f"@attribute a{n} real\n" for n in range(20_000))
    yield "arff, sparse", large, f"@relation r\n{attributes}@data\n".encode() + b"{}\n" * 100_000, 0
    yield "parquet", large, constant_parquet(), 0
    yield "xlsx, far cell", "scattered", workbook(sheet, b'r="D13"', b'r="XFD1048576"'), 0
    yield "xlsx, strings", "Table of 12 rows", workbook("xl/sharedStrings.xml", b'eCount="', b'eCount="99999999999'), 0
    yield "xlsx, padding", inflates, workbook(sheet, b"<sheetData>", b"<sheetData>" + b" " * (1 << 25)), 0


def refusals():
    """Caps this process's memory. Yields each file's name, the refusal expected, and the outcome."""
    cap_memory()
    with tempfile.TemporaryDirectory() as folder:
        for name, expected, start, n_zeros in files():
            with (path := Path(folder, "input")).open("wb") as file:
                file.truncate(file.write(start) + n_zeros)
            yield name, expected, str(attempt(path)[0])
