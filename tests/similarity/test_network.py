import numpy as np

from clcluster.similarity.network import Network, correlations
from tests.similarity.reference import planted_modules


def test_neighbours_become_each_edge_once():
    scores = np.array([[0.9, 0.4], [0.8, 0.4], [0.9, 0.8], [np.nan, np.nan]])
    indices = np.array([[2, 1], [2, 0], [0, 1], [-1, -1]])
    every, strong = (np.transpose(Network.of_neighbors(scores, indices, scores >= least)) for least in (0, 0.8))
    assert every.tolist() == [[0, 1, 0.4], [0, 2, 0.9], [1, 2, 0.8]]
    assert strong.tolist() == [[0, 2, 0.9], [1, 2, 0.8]]


def test_correlations_are_pearsons():
    X, _ = planted_modules([200], 28, 1)
    sources, targets = np.triu_indices(200, 1)
    found = correlations(Network(sources, targets, np.ones(len(sources))), X * 1e-170)
    np.testing.assert_allclose(found, np.corrcoef(X)[sources, targets], rtol=0, atol=1e-7)
