"""Whatever form rows come in, the kernels see their values."""

import weakref

import numpy as np
import pandas as pd
import pyopencl.array as cl_array
import pytest

from clcluster.runtime import SEGMENT, Session, force_profile
from clcluster.runtime.heuristics import RuntimeHeuristics
from clcluster.shards.heuristics import ShardHeuristics
from tests.shards.readback import on_device, shards_of

PIECE_ROWS = RuntimeHeuristics().max_piece_bytes // 12


def numbered(n_rows, n_features=3, dtype=np.float32):
    return np.arange(1, 1 + n_rows * n_features).reshape(n_rows, n_features).astype(dtype)


def assert_arrives(given, expected, dtype=np.float32):
    rows, weights = on_device(given)
    assert rows.dtype == dtype
    assert np.array_equal(rows, expected)
    assert (weights == 1).all()


def read_only(X):
    X.flags.writeable = False
    return X


def unaligned(X):
    records = np.zeros(len(X), [("flag", "u1"), ("values", X.dtype, X.shape[1])])
    records["values"] = X
    return records["values"]


LAYOUTS = {
    "C": lambda X: X,
    "F": np.asfortranarray,
    "every third row": lambda X: X[1::3],
    "every other column of F": lambda X: np.asfortranarray(X)[5:, ::2],
    "rows reversed": lambda X: X[::-1],
    "both reversed in F": lambda X: np.asfortranarray(X)[::-1, ::-1],
    "one row repeated": lambda X: np.broadcast_to(X[1], X.shape),
    "one column": lambda X: X[:, 1:2],
    "read-only": read_only,
    "unaligned": unaligned,
    "big-endian": lambda X: X.astype(">f4"),
    "DataFrame": pd.DataFrame,
}


@pytest.mark.parametrize("n_rows", [700, 100_001])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(place, layout, n_rows):
    X = LAYOUTS[layout](numbered(n_rows))
    assert_arrives(X, np.asarray(X))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    "n_rows", [1, SEGMENT - 1, SEGMENT, SEGMENT + 1, PIECE_ROWS, PIECE_ROWS + 1, 2 * PIECE_ROWS + 3]
)
def test_row_counts_round_the_limits(n_rows, order):
    X = np.asarray(numbered(n_rows), order=order)
    assert_arrives(X, X)


@pytest.mark.parametrize("n_features", [31, 32, 33, 1000])
def test_feature_counts(n_features):
    X = numbered(600, n_features)
    assert_arrives(X, X)


@pytest.mark.parametrize("given", ["?", "i1", "u1", "i2", ">u2", "i4", "u4", "i8", "u8", "f2"])
@pytest.mark.filterwarnings("ignore::clcluster.PrecisionWarning")  # negative values wrap to large unsigned ones
def test_other_types_become_single(given):
    X = (numbered(700, dtype=np.int64) % 251 - 125).astype(given)
    X = X // 2**40 if given == "u8" else X
    assert_arrives(X, X.astype(np.float32))


@pytest.mark.parametrize("given", ["<f8", ">f8", np.longdouble, object])
def test_doubles_keep_every_digit(given):
    X = numbered(700, dtype=np.float64) / 7
    assert_arrives(X.astype(given), X, np.float64)


def test_lists_and_mixed_frames():
    expected = [[1, 0.1, 1], [2, 0.2, 0]]
    assert_arrives(expected, expected, np.float64)
    frame = pd.DataFrame({"a": pd.array([1, 2], "Int64"), "b": [0.1, 0.2], "c": [True, False]})
    assert_arrives(frame, expected, np.float64)


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_memmap_is_read_where_it_lies(place, tmp_path, order):
    X = np.asarray(numbered(100_001), order=order)
    np.save(tmp_path / "rows.npy", X)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    assert_arrives(mapped, X)
    with shards_of(mapped) as shards:
        assert np.shares_memory(shards.table.values, mapped)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("view", [np.s_[:], np.s_[7:], np.s_[::2, 1:], np.s_[::-1], np.s_[-3:4:-3, ::-2]], ids=str)
def test_views_of_pyopencl_arrays(place, queue, view, order):
    X = np.asarray(numbered(100_001, 4), order=order)
    given = cl_array.to_device(queue, X)[view]
    assert_arrives(given, X[view])
    with shards_of(given) as shards:
        indices = np.array([len(given) - 1, 0, 5, 5])
        assert np.array_equal(shards.take(indices), X[view][indices])


@pytest.mark.parametrize(("given", "dtype"), [("u1", "f4"), ("i8", "f4"), ("f8", "f8")])
def test_types_of_pyopencl_arrays(queue, given, dtype):
    X = (numbered(80, dtype=np.float64) * 1.01).astype(given)
    assert_arrives(cl_array.to_device(queue, X), X, dtype)


def test_a_pyopencl_array_without_a_queue(queue):
    X = numbered(80)
    assert_arrives(cl_array.to_device(queue, X).with_queue(None), X)


def test_weights_follow_their_rows_and_have_a_mean_of_one(place):
    weights = np.arange(100_001.0)
    _, seen = on_device(numbered(len(weights)), weights * 1e60)
    np.testing.assert_allclose(seen, weights / weights.mean(), rtol=2e-7)


def test_weights_may_be_one_number_or_on_the_device(queue):
    assert on_device(numbered(2), 5)[1].tolist() == [1, 1]
    assert on_device(numbered(2), cl_array.to_device(queue, np.array([1, 3])))[1].tolist() == [0.5, 1.5]


def test_weights_too_large_to_add_up_are_scaled_too():
    assert on_device(numbered(4), [0.5e308, 1.5e308] * 2)[1].tolist() == [0.5, 1.5] * 2


def test_a_cpu_reads_plain_rows_in_place_in_pieces_and_lets_them_go(monkeypatch, force):
    lengths, borrow = [], Session.borrow
    force(ShardHeuristics, borrowed_bytes=700 * 12)
    monkeypatch.setattr(Session, "borrow", lambda self, piece: lengths.append(len(piece)) or borrow(self, piece))
    X = np.array(numbered(1500))
    with force_profile(kind="cpu"):
        assert_arrives(X, X)
        assert lengths == [700, 700, 100]
        held = weakref.ref(X)
        del X
        assert held() is None

        X = numbered(1500)
        X[1450, 1] = np.inf
        with pytest.raises(ValueError, match="infinity, first in row 1450"):
            on_device(X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("value", "named"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_a_bad_value_is_found_in_any_row_of_a_vector(dtype, value, named):
    for row in range(16, 35):
        X = np.ones((35, 40), dtype)
        X[row, row + 5] = value
        with pytest.raises(ValueError, match=f"{named}, first in row {row},"):
            on_device(X)
