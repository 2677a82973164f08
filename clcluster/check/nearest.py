"""Cases of k-means, the nearest neighbours and UMAP, compared with scikit-learn and NumPy in double precision."""

from collections.abc import Iterator

import numpy as np
import sklearn.cluster
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits
from sklearn.manifold import trustworthiness

import clcluster
from clcluster.check.comparison import Comparison, absolute, by_precision, relative
from clcluster.check.large import N_ROWS, blobs
from clcluster.core.choices import Precision
from clcluster.core.types import Doubles


def kmeans(n_features: int, k: int, precision: Precision) -> Iterator[Comparison]:
    """Blobs so far apart leave no doubt of any label. One centre starts without rows."""
    (X, _), tolerance = blobs(N_ROWS, n_features, k, spread=30), by_precision(precision, 1e-5, 1e-11)
    X[-1] *= 2  # the row that it takes
    start, weights = np.vstack([X[:k], np.full(n_features, 1e4)]), 1 + np.arange(len(X)) % 3
    ours = clcluster.KMeans(k + 1, init=start, precision=precision).fit(X, sample_weight=weights)
    theirs = sklearn.cluster.KMeans(k + 1, init=start).fit(X, sample_weight=weights)
    yield Comparison("centres", relative(ours.cluster_centers_, theirs.cluster_centers_), tolerance)
    yield Comparison("labels", absolute(ours.labels_, theirs.labels_), 0)
    yield Comparison("inertia", relative(ours.inertia_, theirs.inertia_), tolerance)
    yield Comparison("iterations", absolute(ours.n_iter_, theirs.n_iter_), 0)


def neighbors(n_features: int, metric: str, k: int, precision: Precision) -> Iterator[Comparison]:
    """A near tie may go either way, so the distances to the rows that were found are compared."""
    (X, _), tolerance = blobs(12_001, n_features, 30, spread=2), by_precision(precision, 1e-5, 1e-11)
    model, judged = clcluster.NearestNeighbors(k, metric=metric, precision=precision).fit(X), np.arange(0, len(X), 41)
    apart = cdist(X[judged], X, "cityblock" if metric == "manhattan" else metric)
    distances, _ = model.kneighbors(X[judged])
    yield Comparison("queries' distances", relative(distances, np.sort(apart)[:, :k]), tolerance)
    apart[np.arange(len(judged)), judged] = np.inf
    (distances, indices), nearest = model.kneighbors(), np.sort(apart)[:, :k]
    yield Comparison("distances", relative(distances[judged], nearest), tolerance)
    yield Comparison("neighbours", relative(np.take_along_axis(apart, indices[judged] % len(X), 1), nearest), tolerance)


def umap(precision: Precision) -> Iterator[Comparison]:
    """umap-learn's trustworthiness is 0.987 on these digits. A little noise parts their equal distances."""
    X = load_digits().data + np.random.default_rng(0).uniform(0, 0.01, (1797, 64))
    model = clcluster.UMAP(random_state=0, precision=precision).fit(X[:1500])
    yield Comparison("graph", absolute(model.graph_.toarray(), fuzzy_graph(X[:1500], 15)), 1e-3)
    yield Comparison("trustworthiness lost", 1 - trustworthiness(X[:1500], model.embedding_, n_neighbors=15), 0.02)
    yield Comparison("the same, placed", 1 - trustworthiness(X[1500:], model.transform(X[1500:]), n_neighbors=15), 0.07)


def fuzzy_graph(X: Doubles, n_neighbors: int) -> Doubles:
    """UMAP's symmetric weights, for rows that are all different."""
    apart, weights = cdist(X, X), np.zeros((len(X), len(X)))
    for row, nearest in enumerate(apart.argsort(axis=1)[:, 1:n_neighbors]):
        gaps = apart[row, nearest] - apart[row, nearest[0]]
        rate = brentq(lambda rate, gaps=gaps: np.exp(-rate * gaps).sum() - np.log2(n_neighbors), 0, 50 / gaps[1])
        weights[row, nearest] = np.exp(-min(rate, 1000 * n_neighbors / apart[row, nearest].sum()) * gaps)
    return np.asarray(weights + weights.T - weights * weights.T)
