"""The dense matrix: against the definition, and the properties that the score promises."""

import numpy as np
import pytest

from clcluster import context, sssim
from clcluster.runtime import force_profile
from tests.reference import BIG_GPU, SMALL_GPU
from tests.similarity.reference import UNDEFINED_IS_EXPECTED, genes, reference_scores

pytestmark = UNDEFINED_IS_EXPECTED

TOLERANCE = {"single": 1e-5, "double": 1e-11}
PRECISIONS = pytest.mark.parametrize("precision", TOLERANCE)
REFERENCES = pytest.mark.parametrize("reference", ["first", "rms"])


def test_scores_worked_by_hand():
    scores = sssim([[1.0, 2, 4, 3, 6], [0, 1, 2, 3, 5]], [[2.0, 4, 5, 9, 7], [0, 1, 2, 3, 1]])
    assert scores.diagonal() == pytest.approx([4403 / 10764, 3 / 5], abs=1e-15)


@PRECISIONS
@REFERENCES
@pytest.mark.parametrize(("n_genes", "n_conditions"), [(6, 3), (17, 4), (131, 9), (260, 66), (21, 5000)])
def test_the_definition_agrees(n_genes, n_conditions, reference, precision):
    X = genes(n_genes, n_conditions)
    scores = sssim(X, reference=reference, precision=precision)
    assert scores.dtype == (np.float32 if precision == "single" else np.float64)
    np.testing.assert_allclose(scores, reference_scores(X, None, reference), rtol=0, atol=TOLERANCE[precision])


@pytest.mark.parametrize("profile", [BIG_GPU | {"ptx": False}, SMALL_GPU | {"fp64": False}], ids=["big", "small"])
def test_a_gpus_kernels_agree(profile):
    X = genes(150, 70)
    with force_profile(**profile):
        np.testing.assert_allclose(sssim(X), reference_scores(X), rtol=0, atol=1e-5)


def test_a_long_sum_of_equal_terms_does_not_drift():
    X = np.tile([[0, 1, 0.3], [0, 1, -0.9], [0, 2, 1.7]], 6000)
    np.testing.assert_allclose(sssim(X, precision="single"), reference_scores(X), rtol=0, atol=3e-6)


@PRECISIONS
@REFERENCES
def test_badly_scaled_genes(reference, precision):
    """Single precision could hold neither the steps of these offsets nor the squares of these scales."""
    X = genes(60, 20).astype(np.float64)
    X[10:20] += 1e9
    X[20:30] *= 1e-100
    X[30:40] *= 1e100
    X[40:50, 0], X[40:50, 1] = 0, 10.0 ** -np.arange(2, 30, 3)
    scores = sssim(X, reference=reference, precision=precision)
    np.testing.assert_allclose(scores, reference_scores(X, None, reference), rtol=0, atol=TOLERANCE[precision])


def test_a_level_start_worked_by_hand():
    """The slopes are 0, 1, 2 and 1, 1, 0, and the local means 3/4, 5/6 and 1."""
    assert sssim([[5.0, 5, 7, 11]], [[0.0, 1, 2, 2]])[0, 0] == pytest.approx(1 - (2 / 3 + 0 + 1) / 3, abs=1e-15)


@PRECISIONS
@REFERENCES
def test_in_a_table_of_counts_only_constant_and_incomplete_genes_are_undefined(reference, precision):
    X = np.random.default_rng(0).poisson(0.3, (200, 6)).astype(np.float32)
    X[:3] = [[0, 0, 0, 0, 0, 4], [0, 0, np.nan, 1, 2, 3], [0, 0, 1, 2, 3, np.nan]]
    settings = {"reference": reference, "precision": precision, "missing": "skip", "undefined": np.nan}
    scores, varies = sssim(X, **settings), np.ptp(X, axis=1) > 0
    np.testing.assert_array_equal(~np.isnan(scores.diagonal()), varies)
    np.testing.assert_allclose(scores, reference_scores(X, None, reference, np.nan), rtol=0, atol=TOLERANCE[precision])
    np.testing.assert_allclose(sssim(X, 7 - 3 * X, **settings).diagonal()[varies], 1, rtol=0, atol=1e-6)


