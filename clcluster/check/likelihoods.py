"""A Bayesian mixture's lower bound, an RBM's likelihood, and an RBM's rows with gaps."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import product
from typing import Any

import numpy as np
import sklearn.mixture
from scipy.special import expit, logsumexp

import clcluster
from clcluster.check.comparison import Comparison, absolute, by_precision, relative
from clcluster.check.large import blobs
from clcluster.core.choices import Precision


def bayesian_mixture(precision: Precision) -> Iterator[Comparison]:
    X = blobs(6001, 11, 5, spread=1)[0]
    settings: dict[str, Any] = {"n_components": 9, "tol": 0, "warm_start": True, "random_state": 0}
    theirs = sklearn.mixture.BayesianGaussianMixture(max_iter=1, **settings).fit(X)
    ours = clcluster.BayesianGaussianMixture(max_iter=5, precision=precision, **settings)
    for name, value in vars(theirs).items():
        if name.endswith("_"):
            setattr(ours, name, deepcopy(value))
    ours.fit(X)
    theirs.set_params(max_iter=5).fit(X)
    for name in ("weights_", "means_", "covariances_", "lower_bounds_"):
        error = relative(getattr(ours, name), getattr(theirs, name))
        yield Comparison(name[:-1], error, by_precision(precision, 1e-4, 1e-9))


def rbm(precision: Precision) -> Iterator[Comparison]:
    rng = np.random.default_rng(0)
    W, a, b = rng.normal(0, 0.5, (9, 37)), rng.normal(size=37), rng.normal(size=9)
    hidden = np.array(list(product((0, 1), repeat=9)))
    wanted = logsumexp(hidden @ b + np.logaddexp(0, hidden @ W + a).sum(axis=1))
    model = clcluster.RBM.from_weights(W, a, b, random_state=0, precision=precision)
    yield Comparison("summed", relative(model.log_partition().value, wanted), by_precision(precision, 1e-6, 1e-12))
    yield Comparison("annealed", absolute(model.log_partition(300).value, wanted), 0.05)  # ten standard errors


def rbm_with_gaps(precision: Precision) -> Iterator[Comparison]:
    rng = np.random.default_rng(0)
    W, a, b = rng.normal(0, 0.3, (19, 37)), rng.normal(size=37), rng.normal(size=19)
    observed, uniforms = rng.random((70, 37)) < 0.4, rng.integers(2, size=(70, 19))
    v = rng.integers(2, size=observed.shape) * observed
    model = clcluster.RBM.from_weights(W, a, b, learning_rate=0.1, precision=precision)
    model.partial_fit(np.where(observed, v, np.nan), uniforms=uniforms)  # a hidden unit is on where its number is 0
    chain = expit((1 - uniforms) @ W + a) * observed
    gradient = (expit(v @ W.T + b).T @ v - expit(chain @ W.T + b).T @ chain) / len(v)
    yield Comparison("weights", relative(model.components_, W + 0.1 * gradient), by_precision(precision, 1e-5, 1e-12))
