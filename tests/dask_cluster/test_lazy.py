"""Lazy results: on the cluster, and under Dask's threads."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

from clcluster import RBM, SOM, BernoulliRBM, MeanShift, MixtureSearch, sssim
from clcluster.shards.heuristics import ShardHeuristics
from tests.fits import FIXED_ITERATIONS, assert_same_fit, blobs, mixture

pytestmark = [FIXED_ITERATIONS, pytest.mark.thorough]

X = blobs(1200, np.float64)
CHUNKS = ((500, 0, 1, 699), (2, 1))
METHODS = {
    "mixture": (mixture, ["predict", "predict_proba", "score_samples"]),
    "search": (lambda: MixtureSearch(3, 2, estimator=mixture()), ["predict", "predict_proba"]),
    "som": (lambda: SOM((3, 4), n_epochs=2), ["predict", "transform"]),
    "mean shift": (lambda: MeanShift(bandwidth=2), ["predict"]),
    "rbm": (lambda: RBM(5, visible="gaussian", n_iter=1), ["transform", "reconstruct", "free_energy"]),
    "bernoulli": (lambda: BernoulliRBM(5, n_iter=0), ["transform"]),
}


def explosive(values=X):
    return da.from_array(values, CHUNKS).map_blocks(lambda chunk: 1 // 0, meta=values[:0])


@pytest.mark.parametrize("name", METHODS)
def test_results_are_lazy_and_the_same(client, name):
    make, methods = METHODS[name]
    model = make().fit(X)
    for method in (getattr(model, method) for method in methods):
        expected, lazy = method(X), method(da.from_array(X, CHUNKS))
        assert isinstance(method(explosive()), da.Array)
        assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
        assert_allclose(lazy.compute(), expected, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_without_a_cluster_the_threads_compute(dtype):
    values = (10 * X).astype(dtype)
    model = mixture().fit(da.from_array(values, CHUNKS))
    assert_same_fit(model, mixture().fit(values))
    lazy, expected = model.predict_proba(da.from_array(values, CHUNKS)), model.predict_proba(values)
    assert lazy.dtype == lazy.compute().dtype == expected.dtype
    assert_allclose(lazy.compute(), expected, atol=1e-6)


def test_a_later_fit_does_not_change_a_lazy_result():
    model = SOM((3, 4), n_epochs=2, n_maps=2, random_state=0).fit(X)
    lazy, expected = model.predict(da.from_array(X, CHUNKS), map=1), model.predict(X, map=1)
    model.codebooks_[:] = 0
    model.fit(-X)
    assert_array_equal(lazy.compute(), expected)


def test_mistakes_are_refused_before_anything_is_computed():
    with pytest.raises(NotFittedError):
        mixture().predict(explosive())
    with pytest.raises(ValueError, match="X has 2 features"):
        mixture().fit(X).predict(explosive()[:, :2])
    with pytest.raises(ValueError, match="2D array"):
        mixture().fit(X).predict(explosive()[:, 0])
    with pytest.raises(ValueError, match="X has 3 conditions"):
        sssim(explosive(), np.ones((2, 4)))


def test_a_dataframes_names_are_checked():
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model, lazy = mixture().fit(frame), dd.from_pandas(frame, npartitions=3)
    assert_array_equal(model.predict(lazy).compute(), model.predict(frame))
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(lazy[["b", "a", "c"]])


def test_a_chunks_errors_and_warnings_say_where_it_begins(client):
    values = X.copy()
    values[600] = np.nan
    with pytest.raises(ValueError, match=r"Counting from row 501 of X: .* NaN, first in row 99"):
        mixture().fit(X).predict(da.from_array(values, CHUNKS)).compute()
    with pytest.warns(UserWarning, match=r"Counting from row 501 of X: .* first row 99"):
        SOM((3, 4), n_epochs=1).fit(X).predict(da.from_array(values, CHUNKS)).compute(scheduler="sync")


def test_wide_results_come_in_smaller_chunks(force):
    force(ShardHeuristics, lazy_chunk_bytes=12 * 8 * 300)
    model = SOM((3, 4), n_epochs=1).fit(X)
    lazy = model.transform(da.from_array(X, CHUNKS))
    assert max(lazy.chunks[0]) == 300
    assert_array_equal(lazy.compute(), model.transform(X))


def test_sssim_is_lazy_and_the_same(client, force):
    force(ShardHeuristics, lazy_chunk_bytes=4 * 70**2)
    genes, others = np.split(np.random.default_rng(0).normal(size=(130, 6)).astype(np.float32), [100])
    lazy = sssim(da.from_array(genes, ((90, 10), 3)), reference="rms")
    assert (lazy.chunks, lazy.dtype) == (((70, 20, 10),) * 2, np.float32)
    assert_allclose(lazy.compute(), sssim(genes, reference="rms"), rtol=0, atol=1e-6)
    assert_allclose(sssim(others, da.from_array(genes, 40)).compute(), sssim(others, genes), rtol=0, atol=1e-6)
    assert isinstance(sssim(explosive()), da.Array)


def test_sssim_speaks_once_of_each_chunk_and_reads_it_once():
    genes, read = np.random.default_rng(0).normal(size=(60, 6)).astype(np.float32), []
    genes[45] = 1
    lazy = da.from_array(genes, (20, 6)).map_blocks(lambda chunk: read.append(1) or chunk, meta=genes[:0])
    with pytest.warns(UserWarning, match="Counting from row 40 of X: The score is undefined for 1 of 20") as caught:
        scores = sssim(lazy[lazy[:, 0] < 99], undefined=-1).compute(scheduler="sync")
    assert (len(caught), len(read), set(scores[45])) == (1, 3, {-1})
    genes[45] = np.nan
    with pytest.raises(ValueError, match=r"^Counting from row 40 of X: The gene in row 5 of X has a missing"):
        sssim(da.from_array(genes, (20, 6))).compute()
