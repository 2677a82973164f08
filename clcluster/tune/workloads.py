"""A synthetic job for each algorithm, in single precision, with rows enough to fill the device."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import clcluster
from clcluster.runtime import Profile


class Workload(NamedTuple):
    work: Callable[[int], object]
    """What is timed. The kernels' work grows in proportion to the argument, and the host's more slowly."""
    answers: Callable[[], list[NDArray[Any]]]
    """Results of the same kernels, from so few steps that a difference in rounding cannot grow."""
    max_effort: int = 256
    """The largest argument of `work`. Mean shift and SSSim have rows for no more."""


def _blobs(n_rows: int, n_features: int) -> NDArray[np.float32]:
    """Overlapping ones. Row k is from blob k, and more rows begin with the same ones."""
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((32, n_features), np.float32)
    X = rng.standard_normal((n_rows, n_features), np.float32)
    X += centres[np.arange(n_rows) % len(centres)]
    return X


def _n_rows(profile: Profile) -> int:
    """Odd, so that the last work-group is not full."""
    return min(max(2, profile.compute_units) << 15, 1 << 21, profile.memory >> 11) | 1


def mixture(profile: Profile) -> Workload:
    X, k = _blobs(_n_rows(profile), 16), 32
    start: dict[str, Any] = {
        "weights_init": np.full(k, 1 / k),
        "means_init": X[:k],
        "precisions_init": np.tile(np.eye(16), (k, 1, 1)),
    }

    def fit(n_iterations: int) -> "clcluster.GaussianMixture":
        return clcluster.GaussianMixture(k, max_iter=n_iterations, tol=0, **start).fit(X)

    def answers() -> list[NDArray[Any]]:
        model = fit(3)
        return [model.weights_, model.means_, model.covariances_, model.score_samples(X)]

    return Workload(fit, answers)


def som(profile: Profile) -> Workload:
    X = _blobs(_n_rows(profile), 32)

    def fit(n_epochs: int) -> "clcluster.SOM":
        return clcluster.SOM((20, 20), init=X[:400], radius=(5, 1), n_epochs=n_epochs).fit(X)

    def answers() -> list[NDArray[Any]]:
        model = fit(1)
        return [model.codebook_, model.quantization_errors_]

    return Workload(fit, answers)


def mean_shift(profile: Profile) -> Workload:
    """Few features and many have different kernels. A Gaussian window has no edge for a row to be on either side of."""
    n_rows = 4 * math.isqrt(_n_rows(profile)) | 1
    narrow, wide = _blobs(16 * n_rows, 3), _blobs(16 * n_rows, 24)

    def fit(effort: int) -> list[NDArray[Any]]:
        n = int(n_rows * effort**0.5)
        model = clcluster.MeanShift(bandwidth=4, kernel="gaussian", cutoff=40, max_iter=4, tol=1e-30)
        return [model.fit(X[:n]).points_ for X in (narrow, wide)]

    return Workload(fit, lambda: fit(1))


def rbm(profile: Profile) -> Workload:
    rng, n_visible, n_hidden = np.random.default_rng(0), 784, 500
    batch = 1024 if profile.gpu else 128
    X = (rng.random((max(batch, _n_rows(profile) // 128), n_visible), np.float32) < 0.3).astype(np.float32)
    weights = rng.normal(0, 0.05, (n_hidden, n_visible)).astype(np.float32)
    biases = np.zeros(n_visible, np.float32), np.zeros(n_hidden, np.float32)
    uniforms = rng.integers(2, size=(batch, n_hidden)).astype(np.float32)  # 0 and 1 leave no doubt about a sample

    def fit(n_epochs: int) -> object:
        return clcluster.RBM(n_hidden, batch_size=batch, n_iter=n_epochs, random_state=0).fit(X)

    def answers() -> list[NDArray[Any]]:
        model = clcluster.RBM.from_weights(weights, *biases, learning_rate=1, random_state=0)
        return [model.transform(X), model.partial_fit(X[:batch], uniforms=uniforms).components_ - weights]

    return Workload(fit, answers)


def similarity(profile: Profile) -> Workload:
    n_genes = 8 * math.isqrt(_n_rows(profile)) | 1
    X = _blobs(16 * n_genes, 28)

    def best_scores(effort: int) -> list[NDArray[Any]]:
        return [clcluster.sssim_neighbors(X[: int(n_genes * effort**0.5)], 10, reference="rms")[0]]

    return Workload(best_scores, lambda: best_scores(1))


WORKLOADS = {"gmm": mixture, "som": som, "meanshift": mean_shift, "rbm": rbm, "sssim": similarity}
