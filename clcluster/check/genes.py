"""Correlations and modules of genes, against NumPy, SciPy and what was planted."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

import clcluster
from clcluster.check.comparison import Comparison, absolute, by_precision
from clcluster.core.choices import Correlation, Precision
from clcluster.core.types import Doubles, Integers
from clcluster.similarity.heuristics import SimilarityHeuristics
from clcluster.similarity.selfcheck import plain_profiles


def _planted(n_genes: int, n_samples: int) -> tuple[Doubles, Integers]:
    """Modules of a half, a third and a sixth of the genes, far from the origin and with ties."""
    rng, labels = np.random.default_rng(0), np.array([0, 1, 0, 2, 0, 1])[np.arange(n_genes) % 6]
    return (1000 + rng.normal(size=(3, n_samples))[labels] + rng.normal(0, 0.4, (n_genes, n_samples))).round(1), labels


def correlations(measure: Correlation, precision: Precision) -> Iterator[Comparison]:
    """Every third gene lacks the same samples, so that each pair shares either all the samples or the others."""
    (X, _), is_kept = _planted(701, 83), np.arange(83) % 7 > 0
    is_holed = np.arange(len(X)) % 3 == 0
    expected = np.where(is_holed | is_holed[:, None], _correlated(X[:, is_kept], measure), _correlated(X, measure))
    X[np.ix_(is_holed, ~is_kept)] = np.nan
    found = clcluster.correlate(X, measure=measure, precision=precision)
    yield Comparison("correlations", absolute(found, expected), by_precision(precision, 1e-5, 1e-10))


def _correlated(X: Doubles, measure: Correlation) -> Doubles:
    if measure != "bicor":
        return np.asarray(np.corrcoef(rankdata(X, axis=1) if measure == "spearman" else X))
    profiles = plain_profiles(X, measure)  # neither library has it
    return np.asarray(profiles @ profiles.T)


def neighbors(precision: Precision) -> Iterator[Comparison]:
    """In several blocks, through the prefilter if there are matrix units. A near tie may go either way."""
    (X, _), tolerance = _planted(3001, 150), by_precision(precision, 1e-5, 1e-10)
    with clcluster.context(memory_limit="64MB"), SimilarityHeuristics.force(filter_min_work=0):
        scores, indices = clcluster.correlation_neighbors(X, 40, precision=precision)
    np.fill_diagonal(expected := _correlated(X, "pearson"), -1)
    yield Comparison("best scores", absolute(scores, -np.sort(-expected)[:, :40]), tolerance)
    yield Comparison("neighbours", absolute(scores, np.take_along_axis(expected, indices % len(X), 1)), tolerance)


def modules(precision: Precision) -> Iterator[Comparison]:
    X, planted = _planted(600, 40)
    found = clcluster.workflow.read_genes(X).network(precision=precision).modules
    assert found is not None
    yield Comparison("labels", absolute(found.labels, planted), 0)
    standardised = (X - X.mean(axis=1, keepdims=True)) / X.std(axis=1, keepdims=True)
    axes = np.array([np.linalg.svd(standardised[planted == label])[2][0] for label in range(3)])
    yield Comparison("eigengenes", absolute(np.abs(found.eigengenes), np.abs(axes) * np.sqrt(39)), 1e-3)
    shuffled = clcluster.workflow.read_genes(np.random.default_rng(0).permuted(X, axis=1)).network(precision=precision)
    yield Comparison("shuffled labels", absolute(shuffled.labels, np.full(len(X), -1)), 0)
