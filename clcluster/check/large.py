"""Jobs that reach the kernels which small ones skip, compared with NumPy and scikit-learn in double precision.

Where rounding could change a choice, such as the nearest unit, the data leaves no doubt or the choice's cost is judged.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import sklearn.cluster
import sklearn.mixture
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.metrics import euclidean_distances

import clcluster
from clcluster.check.comparison import Comparison, absolute, by_precision, relative
from clcluster.check.recorded import recording
from clcluster.core.choices import Precision
from clcluster.core.types import Floats, Integers
from clcluster.mixture.heuristics import MixtureHeuristics

N_ROWS = 33_001  # the approximate argmin wants 32 for each compute unit, of which a GPU may have 1,024


def blobs(n_rows: int, n_features: int, n_blobs: int, spread: float) -> tuple[Floats, Integers]:
    """Rows that single precision holds exactly, and the blob of each. Row k is from blob k."""
    rng, blob = np.random.default_rng(0), np.arange(n_rows) % n_blobs
    X = rng.normal(0, spread, (n_blobs, n_features))[blob] + rng.normal(size=(n_rows, n_features))
    return X.astype(np.float32).astype(np.float64), blob


def _excess(costs: Floats, chosen: Integers) -> float:
    """How much more the chosen columns cost than each row's best."""
    return relative(costs[np.arange(len(costs)), chosen], costs.min(axis=1)) if chosen.min() >= 0 else np.inf


def mixture(covariance_type: str, n_features: int, k: int, precision: Precision) -> Iterator[Comparison]:
    """Each shape has other kernels on some device."""
    X, identity = blobs(12_001, n_features, k, spread=0.5)[0], np.eye(n_features)
    start = {"weights_init": np.full(k, 1 / k), "means_init": X[:k] / 2}
    settings: dict[str, Any] = {"covariance_type": covariance_type, "max_iter": 5, "tol": 0, **start}
    precisions = {"full": np.tile(identity, (k, 1, 1)), "tied": identity, "diag": np.ones((k, n_features))}
    settings["precisions_init"] = precisions[covariance_type]
    ours = clcluster.GaussianMixture(k, precision=precision, random_state=0, **settings).fit(X)
    theirs = sklearn.mixture.GaussianMixture(k, init_params="random_from_data", random_state=0, **settings).fit(X)
    tolerance = by_precision(precision, 1e-4, 1e-9)
    for name in ("weights_", "means_", "covariances_"):
        yield Comparison(name[:-1], relative(getattr(ours, name), getattr(theirs, name)), tolerance)
    probabilities = theirs.predict_proba(X)
    with clcluster.context(memory_limit="8MB"):
        streamed = ours.score_samples(X)
    yield Comparison("streamed densities", relative(streamed, theirs.score_samples(X)), tolerance)
    wild = 1e20 * X[:3]
    yield Comparison("wild rows", relative(ours.score_samples(wild), theirs.score_samples(wild)), 10 * tolerance)
    yield Comparison("responsibilities", absolute(ours.predict_proba(X), probabilities), 10 * tolerance)
    yield Comparison("labels", _excess(1 - probabilities, ours.predict(X)), 10 * tolerance)
    groups, labels = np.arange(k) % 2, ours.predict(X)
    grouped = (probabilities * np.equal.outer(groups[labels], groups)).sum(axis=1)
    yield Comparison("groups' confidence", absolute(ours.confidence(X, groups), grouped), 10 * tolerance)
    drawn, component = ours.sample(50_000)
    variances = theirs.covariances_ if covariance_type == "diag" else np.einsum("...ii->...i", theirs.covariances_)
    scaled = (drawn - theirs.means_[component]) ** 2 / np.broadcast_to(variances, theirs.means_.shape)[component]
    yield Comparison("samples' variance", abs(float(scaled.mean()) - 1), 0.01)  # nine standard errors


def sparse_mixture(precision: Precision) -> Iterator[Comparison]:
    """Most rows belong to one component or two, so a GPU sums only those."""
    X, k = blobs(12_001, 36, 12, spread=1.3)[0], 12
    start: dict[str, Any] = {"weights_init": np.full(k, 1 / k), "means_init": X[:k]}
    start["precisions_init"] = np.tile(np.eye(36), (k, 1, 1))
    with MixtureHeuristics.force(compact_min_work=0, compact_max_density=1):
        ours = clcluster.GaussianMixture(k, max_iter=3, tol=0, precision=precision, **start).fit(X)
    theirs = sklearn.mixture.GaussianMixture(k, max_iter=3, tol=0, init_params="random_from_data", **start).fit(X)
    for name in ("weights_", "means_", "covariances_"):
        error = relative(getattr(ours, name), getattr(theirs, name))
        yield Comparison(name[:-1], error, by_precision(precision, 1e-4, 1e-9))


