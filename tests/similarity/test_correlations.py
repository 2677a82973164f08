"""Correlations agree with NumPy and SciPy in double precision, and their selections with the dense matrix."""

from functools import cache

import numpy as np
import pandas as pd
import pyopencl.array as cl_array
import pytest
from scipy.stats import spearmanr

from clcluster import context, correlate, correlation_neighbors, read_table
from clcluster.runtime import force_profile
from clcluster.similarity.heuristics import SimilarityHeuristics
from tests.processes import run_on_two_devices
from tests.reference import BIG_GPU
from tests.similarity.reference import (
    UNDEFINED_IS_EXPECTED,
    assert_best_of,
    assert_neighbors_of,
    awkward_genes,
    planted_modules,
    reference_correlations,
)

pytestmark = UNDEFINED_IS_EXPECTED

EACH_MEASURE = pytest.mark.parametrize("measure", ["pearson", "spearman", "bicor"])


@cache
def awkward(measure):
    return (X := awkward_genes(70, 37)), reference_correlations(X, None, measure)


@EACH_MEASURE
@pytest.mark.parametrize(
    ("profile", "precision", "tolerance"),
    [
        ({}, "single", 2e-6),
        pytest.param({}, "double", 1e-9, marks=pytest.mark.doubles),
        pytest.param(BIG_GPU | {"fp64": False}, "single", 2e-6, marks=pytest.mark.thorough),
    ],
    ids=["single", "double", "gpu without doubles"],
)
def test_ties_gaps_outliers_and_offsets(measure, profile, precision, tolerance):
    X, expected = awkward(measure)
    with force_profile(**profile):
        found = correlate(X, measure=measure, precision=precision)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)
    np.testing.assert_array_equal(found, found.T)
    assert np.isnan(found[[2, -1]]).all()
    assert np.isnan(found[1, -3])


@EACH_MEASURE
def test_many_blocks_and_two_tables(measure, force):
    X, expected = awkward(measure)
    force(SimilarityHeuristics, steps_per_launch=1, resident_panels_fraction=0, gap_cost=1 << 30)
    np.testing.assert_allclose(correlate(X, measure=measure, precision="single"), expected, rtol=0, atol=2e-6)
    found = correlate(X[40:], X[:45], measure=measure, precision="single")
    np.testing.assert_allclose(found, expected[40:, :45], rtol=0, atol=2e-6)


def test_the_reference_is_scipys_and_pandas():
    X = awkward_genes(20, 37)[3:-4]
    np.testing.assert_allclose(reference_correlations(X, None, "spearman"), spearmanr(X.T, nan_policy="omit")[0])
    np.testing.assert_allclose(reference_correlations(X), pd.DataFrame(X.T).corr(), atol=1e-9)


@EACH_MEASURE
def test_the_scale_of_a_gene_does_not_matter(measure):
    X = np.random.default_rng(0).normal(size=(7, 20))
    scaled = X * 10.0 ** np.array([-250, -40, -5, 0, 5, 40, 130])[:, None]
    found = correlate(scaled, measure=measure, precision="single")
    np.testing.assert_allclose(found, reference_correlations(X, None, measure), rtol=0, atol=2e-6)


def test_values_that_single_precision_would_tie_keep_their_ranks():
    X = np.array([[0.025, 0.025000000001, 0.025000000002, 1], [3, 2, 1, 4]])
    assert correlate(X, measure="spearman", precision="single")[0, 1] == pytest.approx(0.2)


@pytest.mark.parametrize("has_gap", [False, True])
def test_long_sums_of_equal_terms_stay_accurate(has_gap):
    X = np.zeros((3, 20_000), np.float32)
    X[:, 0], X[1, 1], X[2, 1:] = 1, 0.1, np.arange(1, 20_000) % 2 / 1000
    X[0, 5] = np.nan if has_gap else 0
    np.testing.assert_allclose(correlate(X), reference_correlations(X), rtol=0, atol=1e-5)


