"""The kernels of k-means, the search for neighbours and UMAP, on cases small enough for a simulator."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from clcluster import UMAP, NearestNeighbors
from clcluster.check.nearest import fuzzy_graph
from clcluster.manifold.layout import Descent
from clcluster.manifold.selfcheck import DescentCase
from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.neighbors.heuristics import NeighborHeuristics
from clcluster.runtime import open_sessions
from tests.kernels.profiles import BOTH_KINDS, BOTH_PRECISIONS, TOLERANCE, names
from tests.kmeans.reference import assert_as_scikit_learns
from tests.neighbors.reference import assert_nearest
from tests.reference import blobs

pytestmark = pytest.mark.kernels

ON_A_GPU = pytest.mark.parametrize("profile", ["large gpu"], indirect=True)


def rows(n_rows, n_features):
    return blobs(n_rows, n_features, 3).astype(np.float32).astype(np.float64)


def check_filtered_kmeans(force, n_rows, n_features, k, **more):
    """Two of the centres are too close for fp16."""
    force(
        NearestHeuristics,
        approximate_min_work=0,
        fused_max_sums=0,
        row_major_min_centres=0,
        filter_min_centres=0,
        **more,
    )
    X = rows(n_rows, n_features)
    X[k - 1] = np.float32(X[0] + 1e-3)
    assert_as_scikit_learns(X, X[:k], 1e-4, precision="single", max_iter=1)


def check_filtered_neighbors(force, n_rows, n_features):
    force(NeighborHeuristics, filter_min_work=0, filter_min_features=0)
    X = rows(n_rows, n_features)
    assert_nearest(NearestNeighbors(3, precision="single").fit(X), X, None, 1e-4)


@BOTH_PRECISIONS
def test_an_iteration_of_kmeans_with_an_empty_cluster(profile, precision, used, force):
    force(NearestHeuristics, fused_max_sums=0, row_major_min_centres=0)
    X = rows(40, 17)
    start, weights = np.vstack([X[:3], np.full(17, 99)]), 1 + np.arange(40) % 3
    assert_as_scikit_learns(X, start, TOLERANCE[precision], weights, precision, max_iter=1)
    assert ("nearest/sum_members" if "gpu" in profile else "nearest/sum_by_label") in names(used)


@ON_A_GPU
@pytest.mark.usefixtures("simulated_tensor_cores")
def test_kmeans_with_held_rows(profile, used, force):
    force(NearestHeuristics, row_major_min_features=0, fp16_min_features=99)
    check_filtered_kmeans(force, 40, 7, 9)
    assert "nearest/fp16_filter_held" in names(used)


@pytest.mark.parametrize(
    ("profile", "precision", "metric"),
    [
        ("large gpu", "single", "euclidean"),
        ("small gpu", "double", "manhattan"),
        ("small cpu", "single", "correlation"),
        ("large cpu", "double", "euclidean"),
    ],
    indirect=["profile"],
)
def test_neighbours_in_two_groups(profile, precision, metric, force):
    force(NeighborHeuristics, min_leaves_per_group=1, kmeans_iterations=0)
    X = rows(130 if "gpu" in profile else 40, 4)
    assert_nearest(NearestNeighbors(3, metric=metric, precision=precision).fit(X), X, None, TOLERANCE[precision])


@ON_A_GPU
@pytest.mark.usefixtures("simulated_tensor_cores")
def test_neighbours_through_the_filter(profile, used, force):
    check_filtered_neighbors(force, 50, 5)
    assert "neighbors/filter_leaves" in names(used)


@BOTH_KINDS
def test_umaps_graph_start_and_placing(profile, precision):
    X = rows(40, 3) + 50 * (np.arange(40) % 2)[:, None]
    model = UMAP(4, n_epochs=1, learning_rate=0.01, random_state=0, precision=precision).fit(X[:36])
    np.testing.assert_allclose(model.graph_.toarray(), fuzzy_graph(X[:36], 4), atol=1e-3)
    assert (cdist(model.transform(X[36:]), model.embedding_).argmin(axis=1) % 2).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(("profile", "n_components"), [("large gpu", 2), ("small cpu", 5)], indirect=["profile"])
def test_a_step_of_the_descent(profile, n_components):
    """It raises if the kernel does not agree with its plain reference."""
    with open_sessions(None) as (session,):
        DescentCase(np.dtype(np.float32), n_components, Descent).check(session)
