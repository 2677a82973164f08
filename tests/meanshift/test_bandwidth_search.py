"""bandwidth="auto" finds the clusters, and does not invent them."""

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from benchmarks import accuracy
from clcluster import MeanShift
from clcluster.meanshift.density import Density

pytestmark = pytest.mark.filterwarnings("error")

X, KINDS = make_blobs(300, centers=[[0, 0], [9, 0], [3, 10]], random_state=0)
NOISE = np.random.default_rng(0).normal(size=(300, 2))
GRID = 8 * np.indices((5, 5)).reshape(2, -1).T

CLUSTERED = {
    "many": make_blobs(600, centers=GRID, random_state=0),
    "unequal": make_blobs([400, 80, 15], centers=[[0, 0], [14, 0], [3, 14]], cluster_std=[2, 0.5, 1], random_state=0),
    "groups of groups": (np.r_[X, X + 1e4], np.r_[KINDS, KINDS + 3]),
    "outliers": (np.r_[X, [[1e9, 0], [0, -300]]], np.r_[KINDS, 3, 4]),
    "rounded": (X.round(), KINDS),
    "repeated": (X[:90].repeat(7, axis=0), KINDS[:90].repeat(7)),
    "a pile of equal rows": (np.r_[X, np.zeros((500, 2))], np.r_[KINDS, [0] * 500]),
    "a column of two values": (np.c_[NOISE[:, 0], np.arange(300) % 2 * 30], np.arange(300) % 2),
    "three points": (np.eye(3, 2).repeat(40, axis=0), np.arange(3).repeat(40)),
    "five rows": (np.array([[1, 2], [1.1, 2.1], [0.9, 2], [8, 8], [8.1, 8.2]]), [0, 0, 0, 1, 1]),
    "tiny values": (X * 1e-100, KINDS),
    "huge values": (X * 1e100, KINDS),
    "wide": make_blobs(200, 40, centers=5, random_state=0),
}
SHAPELESS = {
    "round": NOISE,
    "long": NOISE @ [[3, 3], [0.2, -0.2]],
    "uniform": np.random.default_rng(0).random((500, 2)),
    "counts": np.random.default_rng(0).poisson(3, (1000, 2)),
    "wide": np.random.default_rng(0).normal(size=(100, 40)),
    "equal rows": np.ones((20, 2)),
    "one row": NOISE[:1],
    "two rows": NOISE[:2],
}


@pytest.mark.parametrize("kernel", ["flat", "gaussian"])
@pytest.mark.parametrize("name", CLUSTERED)
@pytest.mark.thorough
def test_clusters_are_found(name, kernel):
    rows, kinds = CLUSTERED[name]
    model = MeanShift(bandwidth="auto", kernel=kernel).fit(rows)
    assert len(model.cluster_centers_) == len(set(kinds))
    assert adjusted_rand_score(kinds, model.labels_) > 0.97


@pytest.mark.parametrize("kernel", ["flat", "gaussian"])
@pytest.mark.parametrize("name", SHAPELESS)
def test_rows_without_structure_are_one_cluster(name, kernel):
    model = MeanShift(bandwidth="auto", kernel=kernel).fit(SHAPELESS[name])
    assert len(model.cluster_centers_) == 1
    assert model.bandwidth_ > 0


@pytest.mark.parametrize("settings", [{}, {"bin_seeding": True}, {"assign": "basin", "cluster_all": False}], ids=str)
def test_the_fit_is_that_of_the_chosen_number(settings):
    model = MeanShift(bandwidth="auto", **settings).fit(X)
    given = MeanShift(bandwidth=model.bandwidth_, **settings).fit(X)
    np.testing.assert_array_equal(model.labels_, given.labels_)
    np.testing.assert_array_equal(model.cluster_centers_, given.cluster_centers_)
    assert model.bandwidth_ == MeanShift(bandwidth="auto").fit(X[::-1]).bandwidth_


def test_whole_weights_are_repeated_rows():
    weights = np.arange(300) % 4 * (KINDS > 0)
    weighted = MeanShift(bandwidth="auto").fit(X, sample_weight=weights)
    assert weighted.bandwidth_ == MeanShift(bandwidth="auto").fit(X.repeat(weights, axis=0)).bandwidth_
    assert len(weighted.cluster_centers_) == 2


def test_a_large_sorted_table_is_judged_by_a_sample(monkeypatch):
    sizes, cluster = [], Density.cluster

    def counting(density, *rules):
        sizes.append(density.table.n_rows)
        return cluster(density, *rules)

    monkeypatch.setattr(Density, "cluster", counting)
    rows, kinds = make_blobs(20_000, centers=GRID[:12], shuffle=False, random_state=0)
    assert adjusted_rand_score(kinds, MeanShift(bandwidth="auto").fit_predict(rows)) > 0.99
    assert max(sizes) == 4096
    assert len(sizes) <= 68


def test_rows_too_small_to_square_are_refused():
    with pytest.raises(ValueError, match="too small to square in float32"):
        MeanShift(bandwidth="auto").fit((X * 1e-20).astype(np.float32))


@pytest.mark.shared
@pytest.mark.parametrize("kernel", ["flat", "gaussian"])
@pytest.mark.parametrize("name", ["R15", "D31", "s-set1", "hepta"])
def test_published_point_sets(shared, name, kernel):
    rows, classes = accuracy.point_set(shared / "data", name)
    labels = MeanShift(bandwidth="auto", kernel=kernel, precision="single").fit_predict(rows)
    assert adjusted_rand_score(classes, labels) >= 0.9
