"""GaussianMixture and MixtureSearch as scikit-learn estimators."""

import inspect
import pickle
import warnings

import numpy as np
import pytest
import sklearn.mixture
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import clcluster
from clcluster import GaussianMixture, MixtureSearch
from clcluster.estimator.metaclusters import metacluster
from tests.reference import COVARIANCE_TYPES, blobs, matrices, relative, start

ESTIMATORS = [GaussianMixture(), GaussianMixture(n_init=2, max_iter=5), MixtureSearch(2)]


@pytest.mark.doubles
@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore::clcluster.CollapseWarning")
@parametrize_with_checks(ESTIMATORS)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [GaussianMixture(), MixtureSearch(1)])
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


def test_takes_every_argument_of_scikit_learns_with_its_default():
    ours, theirs = (inspect.signature(cls).parameters for cls in (GaussianMixture, sklearn.mixture.GaussianMixture))
    for name, parameter in theirs.items():
        assert (ours[name].default, ours[name].kind) == (parameter.default, parameter.kind)


@pytest.mark.thorough
def test_in_a_pipeline_searched_by_two_processes():
    X = blobs(900, 3, 3, spread=10)
    pipeline = make_pipeline(StandardScaler(), GaussianMixture(random_state=0, device=clcluster.runtime.select()[0]))
    grid = {"gaussianmixture__n_components": [1, 2, 3]}
    search = GridSearchCV(pipeline, grid, n_jobs=2, cv=3, error_score="raise").fit(X)
    assert search.best_params_ == {"gaussianmixture__n_components": 3}
    assert len(set(search.predict(X))) == 3


@pytest.mark.parametrize("estimator", [GaussianMixture(3, random_state=0), MixtureSearch(4, random_state=0)])
def test_a_clone_and_a_pickle_predict_the_same(estimator):
    X = blobs(900, 3, 3)
    expected = estimator.fit(X).predict_proba(X)
    assert np.array_equal(pickle.loads(pickle.dumps(estimator)).predict_proba(X), expected)
    assert np.array_equal(clone(estimator).fit(X).predict_proba(X), expected)


def test_warm_start_goes_on_where_it_stopped():
    X = blobs(1500, 3, 4)
    whole = GaussianMixture(**start(X, 4)).fit(X)
    stepped = GaussianMixture(warm_start=True, max_iter=1, **start(X, 4))
    converged = [stepped.fit(X).converged_ for _ in range(whole.n_iter_)]
    assert converged == [False] * (whole.n_iter_ - 1) + [True]
    assert relative(stepped.covariances_, whole.covariances_) < 1e-10
    with pytest.raises(ValueError, match="n_components or covariance_type has changed"):
        stepped.set_params(covariance_type="diag", precisions_init=None).fit(X)


def test_a_fit_that_runs_out_of_iterations_warns_at_the_callers_line():
    with warnings.catch_warnings(record=True, action="always") as caught:
        GaussianMixture(3, max_iter=1).fit(blobs(300, 3, 3))
    assert [(warning.category, warning.filename) for warning in caught] == [(ConvergenceWarning, __file__)]


def test_only_a_verbose_fit_prints(capfd):
    X = blobs(300, 3, 2)
    GaussianMixture(2).fit(X)
    assert capfd.readouterr() == ("", "")
    GaussianMixture(2, verbose=1).fit(X)
    out, err = capfd.readouterr()
    assert (out, "log-likelihood" in err) == ("", True)


@pytest.mark.parametrize(
    ("arguments", "weights", "message"),
    [
        ({"n_components": 30}, None, "n_components = 30, n_samples = 20"),
        ({"n_components": 3}, [1, 1] + [0] * 18, "n_samples = 2 of non-zero weight"),
        ({}, [-1] + [1] * 19, "Negative values in sample_weight: row 0"),
        ({"n_components": 2, "weights_init": [0.5, 0.6]}, None, "should be normalized"),
        ({"n_components": 2, "weights_init": [-0.5, 1.5]}, None, r"range \[0, 1\]"),
        ({"means_init": [[0, 0]]}, None, r"shape of \(1, 3\), but got \(1, 2\). Check means_init"),
        ({"precisions_init": [-np.eye(3)]}, None, "positive-definite"),
        ({"precisions_init": [np.eye(3) + 0.5 * np.eye(3, k=1)]}, None, "symmetric"),
        ({"covariance_type": "spherical", "precisions_init": [0]}, None, "should be positive"),
        ({"precision": "half"}, None, "'precision' parameter"),
        ({"dynamic_range": 0}, None, "'dynamic_range' parameter"),
    ],
)
def test_bad_arguments_are_named(arguments, weights, message):
    with pytest.raises(ValueError, match=message):
        GaussianMixture(**arguments).fit(blobs(20, 3, 2), sample_weight=weights)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_samples_have_the_models_moments(covariance_type, dtype):
    model = GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(blobs(900, 3, 3).astype(dtype))
    rows, labels = model.sample(200_000)
    assert (rows.shape, rows.dtype) == ((200_000, 3), np.float64)
    np.testing.assert_allclose(np.bincount(labels) / len(labels), model.weights_, atol=0.005)
    for k, covariance in enumerate(matrices(model.covariances_, covariance_type, 3, 3)):
        z = np.linalg.solve(np.linalg.cholesky(covariance), (rows[labels == k] - model.means_[k]).T)
        np.testing.assert_allclose(z.mean(1), 0, atol=0.025)
        np.testing.assert_allclose(np.cov(z), np.eye(3), atol=0.035)
        np.testing.assert_allclose((z**4).mean(1), 3, atol=0.25)
    with clcluster.context(memory_limit=1 << 20):
        assert np.array_equal(model.sample(200_000)[0], rows)


def test_samples_follow_covariances_set_by_hand():
    model = GaussianMixture(random_state=0)
    model.weights_, model.means_, model.covariances_ = [1], [[5, 6, 7]], [np.diag([1, 100, 1e4])]
    np.testing.assert_allclose(model.sample(1e5)[0].std(axis=0), [1, 10, 100], rtol=0.01)


def test_metaclusters_join_the_nearest_components_on_average():
    centres = np.array([[6.2], [0], [1], [2.1], [4]])  # single linkage would chain 4 to the left
    assert metacluster(centres, 2).tolist() == [0, 1, 1, 1, 0]
    assert metacluster(centres, 5).tolist() == [0, 1, 2, 3, 4]
    assert len(set(metacluster(np.zeros((6, 2)), 4))) == 4
    with pytest.raises(ValueError, match="from 1 to 5, not 8"):
        metacluster(centres, 8)