def kmeans(precision: Precision) -> Iterator[Comparison]:
    """The default start of a mixture finds blobs that are far apart."""
    X, blob = blobs(N_ROWS, 32, 20, spread=200)
    model = clcluster.GaussianMixture(20, covariance_type="diag", max_iter=0, random_state=0, precision=precision)
    means = np.array([X[blob == number].mean(axis=0) for number in range(20)])
    found = model.fit(X).means_
    yield Comparison(
        "centres", relative(found[cdist(means, found).argmin(1)], means), by_precision(precision, 1e-5, 1e-12)
    )


def som(n_features: int, side: int, precision: Precision) -> Iterator[Comparison]:
    """Each size has another form of the approximate argmin on some device."""
    X, tolerance = blobs(N_ROWS, n_features, 7, spread=3)[0], by_precision(precision, 1e-5, 1e-11)
    shape, k = (side, side), side * side
    start = clcluster.SOM(shape, init=X[:k], n_epochs=0, precision=precision).fit(X)
    winners, distances = start.labels_, euclidean_distances(X, X[:k])
    yield Comparison("winners", _excess(distances[k:], winners[k:]), tolerance)
    yield Comparison("hits", absolute(start.hits(X).ravel(), np.bincount(winners.clip(0), minlength=k)), 0)
    yield Comparison("distances", relative(start.transform(X[k:2000]), distances[k:2000]), tolerance)

    places = np.indices(shape).reshape(2, -1).T
    weights = np.exp(-cdist(places, places, "sqeuclidean") / 2)[:, winners]
    trained = clcluster.SOM(shape, init=X[:k], n_epochs=1, radius=(1, 1), precision=precision).fit(X)
    yield Comparison(
        "codebook", relative(trained.codebook_, weights @ X / weights.sum(axis=1)[:, None]), 10 * tolerance
    )


def som_plane(precision: Precision) -> Iterator[Comparison]:
    """The default start lies in the plane of the rows, where a map is folded nowhere."""
    rng = np.random.default_rng(0)
    plane = np.linalg.qr(rng.normal(size=(4, 2)))[0].T
    X = rng.normal(0, (1.1, 1), (N_ROWS, 2)) @ plane
    model = clcluster.SOM((6, 6), n_epochs=0, precision=precision).fit(X)
    codebook = model.codebook_
    yield Comparison("codebook", relative(codebook @ plane.T @ plane, codebook), by_precision(precision, 1e-4, 1e-9))
    yield Comparison("topographic_error", model.topographic_error(X), 1e-3)


def mean_shift(n_rows: int, n_features: int, precision: Precision) -> Iterator[Comparison]:
    """Whole numbers, and a squared bandwidth that is not one, leave no doubt which rows are in a seed's first reach."""
    X = np.round(64 * blobs(n_rows, n_features, 5, spread=3)[0])
    bandwidth, tolerance = (64**2 * 1.5 * n_features + 0.5) ** 0.5, by_precision(precision, 1e-5, 1e-11)
    model = clcluster.MeanShift(bandwidth=bandwidth, max_iter=0, precision=precision).fit(X)
    within = cdist(X[::97], X) <= bandwidth
    yield Comparison("first step", relative(model.points_[::97], within @ X / within.sum(axis=1)[:, None]), tolerance)
    yield Comparison("labels", _excess(cdist(X, model.cluster_centers_), model.labels_), tolerance)
    estimates = (
        clcluster.estimate_bandwidth(X[:1500], precision=precision),
        sklearn.cluster.estimate_bandwidth(X[:1500]),
    )
    yield Comparison("bandwidth", relative(*estimates), tolerance)


def mean_shift_wide(precision: Precision) -> Iterator[Comparison]:
    """As above, from a few seeds among so many values that the fp16 prefilter runs, on a device with tensor cores."""
    X, squared = np.round(64 * blobs(N_ROWS, 66, 7, spread=1)[0]), 64**2 * 2 * 66 + 0.5
    model = clcluster.MeanShift(bandwidth=squared**0.5, seeds=X[::97], max_iter=0, precision=precision).fit(X)
    within = cdist(X[::97], X, "sqeuclidean") <= squared
    expected = within @ X / within.sum(axis=1)[:, None]
    yield Comparison("first step", relative(model.points_, expected), by_precision(precision, 1e-5, 1e-11))


