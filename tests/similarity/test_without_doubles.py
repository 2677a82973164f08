"""Without doubles, the genes' terms are worked out in pairs of floats, and the scores are as accurate as elsewhere."""

import numpy as np
import pyopencl.array as cl_array
import pytest
from numpy.testing import assert_allclose

from clcluster import sssim
from clcluster.runtime import force_profile
from tests.similarity.reference import UNDEFINED_IS_EXPECTED, genes, reference_scores

pytestmark = [pytest.mark.filterwarnings("error::clcluster.PrecisionWarning"), UNDEFINED_IS_EXPECTED]

REFERENCES = pytest.mark.parametrize("reference", ["first", "rms"])


@pytest.fixture(autouse=True)
def without_doubles():
    with force_profile(fp64=False):
        yield


@REFERENCES
@pytest.mark.parametrize(("dtype", "decimals", "mean"), [("f8", 1, 8), ("f8", 2, 1000), ("f4", 1, 8), ("i8", 0, 2**40)])
def test_rounded_values_stay_on_their_side_of_the_cut_off(reference, dtype, decimals, mean):
    """With few conditions, many pairs have a step whose span is 0 but for rounding."""
    X = np.round(mean + np.random.default_rng(0).normal(0, 10.0 ** (1 - decimals), (400, 4)), decimals).astype(dtype)
    assert_allclose(sssim(X, reference=reference), reference_scores(X, None, reference), rtol=0, atol=1e-5)


@REFERENCES
def test_badly_scaled_genes(reference):
    X = genes(60, 20).astype(np.float64)
    X[10:20] += 1e9
    X[20:30] *= 1e-100
    X[30:40] *= 1e100
    X[40:50, 0], X[40:50, 1] = 0, 10.0 ** -np.arange(2, 30, 3)
    X[50, :2] = 1, 1 + 1e-12
    X[51] = 2.0**49 + np.arange(20) ** 2 % 7
    X[52, 7] = np.nan
    scores = sssim(X, reference=reference, missing="skip")
    assert_allclose(scores, reference_scores(X, None, reference), rtol=0, atol=1e-5)


def test_a_residue_of_rounding_counts_as_zero():
    others = genes(20, 5)
    expected = reference_scores([[0.3, 0.3, 1, 3, 2]], others)
    assert_allclose(sssim([[0.3, 0.1 + 0.2, 1, 3, 2]], others), expected, rtol=0, atol=1e-5)


def test_genes_on_the_device(queue):
    X = genes(20, 5)
    assert_allclose(sssim(cl_array.to_device(queue, X)), reference_scores(X), rtol=0, atol=1e-5)


@pytest.mark.parametrize(
    ("factor", "message"), [(np.inf, "infinity, first in row 7"), (1e200, "in row 7"), (1e-305, "Row 7 .* too small")]
)
def test_values_beyond_the_limits_are_named(factor, message):
    X = genes(20, 5).astype(np.float64)
    X[7] *= factor
    with pytest.raises(ValueError, match=message):
        sssim(X)
