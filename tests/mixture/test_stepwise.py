"""GaussianMixture.partial_fit."""

from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose

import clcluster
from clcluster import GaussianMixture
from tests.fits import assert_same_fit, blobs, set_by_hand
from tests.mixture.test_bayesian import EVERY_TYPE


def shuffled(n_rows, dtype=np.float64):
    return np.random.default_rng(1).permutation(blobs(n_rows, dtype) * dtype([1, 3, 0.5]))


@EVERY_TYPE
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_pieces_come_close_to_the_whole(covariance_type, dtype):
    X, settings = shuffled(30_000, dtype), {"covariance_type": covariance_type, "random_state": 0}
    whole, model = GaussianMixture(3, tol=1e-6, max_iter=500, **settings).fit(X), GaussianMixture(3, **settings)
    first = model.partial_fit(X[:100]).score(X)
    for piece in np.split(X[100:], [1, 3, *range(300, 29_000, 700)]):
        model.partial_fit(piece)
    assert first < whole.score(X) - 0.01 < model.score(X)
    assert (model.n_samples_seen_, model.means_.dtype) == (30_000, dtype)


@pytest.mark.doubles
def test_a_step_blends_the_statistics():
    X, weights = shuffled(3000), np.random.default_rng(0).integers(3, size=1000)
    model, new = GaussianMixture(3, reg_covar=0.1, random_state=0).fit(X[:2000]), X[2000:]
    kept, resp = (2000 / (2000 + weights.sum())) ** 3, model.predict_proba(new) * (weights / weights.sum())[:, None]
    old = kept * model.weights_
    counts = old + (1 - kept) * resp.sum(axis=0)
    means = (old[:, None] * model.means_ + (1 - kept) * resp.T @ new) / counts[:, None]
    squares = model.covariances_ - 0.1 * np.eye(3) + np.einsum("ki,kj->kij", model.means_, model.means_)
    squares = old[:, None, None] * squares + (1 - kept) * np.einsum("nk,ni,nj->kij", resp, new, new)
    model.partial_fit(new, sample_weight=weights)
    assert_allclose(model.weights_, counts)
    assert_allclose(model.means_, means)
    wanted = squares / counts[:, None, None] - np.einsum("ki,kj->kij", means, means) + 0.1 * np.eye(3)
    assert_allclose(model.covariances_, wanted, atol=1e-10)


def test_the_ridge_is_that_of_one_fit():
    X, model = shuffled(4000), GaussianMixture(dynamic_range=1e-3)
    for piece in np.split(X, 8):
        model.partial_fit(piece)
    assert_allclose(
        np.diag(model.covariances_[0]), np.diag(GaussianMixture(dynamic_range=1e-3).fit(X).covariances_[0]), rtol=0.1
    )


def test_an_offset_takes_no_digits():
    X, models = shuffled(3000), [GaussianMixture(3, random_state=0, precision="single") for _ in range(2)]
    for model, offset in zip(models, (0, 1e9), strict=True):
        for piece in np.split(X + offset, [1000, 1001, 1500]):
            model.partial_fit(piece)
    assert models[1].score(X + 1e9) == pytest.approx(models[0].score(X), abs=1e-4)


def test_a_saved_model_goes_on_and_a_bad_piece_changes_nothing(tmp_path):
    X = shuffled(2000)
    model = GaussianMixture(3, random_state=0).partial_fit(X[:1000])
    clcluster.save(before := deepcopy(model), tmp_path / "model")
    for bad, message in ((X * np.nan, "NaN"), (X[:, :2], "features")):
        with pytest.raises(ValueError, match=message):
            model.partial_fit(bad)
    assert_same_fit(model, before)
    assert_same_fit(clcluster.load(tmp_path / "model").partial_fit(X[1000:]), model.partial_fit(X[1000:]))


def test_a_model_that_was_set_by_hand_must_say_how_many_rows_it_stands_for():
    fitted = GaussianMixture(3, random_state=0).fit(X := shuffled(2000))
    model = set_by_hand(fitted)
    with pytest.raises(ValueError, match="Set n_samples_seen_"):
        model.partial_fit(X)
    model.n_samples_seen_ = 2000
    assert_same_fit(model.partial_fit(X), fitted.partial_fit(X), 1e-5)
