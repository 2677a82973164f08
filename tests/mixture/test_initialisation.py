"""The starts, and the k-means beneath the default one."""

import numpy as np
import pytest
import sklearn.cluster
from sklearn.metrics import adjusted_rand_score

import clcluster
from clcluster import GaussianMixture
from clcluster.nearest import Lloyd, kmeans_plus_plus
from clcluster.runtime import force_profile
from clcluster.shards import CheckedTable, open_shards
from tests.reference import BIG_GPU, blobs, relative

METHODS = ["kmeans", "k-means++", "random", "random_from_data", "spaced"]
PROFILES = [pytest.param({}, id="own"), pytest.param(BIG_GPU, id="GPU")]


def start_of(X, n_components, method, sample_weight=None, **arguments):
    model = GaussianMixture(n_components, init_params=method, max_iter=0, **{"random_state": 0} | arguments)
    return model.fit(X, sample_weight=sample_weight)


@pytest.mark.parametrize("profile", PROFILES)
def test_kmeans_equals_scikit_learns_from_the_same_centres(profile):
    X = blobs(5003, 3, 11)
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(X))
    theirs = sklearn.cluster.KMeans(11, init=X[:11], n_init=1).fit(X, sample_weight=weights)
    with force_profile(**profile), open_shards(CheckedTable(X, weights), None, "auto") as shards:
        ours = Lloyd(shards, X[:11]).run(300, 1e-4 * X.var(axis=0).mean())
    assert relative(ours.centres, theirs.cluster_centers_) < 1e-10


def test_kmeans_finds_the_truly_nearest_centre_in_distant_groups():
    noise = np.random.default_rng(0).normal(size=(4000, 3))
    X = np.where(np.arange(4000)[:, None] % 2, 100 + 30 * noise, 2e5 + 1e4 * noise).astype(np.float32)
    centres = X[:10].astype(np.float64)
    labels = ((X[:, None] - centres) ** 2).sum(2).argmin(1)
    with open_shards(CheckedTable(X), None, "auto") as shards:
        moved = Lloyd(shards, centres).run(1, 0).centres
    np.testing.assert_allclose(moved, [X[labels == k].mean(0, np.float64) for k in range(10)], rtol=1e-6)


@pytest.mark.parametrize("profile", PROFILES)
def test_kmeans_plus_plus_finds_rare_distant_groups(profile):
    X = np.random.default_rng(0).normal(size=(20_000, 3)).astype(np.float32)
    X[[5, 9999, 19_999]] = 1e4 * np.eye(3)
    with force_profile(**profile):
        means = start_of(X, 4, "k-means++").means_
    assert sorted(np.round(means / 1e4).tolist()) == [[0, 0, 0], [0, 0, 1], [0, 1, 0], [1, 0, 0]]


def test_kmeans_plus_plus_draws_with_odds_of_weight_times_squared_distance():
    # The first seed is the heavy row at 0. Of two trials the one at 3 is better, and each draws it with odds 9 : 4.
    X, weights = np.zeros((1500, 3)), np.zeros(1500)
    X[[700, 1400], 0], weights[[0, 700, 1400]] = [-1, 3], [1e9, 4, 1]
    rng = np.random.default_rng(0)
    with open_shards(CheckedTable(X, weights), None, "auto") as shards:
        seconds = np.array([kmeans_plus_plus(shards, 2, rng)[1, 0] for _ in range(1000)])
    assert set(seconds) == {-1, 3}
    assert (seconds == -1).mean() == pytest.approx((4 / 13) ** 2, abs=0.03)


@pytest.mark.parametrize("memory_limit", [None, 100_000], ids=["resident", "streamed"])
@pytest.mark.filterwarnings("ignore:The memory limit")
def test_the_kmeans_start_is_the_moments_of_its_clusters(memory_limit):
    X = blobs(6000, 3, 4, spread=100)
    with clcluster.context(memory_limit=memory_limit):
        model = start_of(X, 4, "kmeans")
    labels = model.predict(X)
    assert adjusted_rand_score(labels, ((X[:, None] - X[:4]) ** 2).sum(2).argmin(1)) == 1
    for k in range(4):
        assert model.weights_[k] == pytest.approx((labels == k).mean())
        np.testing.assert_allclose(model.covariances_[k], np.cov(X[labels == k].T, ddof=0) + 1e-6 * np.eye(3))


def test_the_random_start_divides_every_row_whatever_the_chunks():
    X = blobs(20_000, 3, 4)
    model = start_of(X, 4, "random")
    np.testing.assert_allclose(model.weights_, 0.25, atol=0.005)
    np.testing.assert_allclose(model.weights_ @ model.means_, X.mean(0))
    assert 1e-4 < np.abs(model.means_ - X.mean(0)).max() < 0.1
    with clcluster.context(memory_limit=500_000):
        assert relative(start_of(X, 4, "random").means_, model.means_) < 1e-12


def test_the_spaced_start():
    X = blobs(101, 3, 2)
    model = start_of(X, 5, "spaced")
    assert np.array_equal(model.means_, X[::25])
    assert np.array_equal(model.covariances_, np.tile(np.eye(3), (5, 1, 1)))
    assert model.weights_.tolist() == [0.2] * 5
    assert (model.n_iter_, model.converged_, model.lower_bound_) == (0, False, -np.inf)


def test_random_rows_are_distinct():
    X = blobs(6, 3, 2)
    assert sorted(start_of(X, 6, "random_from_data").means_.tolist()) == sorted(X.tolist())


@pytest.mark.parametrize("method", METHODS)
def test_rows_without_weight_take_no_part(method):
    X = blobs(2000, 3, 3)
    weights = np.arange(2000) % 2
    X[weights == 0] += 1e4
    assert np.abs(start_of(X, 3, method, weights).means_).max() < 20


@pytest.mark.parametrize("method", METHODS[:-1])
def test_a_seed_gives_the_same_bits_and_another_seed_another_start(method):
    X = blobs(3000, 3, 6).astype(np.float32)
    first, again, other = (
        GaussianMixture(6, init_params=method, random_state=seed, max_iter=3).fit(X).covariances_ for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_each_given_parameter_replaces_its_part_of_the_start():
    X = blobs(500, 3, 2)
    plain = start_of(X, 2, "kmeans")
    for name, value in {"weights": [0.1, 0.9], "means": X[:2], "precisions": [2 * np.eye(3)] * 2}.items():
        model = start_of(X, 2, "kmeans", **{f"{name}_init": value})
        for part in ("weights", "means", "precisions"):
            expected = value if part == name else getattr(plain, f"{part}_")
            np.testing.assert_allclose(getattr(model, f"{part}_"), expected)


def test_n_init_keeps_the_likeliest_start():
    X = blobs(1000, 3, 8, spread=4)
    bounds = [
        GaussianMixture(8, init_params="random_from_data", n_init=n_init, random_state=0).fit(X).lower_bound_
        for n_init in (1, 3, 10)
    ]
    assert bounds == sorted(bounds)
    assert bounds[-1] > bounds[0]
