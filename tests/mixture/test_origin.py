"""Mixtures of rows whose offset is large beside their spread: map coordinates, Unix times, large integers."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

import clcluster
from clcluster import GaussianMixture, MixtureSearch, PrecisionWarning
from clcluster.core.columns import Named
from clcluster.estimator.fitted import precision_used
from tests.fits import assert_same_fit, blobs, mixture, set_by_hand
from tests.reference import COVARIANCE_TYPES, start

pytestmark = pytest.mark.filterwarnings("error::clcluster.PrecisionWarning", "error::clcluster.CollapseWarning")

UTM = np.loadtxt(Path(__file__).parents[1] / "data/utm.csv", delimiter=",", skiprows=1)
NAMES, OFFSET = ["east", "north", "height"], np.array([5e9, -3e7, 0])
X = blobs(3000, np.float64)
GROUPS = np.arange(600) % 3
WHOLE = np.round(np.random.default_rng(0).normal(size=(600, 3)) * 3 + 40 * GROUPS[:, None]).astype(np.int64)


@pytest.mark.parametrize("rows", [UTM[:, :3], Named(UTM[:, :3], NAMES)], ids=["array", "file"])
@pytest.mark.parametrize("precision", ["auto", "single"])
def test_map_coordinates(rows, precision):
    for model in GaussianMixture(4), MixtureSearch(7):
        labels = model.set_params(random_state=0, precision=precision).fit_predict(rows)
        assert adjusted_rand_score(UTM[:, 3], labels) == 1
        assert_array_equal(model.predict(rows), labels)


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_starts_and_attributes_are_in_the_callers_coordinates(covariance_type):
    settings = start(X + OFFSET, 3, covariance_type) | {"max_iter": 2, "tol": 0, "warm_start": True}
    ours, exact = (GaussianMixture(**settings, precision=p).fit(X + OFFSET) for p in ("single", "double"))
    for _ in range(2):
        assert (precision_used(ours), precision_used(exact)) == ("single", "double")
        assert_allclose(ours.means_, exact.means_, rtol=0, atol=1e-4)
        assert_allclose(ours.covariances_, exact.covariances_, rtol=0, atol=1e-4)
        assert_allclose(ours.score_samples(X + OFFSET), exact.score_samples(X + OFFSET), rtol=1e-4)
        ours, exact = ours.fit(X + OFFSET), exact.fit(X + OFFSET)


@pytest.mark.parametrize("precision", ["auto", "double"])
@pytest.mark.parametrize("offset", [1_700_000_000, 1_700_000_000_123_456_789])
def test_times_in_whole_seconds_or_nanoseconds(offset, precision):
    near, far = (GaussianMixture(3, random_state=0, precision=precision).fit(WHOLE + o) for o in (0, offset))
    assert adjusted_rand_score(GROUPS, far.predict(WHOLE + offset)) == 1
    assert_allclose(far.score_samples(WHOLE + offset), near.score_samples(WHOLE), rtol=1e-5)
    assert_allclose(far.means_, near.means_ + offset, rtol=1e-14)


@pytest.mark.skipif(np.finfo(np.longdouble).nmant < 63, reason="a long double holds no 64-bit integer here")
@pytest.mark.parametrize("form", ["frame", "nullable", "objects", "lists"])
def test_nanoseconds_beside_floats(form):
    frame = pd.DataFrame({"time": WHOLE[:, 0] + 1_700_000_000_123_456_789, "a": X[:600, 1], "b": X[:600, 2]})
    objects = frame.astype(object).to_numpy()
    rows = {"frame": frame, "nullable": frame.convert_dtypes(), "objects": objects, "lists": objects.tolist()}[form]
    assert adjusted_rand_score(GROUPS, GaussianMixture(3, random_state=0).fit(rows).predict(rows)) == 1


@pytest.mark.doubles
def test_start_and_end_times_that_differ_by_little():
    starts = 1_700_000_000 + np.random.default_rng(0).normal(0, 1e5, 600).astype(np.int64)
    rows = np.c_[starts, starts + WHOLE[:, 0], WHOLE[:, 1]]
    model = GaussianMixture().fit(rows)
    assert precision_used(model) == "double"
    assert model.score(rows) == pytest.approx(GaussianMixture().fit(apart := np.c_[starts, WHOLE[:, :2]]).score(apart))


@pytest.mark.doubles
@pytest.mark.parametrize("apart", [10**9, 10**15])
def test_integers_in_groups_too_far_apart_for_single_precision(apart):
    rows = WHOLE + apart * (GROUPS == 2)[:, None]
    model = GaussianMixture(3, random_state=0).fit(rows)
    assert precision_used(model) == "double"
    assert adjusted_rand_score(GROUPS, model.predict(rows)) == 1
    assert_array_equal(model.score_samples(rows[2:3]), model.score_samples(rows)[2:3])
    assert_allclose(model.covariances_[model.predict(rows[2:3])[0]], np.cov(WHOLE[2::3].T, bias=True), atol=1e-6)


def test_the_origin_is_kept_and_no_row_depends_on_its_batch(tmp_path):
    rows = Named(X + OFFSET, NAMES)
    model = mixture().fit(rows)
    scores = model.score_samples(rows)
    clcluster.save(model, tmp_path / "model")
    batch = Named(np.r_[rows.values[:9], X[:100]], NAMES)
    for copy in model, pickle.loads(pickle.dumps(model)), clcluster.load(tmp_path / "model"):
        assert precision_used(copy) == "single"
        assert_array_equal(copy.score_samples(batch)[:9], scores[:9])


def test_a_model_fitted_in_double_can_be_used_in_single():
    model = mixture(random_state=0).fit(X + OFFSET)
    scores = model.score_samples(X + OFFSET)
    assert_array_equal(model.score_samples(Named(X + OFFSET, NAMES)), scores)
    assert_allclose(model.set_params(precision="single").score_samples(X + OFFSET), scores, rtol=1e-5)
    rows, components = model.sample(6000)
    assert_allclose(np.cov(rows[components == 0].T), model.covariances_[0], atol=0.3)
    assert_allclose(rows[components == 0].mean(axis=0), model.means_[0], rtol=0, atol=0.2)


def test_means_that_are_changed_by_hand_count():
    model = mixture(precision="single").fit(X + OFFSET)
    scores = model.score_samples(X + OFFSET)
    model.means_ += 8
    assert_allclose(model.score_samples(X + OFFSET + 8), scores, rtol=1e-5)


def test_a_model_without_a_frame_takes_rows_as_they_are():
    fitted = GaussianMixture(3, random_state=0).fit(WHOLE + 1e9)
    model = set_by_hand(fitted)
    assert precision_used(model) is None
    assert_array_equal(model.predict(Named(WHOLE + 1e9, NAMES)), fitted.predict(WHOLE + 1e9))
    with pytest.warns(PrecisionWarning, match="integers beyond 16,777,216"):
        assert_array_equal(model.predict(WHOLE + 10**9), model.predict((WHOLE + 10**9).astype(np.float32)))


def test_ordinary_rows_keep_their_bits():
    single = blobs()
    model = mixture().fit(Named(single.astype(np.float64), NAMES))
    assert_same_fit(model, mixture(precision="single").fit(single.astype(np.float64)))
    assert model.lower_bounds_ == mixture().fit(single).lower_bounds_
