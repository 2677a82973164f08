"""The search for a number of components on rounded and counted values."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from clcluster import GaussianMixture, MixtureSearch
from clcluster.mixture.heuristics import MixtureHeuristics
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
    assert_allclose(found.steps_, [steps] * 2, rtol=1e-4)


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
    assert_allclose(searched(X, 3).steps_ / [1, 1, 0.1], 1, rtol=1e-6)


def test_weights_count_as_repeated_values():
    rows, counts = np.unique(np.round(two_groups(5000)[0]), axis=0, return_counts=True)
    assert MixtureSearch(12, random_state=0).fit(rows, sample_weight=counts).n_components_ == 2


@pytest.mark.parametrize("places", [[0, 100], [0, 7, 30]])
def test_a_few_values_far_apart_are_groups(places):
    X = np.random.default_rng(0).normal(size=(600, 3))
    X[:, 0] = np.resize(places, 600)
    assert searched(X).n_components_ == len(places)


TRANSFORMS = {
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "arcsinh": lambda counts: np.arcsinh(counts / 5),
    "log2 to two decimals": lambda counts: np.round(np.log2(1 + counts), 2),
}


def counts_of(groups, low, high):
    return np.random.default_rng(0).poisson(np.where(groups, high, low)[:, None], (len(groups), 3))


def assert_finds(groups, X, least_index=1.0, most=12):
    found = searched(X, most)
    assert found.n_components_ == len(set(groups))
    assert adjusted_rand_score(groups, found.predict(X)) >= least_index


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(("n_rows", "low", "high"), [(300, 1, 30), (1000, 1, 30), (3000, 2, 20)])
def test_transformed_counts(n_rows, low, high, transform):
    groups = np.arange(n_rows) % 2
    assert_finds(groups, TRANSFORMS[transform](counts_of(groups, low, high)), 0.99, most=20)


def test_counts_that_are_mostly_zero():
    groups = np.arange(2000) % 2
    assert_finds(groups, counts_of(groups, 0.3, 8), 0.99)


def test_each_component_has_the_step_of_the_values_near_it():
    found = searched(np.log1p(counts_of(np.arange(1000) % 2, 2, 20)))
    # The slope of log(1 + count) is 1 / (1 + count).
    assert_allclose(found.steps_, np.exp(-found.best_estimator_.means_), rtol=0.1)


@pytest.mark.parametrize("n_rows", [1000, 5000])
def test_a_rare_group_outlasts_the_parts_of_a_common_one(n_rows):
    groups = np.arange(n_rows) % 50 == 0
    assert_finds(groups, np.log1p(counts_of(groups, 2, 20)))


@pytest.mark.parametrize("codes", [(0, 1), (-1, 1), (0.1, 0.2)], ids=str)
@pytest.mark.parametrize("n_rows", [300, 3000])
def test_groups_that_differ_in_several_yes_no_columns(n_rows, codes):
    groups = np.arange(n_rows) % 3
    answers = np.eye(3, dtype=int).repeat(3, axis=1)[groups] ^ (np.random.default_rng(0).random((n_rows, 9)) < 0.03)
    assert_finds(groups, np.array(codes)[answers], 0.98)


def test_one_hot_groups():
    groups = np.arange(300) % 3
    assert_finds(groups, np.eye(3)[groups])


def test_groups_one_step_apart_on_a_scale():
    groups = np.arange(1000) % 3
    answers = np.round(2 + groups[:, None] + np.random.default_rng(0).normal(0, 0.4, (1000, 9)))
    assert_finds(groups, np.clip(answers, 1, 5), 0.98)


@pytest.mark.parametrize("odds", [[0.5, 0.5], [0.9, 0.1], [0.3, 0.4, 0.3]], ids=str)
def test_a_code_that_is_independent_of_the_groups_does_not_split_them(odds):
    X, groups = two_groups(3000)
    X[:, 2] = np.random.default_rng(0).choice(len(odds), 3000, p=odds)
    assert_finds(groups, X)


def test_the_score_is_that_of_the_cells_and_counts_no_parameter_that_the_floor_set():
    X = np.eye(3)[np.arange(300) % 3]
    # Each group is one point, with a variance of 1 / 5 in each column, and a cell has a variance of 1 / 12.
    density = (1 + 2 * np.exp(-5)) / 3 * (2 * np.pi / 5) ** -1.5
    likelihood = 300 * (np.log(density) - 3 * (5 / 24 - 1 / 200))
    assert searched(X).scores_[3] == pytest.approx(-likelihood + 11 * np.log(900) / 2, rel=2e-3)


@pytest.mark.parametrize("decimals", [1, 12])
def test_groups_far_wider_than_a_step_are_fitted_as_if_there_were_none(decimals, force):
    X = np.round(two_groups(3000)[0], decimals)
    found = searched(X, 4)
    force(MixtureHeuristics, rounded_min_repeats=np.inf)
    assert found.scores_ == searched(X, 4).scores_


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_the_device_leaves_the_floor_to_the_host(covariance_type, force):
    X = np.log1p(counts_of(np.arange(3000) % 2, 0.3, 8))
    on_device = searched(X, 4, covariance_type=covariance_type, init_params="spaced").scores_
    force(MixtureHeuristics, device_m_step=False)
    assert on_device == pytest.approx(searched(X, 4, covariance_type=covariance_type, init_params="spaced").scores_)


def test_a_plain_mixture_has_no_such_floor():
    X, groups = two_groups(600, 0.4)
    model = GaussianMixture(2, random_state=0).fit(X := np.round(X))
    assert_allclose(model.covariances_[model.predict(X[:1])[0]], np.cov(X[groups == 0].T, bias=True), atol=2e-6)
