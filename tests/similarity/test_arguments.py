"""What goes in and comes out: kinds of array, names, warnings and refusals."""

import tracemalloc

import numpy as np
import pandas as pd
import pyopencl as cl
import pyopencl.array as cl_array
import pytest

from clcluster import context, sssim, sssim_edges, sssim_neighbors
from clcluster.runtime.session import last_peak_bytes
from tests.similarity.reference import assert_edges_of, assert_neighbors_of

pytestmark = pytest.mark.filterwarnings("error")

X = np.random.default_rng(0).integers(1000, size=(37, 6)).astype(np.float32)
EVERY_FUNCTION = pytest.mark.parametrize(
    "function",
    [sssim, lambda X, **more: sssim_edges(X, 0.5, **more), lambda X, **more: sssim_neighbors(X, 2, **more)],
    ids=["matrix", "edges", "neighbors"],
)


def frame(values):
    return pd.DataFrame(values, [f"g{row}" for row in range(len(values))], list("abcdef"))


def test_names_reach_the_results():
    named, dense = frame(X), sssim(X)
    pd.testing.assert_frame_equal(sssim(named), pd.DataFrame(dense, named.index, named.index))
    pd.testing.assert_frame_equal(sssim(named, named[3:5]), pd.DataFrame(dense[:, 3:5], named.index, ["g3", "g4"]))
    pd.testing.assert_frame_equal(sssim(X, named), pd.DataFrame(dense, columns=named.index))
    assert sssim_edges(named, 0.7).genes.equals(named.index)
    assert sssim_edges(X, 0.7).genes is None
    for labelled, plain in zip(sssim_neighbors(named, 3), sssim_neighbors(X, 3), strict=True):
        pd.testing.assert_frame_equal(labelled, pd.DataFrame(plain, named.index))


@pytest.mark.parametrize(
    "given",
    [
        X.astype(np.uint16),
        X.astype(">f4"),
        np.asfortranarray(X),
        X[::-1].repeat(2, axis=1)[::-1, ::2],
        X.astype(int) + 2**40,
    ],
    ids=["unsigned", "big-endian", "by columns", "strided", "large integers"],
)
def test_any_layout_gives_the_same_bits(given):
    before = given.copy()
    np.testing.assert_array_equal(sssim(given), sssim(X), strict=True)
    np.testing.assert_array_equal(given, before)


def test_one_gene():
    assert sssim(X[:1]).tolist() == [[1]]
    assert sssim_edges(X[:1], 0).nnz == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_a_memmap_larger_than_the_device(tmp_path, dtype):
    many = np.random.default_rng(0).normal(size=(1500, 6)).astype(np.float32)
    out = np.lib.format.open_memmap(tmp_path / "scores.npy", "w+", dtype, (1500, 1500))
    expected = sssim(many).astype(dtype)
    tracemalloc.start()
    with context(memory_limit=2 << 20):
        assert sssim(many, out=out) is out
    host_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert max(last_peak_bytes(), host_bytes) < 2 << 20 < out.nbytes
    np.testing.assert_array_equal(np.load(tmp_path / "scores.npy"), expected)


def test_arrays_on_the_device(queue):
    dense, there = sssim(X), cl_array.to_device(queue, X)
    guarded = cl_array.to_device(queue, np.full((len(X) + 2, len(X)), -1, np.float32))
    out = guarded[1:-1]
    assert sssim(there, out=out) is out
    np.testing.assert_array_equal(guarded.get(), np.pad(dense, [(1, 1), (0, 0)], constant_values=-1))
    np.testing.assert_array_equal(sssim(X, there[5:9]), dense[:, 5:9])
    assert_edges_of(dense, 0.6, sssim_edges(there, 0.6))
    assert_neighbors_of(dense, 3, sssim_neighbors(there, 3))
    with pytest.raises(ValueError, match="float32, but the scores are float64"):
        sssim(there, out=out, precision="double")
    with pytest.raises(ValueError, match="C-contiguous"):
        sssim(there, out=out.T)
    elsewhere = cl.Context([queue.device])
    with pytest.raises(ValueError, match="one context"):
        sssim(there, cl_array.to_device(cl.CommandQueue(elsewhere), X))


@EVERY_FUNCTION
@pytest.mark.parametrize("reference", ["first", "rms"])
def test_one_warning_counts_the_constant_genes(function, reference):
    odd = X.copy()
    odd[3], odd[5:7, :2] = 4, 0
    with pytest.warns(UserWarning, match="1 of 37 genes, which are constant") as caught:
        function(odd, reference=reference)
    assert [warning.filename for warning in caught] == [__file__]


@EVERY_FUNCTION
def test_a_missing_value_names_its_gene(function):
    holed = X.copy()
    holed[[4, 30], [5, 0]] = np.nan
    with pytest.raises(ValueError, match=r"gene 'g4' \(row 4\) of X has a missing value.*1 more.*missing='skip'"):
        function(frame(holed))
    with pytest.raises(ValueError, match="gene in row 4 of X"):
        function(holed)


def test_skipped_genes_are_undefined_and_disturb_no_others():
    holed, expected = frame(X).astype("Float32"), sssim(X)
    holed.iloc[4, 5], expected[4], expected[:, 4] = pd.NA, -7, -7
    np.testing.assert_array_equal(sssim(holed, missing="skip", undefined=-7, precision="single"), expected)


def test_a_refusal_leaves_out_as_it_was():
    out = np.full((37, 1), -1, np.float32)
    with pytest.raises(ValueError, match="gene in row 0 of Y"):
        sssim(X, np.full((1, 6), np.nan, np.float32), out)
    assert (out == -1).all()


def test_a_matrix_beyond_memory_is_refused(monkeypatch):
    monkeypatch.setattr("clcluster.core.memory.available_memory", lambda: 10**9)
    with pytest.raises(MemoryError, match=r"37,000 x 37,000 scores need 5\.5 GB.*memmap"):
        sssim(np.tile(X, (1000, 1)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sssim(X[:, :2]), "at least 3 conditions"),
        (lambda: sssim(X[0]), "2D array"),
        (lambda: sssim(X[:0]), "0 sample"),
        (lambda: sssim(X, X[:, :5]), "X has 6 conditions .* Y has 5"),
        (lambda: sssim(frame(X), frame(X).iloc[:, ::-1]), "different orders"),
        (lambda: sssim(X, [[1, 2, -np.inf, 3, 4, 5]], missing="skip"), "In Y: .*infinity, first in row 0, column 2"),
        (lambda: sssim(X, reference="mean"), "reference must be one of 'first', 'rms'"),
        (lambda: sssim(X, missing="drop"), "missing must be one of"),
        (lambda: sssim(X, precision="half"), "precision must be one of"),
        (lambda: sssim(X, undefined=None), "undefined must be a number"),
        (lambda: sssim(X, out=[]), "out must be a NumPy array"),
        (lambda: sssim(X, out=np.empty((37, 36))), r"shape \(37, 37\)"),
        (lambda: sssim(X, out=np.empty((37, 37), int)), "must hold floats"),
        (lambda: sssim(X, out=np.broadcast_to(0.0, (37, 37))), "read-only"),
        (lambda: sssim(X[:6], out=X[:6]), "shares memory"),
        (lambda: sssim_edges(X, 90), "from 0 to 1"),
        (lambda: sssim_edges(X, np.nan), "from 0 to 1"),
        (lambda: sssim_neighbors(X, 0), "k must be"),
        (lambda: sssim_neighbors(X, 2.5), "k must be"),
        (lambda: sssim_neighbors(X, 37), "36 other genes"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
