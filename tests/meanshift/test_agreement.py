"""scikit-learn's centres and labels."""

import numpy as np
import pytest
from sklearn import cluster

from clcluster import MeanShift, estimate_bandwidth
from tests.meanshift.reference import assert_same_clusters, blobs


def assert_as_scikit_learn(X, **settings):
    ours, theirs = MeanShift(**settings).fit(X), cluster.MeanShift(**settings).fit(X)
    assert_same_clusters(ours, theirs)
    assert ours.cluster_centers_.dtype == theirs.cluster_centers_.dtype
    np.testing.assert_array_equal(ours.predict(X[::3] + 0.137), theirs.predict(X[::3] + 0.137))
    return ours


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("n_features", "bandwidth"), [(1, 0.4), (2, 0.9), (3, 1.3), (20, 3.6), (512, 19.4)])
def test_random_blobs(n_features, bandwidth, seed):
    model = assert_as_scikit_learn(blobs(150, n_features, seed=seed), bandwidth=bandwidth)
    assert len(model.cluster_centers_) > 1


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"bin_seeding": True},
        {"bandwidth": 0.7, "bin_seeding": True},
        {"bandwidth": 0.7, "bin_seeding": True, "min_bin_freq": 4, "cluster_all": False},
        {"bandwidth": 1.0, "max_iter": 0},
        {"bandwidth": 1.0, "max_iter": 2, "cluster_all": False},
        {"bandwidth": 2.0, "seeds": np.mgrid[-5:20:3, -5:20:3].reshape(2, -1).T, "bin_seeding": True},
    ],
    ids=lambda settings: ",".join(settings),
)
def test_settings(settings):
    assert_as_scikit_learn(blobs(160, 2, seed=3), **settings)


@pytest.mark.doubles
@pytest.mark.parametrize("seed", range(4))
def test_whole_numbers_tie_in_the_same_way(seed):
    """Many rows are exactly a bandwidth apart, and many modes are equally strong."""
    X = np.random.default_rng(seed).integers(-25, 25, (150, 2))
    ours, theirs = (cls(bandwidth=5, bin_seeding=seed > 1).fit(X) for cls in (MeanShift, cluster.MeanShift))
    np.testing.assert_array_equal(ours.cluster_centers_, theirs.cluster_centers_)
    assert ours.n_iter_ == theirs.n_iter_
    # A row midway between two centres may go to either.
    gaps = [np.linalg.norm(X - model.cluster_centers_[model.labels_], axis=1) for model in (ours, theirs)]
    np.testing.assert_allclose(*gaps, rtol=1e-15)


def test_decimals_on_the_edge_of_the_ball_fall_in_the_same_way():
    X = np.random.default_rng(0).integers(0, 30, (400, 2)) / 10
    ours = MeanShift(bandwidth=0.5, max_iter=0).fit(X)
    neighbours = cluster._mean_shift.NearestNeighbors(radius=0.5).fit(X).radius_neighbors(X, return_distance=False)
    np.testing.assert_allclose(ours.points_, [X[rows].mean(axis=0) for rows in neighbours], rtol=0, atol=1e-13)


def test_as_many_bins_as_rows():
    X = blobs(20, 2)
    with pytest.warns(UserWarning, match="Binning data failed"):
        model = MeanShift(bandwidth=1e-3, bin_seeding=True).fit(X)
    np.testing.assert_array_equal(model.points_, X)


def test_bins_come_in_order_of_first_appearance():
    X = np.array([[25.0], [5], [15], [24], [-5], [35], [36]])  # ties go to the even bin
    model = MeanShift(bandwidth=10, bin_seeding=True, cutoff=6, max_iter=0).fit(X)
    np.testing.assert_allclose(model.points_.ravel(), [64 / 3, 0, 35.5])


POINT_SETS = [
    ("R15", 0.8, 15, 4.13964, 1),
    ("D31", 1.0, 40, 9.25382, 2),
    ("aggregation", 4, 8, 11.7268, 2),
    ("s-set1", 50000, 15, 320634, 1),
    ("flame", 4, 2, 4.29334, 2),
    ("hepta", 1.5, 7, 3.12352, 1),
]


@pytest.mark.shared
@pytest.mark.parametrize(("name", "bandwidth", "n_clusters", "estimate", "n_by_estimate"), POINT_SETS)
def test_published_point_sets(shared, name, bandwidth, n_clusters, estimate, n_by_estimate):
    lines = (shared / "data/points" / f"{name}.arff").read_text(encoding="latin-1").splitlines()
    X = np.array([line.split(",")[:-1] for line in lines if line.strip() and line[0] not in "%@"], np.float64)
    assert len(assert_as_scikit_learn(X, bandwidth=bandwidth, bin_seeding=True).cluster_centers_) == n_clusters
    assert estimate_bandwidth(X) == pytest.approx(estimate, rel=5e-6)
    assert len(assert_as_scikit_learn(X, bin_seeding=True).cluster_centers_) == n_by_estimate
    assert_as_scikit_learn(X, bandwidth=bandwidth, seeds=None if len(X) < 1000 else X[::10])