def mean_shift_modes(precision: Precision) -> Iterator[Comparison]:
    """Seeds from bins climb to the means of many separate blobs, and a stray row between them has no label."""
    places = 40.0 * np.indices((30, 30)).reshape(2, -1).T
    blob = np.arange(N_ROWS) % len(places)
    X = places[blob] + np.random.default_rng(0).uniform(-2, 2, (N_ROWS, 2)).astype(np.float32) + 4
    means = np.array([X[number :: len(places)].mean(axis=0) for number in range(len(places))])
    settings: dict[str, Any] = {"bandwidth": 8, "bin_seeding": True, "min_bin_freq": 2, "cluster_all": False}
    model = clcluster.MeanShift(precision=precision, **settings).fit(np.r_[X, [[24, 24]]])
    found = model.cluster_centers_[model.labels_[:-1]]
    yield Comparison("each row's mode", relative(found, means[blob]), by_precision(precision, 1e-5, 1e-11))
    yield Comparison("modes", abs(len(model.cluster_centers_) - len(places)), 0)
    yield Comparison("stray row's label", abs(int(model.labels_[-1]) + 1), 0)


def rbm(precision: Precision) -> Iterator[Comparison]:
    """Products large enough for a GPU's large tiles. Uniforms of 0 and 1 leave no doubt about a sample."""
    rng, (n_rows, n_visible, n_hidden) = np.random.default_rng(0), (1100, 790, 620)
    X, sample = (1.0 * (rng.random((n_rows, n)) < 0.3) for n in (n_visible, n_hidden))
    W, a, b = (rng.normal(0, 0.05, shape) for shape in ((n_hidden, n_visible), n_visible, n_hidden))
    model = clcluster.RBM.from_weights(W, a, b, learning_rate=0.01, random_state=0, precision=precision)
    hidden, tolerance = expit(X @ W.T + b), by_precision(precision, 1e-4, 1e-10)
    reconstruction = expit(hidden @ W + a)
    yield Comparison("activations", absolute(model.transform(X), hidden), tolerance)
    yield Comparison(
        "reconstruction", absolute(model.reconstruct(X, step_size=0.5), (X + reconstruction) / 2), tolerance
    )
    visible = expit(sample @ W + a)
    gradient = (hidden.T @ X - expit(visible @ W.T + b).T @ visible) / n_rows
    model.partial_fit(X, uniforms=1 - sample)
    yield Comparison("gradient", relative((model.components_ - W) / 0.01, gradient), 10 * tolerance)


def rbm_randomness(precision: Precision) -> Iterator[Comparison]:
    """Samples have the right means, and a shuffled epoch of one batch takes every row once."""
    biases = np.linspace(-2, 2, 37)
    model = clcluster.RBM.from_weights(np.zeros((19, 37)), biases, np.zeros(19), random_state=0, precision=precision)
    yield Comparison("samples' means", absolute(model.sample(20_000, n_steps=1).mean(axis=0), expit(biases)), 0.02)

    X = recording("rbm_plain")[0]["X"].astype(np.float64)
    settings: dict[str, Any] = {"batch_size": len(X), "n_iter": 1, "random_state": 0, "precision": precision}
    # Persistent chains do not start from the rows, so the update does not depend on their order.
    fits = (clcluster.RBM(19, persistent=True, shuffle=shuffle, **settings).fit(X) for shuffle in (True, False))
    yield Comparison(
        "shuffled weights", relative(*(fit.components_ for fit in fits)), by_precision(precision, 1e-4, 1e-10)
    )


def similarity(precision: Precision) -> Iterator[Comparison]:
    """The recorded genes, each many times over, fill several blocks of pairs."""
    given, recorded = recording("sssim_28")
    genes = np.random.default_rng(0).integers(len(given["X"]), size=2001)
    X, expected = given["X"][genes], np.nan_to_num(recorded["scores"])[np.ix_(genes, genes)]
    with clcluster.context(memory_limit="64MB"):
        scores = clcluster.sssim(X, precision=precision)
        edges = clcluster.sssim_edges(X, 0.625, precision=precision).toarray()
        _, neighbors = clcluster.sssim_neighbors(X, 40, precision=precision)
    yield Comparison("scores", absolute(scores, expected), 1e-5)
    yield Comparison("edges", absolute(edges, np.triu(scores * (scores >= 0.625), 1)), 0)
    np.fill_diagonal(scores, -1)
    yield Comparison("neighbours", absolute(neighbors, np.argsort(-scores, axis=1, kind="stable")[:, :40]), 0)
