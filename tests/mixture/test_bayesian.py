"""BayesianGaussianMixture, beside scikit-learn's."""

from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
import sklearn.mixture
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks

import clcluster
from clcluster import BayesianGaussianMixture
from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.runtime import force_profile
from tests.fits import FIXED_ITERATIONS, blobs

pytestmark = FIXED_ITERATIONS
EVERY_TYPE = pytest.mark.parametrize("covariance_type", ["full", "tied", "diag", "spherical"])
EVERY_PRIOR = pytest.mark.parametrize("kind", ["dirichlet_process", "dirichlet_distribution"])
POSTERIOR = ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_", "lower_bounds_")
POSTERIOR += ("weight_concentration_", "mean_precision_", "degrees_of_freedom_", "mean_prior_", "covariance_prior_")


def uneven(n_rows=1500):
    """The columns differ in scale, and one is far from 0. Single precision holds the values."""
    return (blobs(n_rows) * np.float32([1, 30, 0.02]) + np.float32([0, 300, 0])).astype(np.float64)


def from_one_start(X, n_iter, precision="double", **settings):
    settings = {"n_components": 6, "tol": 0, "warm_start": True, "random_state": 0} | settings
    theirs = sklearn.mixture.BayesianGaussianMixture(max_iter=1, **settings).fit(X)
    ours = BayesianGaussianMixture(max_iter=n_iter, precision=precision, **settings)
    vars(ours).update({name: deepcopy(value) for name, value in vars(theirs).items() if name.endswith("_")})
    return ours.fit(X), theirs.set_params(max_iter=n_iter).fit(X)


def assert_same_posterior(ours, theirs, tolerance):
    for name in POSTERIOR:
        found, wanted = (np.squeeze(getattr(model, name)) for model in (ours, theirs))
        assert_allclose(found, wanted, rtol=0, atol=tolerance * np.abs(wanted).max(), err_msg=name)
        assert name == "lower_bounds_" or np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))


@EVERY_TYPE
@EVERY_PRIOR
@pytest.mark.parametrize("on_device", [True, False], ids=["device", "host"])
def test_it_agrees_with_scikit_learn(covariance_type, kind, on_device, force):
    force(MixtureHeuristics, device_m_step=on_device)
    X = uneven()
    ours, theirs = from_one_start(X, 40, covariance_type=covariance_type, weight_concentration_prior_type=kind)
    assert_same_posterior(ours, theirs, 1e-8)
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), atol=1e-8)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-8)


@EVERY_TYPE
def test_given_priors(covariance_type):
    scatter = {"diag": [2, 900, 1e-3], "spherical": 7.0}.get(covariance_type, [[2, 9, 0], [9, 900, 0], [0, 0, 1e-3]])
    priors = {"weight_concentration_prior": 1e-3, "mean_precision_prior": 0.03, "mean_prior": [5, 200, 0]}
    priors |= {"degrees_of_freedom_prior": 2.2, "covariance_prior": scatter, "reg_covar": 1e-4}
    assert_same_posterior(*from_one_start(uneven(), 20, covariance_type=covariance_type, **priors), 1e-8)


@pytest.mark.parametrize("lacking", [{}, {"fp64": False}], ids=["", "no doubles"])
@pytest.mark.parametrize("covariance_type", ["full", "tied", "diag"])
def test_single_precision(covariance_type, lacking):
    with force_profile(**lacking):
        assert_same_posterior(*from_one_start(uneven(), 10, "single", covariance_type=covariance_type), 1e-4)


@pytest.mark.parametrize("init_params", ["kmeans", "random", "k-means++", "random_from_data"])
def test_the_start_is_the_posterior_of_its_responsibilities(init_params):
    X = uneven()
    model = BayesianGaussianMixture(n_components=3, init_params=init_params, max_iter=0, random_state=0).fit(X)
    n_rows = len(X) if init_params in ("kmeans", "random") else 3
    assert (model.mean_precision_ - 1).sum() == pytest.approx(n_rows)
    if n_rows == 3:
        gaps = model.means_ - X.mean(axis=0)
        wanted = np.cov(X.T) + 2 * gaps[:, :, None] * gaps[:, None] + 1e-6 * np.eye(3)
        assert_allclose(model.covariances_, wanted / 4, rtol=1e-3)


def test_weights_count_as_rows_and_streaming_changes_nothing():
    X, counts = uneven(20_000), np.random.default_rng(0).integers(4, size=20_000)
    start = BayesianGaussianMixture(n_components=4, max_iter=3, tol=0, warm_start=True, random_state=0).fit(X)
    repeated = deepcopy(start).fit(X.repeat(counts, axis=0))
    with clcluster.context(memory_limit="600KB"):
        assert_same_posterior(start.fit(X, sample_weight=counts), repeated, 1e-9)


def test_an_offset_takes_no_digits():
    X, offset = blobs(dtype=np.float64), np.array([0, 1e9, 0])
    near, far = (
        BayesianGaussianMixture(
            n_components=3, mean_prior=at + 1, max_iter=5, init_params="spaced", precision="single"
        ).fit(X + at)
        for at in (0 * offset, offset)
    )
    assert_allclose(far.means_ - offset, near.means_, atol=1e-4)
    assert_allclose(far.mean_prior_, offset + 1, rtol=1e-15)
    assert_allclose(far.pruned().score_samples(X + offset), near.score_samples(X), atol=1e-3)


@EVERY_PRIOR
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_spare_components_are_switched_off_and_can_be_dropped(kind, dtype):
    X = blobs(600, dtype) + np.repeat([0, 9, -9], 200).astype(dtype)[:, None]
    settings = {"weight_concentration_prior_type": kind, "max_iter": 1000, "random_state": 0}
    model = BayesianGaussianMixture(n_components=20, **settings).fit(X)
    pruned = model.pruned()
    assert (pruned.n_components, model.n_components, model.converged_) == (3, 20, True)
    assert_array_equal(pruned.predict(X), np.unique(model.predict(X), return_inverse=True)[1])
    assert_allclose(pruned.weights_, 1 / 3, atol=0.01)
    assert pruned.score(X) == pytest.approx(model.score(X), abs=0.05)


def test_a_constant_column_does_not_fail_the_fit():
    X = np.c_[blobs(600) + np.repeat([0, 9, -9], 200)[:, None], np.full(600, 7)]
    model = BayesianGaussianMixture(n_components=3, random_state=0).fit(X)
    assert np.bincount(model.predict(X)).tolist() == [200] * 3


@EVERY_TYPE
@EVERY_PRIOR
def test_it_saves_and_loads(covariance_type, kind, tmp_path):
    settings = {"covariance_type": covariance_type, "weight_concentration_prior_type": kind, "max_iter": 3}
    model = BayesianGaussianMixture(n_components=4, warm_start=True, **settings).fit(X := uneven())
    clcluster.save(model, path := Path(tmp_path, "model"))
    assert_array_equal((loaded := clcluster.load(path)).score_samples(X), model.score_samples(X))
    assert_same_posterior(loaded.fit(X), model.fit(X), 0)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"mean_prior": [0, 0]}, r"shape of \(3,\), but got \(2,\). Check mean_prior"),
        ({"covariance_prior": 1.0}, r"shape of \(3, 3\), but got \(\)"),
        ({"covariance_prior": -np.eye(3)}, "positive-definite"),
        ({"covariance_type": "diag", "covariance_prior": [1, 0, 1]}, "should be positive"),
        ({"degrees_of_freedom_prior": 2}, "greater than 2"),
    ],
)
def test_bad_priors_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        BayesianGaussianMixture(**settings).fit(blobs(50))


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([BayesianGaussianMixture()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
