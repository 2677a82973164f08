"""Where doubles are slow or absent, "auto" computes float64 in single precision, unless that loses the answer."""

import numpy as np
import pyopencl.array as cl_array
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from clcluster import (
    RBM,
    SOM,
    BernoulliRBM,
    GaussianMixture,
    MeanShift,
    MixtureSearch,
    PrecisionWarning,
    sssim,
    sssim_edges,
    sssim_neighbors,
)
from clcluster.estimator.fitted import precision_used
from clcluster.runtime import Session, force_profile
from clcluster.shards import Survey
from tests.fits import FIXED_ITERATIONS, assert_same_fit, blobs, mixture, set_by_hand
from tests.meanshift.reference import mean_shift
from tests.reference import PlainMixture, start
from tests.shards.readback import shards_of
from tests.similarity.reference import assert_edges_of, assert_neighbors_of, reference_scores
from tests.som.reference import train, unit_distances

pytestmark = [pytest.mark.filterwarnings("error"), FIXED_ITERATIONS]

OFFSETS, SCALES = np.array([1.7e9, 0, -4e6]), np.array([1, 1e5, 1e-2])
SLOW_OR_ABSENT = pytest.mark.parametrize("profile", [{"slow_doubles": True}, {"fp64": False}], ids=["slow", "absent"])


@pytest.fixture
def profile():
    return {"slow_doubles": True}


@pytest.fixture(autouse=True)
def used(profile, monkeypatch):
    """Forces the profile. The set gains the type of each kernel that is asked for, but for those that load rows."""
    types, get_kernel = set(), Session.kernel

    def kernel(session, name, dtype, **values):
        types.update([] if name in ("rows/arrange", "similarity/terms") else [dtype.name])
        return get_kernel(session, name, dtype, **values)

    monkeypatch.setattr(Session, "kernel", kernel)
    with force_profile(**profile):
        yield types


@SLOW_OR_ABSENT
def test_a_mixture_of_badly_scaled_columns(used):
    X = blobs(dtype=np.float64) * SCALES + OFFSETS
    plain = PlainMixture(X - OFFSETS, 3, **(settings := start(X - OFFSETS, 3)))
    settings["means_init"] = settings["means_init"] + OFFSETS
    model = GaussianMixture(**settings, max_iter=3, tol=0).fit(X)
    assert model.means_.dtype == model.score_samples(X).dtype == np.float64
    assert_allclose((model.means_ - OFFSETS - plain.means) / SCALES, 0, atol=1e-4)
    assert_allclose((model.covariances_ - plain.covariances) / np.outer(SCALES, SCALES), 0, atol=1e-4)
    assert used == {"float32"}


@SLOW_OR_ABSENT
def test_a_map_far_from_zero(used):
    X = blobs(600, np.float64) + OFFSETS
    model = SOM((2, 3), init=X[::100], radius=(1, 0), n_epochs=1).fit(X)
    expected, _ = train(X - OFFSETS, X[::100] - OFFSETS, unit_distances((2, 3)), (1, 0), 1)
    assert_allclose(model.codebook_ - OFFSETS, expected, rtol=0, atol=1e-5)
    assert_array_equal(model.predict(X), model.labels_)
    assert used == {"float32"}


def test_mean_shift_far_from_zero(used):
    X = blobs(150, np.float64) + OFFSETS
    model, expected = MeanShift(bandwidth=2, max_iter=1).fit(X), mean_shift(X - OFFSETS, bandwidth=2, max_iter=1)
    assert_allclose(model.points_ - OFFSETS, expected.points_, rtol=0, atol=1e-5)
    assert used == {"float32"}


def test_binary_units(used):
    X = np.random.default_rng(0).random((40, 3))
    model = BernoulliRBM(2, n_iter=1, random_state=0).fit(X)
    assert model.components_.dtype == np.float64
    assert_allclose(model.transform(X), expit(X @ model.components_.T + model.intercept_hidden_), rtol=1e-6)
    assert used == {"float32"}


