"""The kernels of correlations and modules in their GPU and CPU forms, on cases small enough for a simulator."""

import numpy as np
import pytest

from clcluster import correlate, correlation_neighbors
from clcluster.modules.heuristics import ModuleHeuristics
from clcluster.runtime import force_profile
from clcluster.similarity.heuristics import SimilarityHeuristics
from clcluster.workflow import read_genes
from tests.kernels.profiles import BOTH_KINDS, TOLERANCE, names
from tests.similarity.reference import (
    UNDEFINED_IS_EXPECTED,
    assert_best_of,
    awkward_genes,
    planted_modules,
    reference_correlations,
)

pytestmark = [pytest.mark.kernels, UNDEFINED_IS_EXPECTED]


def check_filtered_correlations(force, n_genes, n_samples, signed=True):
    """In two panels."""
    force(SimilarityHeuristics, filter_min_work=0, correlation_speed=1000, steps_per_launch=3 * (n_genes - 1) ** 2)
    X = np.random.default_rng(0).standard_normal((n_genes, n_samples), np.float32)
    assert_best_of(np.corrcoef(X), 3, correlation_neighbors(X, 3, signed=signed), signed)


@pytest.mark.parametrize(
    ("profile", "precision", "measure", "fp64"),
    [
        ("large gpu", "single", "bicor", False),
        ("small gpu", "double", "pearson", True),
        ("small cpu", "single", "spearman", False),
        ("large cpu", "double", "bicor", True),
    ],
    indirect=["profile"],
)
def test_correlations_with_gaps(profile, precision, measure, fp64):
    X = awkward_genes(19, 9)
    with force_profile(**{} if fp64 else {"fp64": False}):
        found = correlate(X, measure=measure, precision=precision)
    np.testing.assert_allclose(found, reference_correlations(X, None, measure), rtol=0, atol=TOLERANCE[precision])


@BOTH_KINDS
def test_several_runs_of_samples(profile, precision):
    X = np.random.default_rng(0).standard_normal((5, 70), np.float32)
    np.testing.assert_allclose(correlate(X, X[:3]), np.corrcoef(X)[:, :3], rtol=0, atol=1e-6)


@pytest.mark.parametrize("profile", ["large gpu"], indirect=True)
@pytest.mark.usefixtures("simulated_tensor_cores")
def test_neighbours_through_the_filter(profile, used, force):
    force(SimilarityHeuristics, filter_group_size=32, filter_steps_ahead=0, recheck_group_size=8)
    check_filtered_correlations(force, 24, 5, signed=False)
    assert "similarity/filter_pairs" in names(used)


@pytest.mark.parametrize(
    ("profile", "precision"), [("small gpu", "single"), ("small cpu", "single")], indirect=["profile"]
)
def test_a_module(profile, precision, force):
    force(ModuleHeuristics, max_rounds=1, max_power_iterations=1, copies=(30,))
    X, planted = planted_modules([12], 14, 0.05, 2)
    np.testing.assert_array_equal(read_genes(X.astype(np.float32)).network(signed=False, top=3).labels, planted)
