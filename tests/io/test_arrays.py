import gzip
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

from clcluster import read_table
from clcluster.io import default_columns
from clcluster.io.heuristics import IOHeuristics
from tests.io.table_files import npy_bytes, npz_bytes, written

pytestmark = pytest.mark.filterwarnings("error")

VALUES = np.array([[1, 2, 200], [4, 5, 6]])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("stored", "dtype"),
    [("=f4", "f4"), ("=f8", "f8"), (">f8", "f8"), ("f2", "f4"), ("u1", "f4"), (">i4", "f8"), ("i8", "f8")],
)
def test_types_and_orders(read, stored, dtype, order):
    content = npy_bytes(VALUES.astype(stored, order))
    table = read(content)
    assert (table.values.tolist(), table.values.dtype) == (VALUES.tolist(), dtype)
    assert (table.columns, table.index) == (["column1", "column2", "column3"], None)
    assert isinstance(table.values, np.memmap) == stored.startswith("=")
    assert read(gzip.compress(content), "packed").values.tolist() == VALUES.tolist()


@pytest.mark.parametrize("order", "CF")
def test_integers_beyond_memory_are_mapped_as_floats(read, monkeypatch, force, order):
    monkeypatch.setattr("clcluster.io.arrays.available_memory", lambda: 0)
    force(IOHeuristics, row_block_cells=3)
    content = npy_bytes(VALUES.astype("u2", order))
    values = read(content).values
    assert (type(values), values.dtype, values.tolist()) == (np.memmap, np.float32, VALUES.tolist())
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
    with pytest.raises(ValueError, match="set TMPDIR"):
        read(content)


def test_a_vector_is_one_column(read):
    assert read(npy_bytes(np.array([1.5, 2]))).values.tolist() == [[1.5], [2]]


def test_records_have_names(read):
    records = np.array([("007", 1.5, 2), ("b", 3, 4)], [("n", "U3"), ("\u03b3", ">f4"), ("y", "i2")])
    table = read(written(lambda file: np.lib.format.write_array(file, records, version=(3, 0))))
    assert (table.values.tolist(), table.columns, table.index) == ([[1.5, 2], [3, 4]], ["\u03b3", "y"], ["007", "b"])


@pytest.mark.parametrize("is_fortran", [False, True])
def test_a_mapped_file_is_checked_without_a_copy(tmp_path, is_fortran):
    array = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, (8_000_000, 3), is_fortran)
    array[:, 0], array[-2:, 2] = np.arange(len(array)), np.nan
    tracemalloc.start()
    try:
        table = read_table(tmp_path / "x.npy")
        positions, left_out = default_columns(table)
        with pytest.raises(ValueError, match=r"row 7999999, column 'column3': the value is missing \(1 more"):
            table.take(positions).require_finite()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert left_out == [("column1", "row counter")]
    assert peak < array.nbytes / 4


def test_the_matrix_of_an_npz_file(read):
    table = read(npz_bytes(y=np.array([7, 8]), X=VALUES, scale=np.float64(2)))
    assert (table.values.tolist(), table.text("y")) == (VALUES.tolist(), ["7", "8"])
    assert table.left_out == [("y", "another array"), ("scale", "another array")]
    assert read(npz_bytes(a=VALUES, b=-VALUES), sheet="b").values.tolist() == (-VALUES).tolist()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy_bytes(VALUES)[:-1], "cut short"),
        (npy_bytes(VALUES) * 2, "more than one array"),
        (npy_bytes(VALUES).replace(b"(2, 3)", b"(1, 3)"), "damaged"),
        (npy_bytes(VALUES).replace(b"shape", b"sha'e"), "NPY header is damaged"),
        (npy_bytes(np.array([{}, 1])), "pickled"),
        (npy_bytes(np.array(["a"])), "not real numbers"),
        (npy_bytes(np.array([1j])), "not real numbers"),
        (npy_bytes(np.zeros((0, 3))), "no rows"),
        (npy_bytes(np.zeros((2, 3, 3))), r"shape \(2, 3, 3\); reshape"),
        (npz_bytes(a=VALUES, b=VALUES), "use `sheet=` with one of a, b"),
        (npz_bytes(data=[1.0], indices=[0], format="csr", shape=[1, 1]), "sparse matrix"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)