@pytest.mark.parametrize("limit", [None, 1 << 20], ids=["one block", "many blocks"])
@pytest.mark.parametrize("k", [1, 7, 300])
def test_neighbours_are_the_dense_matrixs(limit, k):
    X = awkward_genes(301, 9)
    X[10], X[11] = X[200], -X[200]  # a tie, and the worst possible neighbour
    with context(memory_limit=limit):
        dense = correlate(X, precision="single")
        assert_neighbors_of(dense, k, correlation_neighbors(X, k, precision="single"))
        scores, indices = correlation_neighbors(X, k, signed=False, precision="single")
    assert_neighbors_of(np.abs(dense), k, (np.abs(scores), indices))
    assert_best_of(dense, k, (scores, indices), signed=False, atol=0)


@pytest.mark.thorough
@pytest.mark.parametrize("signed", [True, False])
def test_the_prefilter_loses_no_neighbour(signed, force):
    """One module's correlations lie closer together than fp16 can tell, and one panel has gaps."""
    force(SimilarityHeuristics, filter_min_work=0, steps_per_launch=100_000)
    X = np.r_[planted_modules([200], 40, 0.01)[0], planted_modules([90, 90], 40, 0.5, 70, seed=1)[0]]
    X = np.random.default_rng(0).permutation(X) * 1e5
    X[5], X[-1, 3] = 1, np.nan
    with force_profile(**BIG_GPU | {"tensor_cores": "simulated sm_90", "compute_units": 1}):
        found = correlation_neighbors(X, 12, signed=signed, precision="single")
    assert_best_of(pd.DataFrame(X.T).corr().to_numpy(), 12, found, signed, atol=1e-6)


def test_names_tables_and_device_arrays(queue, tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 8)), list("abcde"), list("stuvwxyz"))
    pd.testing.assert_frame_equal(correlate(frame), frame.T.corr(), atol=1e-6)
    assert list(correlation_neighbors(frame, 2)[1].index) == list("abcde")
    frame.to_csv(tmp_path / "genes.csv")
    np.testing.assert_allclose(correlate(read_table(tmp_path / "genes.csv")), frame.T.corr(), atol=1e-6)
    on_device = cl_array.to_device(queue, np.ascontiguousarray(frame, np.float32))
    np.testing.assert_allclose(correlate(on_device), frame.T.corr(), atol=1e-6)


def test_constant_genes_are_named_once():
    with pytest.warns(UserWarning, match="1 of 3 genes, which are constant. Their correlations are NaN") as caught:
        correlate([[1, 2, 3], [0.3, 0.1 + 0.2, 0.3], [1, 5, 2]])
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda X: correlate(X, measure="sssim"), "measure"),
        (lambda X: correlate(X[:, :2]), "at least 3"),
        (lambda X: correlate(X, X[:, :4]), "but Y has 4"),
        (lambda X: correlate(X, np.where(X > 2, np.inf, X)), "Y.*infinity"),
        (lambda X: correlation_neighbors(X, 30), "29 other genes"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.random.default_rng(0).normal(size=(30, 6)))


@pytest.mark.thorough
def test_two_devices_give_what_one_does(pocl):
    run_on_two_devices(check_two_devices, pocl)


def check_two_devices(platform):
    from clcluster.workflow import read_genes

    both, X = [f"{platform}:0", f"{platform}:1"], awkward_genes(150, 9)
    np.testing.assert_array_equal(dense := correlate(X, device=both), correlate(X, device=both[0]))
    assert_neighbors_of(dense, 5, correlation_neighbors(X, 5, device=both))
    genes = read_genes(planted_modules([40, 30], 20, 0.3, 50)[0])
    np.testing.assert_array_equal(*(genes.network(signed=False, device=device).labels for device in (both, both[0])))


@pytest.mark.shared
@EACH_MEASURE
@pytest.mark.parametrize("name", ["PRJNA301554.slim.GEM.log2.txt", "all_aml_train.gct", "featureCounts.txt"])
def test_public_tables(shared, name, measure):
    X = read_table(shared / "data/expression" / name).values[
        :, -60 if "PRJ" in name else -6 if "Counts" in name else 0 :
    ]
    found = correlate(X, measure=measure, precision="single")
    np.testing.assert_allclose(found[:40, :300], reference_correlations(X[:40], X[:300], measure), rtol=0, atol=1e-5)
