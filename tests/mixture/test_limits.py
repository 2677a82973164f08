"""The widest rows, the most components, and the memory that they take."""

import numpy as np
import pytest
import sklearn.mixture

import clcluster
from clcluster import GaussianMixture
from clcluster.runtime.session import last_peak_bytes
from tests.reference import blobs, relative, start

pytestmark = pytest.mark.filterwarnings("ignore::clcluster.CollapseWarning")


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("covariance_type", "n_rows", "n_features", "n_components"),
    [("full", 2500, 512, 2), ("diag", 300, 10_000, 3), ("full", 4500, 3, 4096), ("diag", 4500, 3, 4099)],
)
def test_the_stated_extremes_agree_with_scikit_learn(covariance_type, n_rows, n_features, n_components):
    X = blobs(n_rows, n_features, n_components).astype(np.float32)
    arguments = start(X, n_components, covariance_type) | {"max_iter": 2, "tol": 0}
    ours = GaussianMixture(**arguments).fit(X)
    theirs = sklearn.mixture.GaussianMixture(**arguments).fit(X.astype(np.float64))
    for name in ["weights_", "means_", "covariances_", "lower_bounds_"]:
        assert relative(getattr(ours, name), getattr(theirs, name)) < 1e-4, name
    assert relative(ours.predict_proba(X[:99]), theirs.predict_proba(X[:99].astype(np.float64))) < 1e-3


def test_device_memory_does_not_grow_as_rows_times_components():
    def peak(n_rows):
        X = blobs(n_rows, 3, 512).astype(np.float32)
        with clcluster.context(memory_limit=64 << 20):
            GaussianMixture(max_iter=2, **start(X, 512)).fit_predict(X)
        return last_peak_bytes()

    # A row takes its 3 values, their staging and a weight; its scores would take 512 reals.
    assert 0 < peak(100_000) - peak(20_000) < 80_000 * 16 * 4
