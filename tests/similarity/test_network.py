import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from clcluster import sssim_edges, sssim_neighbors
from clcluster.similarity.network import UNASSIGNED, Network, correlations, find_modules
from tests.similarity.reference import planted_modules


def modules(X, min_size=10):
    neighbors = sssim_neighbors(X, 10, reference="rms", precision="single")
    return find_modules(Network.of_neighbors(*neighbors, 0), X, min_size, seed=0)


@pytest.mark.parametrize(
    ("sizes", "n_conditions", "n_strays"),
    [([50] * 6, 28, 0), ([50] * 6, 28, 600), ([400, 100, 30, 15], 20, 0), ([15] * 30, 24, 0), ([12] * 4, 24, 0)],
    ids=["equal", "among unrelated genes", "unequal", "many", "few genes"],
)
def test_planted_modules_are_recovered(sizes, n_conditions, n_strays):
    X, planted = planted_modules(sizes, n_conditions, 0.3, n_strays)
    assert adjusted_rand_score(planted, modules(X)) >= 0.95


def test_dense_modules_from_a_threshold_are_recovered():
    X, planted = planted_modules([60, 60], 28, 0.3)
    network = Network.of_edges(sssim_edges(X, 0.7, reference="rms", precision="single"))
    assert adjusted_rand_score(planted, find_modules(network, X, 10, seed=0)) >= 0.95


def test_labels_go_by_size_and_small_modules_are_unassigned():
    X, planted = planted_modules([20, 40, 30], 28, 0.1)
    np.testing.assert_array_equal(modules(X, min_size=21), np.array([UNASSIGNED, 0, 1])[planted])


@pytest.mark.parametrize("n_conditions", [3, 6, 28, 100])
def test_noise_has_no_modules(n_conditions):
    assert (modules(np.random.default_rng(0).normal(size=(500, n_conditions))) == UNASSIGNED).all()


def test_neighbours_become_each_edge_once():
    scores = np.array([[0.9, 0.4], [0.8, 0.4], [0.9, 0.8], [np.nan, np.nan]])
    indices = np.array([[2, 1], [2, 0], [0, 1], [-1, -1]])
    assert np.transpose(Network.of_neighbors(scores, indices, 0)).tolist() == [[0, 1, 0.4], [0, 2, 0.9], [1, 2, 0.8]]
    assert np.transpose(Network.of_neighbors(scores, indices, 0.8)).tolist() == [[0, 2, 0.9], [1, 2, 0.8]]


def test_correlations_are_pearsons():
    X, _ = planted_modules([200], 28, 1)
    sources, targets = np.triu_indices(200, 1)
    found = correlations(Network(sources, targets, np.ones(len(sources))), X * 1e-170)
    np.testing.assert_allclose(found, np.corrcoef(X)[sources, targets], rtol=0, atol=1e-7)