@pytest.mark.parametrize(("scale", "computed"), [(1, "float32"), (1e-50, "float64")])
def test_standardised_units(used, scale, computed):
    X = blobs(60, np.float64) * [1, scale, 1e-2] + OFFSETS
    model = RBM(2, n_iter=1, random_state=0).fit(X)
    assert_allclose(model.visible_.sigma, X.std(axis=0), rtol=1e-5)
    model.transform(X), model.sample(2, n_steps=1)
    assert used == {computed}


@SLOW_OR_ABSENT
def test_scores_of_genes_are_float64_from_single_precision(used):
    X = np.random.default_rng(0).normal(size=(30, 5))
    dense = sssim(X)
    assert dense.dtype == np.float64
    assert_allclose(dense, reference_scores(X), rtol=0, atol=1e-5)
    for threshold in float(dense[0, 1]), float(dense[0, 1]) + 1e-12:
        assert_edges_of(dense, threshold, sssim_edges(X, threshold))
    assert_neighbors_of(dense, 3, sssim_neighbors(X, 3))
    assert used == {"float32"}


def test_scores_still_go_to_a_float64_array_on_the_device(queue):
    X = np.random.default_rng(0).normal(size=(30, 5))
    out = sssim(X, out=cl_array.empty(queue, (30, 30), np.float64))
    assert_allclose(out.get(), reference_scores(X), rtol=0, atol=1e-11)


def test_double_is_still_forced_and_the_model_keeps_it(used):
    X = blobs(dtype=np.float64)
    model = mixture(precision="double").fit(X)
    assert_array_equal(model.set_params(precision="auto").predict(X), set_by_hand(model).predict(X))
    assert used == {"float64"}


def _with_one_row(X, value):
    X[1234] = value
    return X


NEEDS_DOUBLE = {
    "tight groups far apart": lambda X: X + 1e8 * (np.arange(len(X)) % 2)[:, None],
    "nearly dependent columns": lambda X: X @ [[1, 1, 0], [0, 1e-4, 0], [0, 0, 1]],
    "huge values": lambda X: X * 1e20,
    "one tiny column": lambda X: X * [1, 1, 1e-20],
    "one huge row outside the sample": lambda X: _with_one_row(X, 1e20),
}


@pytest.mark.parametrize("name", NEEDS_DOUBLE)
def test_what_single_precision_would_lose_is_computed_in_double(name):
    with shards_of(NEEDS_DOUBLE[name](blobs(30_000, np.float64)), frame=Survey(inverts=True)) as shards:
        assert shards.dtype == np.float64
        assert shards.table.frame.precision == "double"


def test_weights_that_would_vanish_are_kept():
    with shards_of(blobs(3, np.float64), [1, 1, 1e-50], frame=Survey()) as shards:
        assert shards.dtype == np.float64


def test_a_bad_value_is_still_named():
    with pytest.raises(ValueError, match="NaN, first in row 1234"):
        mixture().fit(_with_one_row(blobs(dtype=np.float64), np.nan))


@pytest.mark.parametrize(
    "rare",
    [lambda X: X + np.array([1e8, 0, 0]), lambda X: X @ [[30, 30, 0], [0, 3e-2, 0], [0, 0, 1]] + 300],
    ids=["far", "thin"],
)
def test_a_component_that_the_sample_misses_has_the_fit_repeated_in_double(used, rare):
    X = blobs(20_000, np.float64)
    X[:20] = rare(X[:20])
    settings = {"means_init": [X[20:].mean(axis=0), X[:20].mean(axis=0)], "random_state": 0}
    model = GaussianMixture(2, **settings).fit(X)
    assert used == {"float32", "float64"}
    assert_same_fit(model, GaussianMixture(2, **settings, precision="double").fit(X))
    assert_allclose(model.precisions_[1] @ (np.cov(X[:20].T, bias=True) + 1e-6 * np.eye(3)), np.eye(3), atol=1e-5)
    assert precision_used(MixtureSearch(2, min_components=2, estimator=model).fit(X)) == "double"


def test_without_doubles_a_component_too_narrow_for_single_precision_is_reported():
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(0, 1, (20_000, 2)), rng.normal(1e6, 0.02, (60, 2))]
    with force_profile(fp64=False), pytest.warns(PrecisionWarning, match="component is too narrow"):
        GaussianMixture(2, covariance_type="diag", random_state=0).fit(X)
