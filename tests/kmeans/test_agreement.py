"""KMeans beside scikit-learn's, and beside plain double precision where that is not exact enough."""

import inspect

import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import clcluster
from clcluster import KMeans
from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.runtime import force_profile
from tests.kmeans.reference import assert_as_scikit_learns
from tests.reference import BIG_GPU, blobs

X = blobs(3000, 3, 5)
WEIGHTS = np.random.default_rng(0).exponential(size=len(X)) ** 3


@pytest.mark.doubles
@pytest.mark.parametrize("tol", [1e-2, 1e-4, 0])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("k", [1, 7, 400])
def test_the_same_start_gives_the_same_fit(k, weights, tol):
    assert_as_scikit_learns(X, X[:k], 1e-10, weights, tol=tol)


@pytest.mark.doubles
@pytest.mark.parametrize("n_features", [8, 19, 40])
def test_rows_of_a_vector_or_more(n_features):
    rows = blobs(4000, n_features, 6)
    assert_as_scikit_learns(rows, rows[:150], 1e-10, np.resize(WEIGHTS, 4000), max_iter=5)


@pytest.mark.doubles
@pytest.mark.filterwarnings("ignore:The memory limit")
@pytest.mark.parametrize("memory_limit", [None, 100_000], ids=["resident", "streamed"])
def test_an_empty_cluster_takes_the_farthest_row(memory_limit):
    with clcluster.context(memory_limit=memory_limit):
        assert_as_scikit_learns(X, np.vstack([X[:4], np.full(3, 1e3)]), 1e-10, WEIGHTS, tol=0)


def test_several_empty_clusters_take_the_farthest_rows_that_have_weight():
    weights = np.ones(len(X))
    farthest = cdist(X, X[:2]).min(axis=1).argsort()[::-1]
    weights[farthest[0]] = 0
    model = KMeans(11, init=np.vstack([X[:2], np.full((9, 3), 1e3)]), max_iter=1).fit(X, sample_weight=weights)
    assert_allclose(model.cluster_centers_[2:], X[farthest[1:10]], rtol=1e-6)


def test_too_few_distinct_rows_are_said():
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(3\) found smaller than n_clusters \(5\)"):
        model = KMeans(5, random_state=0).fit(np.float32(X[np.arange(2000) % 3]))
    assert (model.inertia_, len(set(model.labels_))) == (0, 3)


@pytest.mark.parametrize(
    "profile",
    [{}, pytest.param(BIG_GPU | {"tensor_cores": "simulated sm_90"}, marks=pytest.mark.thorough)],
    ids=["own", "matrix units"],
)
@pytest.mark.parametrize("scales", [1, np.logspace(-3, 4, 20)], ids=["far groups", "and unequal columns"])
def test_single_precision_holds_on_badly_scaled_rows(profile, scales, force):
    force(NearestHeuristics, approximate_min_work=0, approximate_min_rows_per_compute_unit=0)
    rng = np.random.default_rng(0)
    rows = np.float32((rng.normal(size=(1500, 20)) + 2e3 * rng.integers(3, size=(1500, 1))) * scales)
    labels = cdist(rows, rows[:260]).argmin(axis=1)
    with force_profile(**profile):
        model = KMeans(260, init=rows[:260], max_iter=1).fit(rows)
    assert_allclose(
        model.cluster_centers_, [rows[labels == k].mean(0, float) for k in range(260)], 3e-7, 1e-6 * np.max(scales)
    )
    nearest = cdist(rows, model.cluster_centers_)
    assert_allclose(nearest[np.arange(1500), model.labels_], nearest.min(axis=1), rtol=1e-5)
    assert model.inertia_ == pytest.approx(np.square(nearest.min(axis=1)).sum(), rel=1e-5)


def test_an_offset_costs_single_precision_no_digits():
    near, far = (KMeans(5, init=X[:5] + by, precision="single").fit(X + by) for by in (0, 1.7e9))
    assert_array_equal(far.labels_, near.labels_)
    assert_allclose(far.cluster_centers_ - 1.7e9, near.cluster_centers_, atol=1e-5)
    assert_array_equal(far.predict(X + 1.7e9), far.labels_)


def test_more_starts_are_no_worse_and_a_seed_repeats():
    one, again, ten = (KMeans(9, init="random", n_init=n, max_iter=2, random_state=1).fit(X) for n in (1, 1, 10))
    assert_array_equal(again.cluster_centers_, one.cluster_centers_)
    assert ten.inertia_ < one.inertia_
    assert ten.score(X) == pytest.approx(-ten.inertia_)
    assert_allclose(ten.transform(X), cdist(X, ten.cluster_centers_), atol=1e-5)


def test_metaclusters_join_the_centres_of_a_group():
    groups = np.arange(900) % 3
    model = KMeans(12, random_state=0).fit(X[:900] / 10 + 30 * np.eye(3)[groups])
    assert len(set(zip(groups, model.metacluster(3, model.labels_), strict=True))) == 3


def test_a_terminal_gets_a_progress_bar_and_no_lines(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    KMeans(3, verbose=1).fit(X)
    out, err = capsys.readouterr()
    assert (out, "Iterating" in err) == ("", True)


def test_a_model_too_large_is_refused_at_once():
    with pytest.raises(ValueError, match="Clusters x features comes to"):
        KMeans(1 << 20).fit(np.broadcast_to(np.float32(0), (1 << 20, 1024)))


def test_takes_every_argument_of_scikit_learns_with_its_default():
    ours, theirs = (inspect.signature(kind).parameters for kind in (KMeans, sklearn.cluster.KMeans))
    assert [(one.name, one.default, one.kind) for one in list(ours.values())[: len(theirs)]] == [
        (one.name, one.default, one.kind) for one in theirs.values()
    ]


def expected_failures(_):
    reason = "the seeds are drawn by the rows' order; scikit-learn's own class fails this too"
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}


@pytest.mark.doubles
@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([KMeans(), KMeans(2, n_init=2, max_iter=5)], expected_failed_checks=expected_failures)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.thorough
@pytest.mark.parametrize(("n_rows", "n_features", "k"), [(70_000, 3, 65_536), (1500, 4096, 300)])
def test_the_stated_extremes(n_rows, n_features, k):
    rows = np.random.default_rng(0).standard_normal((n_rows, n_features), np.float32)
    rows[k:] = np.resize(rows[:k], rows[k:].shape) + rows[k:] / 1e4
    model, own = KMeans(k, init=rows[:k], max_iter=1).fit(rows), np.arange(n_rows) % k
    assert_array_equal(model.labels_, own)
    sums = np.zeros((k, n_features))
    np.add.at(sums, own, rows)
    assert_allclose(model.cluster_centers_, sums / np.bincount(own)[:, None], atol=1e-5)
