from copy import deepcopy

import numpy as np
from scipy.special import expit

from clcluster import RBM, BernoulliRBM
from clcluster.rbm.base import draw_seed
from tests.oracles.case import assert_within
from tests.rbm.reference import binary_free_energy, parameters, plain_fit, uniforms

_HIDDEN, _RATE = 5, 0.1


def _activation(rows, weights, biases, eps, row_errors=0.0):
    """The logistic of a layer's input, and its bound."""
    inputs, sizes = rows @ weights + biases, np.abs(rows) @ np.abs(weights) + np.abs(biases)
    errors = (len(weights) + 4) * eps * sizes + np.broadcast_to(row_errors, rows.shape) @ np.abs(weights)
    return expit(inputs), expit(inputs + errors) - expit(inputs - errors) + 4 * eps


def check_bernoulli_rbm(case):
    _check_machine(case, BernoulliRBM)


def check_rbm(case):
    model, (X, eps) = _check_machine(case, RBM, visible="binary", shuffle=False), case.seen()
    W, a, b = model.components_, model.intercept_visible_, model.intercept_hidden_
    hidden, errors = _activation(X, W.T, b, eps)
    visible, errors = _activation(hidden, W, a, eps, errors)
    assert_within(model.reconstruct(case.given), visible, errors, "reconstruct")
    gaps = np.abs(X - visible)
    for by, axis in ("row", 1), ("column", 0):
        bounds = (errors + (X.shape[axis] + 4) * eps * gaps).mean(axis)
        assert_within(model.reconstruction_error(case.given, by), gaps.mean(axis), bounds, f"error by {by}")
    assert_within(model.free_energy(case.given), *_free_energy(model, X, eps), "free_energy")
    assert_within(model.impute(case.given), case.values.astype(np.float64), 0, "impute")
    mirrored = RBM.from_weights(W.T, b, a, precision=case.precision)
    assert_within(mirrored.inverse_transform(case.given), *_activation(X, W.T, b, eps), "inverse_transform")


def _check_machine(case, kind, **settings):
    X, eps = case.seen()
    settings |= {"learning_rate": _RATE, "batch_size": len(X), "n_iter": 1, "random_state": 0}
    model = kind(_HIDDEN, precision=case.precision, **settings)
    expected, bounds = plain_fit(model, X), _update_bounds(X, eps, persistent=kind is BernoulliRBM)
    for method in deepcopy(model).partial_fit, model.fit:
        assert_within(parameters(method(case.given)), expected, bounds + 2 * eps * np.abs(expected), method.__name__)

    # Weights of a size that neither saturates the units nor leaves them all at a half.
    rng = np.random.default_rng(0)
    model.components_ = rng.normal(size=(_HIDDEN, X.shape[1])) / max(1, np.abs(X).max())
    model.intercept_visible_, model.intercept_hidden_ = rng.normal(size=X.shape[1]), rng.normal(size=_HIDDEN)
    hidden = _activation(X, model.components_.T, model.intercept_hidden_, eps)
    assert_within(model.transform(case.given), *hidden, "transform")

    flipped, places = X.copy(), (np.arange(len(X)), np.random.RandomState(0).randint(0, X.shape[1], len(X)))
    flipped[places] = 1 - X[places]
    (own, own_errors), (other, other_errors) = _free_energy(model, X, eps), _free_energy(model, flipped, eps)
    scores = -X.shape[1] * np.logaddexp(0, own - other)
    assert_within(model.score_samples(case.given), scores, X.shape[1] * (own_errors + other_errors), "score_samples")
    _check_gibbs(model, case, hidden)
    return model


def _update_bounds(X, eps, persistent):
    """Of one update from the first weights. The model's phase is of values from 0 to 1, in n_rows rows."""
    (n_rows, n_features), rng = X.shape, np.random.RandomState(0)
    hidden, errors = _activation(X, rng.normal(0, 0.01, (_HIDDEN, n_features)).T, 0, eps)
    seed, summing = draw_seed(rng), (n_rows / 2 + n_features + _HIDDEN + 8) * eps
    if persistent:
        ties, first_biases = np.abs(uniforms(seed + 1, X.shape) - 0.5) <= 4 * eps, np.zeros(n_features)
    else:
        ties = np.abs(uniforms(seed, hidden.shape) - hidden) <= errors
        means = X.mean(0) + summing * np.abs(X).max(0) * np.array([[-1], [1]])
        chances = means.clip(1e-3, 1 - 1e-3)
        first_biases = np.ptp(np.log(chances / (1 - chances)), axis=0) + 8 * eps
    model_phase = ties.any(1).mean() + summing + first_biases.max() / 4
    weights = (errors + summing * hidden).T @ np.abs(X) / n_rows
    steps = np.r_[weights.ravel(), summing * np.abs(X).mean(0), errors.mean(0) + summing] + model_phase
    return _RATE * steps + np.r_[np.zeros(weights.size), first_biases, np.zeros(_HIDDEN)]


def _free_energy(model, X, eps):
    weights = np.abs(model.intercept_visible_) + np.abs(model.components_).sum(0)
    sizes = np.abs(X) @ weights + np.abs(model.intercept_hidden_).sum() + _HIDDEN
    return binary_free_energy(model, X), (X.shape[1] + _HIDDEN + 8) * eps * sizes


def _check_gibbs(model, case, hidden):
    """In the rows where no draw is within rounding of its chance."""
    seed, (chances, errors) = draw_seed(deepcopy(model.random_state_)), hidden
    draws = uniforms(seed, chances.shape)
    clear = (np.abs(draws - chances) > errors).all(1)
    chances, errors = _activation(1.0 * (draws <= chances), model.components_, model.intercept_visible_, case.seen()[1])
    draws = uniforms(seed + 1, chances.shape)
    clear &= (np.abs(draws - chances) > errors).all(1)
    assert_within(model.gibbs(case.given), 1.0 * (draws <= chances), ~clear[:, None], "gibbs")
