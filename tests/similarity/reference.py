"""The score as it is defined, pair by pair in double precision, and selections from a dense matrix."""

import numpy as np
import pytest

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
