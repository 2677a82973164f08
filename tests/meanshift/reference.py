"""Mean shift over all pairs in plain double precision, to judge the kernels by."""

from types import SimpleNamespace

import numpy as np
from scipy.spatial.distance import cdist


def blobs(n_rows, n_features, n_blobs=5, side=12, seed=0):
    rng = np.random.default_rng(seed)
    centres = rng.uniform(0, side, (n_blobs, n_features))
    return centres[rng.integers(n_blobs, size=n_rows)] + rng.normal(0, 0.6, (n_rows, n_features))


def merge(points, intensities, bandwidth):
    centres = np.empty((0, points.shape[1]))
    for index in np.lexsort([*points.T[::-1], intensities])[::-1]:
        if intensities[index] and not (cdist(centres, points[[index]]) <= bandwidth).any():
            centres = np.r_[centres, points[[index]]]
    return centres


def mean_shift(X, bandwidth, *, seeds=None, kernel="flat", cutoff=None, tol=None, max_iter=300, sample_weight=1.0):
    X = X.astype(np.float64)
    points = np.array(X if seeds is None else seeds, np.float64)
    cutoff = cutoff or bandwidth * (3 if kernel == "gaussian" else 1)
    intensities, moving, n_iter = np.zeros(len(points)), np.arange(len(points)), -1
    while len(moving) and n_iter < max_iter:
        distances = cdist(points[moving], X)
        kernel_weights = (distances <= cutoff) * sample_weight
        if kernel == "gaussian":
            kernel_weights = kernel_weights * np.exp(-0.5 * (distances / bandwidth) ** 2)
        intensities[moving] = totals = kernel_weights.sum(axis=1)
        moving, means = moving[totals > 0], kernel_weights[totals > 0] @ X / totals[totals > 0, None]
        moves, points[moving] = np.linalg.norm(means - points[moving], axis=1), means
        moving, n_iter = moving[moves > (tol or bandwidth / 1000)], n_iter + 1
    centres = merge(points, intensities, bandwidth)
    labels = cdist(X, centres).argmin(axis=1)
    return SimpleNamespace(points_=points, cluster_centers_=centres, labels_=labels, n_iter_=n_iter)


def assert_same_clusters(ours, theirs, atol=1e-10):
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, rtol=1e-12, atol=atol)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.n_iter_ == theirs.n_iter_
