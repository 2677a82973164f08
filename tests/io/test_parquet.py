import datetime
import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from clcluster.io import Hints, default_columns
from clcluster.io.columnar import plan_columns
from clcluster.io.heuristics import IOHeuristics
from tests.io.table_files import parquet_bytes

pytestmark = pytest.mark.filterwarnings("error")

COLUMNS = {
    "kind": pa.array(["u", "v"]).dictionary_encode(),
    "x": pa.array([1.5, None], pa.float32()),
    "cell_id": ["007", None],
    "count": pa.array([3, 2**60], pa.int64()),
    "price": [Decimal("0.25"), Decimal("1.50")],
    "ok": [True, False],
    "day": [datetime.date(2024, 1, 2)] * 2,
    "path": [[1.0], [2.0, 3.0]],
    "none": pa.nulls(2),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_columns_go_by_their_types(read, pack):
    table = read(pack(parquet_bytes(COLUMNS, row_group_size=1)))
    np.testing.assert_array_equal(table.values, [[1.5, 3, 0.25], [np.nan, 2.0**60, 1.5]])
    assert (table.columns, table.index, table.index_name) == (["x", "count", "price"], ["007", ""], "cell_id")
    reasons = ["text", "row names", "true or false", "date or time", "nested", "empty"]
    assert table.left_out == list(zip(["kind", "cell_id", "ok", "day", "path", "none"], reasons, strict=True))
    assert (table.text("kind"), table.text("ok")) == (["u", "v"], ["True", "False"])


def test_the_schema_alone_gives_the_plan():
    plan = plan_columns(pa.schema({"who": pa.string(), "x": pa.float32(), "y": pa.float16()}), Hints())
    assert plan == ([1, 2], 0, {0: "row names"}, np.float32)


@pytest.mark.parametrize(
    ("index", "names"),
    [
        (None, None),
        (pd.Index([9, 4, 7]), ["9", "4", "7"]),
        (pd.Index([*"abc"], name="w"), [*"abc"]),
        (pd.RangeIndex(101, 107, 2), ["101", "103", "105"]),
        (pd.interval_range(0, 3), None),
    ],
)
def test_the_index_of_pandas_is_no_measurement(read, index, names):
    table = read(pd.DataFrame({"x": [1.5, 2, 3]}, index).to_parquet())
    assert (table.values.tolist(), table.columns, table.index) == ([[1.5], [2], [3]], ["x"], names)


def test_numbers_may_name_the_rows(read):
    content = parquet_bytes({"x": [1.5, 2], "id": [7, 9]})
    table = read(content)
    assert (table.index, default_columns(table)) == (["7", "9"], ([0], [("id", "identifier")]))
    assert read(content, row_names="none").index is None
    assert read(content, row_names="x").columns == ["id"]


def test_many_batches_keep_their_order_and_precision(read, force):
    force(IOHeuristics, parquet_batch_cells=3000)
    values = np.random.default_rng(0).random((5000, 2), np.float32)
    table = read(parquet_bytes({"a": values[:, 0], "b": values[:, 1]}, row_group_size=1700))
    assert np.array_equal(table.values, values)
    assert table.values.dtype == np.float32


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (parquet_bytes({"x": [1.5]})[:-5], "Parquet file is damaged or cut short"),
        (parquet_bytes({"x": pa.array([], pa.float64())}), "no rows"),
        (parquet_bytes({"x": ["a"]}), "no column holds numbers"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)
