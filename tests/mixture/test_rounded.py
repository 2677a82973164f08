"""The search for an order on rounded and counted values."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from clcluster import GaussianMixture, MixtureSearch
from clcluster.mixture import em, search
from tests.reference import COVARIANCE_TYPES, matrices

pytestmark = pytest.mark.filterwarnings("error::clcluster.CollapseWarning")


def two_groups(n_rows, deviation=1.0):
    groups = np.arange(n_rows) % 2
    return np.random.default_rng(n_rows).normal(size=(n_rows, 3)) * deviation + 7 * groups[:, None], groups


def searched(X, most=12, **settings):
    return MixtureSearch(most, estimator=GaussianMixture(**settings), random_state=0).fit(X)


def test_the_reported_table():
    table = np.loadtxt(Path(__file__).parents[1] / "data/rounded.csv", delimiter=",", skiprows=1)
    found = MixtureSearch(25, random_state=0)
    labels = found.fit_predict(table[:, :3])
    assert found.n_components_ == 2
    assert adjusted_rand_score(table[:, 3], labels) == 1
    assert_array_equal(found.best_estimator_.predict(table[:, :3]), labels)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("steps", [[0.1] * 3, [5] * 3, [0.25, 1, 1000], [0, 0.1, 0], [1 / 3, 0, 2]], ids=str)
def test_each_column_has_its_own_step(steps, dtype):
    X, groups = two_groups(3000)
    X = (np.where(steps, np.round(X) * steps, X) + 20.3).astype(dtype)
    found = searched(X)
    assert found.n_components_ == 2
    assert adjusted_rand_score(groups, found.predict(X)) == 1
    assert_allclose(found.steps_, steps, rtol=1e-4)


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
@pytest.mark.parametrize(("n_rows", "deviation"), [(300, 0.2), (3000, 0.4), (40_000, 0.7)])
def test_groups_narrower_than_a_step_are_held_at_the_floor(n_rows, deviation, covariance_type):
    X = np.round(two_groups(n_rows, deviation)[0]).astype(np.int16)
    found = searched(X, covariance_type=covariance_type, tol=1e-4)
    assert found.n_components_ == 2
    covariances = matrices(found.best_estimator_.covariances_, covariance_type, 2, 3)
    assert_allclose(np.linalg.eigvalsh(covariances), max(0.5, deviation**2 + 1 / 12), rtol=0.05)


def test_counts_and_a_flag():
    rng, groups = np.random.default_rng(0), np.arange(600) % 2
    X = np.c_[rng.poisson(np.array([[0.4, 3], [12, 25]])[groups]), rng.random(600) < 0.3]
    assert searched(X).n_components_ == 2


def test_no_component_collapses_onto_a_slanted_plane():
    X = np.round(two_groups(3000)[0] @ [[3, 3, 0], [0, 0.3, 0], [0, 0, 1]])
    found = searched(X)
    assert found.n_components_ == 2
    assert_allclose(np.linalg.eigvalsh(found.best_estimator_.covariances_).min(axis=1), 0.5)


def test_sentinels_imputed_values_and_arithmetic_do_not_hide_the_step():
    X = np.round(two_groups(1000)[0])
    X[::7, 0], X[::11, 1], X[:, 2] = -999, X[:, 1].mean(), (X[:, 2] / 10 + np.arange(1000)) - np.arange(1000)
    assert_allclose(searched(X, 3).steps_, [1, 1, 0.1], rtol=1e-6)


def test_weights_count_as_repeated_values():
    rows, counts = np.unique(np.round(two_groups(5000)[0]), axis=0, return_counts=True)
    assert MixtureSearch(12, random_state=0).fit(rows, sample_weight=counts).n_components_ == 2


@pytest.mark.parametrize("places", [[0, 100], [0, 7, 30]])
def test_a_few_values_far_apart_are_groups(places):
    X = np.random.default_rng(0).normal(size=(600, 3))
    X[:, 0] = np.resize(places, 600)
    assert searched(X).n_components_ == len(places)


def test_unevenly_spaced_values_take_a_common_gap_for_their_step():
    X = np.log(np.resize(np.arange(1, 22), (600, 3)).reshape(3, -1).T)
    assert_allclose(searched(X, 3).steps_, np.log(17 / 16), rtol=0.07)


@pytest.mark.parametrize("decimals", [1, 12])
def test_groups_far_wider_than_a_step_are_fitted_as_if_there_were_none(decimals, monkeypatch):
    X = np.round(two_groups(3000)[0], decimals)
    found = searched(X, 4)
    monkeypatch.setattr(search, "column_steps", lambda shards: np.zeros(3))
    assert found.scores_ == searched(X, 4).scores_


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_the_device_leaves_the_floor_to_the_host(covariance_type, monkeypatch):
    X = np.round(two_groups(3000, 0.6)[0])
    on_device = searched(X, 4, covariance_type=covariance_type, init_params="spaced").scores_
    monkeypatch.setattr(em, "can_update", lambda *_: False)
    assert on_device == pytest.approx(searched(X, 4, covariance_type=covariance_type, init_params="spaced").scores_)


def test_a_plain_mixture_has_no_such_floor():
    X, groups = two_groups(600, 0.4)
    model = GaussianMixture(2, random_state=0).fit(X := np.round(X))
    assert_allclose(model.covariances_[model.predict(X[:1])[0]], np.cov(X[groups == 0].T, bias=True), atol=2e-6)
