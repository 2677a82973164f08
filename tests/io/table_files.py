"""Builds files in the binary table formats for the tests."""

import io
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def npy_bytes(array):
    return written(lambda file: np.save(file, array))


def npz_bytes(**arrays):
    return written(lambda file: np.savez_compressed(file, **arrays))


def parquet_bytes(columns, **options):
    return written(lambda file: pyarrow.parquet.write_table(pa.table(columns), file, **options))


def xlsx_bytes(hidden=(), **sheets):
    """Each sheet is a list of rows."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    return written(book.save)


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zip_bytes(contents):
    """With no time in it, so that the same contents give the same bytes."""
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in contents.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return file.getvalue()
