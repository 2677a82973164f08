"""Training on rows with missing entries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import clcluster
from clcluster import RBM, BernoulliRBM
from clcluster.rbm.heuristics import RBMHeuristics
from tests.rbm.reference import bits, parameters, plain_fit, random_machine


def with_gaps(X, share, seed=2):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


def ratings(n_users, n_items, rank):
    """From one to five stars."""
    rng = np.random.default_rng(0)
    tastes = rng.normal(size=(n_users, rank)) @ rng.normal(size=(rank, n_items)) * 0.9 / rank**0.5
    return rng.normal(3 + rng.normal(0, 0.4, n_items) + tastes, 0.4).round().clip(1, 5).astype(np.float32)


@pytest.mark.parametrize("cd_steps", [1, 3])
def test_missing_entries_are_left_out_of_the_gradient(cd_steps, force):
    force(RBMHeuristics, max_staged_passes=20)
    X = with_gaps(bits(75, 21), 0.5)
    X[7] = np.nan
    rules = {"learning_rate": 0.1, "momentum": 0.5, "sparsity_target": 0.2, "sparsity_cost": 1, "shuffle": False}
    model = RBM(9, batch_size=10, n_iter=2, cd_steps=cd_steps, random_state=0, precision="double", **rules).fit(X)
    assert_allclose(parameters(model), plain_fit(model, X), atol=1e-12)
    assert model.observed_share_ == pytest.approx(np.isfinite(X).mean())
    hidden = expit(np.nan_to_num(X) @ model.components_.T + model.intercept_hidden_)
    assert_allclose(model.transform(X), hidden)
    assert_allclose(model.reconstruct(X), restored := expit(hidden @ model.components_ + model.intercept_visible_))
    assert model.history_[-1] == pytest.approx(np.nanmean((restored - X) ** 2))


@pytest.mark.parametrize("shape", [(2000, 300, 5), (1000, 200, 3)])
def test_it_predicts_ratings_better_than_the_items_means(shape):
    X = with_gaps(every := ratings(*shape), 0.9)
    filled, held_out = RBM(random_state=0).fit(X).impute(X), np.isnan(X)
    errors = [np.sqrt(np.mean((guess - every)[held_out] ** 2)) for guess in (filled, np.nanmean(X, axis=0))]
    print(f"held-out error {errors[0]:.3f}; of the items' means {errors[1]:.3f}")
    assert errors[0] < 0.8 * errors[1]
    assert_array_equal(filled[~held_out], X[~held_out])


def test_what_is_filled_in_tops_the_input_up_to_that_of_training():
    model, X = random_machine(10, 4), bits(3, 10)
    model.observed_share_, X[0, :2], X[1, :8], X[2] = 0.5, np.nan, np.nan, np.nan
    fed = np.where(np.isnan(X), 0.4 * np.array([[0], [3 / 8], [0.5]]), X)
    wanted = np.where(np.isnan(X), model.reconstruct(fed), X)
    assert_allclose(model.impute(X, n_steps=1, step_size=1, start=0.4), wanted, rtol=1e-5)


def test_streaming_changes_nothing():
    X, model = with_gaps(ratings(20_000, 20, 2), 0.5), RBM(8, n_iter=1, batch_size=500, random_state=0)
    held = parameters(model.fit(X))
    with clcluster.context(memory_limit="1500KB"):
        assert_allclose(parameters(model.fit(X)), held, atol=1e-4)


def test_pieces_in_which_whole_columns_are_missing(tmp_path):
    X, model = with_gaps(ratings(400, 30, 2), 0.9), RBM(8, random_state=0)
    X[:, 0] = np.nan
    for piece in np.split(X, 80):
        model.partial_fit(piece)
    assert_allclose(model.visible_.offset[1:], np.nanmean(X[:, 1:], axis=0), rtol=1e-5)
    assert_allclose(model.visible_.sigma[1:], np.nanstd(X[:, 1:], axis=0), rtol=1e-5)
    assert model.observed_share_ == pytest.approx(np.isfinite(X).mean())
    assert 2 < model.impute(X)[:, 0].mean() < 4
    clcluster.save(model, tmp_path / "model")
    loaded = clcluster.load(tmp_path / "model")
    assert_array_equal(loaded.partial_fit(X).impute(X), model.partial_fit(X).impute(X))


def test_where_missing_entries_are_refused():
    X = with_gaps(whole := bits(40, 6), 0.3)
    for refusal, message in (
        (lambda: RBM(3, persistent=True).fit(X), "persistent=False"),
        (lambda: RBM(3).fit(X * np.nan), "Every value of X is missing"),
        (lambda: BernoulliRBM(3).fit(X), "NaN"),
        (lambda: RBM(3).fit(whole).transform(X), "NaN"),
        (lambda: RBM(3).fit(X).score(X), "NaN"),
    ):
        with pytest.raises(ValueError, match=message):
            refusal()