@PRECISIONS
@pytest.mark.parametrize("start", [[0, 1e-40], [0.3, 0.1 + 0.2], [0.3 - 0.299, 0.1 + 0.2 - 0.299]], ids=str)
def test_a_vanishing_step_or_a_residue_of_rounding_counts_as_zero(start, precision):
    others, level = genes(20, 5), [start[0], start[0], 1, 3, 2]
    assert start[0] != start[1]
    scores = sssim([[*start, 1, 3, 2]], others, precision=precision)
    np.testing.assert_allclose(scores, reference_scores([level], others), rtol=0, atol=TOLERANCE[precision])


@PRECISIONS
@pytest.mark.parametrize(
    "gene",
    [np.float32([1, 1 + 2**-23, 2, 0, 3]), np.array([1, 1 + 1e-12, 2, 0, 3]), 2.0**49 + np.array([0, 1, 5, 2, 3])],
    ids=["the least in single", "lost in single", "large integers"],
)
def test_a_small_first_step_that_is_real_counts(gene, precision):
    others = genes(20, 5)
    scores = sssim(gene[None], others, precision=precision)
    np.testing.assert_allclose(scores, reference_scores([gene], others), rtol=0, atol=TOLERANCE[precision])


@REFERENCES
def test_a_gene_that_is_constant_but_for_rounding_is_undefined(reference):
    scores = sssim([[0.3, 0.1 + 0.2, 0.3, 0.3], [1, 2, 4, 3]], reference=reference, undefined=np.nan)
    assert np.isnan(scores).tolist() == [[1, 1], [1, 0]]


@PRECISIONS
@REFERENCES
@pytest.mark.parametrize("seed", range(5))
def test_symmetry_and_invariance(seed, reference, precision):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rng.integers(2, 90), rng.integers(3, 40)))
    scales = 10 ** rng.uniform(-3, 3, (len(X), 1)) * rng.choice([-1, 1], (len(X), 1))
    moved, order = (X + rng.normal(0, 10, (len(X), 1))) * scales, rng.permutation(len(X))
    settings = {"reference": reference, "precision": precision}
    scores = sssim(X, **settings)

    assert 0 <= scores.min() <= scores.max() <= 1
    assert (scores.diagonal() == 1).all()
    np.testing.assert_array_equal(sssim(X, X.copy(), **settings), scores)  # here both triangles are worked out
    np.testing.assert_array_equal(scores, scores.T)
    np.testing.assert_array_equal(sssim(X[order], **settings), scores[np.ix_(order, order)])
    for other in (sssim(moved, **settings), sssim(X, moved, **settings)):
        np.testing.assert_allclose(other, scores, rtol=0, atol=1e-5 if precision == "single" else 1e-8)


@REFERENCES
def test_straight_lines_and_copies_with_a_tied_largest_step_score_1(reference):
    lines, tied = np.arange(5.0) * [[1], [2], [-0.1]] + 3, np.array([0, 0.6, 0.5, 0.8, 0.2])
    assert (sssim(lines, reference=reference) == 1).all()
    assert sssim([tied, 3 * tied + 1], reference=reference) == pytest.approx(np.ones((2, 2)), abs=1e-12)


def test_what_noise_scores():
    """The figures in docs/guides/sssim.md."""
    for n_conditions, expected in ((6, [0.61, 0.92]), (28, [0.53, 0.70]), (100, [0.52, 0.60])):
        scores = sssim(np.random.default_rng(0).normal(size=(1000, n_conditions)).astype(np.float32))
        assert np.quantile(scores[np.triu_indices(1000, 1)], [0.5, 0.999]) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("limit", [1 << 20, 40 << 10], ids=["resident terms", "streamed terms"])
@pytest.mark.filterwarnings("ignore:The memory limit")
def test_blocks_give_the_same_bits(limit):
    X, Y = genes(333, 12), genes(45, 12, seed=1)
    whole, across = sssim(X), sssim(X, Y)
    np.testing.assert_allclose(across, reference_scores(X, Y), rtol=0, atol=1e-5)
    with context(memory_limit=limit):
        for order in "CF":  # a CPU fills the first in place, and the second by copies
            np.testing.assert_array_equal(sssim(X, out=np.full(whole.shape, -1, np.float32, order)), whole)
            np.testing.assert_array_equal(sssim(X, Y, np.full(across.shape, -1, np.float32, order)), across)
        np.testing.assert_array_equal(sssim(Y, X), across.T)
