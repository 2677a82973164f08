"""scikit-learn's KMeans in double precision, from the same start."""

import numpy as np
import pytest
import sklearn.cluster

from clcluster import KMeans


def assert_as_scikit_learns(X, start, tolerance, weights=None, precision="auto", **settings):
    ours = KMeans(len(start), init=start, precision=precision, **settings).fit(X, sample_weight=weights)
    theirs = sklearn.cluster.KMeans(len(start), init=start, **settings).fit(np.float64(X), sample_weight=weights)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, rtol=0, atol=tolerance * np.ptp(X))
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=tolerance)
    assert ours.n_iter_ == theirs.n_iter_
    return ours
