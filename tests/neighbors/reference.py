"""Brute force in double precision."""

import numpy as np
from scipy.spatial.distance import cdist


def all_distances(X, queries, metric):
    """Without `queries`, a row is infinitely far from itself."""
    distances = cdist(X if queries is None else queries, X, metric.replace("manhattan", "cityblock"))
    if queries is None:
        np.fill_diagonal(distances, np.inf)
    return distances


def assert_nearest(model, X, queries, tolerance):
    """A near tie may go either way, so the distances to the rows that were found are compared."""
    (distances, indices), apart = model.kneighbors(queries), all_distances(X, queries, model.effective_metric_)
    nearest, slack = np.sort(apart)[:, : model.n_neighbors], tolerance / 10 * (model.effective_metric_[:2] == "co")
    np.testing.assert_allclose(distances, nearest, rtol=tolerance, atol=slack)
    np.testing.assert_allclose(np.take_along_axis(apart, indices, axis=1), nearest, rtol=tolerance, atol=slack)
    assert (np.diff(np.sort(indices)) > 0).all()


def assert_in_fixed_order(model, X, queries):
    """For whole numbers, whose ties are exact."""
    expected = all_distances(X, queries, model.effective_metric_).argsort(axis=1, kind="stable")
    np.testing.assert_array_equal(model.kneighbors(queries)[1], expected[:, : model.n_neighbors])
