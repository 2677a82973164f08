"""The scores as they are defined, pair by pair in double precision, and selections from a dense matrix."""

import numpy as np
import pytest
from scipy.stats import rankdata

UNDEFINED_IS_EXPECTED = pytest.mark.filterwarnings("ignore:The score is undefined")


def reference_scores(X, Y=None, reference="first", undefined=0.0):
    with np.errstate(all="ignore"):
        a, b = (_slopes(np.asarray(table, np.float64), reference) for table in (X, X if Y is None else Y))
        signs = (1, -1) if reference == "rms" else (1,)
        scores = np.array([np.max([_one_against_all(gene, sign * b) for sign in signs], axis=0) for gene in a])
    defined = np.outer(np.isfinite(a).all(axis=1), np.isfinite(b).all(axis=1))
    return np.where(defined, scores, undefined)


def _slopes(X, reference):
    steps = np.diff(X)
    return steps / units_of(steps, reference)


def units_of(steps, reference):
    if reference == "rms":
        return np.sqrt(np.mean(steps**2, axis=1, keepdims=True))
    return np.take_along_axis(steps, (steps != 0).argmax(axis=1)[:, None], axis=1)


def _one_against_all(a, b):
    both = np.pad(a + b, [(0, 0), (1, 1)])
    mean = (both[:, :-2] + both[:, 1:-1] + both[:, 2:]) / np.r_[4, [6] * (len(a) - 2), 4]
    span = 2 * np.maximum(abs(mean - a), abs(mean - b))
    counted = span >= 1e-5
    return 1 - np.where(counted, abs(a - b) / span, 0).sum(axis=1) / np.maximum(counted.sum(axis=1), 1)


def assert_edges_of(dense, threshold, edges):
    """`dense` has NaN for undefined pairs."""
    rows, columns = np.nonzero(np.triu(dense >= threshold, 1))
    found = edges.tocoo()
    assert edges.shape == dense.shape
    np.testing.assert_array_equal([found.row, found.col], [rows, columns])
    np.testing.assert_array_equal(found.data, dense[rows, columns], strict=True)


def assert_neighbors_of(dense, k, neighbors):
    others = dense.copy()
    np.fill_diagonal(others, np.nan)
    order = np.argsort(-others, axis=1, kind="stable")[:, :k]  # NaN sorts last
    scores = np.take_along_axis(others, order, axis=1)
    np.testing.assert_array_equal(neighbors[1], np.where(np.isnan(scores), -1, order))
    np.testing.assert_array_equal(neighbors[0], scores, strict=True)


def genes(n_genes, n_conditions, seed=0):
    """Noise, with two copies of the first gene, which tie, a constant gene, and one whose first step is zero."""
    X = np.random.default_rng(seed).normal(8, 2, (n_genes, n_conditions)).astype(np.float32)
    X[[2, -1]] = X[0]
    X[3] = 5
    X[-2, 1] = X[-2, 0]
    return X


def planted_modules(sizes, n_conditions, noise, n_strays=0, seed=0):
    """Shifted and scaled copies, of either sign, of one noisy profile for each module; then unrelated genes, as -1."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    X = rng.normal(size=(len(sizes), n_conditions))[labels] + rng.normal(0, noise, (len(labels), n_conditions))
    X = np.r_[X, rng.normal(size=(n_strays, n_conditions))]
    scales = rng.uniform(0.5, 3, (len(X), 1)) * rng.choice([-1, 1], (len(X), 1))
    order = rng.permutation(len(X))
    return (X * scales + rng.normal(8, 2, (len(X), 1)))[order], np.r_[labels, [-1] * n_strays].astype(int)[order]


def reference_correlations(X, Y=None, measure="pearson"):
    """Pair by pair, over the samples that both have: by NumPy, by SciPy, or as Langfelder and Horvath define bicor."""
    X = np.asarray(X, np.float64)
    Y, fewest = X if Y is None else np.asarray(Y, np.float64), min(X.shape[1], max(4, -(-X.shape[1] // 4)))
    found = np.full((len(X), len(Y)), np.nan)
    for i, j in np.ndindex(found.shape):
        a, b = (gene[~np.isnan(X[i] + Y[j])] for gene in (X[i], Y[j]))
        if len(a) >= fewest and np.ptp(a) and np.ptp(b):
            found[i, j] = _CORRELATIONS[measure](a, b)
    return found


def _biweighted(x):
    apart = x - np.median(x)
    mad = np.median(abs(apart))
    weighted = apart * np.where(abs(apart) < 9 * mad, (1 - (apart / (9 * mad)) ** 2) ** 2, 0) if mad else x - x.mean()
    return weighted / np.linalg.norm(weighted)


_CORRELATIONS = {
    "pearson": lambda a, b: np.corrcoef(a, b)[0, 1],
    "spearman": lambda a, b: np.corrcoef(rankdata(a), rankdata(b))[0, 1],
    "bicor": lambda a, b: _biweighted(a) @ _biweighted(b),
}


def awkward_genes(n_genes, n_samples):
    """Tied values far from the origin; a fifth of the values of half the genes are missing; and some odd genes."""
    rng = np.random.default_rng(0)
    X = 1e6 + rng.normal(size=(n_genes, n_samples)).round(1)
    X[: n_genes // 2][rng.random((n_genes // 2, n_samples)) < 0.2] = np.nan
    X[1, 0] = X[2, 2:] = np.nan  # the second has too few values left
    X[-1], X[-2, 0] = 5, 1e12  # a constant gene, and an outlier where gene 1 has a gap
    X[-3, 1:], X[-4, : n_samples * 2 // 3] = 0, 1e6  # constant beside that gap, and a MAD of 0
    return X


def assert_best_of(dense, k, neighbors, signed=True, atol=1e-5):
    """As `assert_neighbors_of`, where the scores may be rounded otherwise, so that a near tie can go either way."""
    (scores, indices), strength = neighbors, np.asarray if signed else np.abs
    others = np.where(np.eye(len(dense)), np.nan, dense)
    np.testing.assert_allclose(strength(scores), -np.sort(-strength(others))[:, :k], rtol=0, atol=atol)
    np.testing.assert_allclose(scores, np.where(indices < 0, np.nan, np.take_along_axis(others, indices, 1)), atol=atol)
    assert all(len(set(row[row >= 0])) == np.sum(row >= 0) for row in indices)
