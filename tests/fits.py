"""One small mixture, for tests of where and how a fit runs. Its three features keep the builds few."""

import numpy as np
import pytest

from clcluster import GaussianMixture

# A fit with tol=0 does all its iterations, and warns of that.
FIXED_ITERATIONS = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def blobs(n_rows=3000, dtype=np.float32, seed=0):
    """Rows of three overlapping blobs, one blob after another: a row that is lost or repeated shows."""
    rng = np.random.default_rng(seed)
    centres = np.array([[0, 0, 0], [3, 1, -2], [-1, 4, 2]])
    return (centres[np.arange(n_rows) * 3 // n_rows] + rng.normal(size=(n_rows, 3))).astype(dtype)


def mixture(**settings):
    """Three components, and four iterations from a start that draws nothing."""
    return GaussianMixture(3, **{"init_params": "spaced", "max_iter": 4, "tol": 0, **settings})


def set_by_hand(fitted):
    """A mixture that has only the public parameters of this one."""
    model = GaussianMixture(fitted.n_components, covariance_type=fitted.covariance_type)
    for name in ("weights_", "means_", "covariances_", "precisions_cholesky_"):
        setattr(model, name, getattr(fitted, name))
    return model


def assert_same_fit(one, other, tolerance=0.0):
    """`tolerance` is a share of each attribute's largest value. The default asks for the same bits."""
    for name in ("weights_", "means_", "covariances_", "lower_bound_"):
        expected = np.asarray(getattr(other, name))
        bound = tolerance * np.abs(expected).max()
        np.testing.assert_allclose(getattr(one, name), expected, rtol=0, atol=bound, err_msg=name)
