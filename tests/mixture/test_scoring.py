"""Scores of wild rows, and by models that were set by hand."""

import numpy as np
import pyopencl.array as cl_array
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import sqrtm
from scipy.special import logsumexp, softmax

from clcluster import GaussianMixture, context
from clcluster.runtime import force_profile
from tests.fits import set_by_hand
from tests.reference import BIG_GPU, COVARIANCE_TYPES, blobs, log_joint, matrices

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

X = blobs(3000, 3, 3)
WILD = [555, 2999]


def joint(model, rows):
    covariances = matrices(model.covariances_, model.covariance_type, *model.means_.shape).astype(np.float64)
    return log_joint(np.asarray(rows, np.float64), model.weights_, model.means_, covariances)


def with_wild_rows(rows, size):
    wild = rows.copy()
    wild[WILD[0], 1], wild[WILD[1]] = size, -size
    return wild


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
@pytest.mark.parametrize(
    ("precision", "scale", "size"),
    [("single", 1e-4, 1e14), ("single", 1, 1e20), ("single", 1, 1e100), ("double", 1, 1e20), ("double", 1, 1e150)],
)
def test_wild_rows_get_their_scores_and_the_others_keep_theirs(covariance_type, precision, scale, size):
    model = GaussianMixture(3, covariance_type=covariance_type, random_state=0, precision=precision).fit(X * scale)
    rows = with_wild_rows(X * scale, size)
    for method in model.score_samples, model.predict, model.predict_proba, model.confidence:
        assert_array_equal(np.delete(method(rows), WILD, 0), np.delete(method(X * scale), WILD, 0))
    expected = joint(model, rows)
    assert_allclose(model.score_samples(rows)[WILD], logsumexp(expected[WILD], axis=1), rtol=1e-5)
    assert model.score(rows) == pytest.approx(logsumexp(expected, axis=1).mean(), rel=1e-5)
    assert_allclose(model.predict_proba(rows)[WILD].sum(axis=1), 1)
    if covariance_type != "tied":  # whose components are all equally far, to the last digit
        assert_array_equal(model.predict(rows)[WILD], expected[WILD].argmax(axis=1))
        assert_array_equal(model.confidence(rows, np.array([0, 0, 1]))[WILD], 1)


@pytest.mark.parametrize(
    ("dtype", "precision", "size"), [("f4", "auto", 3e38), ("f8", "single", 1e200), ("f8", "auto", 1.7e308)]
)
def test_a_score_beyond_the_results_type_is_minus_infinity(dtype, precision, size):
    model = GaussianMixture(3, random_state=0, precision=precision).fit(X.astype(dtype))
    rows = with_wild_rows(X.astype(dtype), size)
    assert_array_equal(np.flatnonzero(model.score_samples(rows) == -np.inf), WILD)
    assert_array_equal(model.predict(rows), model.predict_proba(rows).argmax(axis=1))
    assert model.score(rows) < -1e70
    weights = ~np.isin(np.arange(len(X)), WILD)
    assert model.score(rows, sample_weight=weights) == model.score(X.astype(dtype), sample_weight=weights)


def test_a_row_just_beyond_the_largest_value_may_be_near_a_component():
    model = GaussianMixture(3, random_state=0, precision="single").fit(rows := X / np.abs(X).max() * 9e13)
    rows = 1.5 * rows
    expected = joint(model, rows)
    assert_allclose(model.predict_proba(rows), softmax(expected, axis=1), atol=1e-4)
    assert model.score(rows) == pytest.approx(logsumexp(expected, axis=1).mean(), rel=1e-6)


@pytest.mark.doubles
def test_wild_rows_that_are_streamed_shifted_or_on_the_device(queue):
    rows = np.tile(X, (30, 1)) + 5e9
    model = GaussianMixture(3, random_state=0, precision="single").fit(rows)
    rows[[0, 70_000, -1], 2] = 1e30
    expected = model.score_samples(rows)
    assert_allclose(expected, logsumexp(joint(model, rows), axis=1), rtol=1e-4)
    with context(memory_limit=1 << 20):
        assert_allclose(model.score_samples(rows), expected, rtol=1e-6)
    assert_array_equal(model.score_samples(cl_array.to_device(queue, rows)), expected)


@pytest.mark.thorough
@pytest.mark.parametrize("tensor_cores", ["", "simulated sm_90"])
@pytest.mark.parametrize(("covariance_type", "n_features", "n_components"), [("full", 13, 3), ("diag", 26, 35)])
def test_a_gpus_kernels_keep_the_other_rows_scores(tensor_cores, covariance_type, n_features, n_components):
    rows = blobs(3000, n_features, n_components)
    model = GaussianMixture(n_components, covariance_type=covariance_type, random_state=0).fit(rows)
    with force_profile(**BIG_GPU | {"tensor_cores": tensor_cores}):
        usual, found = map(model.set_params(precision="single").score_samples, (rows, with_wild_rows(rows, 1e20)))
    assert_array_equal(np.delete(found, WILD), np.delete(usual, WILD))
    assert_allclose(found[WILD], logsumexp(joint(model, with_wild_rows(rows, 1e20)[WILD]), axis=1), rtol=1e-5)


@pytest.mark.parametrize(("value", "named"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_what_is_not_finite_is_refused_behind_a_wild_row(value, named):
    model, rows = GaussianMixture(3, random_state=0, precision="single").fit(X), with_wild_rows(X, 1e200)
    rows[2000, 2] = value
    with pytest.raises(ValueError, match=f"{named}, first in row 2000, column 2"):
        model.score_samples(rows)


ROOTS = {
    "lower": np.linalg.cholesky,
    "symmetric": lambda precisions: np.reshape([sqrtm(one) for one in precisions.reshape(-1, 3, 3)], precisions.shape),
    "with negative columns": lambda precisions: np.linalg.cholesky(precisions[..., ::-1, ::-1])[..., ::-1, ::-1] * -1,
    "permuted": lambda precisions: np.linalg.cholesky(precisions)[..., [2, 0, 1]],
}


@pytest.mark.parametrize("covariance_type", ["full", "tied"])
@pytest.mark.parametrize("root", ROOTS)
def test_any_square_root_of_the_precisions_is_the_same_model(root, covariance_type):
    fitted = GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(X)
    model = set_by_hand(fitted)
    given = model.precisions_cholesky_ = ROOTS[root](fitted.precisions_)
    assert_allclose(model.score_samples(X), fitted.score_samples(X), rtol=1e-10)
    assert_array_equal(given, ROOTS[root](fitted.precisions_))


@pytest.mark.parametrize("covariance_type", ["diag", "spherical"])
def test_a_diagonal_root_may_be_negative(covariance_type):
    fitted = GaussianMixture(3, covariance_type=covariance_type, random_state=0).fit(X)
    model = set_by_hand(fitted)
    model.precisions_cholesky_ = -fitted.precisions_cholesky_
    assert_array_equal(model.score_samples(X), fitted.score_samples(X))
