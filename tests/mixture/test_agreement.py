"""From the same start, the same answers as scikit-learn and published fits."""

import numpy as np
import pytest
import sklearn.mixture
from scipy.stats import multivariate_normal

import clcluster
from clcluster import GaussianMixture
from tests.reference import COVARIANCE_TYPES, blobs, relative, start

ATTRIBUTES = ["weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_", "lower_bounds_"]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-8), (np.float32, 1e-3)])
@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_every_attribute_and_method_agrees_with_scikit_learn(covariance_type, dtype, tolerance):
    X, new = np.split(blobs(3700, 3, 5).astype(dtype), [3001])
    arguments = start(X, 5, covariance_type) | {"max_iter": 15, "tol": 0}
    ours = GaussianMixture(**arguments)
    theirs = sklearn.mixture.GaussianMixture(**arguments)
    labels, their_labels = ours.fit_predict(X), theirs.fit_predict(X.astype(np.float64))

    for name in ATTRIBUTES:
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        assert relative(getattr(ours, name), getattr(theirs, name)) < tolerance, name
    for name in ["predict_proba", "score_samples", "score", "bic", "aic"]:
        assert relative(getattr(ours, name)(new), getattr(theirs, name)(new.astype(np.float64))) < tolerance, name
    assert (labels != their_labels).mean() <= tolerance
    assert np.array_equal(labels, ours.predict(X))
    assert (ours.n_iter_, ours.converged_, ours.lower_bound_) == (15, False, ours.lower_bounds_[-1])
    assert ours.means_.dtype == ours.covariances_.dtype == ours.predict_proba(new).dtype == dtype


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_stops_at_the_same_iteration_as_scikit_learn(covariance_type):
    X = blobs(2000, 3, 4)
    arguments = start(X, 4, covariance_type) | {"tol": 1e-4, "reg_covar": 0.01}
    ours, theirs = GaussianMixture(**arguments).fit(X), sklearn.mixture.GaussianMixture(**arguments).fit(X)
    assert ours.converged_
    assert ours.n_iter_ == theirs.n_iter_
    assert relative(ours.covariances_, theirs.covariances_) < 1e-8


def test_a_given_precision_matrix_starts_that_very_model():
    covariance = np.array([[4, 1.9], [1.9, 1]])
    X = np.random.default_rng(2).multivariate_normal([0, 0], covariance, 300)
    given = {"means_init": [[0, 0]], "weights_init": [1], "precisions_init": [np.linalg.inv(covariance)]}
    model = GaussianMixture(max_iter=1, **given).fit(X)
    assert model.lower_bound_ == pytest.approx(multivariate_normal([0, 0], covariance).logpdf(X).mean(), rel=1e-12)


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_a_weight_counts_as_repeated_rows(covariance_type):
    X = blobs(1500, 3, 3)
    weights = np.random.default_rng(0).integers(0, 4, len(X))
    arguments = start(X, 3, covariance_type) | {"max_iter": 6, "tol": 0, "dynamic_range": 0.1}
    weighted = GaussianMixture(**arguments).fit(X, sample_weight=weights)
    repeated = GaussianMixture(**arguments).fit(X.repeat(weights, axis=0))
    for name in ATTRIBUTES:
        assert relative(getattr(weighted, name), getattr(repeated, name)) < 1e-10, name
    assert weighted.score(X, sample_weight=weights) == pytest.approx(repeated.score(X.repeat(weights, axis=0)))


def test_attributes_set_by_hand_predict_as_in_scikit_learn():
    X = blobs(500, 3, 3)
    theirs, ours = sklearn.mixture.GaussianMixture(3, random_state=0).fit(X), GaussianMixture(3)
    ours.weights_, ours.means_ = theirs.weights_, theirs.means_
    ours.precisions_cholesky_ = theirs.precisions_cholesky_
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), rtol=1e-9)


@pytest.mark.shared
def test_old_faithful_gives_the_published_fit(shared):
    waiting = clcluster.read_table(shared / "data/points/faithful.csv").values[:, 1:].astype(np.float64)
    model = GaussianMixture(2, tol=1e-14, max_iter=1000, reg_covar=0, random_state=0).fit(waiting)
    order = model.means_.ravel().argsort()
    np.testing.assert_allclose(model.weights_[order], [0.3608868, 0.6391132], atol=1e-4)
    np.testing.assert_allclose(model.means_.ravel()[order], [54.61489, 80.09109], atol=1e-4)
    np.testing.assert_allclose(model.covariances_.ravel()[order] ** 0.5, [5.871241, 5.867718], atol=1e-4)
    assert model.score(waiting) * 272 == pytest.approx(-1034.00175, abs=1e-4)


@pytest.mark.shared
@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_single_precision_agrees_with_scikit_learn_on_raw_cytometry(shared, covariance_type):
    table = clcluster.read_table(shared / "data/cytometry/diva_mouse_raw.fcs")
    X = table.values[:, -13:].astype(np.float32)
    arguments = start(X, 6, covariance_type) | {"max_iter": 10, "tol": 0}
    ours = GaussianMixture(**arguments).fit(X)
    theirs = sklearn.mixture.GaussianMixture(**arguments).fit(X.astype(np.float64))
    errors = [relative(getattr(ours, name), getattr(theirs, name)) for name in ATTRIBUTES]
    print(f"raw cytometry, {covariance_type}: worst error {max(errors):.1e}")
    assert max(errors) < 1e-3
