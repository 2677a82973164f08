"""A small job for every algorithm. All take the same rows of three features, which keeps the builds few."""

import numpy as np
from scipy.sparse import issparse

import clcluster
from tests.fits import blobs

_MIXTURE = ("predict", "predict_proba", "score_samples", "score")
_ESTIMATORS = {
    "GaussianMixture": ({"n_components": 3, "tol": 0.05, "random_state": 0}, _MIXTURE),
    "MixtureSearch": ({"max_components": 3, "min_components": 2, "random_state": 0}, _MIXTURE),
    "KMeans": ({"n_clusters": 3, "random_state": 0}, ("predict", "transform", "score")),
    "NearestNeighbors": ({}, ("kneighbors",)),
    "UMAP": ({"n_epochs": 3, "random_state": 0}, ("transform",)),
    "MeanShift": ({"bandwidth": 0.15}, ("predict",)),
    "SOM": (
        {"shape": (3, 4), "n_epochs": 3, "init": "random", "random_state": 0},
        ("predict", "transform", "hits", "quantization_error", "topographic_error"),
    ),
    "RBM": (
        {"n_components": 8, "batch_size": 100, "n_iter": 2, "momentum": 0.5, "random_state": 0},
        ("transform", "reconstruct", "impute", "free_energy", "score_samples", "reconstruction_error"),
    ),
    "BernoulliRBM": ({"n_components": 8, "batch_size": 100, "n_iter": 2, "random_state": 0}, ("transform",)),
}
_FUNCTIONS = {
    "sssim": lambda X: [
        clcluster.sssim(X),
        clcluster.sssim_edges(X, 0.9).toarray(),
        *clcluster.sssim_neighbors(X, 3),
    ],
    "estimate_bandwidth": lambda X: [clcluster.estimate_bandwidth(X), clcluster.estimate_bandwidth(X, n_samples=50)],
}
ESTIMATORS = list(_ESTIMATORS)
JOBS = [*_ESTIMATORS, *_FUNCTIONS]
ALGORITHMS = ["GaussianMixture", "MeanShift", "SOM", "RBM", "sssim"]


def rows(n_rows=600, seed=0):
    """From about 0 to 1, as an RBM's binary units need them."""
    return (blobs(n_rows, seed=seed) + 5) / 12


def estimator(name, **changes):
    return getattr(clcluster, name)(**_ESTIMATORS[name][0] | changes)


def fitted_values(model):
    model = getattr(model, "best_estimator_", model)
    values = [value for name, value in vars(model).items() if name.endswith("_") and name != "random_state_"]
    return [value.toarray() if issparse(value) else value for value in values]


def predictions(model, X):
    return [getattr(model, method)(X) for method in _ESTIMATORS[type(model).__name__][1]]


def results(job, X):
    """All that the job learns from X, and all that it then says of X."""
    if job in _FUNCTIONS:
        return _FUNCTIONS[job](X)
    model = estimator(job).fit(X)
    return fitted_values(model) + predictions(model, X)


def assert_same_bits(found, expected):
    for one, other in zip(found, expected, strict=True):
        np.testing.assert_array_equal(one, other, strict=True)
