import inspect

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import cluster

from clcluster import MeanShift, context, estimate_bandwidth
from clcluster.meanshift import bandwidth
from tests.meanshift.reference import blobs


@pytest.mark.parametrize("n_features", [1, 3, 40])
@pytest.mark.parametrize(
    "settings",
    [{}, {"quantile": 0.01}, {"quantile": 1}, {"n_samples": 101, "random_state": 4}, {"n_samples": 9999}],
    ids=str,
)
def test_as_scikit_learn(n_features, settings):
    X = blobs(333, n_features)
    assert estimate_bandwidth(X, **settings) == pytest.approx(cluster.estimate_bandwidth(X, **settings), rel=1e-12)


def test_takes_every_argument_of_scikit_learns_with_its_default():
    ours, theirs = (inspect.signature(f).parameters for f in (estimate_bandwidth, cluster.estimate_bandwidth))
    for name, parameter in theirs.items():
        assert (ours[name].default, ours[name].kind) == (parameter.default, parameter.kind)


def test_a_row_is_its_own_nearest():
    assert estimate_bandwidth(blobs(6, 2)) == estimate_bandwidth(blobs(50, 2), quantile=0) == 0
    assert estimate_bandwidth([[0], [1], [3], [7], [7], [8], [20]]) == pytest.approx((1 + 1 + 2 + 1 + 12) / 7)


def test_single_precision_far_from_the_origin():
    X = (blobs(400, 40) * 30 + 200_000).astype(np.float32)
    assert estimate_bandwidth(X) == pytest.approx(np.sort(cdist(X, X))[:, 119].mean(), rel=1e-6)


def test_over_30_000_rows_are_sampled_as_scikit_learn_would(monkeypatch):
    samples = []

    def distances(work, table, counts, rank):  # the true ones take seconds
        samples.append(table.values)
        return np.ones(table.n_rows)

    monkeypatch.setattr(bandwidth, "_kth_squared_distances", distances)
    X = blobs(30_001, 2)
    estimate_bandwidth(X)
    MeanShift(seeds=X[:1]).fit(X)
    estimate_bandwidth(X[:30_000])
    estimate_bandwidth(X, n_samples=30_001)
    shuffled = X[np.random.RandomState(0).permutation(30_001)]
    for sample, expected in zip(samples, [shuffled[:30_000], shuffled[:30_000], X[:30_000], shuffled], strict=True):
        np.testing.assert_array_equal(sample, expected)


@pytest.mark.thorough
def test_the_estimate_of_a_large_table_is_that_of_its_sample():
    X = blobs(40_000, 1)
    sample, k = np.sort(X[np.random.RandomState(0).permutation(len(X))[:30_000], 0]), 9000
    # On a line, a row's k nearest are k rows in a run, so the k-th is the further end of the best run.
    expected = np.mean([np.maximum(x - sample[: 1 - k], sample[k - 1 :] - x).min() for x in sample])
    assert estimate_bandwidth(X) == pytest.approx(expected, rel=1e-12)


def test_little_memory_changes_nothing():
    X = blobs(700, 2)
    with context(memory_limit=1 << 20):
        limited = estimate_bandwidth(X)
    assert limited == estimate_bandwidth(X)


def test_whole_weights_are_repeated_rows():
    X, weights = blobs(90, 2), np.arange(90) % 7
    expected = cluster.estimate_bandwidth(X.repeat(weights, axis=0))
    assert estimate_bandwidth(X, sample_weight=weights) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("scale", [1e-200, 1e-2, 1e200])
def test_other_weights_count_by_their_shares(scale):
    X, weights = blobs(90, 2), np.random.default_rng(0).random(90)
    distances = cdist(X, X)
    reached = (weights[distances.argsort()].cumsum(axis=1) >= 0.3 * weights.sum()).argmax(axis=1)
    expected = np.average(np.sort(distances)[range(90), reached], weights=weights)
    assert estimate_bandwidth(X, sample_weight=weights * scale) == pytest.approx(expected, rel=1e-12)


def test_refusals():
    X = blobs(300, 2)
    with pytest.raises(ValueError, match="'quantile' parameter of estimate_bandwidth"):
        estimate_bandwidth(X, quantile=1.5)
    for tiny in X * 1e-25, X * [1e-25, 0] + [0, 1]:
        with pytest.raises(ValueError, match=r"widest column, \S+e-2\d, is too small to square in float32"):
            estimate_bandwidth(tiny, precision="single")
    X[123, 1] = np.nan
    for n_samples in None, 5:
        with pytest.raises(ValueError, match="NaN, first in row 123, column 1"):
            estimate_bandwidth(X, n_samples=n_samples)


def test_no_seed_follows_numpys_own(monkeypatch):
    X = np.random.default_rng(0).normal(size=(300, 2))
    monkeypatch.setattr(np.random.mtrand, "_rand", np.random.RandomState(7))
    assert estimate_bandwidth(X, n_samples=50, random_state=None) == estimate_bandwidth(X, n_samples=50, random_state=7)
