"""RBM.score and RBM.log_partition."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, norm
from sklearn.model_selection import GridSearchCV

from clcluster import RBM, BernoulliRBM, units
from tests.rbm.reference import all_states, bits, parameters, random_machine

GAUSSIAN = units.Gaussian([0.01, 2, 300], offset=[1, -50, 1e4])


@pytest.mark.parametrize(
    ("visible", "hidden", "sizes"),
    [
        ("binary", "binary", (5, 30)),
        ("binary", "binary", (9, 4)),
        ("binary", "gaussian", (5, 3)),
        ("binary", "softplus", (5, 3)),
        (units.Rectified(3), "binary", (5, 3)),
    ],
)
def test_the_probabilities_of_all_rows_add_up_to_one(visible, hidden, sizes):
    model, X = (
        random_machine(*sizes, 1, visible=visible, hidden=hidden),
        all_states(sizes[0], 2 if visible == "binary" else 3),
    )
    assert model.log_partition() == pytest.approx((logsumexp(-model.free_energy(X)), 0))
    assert model.score(X[3:9]) == pytest.approx(-model.free_energy(X[3:9]).mean() - model.log_partition().value)


def test_gaussian_rows_have_the_density_of_a_mixture():
    model = random_machine(3, 4, 1, visible=GAUSSIAN, random_state=0)
    model.intercept_visible_ *= (sigma := np.array(GAUSSIAN.sigma))
    X, pulls = model.sample(20, 5), all_states(4) @ model.components_
    logs = all_states(4) @ model.intercept_hidden_ + (pulls * (pulls / 2 + model.intercept_visible_ / sigma)).sum(
        axis=1
    )
    densities = norm(GAUSSIAN.offset + model.intercept_visible_ + sigma * pulls, sigma).logpdf(X[:, None]).sum(axis=2)
    assert model.score(X) == pytest.approx(logsumexp(densities + logs - logsumexp(logs), axis=1).mean(), abs=1e-4)


def test_two_gaussian_layers_are_one_gaussian():
    model, X = random_machine(5, 2, visible="gaussian", hidden=units.Gaussian(2)), 3 * bits(9, 5)
    covariance = np.linalg.inv(np.eye(5) - model.components_.T @ model.components_)
    mean = covariance @ (model.intercept_visible_ + model.intercept_hidden_ / 2 @ model.components_)
    assert model.score(X) == pytest.approx(multivariate_normal(mean, covariance).logpdf(X).mean(), abs=1e-4)
    model.components_ *= 9
    with pytest.raises(ValueError, match="no distribution"):
        model.score(X)


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize(
    ("visible", "hidden", "sizes"),
    [
        ("binary", "binary", (64, 16)),
        ("binary", "linear", (10, 30)),
        (GAUSSIAN, "binary", (3, 10)),
        pytest.param("binary", "rectified", (9, 5), marks=pytest.mark.thorough),
    ],
)
def test_annealing_finds_the_exact_value(visible, hidden, sizes, precision):
    model = random_machine(*sizes, 0.7, visible=visible, hidden=hidden, random_state=0, precision=precision)
    found = model.log_partition(1000)
    assert 0 < found.error < 0.02
    assert abs(found.value - model.log_partition().value) < min(0.05, 4 * found.error)


def test_a_trained_machine_that_is_too_large_to_sum_is_annealed(monkeypatch):
    X = np.abs(bits(6, 30)[np.arange(900) % 6] - bits(900, 30, 0.03))
    model = RBM(14, n_iter=30, persistent=True, random_state=0).fit(X)
    exact = model.score(X)
    monkeypatch.setattr("clcluster.rbm.partition._MAX_SUMMED_UNITS", 13)
    assert model.log_partition().error > 0
    assert model.score(X) == pytest.approx(exact, abs=0.05)
    assert model.score(X) == model.score(X)


def test_a_grid_search_finds_the_better_machine():
    X = np.abs(bits(4, 12)[np.arange(600) % 4] - bits(600, 12, 0.03))
    search = GridSearchCV(RBM(6, random_state=0), {"n_iter": [0, 40]}, cv=2, error_score="raise").fit(X)
    assert search.best_params_ == {"n_iter": 40}


@pytest.mark.parametrize(
    ("hidden", "message"), [("izhikevich", "Izhikevich units have no energy"), ("softplus", "roughly")]
)
def test_units_without_a_likelihood_say_so(hidden, message):
    with pytest.raises(ValueError, match=message):
        random_machine(30, 3, hidden=hidden).score(bits(4, 30))


def test_a_verbose_fit_prints_scikit_learns_figures_and_learns_the_same(capsys):
    X, model = bits(90, 6), BernoulliRBM(4, n_iter=2, random_state=0)
    quiet = parameters(model.fit(X))
    assert_array_equal(parameters(model.set_params(verbose=1).fit(X)), quiet)
    last = f"[BernoulliRBM] Iteration 2, pseudo-likelihood = {model.score_samples(X).mean():.2f}, time = "
    assert capsys.readouterr().out.splitlines()[1].startswith(last)
