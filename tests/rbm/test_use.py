"""The methods of a fitted machine, and scikit-learn's conventions."""

import inspect
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyopencl.array as cl_array
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.special import expit
from sklearn import neural_network
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import check_estimator

from clcluster import RBM, BernoulliRBM, units
from clcluster.core.memory import MemoryHeuristics
from clcluster.rbm import layer_entropy, normalize_columns
from clcluster.runtime import force_profile
from tests.rbm.reference import binary_free_energy, bits, parameters, random_machine

SMALL_CHUNKS = {"memory": 1 << 20}


def reconstruction(model, X):
    hidden = expit(X @ model.components_.T + model.intercept_hidden_)
    return expit(hidden @ model.components_ + model.intercept_visible_)


@pytest.mark.parametrize("limits", [{}, SMALL_CHUNKS], ids=["whole", "in chunks"])
def test_methods_against_numpy(limits):
    model, X = random_machine(33, 18), bits(1300, 33)
    expected = reconstruction(model, X)
    with force_profile(**limits):
        assert_allclose(model.inverse_transform(model.transform(X)), expected, atol=1e-13)
        assert_allclose(model.reconstruct(X), expected, atol=1e-13)
        assert_allclose(model.free_energy(X), binary_free_energy(model, X), atol=1e-12)
        assert_allclose(model.reconstruction_error(X), np.abs(X - expected).mean(1), atol=1e-13)
        assert_allclose(model.reconstruction_error(X, "column"), np.abs(X - expected).mean(0), atol=1e-13)
        assert_allclose(model.reconstruction_error(X, reconstruction=X[::-1]), np.abs(X - X[::-1]).mean(1))
        assert_allclose(normalize_columns(X), X / X.sum(0))
        half = (X + expected) / 2
        assert_allclose(model.reconstruct(X, 2, 0.5), (half + reconstruction(model, half)) / 2, atol=1e-13)


def test_samples_do_not_depend_on_chunks_and_gibbs_draws_anew():
    X, first, second = bits(1300, 33), random_machine(33, 18, random_state=0), random_machine(33, 18, random_state=0)
    whole = first.gibbs(X, 3), first.sample(1300, 3)
    with force_profile(**SMALL_CHUNKS):
        assert_array_equal((second.gibbs(X, 3), second.sample(1300, 3)), whole)
    assert (first.gibbs(X, 3) != whole[0]).mean() > 0.2


def test_badly_scaled_columns_in_single_precision():
    sigma = np.logspace(-6, 9, 40)
    model = random_machine(40, 20, visible=units.Gaussian(sigma), hidden="linear", precision="single")
    model.intercept_visible_ *= sigma
    X = (sigma * np.random.default_rng(0).normal(size=(100, 40))).astype(np.float32)
    hidden = X / sigma @ model.components_.T + model.intercept_hidden_
    expected = model.intercept_visible_ + sigma * (hidden @ model.components_)
    assert_allclose(model.reconstruct(X) / sigma, expected / sigma, atol=1e-5)
    assert_allclose(model.reconstruction_error(X, "column"), np.abs(X - expected).mean(0), rtol=1e-5)


@pytest.mark.thorough
def test_products_on_tensor_cores_are_not_biased_towards_zero():
    X, weights = np.random.default_rng(0).uniform(1, 2, (2, 30, 60)).astype(np.float32)
    model = RBM.from_weights(weights, np.zeros(60), np.zeros(30), visible="linear", hidden="linear")
    with force_profile(kind="gpu", tensor_cores="simulated sm_90", local_memory=48 << 10):
        errors = model.transform(X) / (X.astype(np.float64) @ weights.T) - 1
    assert abs(errors.mean()) < 5e-8


def test_long_sums_keep_single_precision():
    """Terms of one sign show a sum that is rounded towards zero; terms of 24 bits show one that drops digits."""
    rng = np.random.default_rng(0)
    X, weights = (rng.uniform(1, 2, shape).astype(np.float32) for shape in ((300, 5000), (70, 5000)))
    model = RBM.from_weights(weights, np.zeros(5000), np.zeros(70), visible="linear", hidden="linear")
    assert_allclose(model.transform(X), X.astype(np.float64) @ weights.T, rtol=1.5e-6)
    X, weights = (
        (X - 1.5) * np.logspace(-12, 12, 5000, dtype="f4"),
        (weights - 1.5) * np.logspace(12, -12, 5000, dtype="f4"),
    )
    model.components_ = weights
    with force_profile(compute_units=132):
        assert_allclose(model.transform(X), X.astype(np.float64) @ weights.T, rtol=0, atol=2e-5)
    # A small GPU's large tiles have the longest sums, but none is as long as a plain running sum.
    exact, running = X.astype(np.float64) @ weights.T, np.zeros((300, 70), np.float32)
    for column, column_weights in zip(X.T, weights.T, strict=True):
        running += np.outer(column, column_weights)
    errors, plain = model.transform(X) - exact, running - exact
    assert np.std(errors) < 0.8 * np.std(plain)
    assert np.abs(errors).max() < 0.8 * np.abs(plain).max()


@pytest.mark.parametrize("raise_only", [False, True])
def test_impute(raise_only, queue):
    model, X, mask = random_machine(20, 9, spread=1), bits(50, 20) * 0.9 + 0.01, bits(50, 20, seed=5) > 0
    expected, moving = np.where(mask, 0.4, X), mask
    for _ in range(6):
        change = 0.5 * (reconstruction(model, expected) - expected) * moving
        moving = change > 0 if raise_only else mask
        expected += change * moving
    options, holed = {"n_steps": 6, "start": 0.4, "raise_only": raise_only}, np.where(mask, np.nan, X)
    for arguments in ((X, mask), (holed,), (sparse.csr_array(holed),), (cl_array.to_device(queue, holed), mask * 1)):
        filled = model.impute(*arguments, **options)
        assert_allclose(filled, expected, atol=1e-12)
        assert_array_equal(filled[~mask], X[~mask])
    assert_array_equal(np.isnan(holed), mask)


def test_impute_leaves_observed_doubles_alone_and_beats_column_means(digits):
    X, mask = digits[0].astype(np.float64) * 16 / 3, bits(*digits[0].shape) > 0
    model = RBM(64, units.Gaussian(1.1), n_iter=30, random_state=0, precision="single").fit(X)
    filled = model.impute(X, mask)
    assert_array_equal(filled[~mask], X[~mask])
    assert np.mean((filled - X)[mask] ** 2) < 0.7 * np.mean((X.mean(0) - X)[mask] ** 2)
    assert_array_equal(model.impute(X[:5], np.arange(64) < 8)[:, 8:], X[:5, 8:])


def test_layer_entropy_and_columns_without_a_sum():
    X = np.c_[bits(40, 3), np.zeros(40), np.ones(40)]
    assert_allclose(layer_entropy(sparse.csr_array(X)), stats.bernoulli.entropy(X.mean(0)), atol=1e-14)
    with pytest.raises(ValueError, match="mean of column 4 is no probability"):
        layer_entropy(X * 1.5)
    X = np.array([[0, 1, 0.1, 1], [0, -1, 0.2, 3], [0, 0, -0.3, 4]])
    assert_allclose(normalize_columns(X), X / [1, 1, 1, 8])


def test_normalised_columns_beyond_the_hosts_memory(monkeypatch, force):
    force(MemoryHeuristics, unchecked_bytes=0)
    monkeypatch.setattr("clcluster.core.memory.available_memory", lambda: 0)
    with pytest.raises(MemoryError, match="4 x 4 results need"):
        normalize_columns(np.eye(4))


def test_bernoulli_rbm_is_scikit_learns():
    X, ours, theirs = bits(60, 25), BernoulliRBM(), neural_network.BernoulliRBM()
    assert ours.get_params() == theirs.get_params() | {"device": None, "precision": "auto"}
    for model in (ours, theirs):
        model.set_params(n_components=7, n_iter=0, random_state=3).fit(X)
    assert_array_equal(parameters(ours), parameters(theirs))
    assert_array_equal(ours.h_samples_, theirs.h_samples_)
    theirs.set_params(n_iter=5).fit(X)
    for name in ("components_", "intercept_visible_", "intercept_hidden_"):
        setattr(ours, name, getattr(theirs, name))
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), atol=1e-10)
    assert_allclose(ours.score_samples(sparse.csr_array(X)), theirs.score_samples(X), atol=1e-10)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-14)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert (ours.gibbs(X[0]).shape, ours.gibbs(X).dtype) == ((25,), bool)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("model", [BernoulliRBM(5, n_iter=2), RBM(5, n_iter=2)], ids=["BernoulliRBM", "RBM"])
def test_estimator_checks(model):
    reason = "score_samples flips a random feature of each row; scikit-learn's own class fails this too"
    expected = dict.fromkeys(("check_methods_sample_order_invariance", "check_methods_subset_invariance"), reason)
    results = check_estimator(model, expected_failed_checks=expected)
    assert sum(result["status"] == "passed" for result in results) > 35


def test_data_frames_types_and_pickle():
    frame = pd.DataFrame(bits(30, 3).astype(np.float32), columns=list("abc"))
    model = RBM(2, hidden=units.Rectified(), n_iter=1).set_output(transform="pandas").fit(frame)
    features = pickle.loads(pickle.dumps(model)).transform(frame)
    assert (list(features), features.to_numpy().dtype, model.sample(2, 1).dtype) == (["rbm0", "rbm1"], "f4", "f4")
    assert model.impute(frame.where(frame > 0)).shape == model.inverse_transform(features).shape == (30, 3)
    with pytest.raises(ValueError, match="feature names should match"):
        model.reconstruct(frame[["b", "a", "c"]])


def test_history_and_progress_bar(capsys):
    X = bits(100, 12)
    model = RBM(4, n_iter=3, random_state=0).fit(X)
    assert capsys.readouterr() == ("", "")
    assert model.history_.shape == (3,)
    assert model.history_[-1] == pytest.approx(np.mean((reconstruction(model, X) - X) ** 2))
    unwatched = model.history_
    assert_allclose(model.set_params(verbose=1).fit(X).history_, unwatched, rtol=0)
    out, err = capsys.readouterr()
    assert not out
    assert f"reconstruction error {model.history_[-1]:.4g}" in err
    assert "3/3" in err


def test_warnings_about_settings_that_do_not_suit():
    with pytest.warns(UserWarning, match="from 0 to 1, but the mean of columns 0, 1 is outside"):
        RBM(2, "binary", n_iter=1).fit(np.full((4, 2), 255.0))
    with pytest.warns(UserWarning, match="no effect while sparsity_cost is 0"):
        RBM(2, n_iter=1, sparsity_target=0.1).fit(np.eye(3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, X: m.transform(X[:, :3]), "X has 3 features, but RBM is expecting 4"),
        (lambda m, X: m.transform(X * np.nan), "contains NaN, first in row 0"),
        (lambda m, X: m.fit(sparse.csr_array(np.where(X, np.inf, 0))), "contains infinity, first in row 0"),
        (lambda m, X: m.impute(np.where(X, np.inf, np.nan)), "contains infinity"),
        (lambda m, X: m.inverse_transform(X), "4 columns, but the machine has 2 hidden units"),
        (lambda m, X: m.impute(X, X[:2]), "mask must hold true and false"),
        (lambda m, X: m.impute(X, X / 2), "mask must hold true and false"),
        (lambda m, X: m.impute(X, start=[1, 2]), "start must be a finite number"),
        (lambda m, X: m.reconstruct(X, step_size=np.nan), "step_size must be above 0"),
        (lambda m, X: m.gibbs(X, 0), "n_steps == 0, must be >= 1"),
        (lambda m, X: m.sample(0), "n_samples == 0, must be >= 1"),
        (lambda m, X: m.reconstruction_error(X, "rows"), "by must be 'row' or 'column'"),
        (lambda m, X: m.reconstruction_error(X, reconstruction=X[:2]), r"has the shape \(2, 4\), and X \(4, 4\)"),
        (lambda m, X: m.partial_fit(X, uniforms=X), r"uniforms must have the shape \(4, 2\)"),
        (lambda m, X: m.set_params(hidden="softplus").partial_fit(X, uniforms=X[:, :2]), "sampled from uniform"),
        (lambda m, X: m.set_params(n_components=3).partial_fit(X), "2 hidden units, but n_components is 3"),
        (lambda m, X: RBM.from_weights(X[:2], np.zeros(2), np.zeros(4)), r"must be \(hidden x visible\)"),
        (lambda m, X: RBM.from_weights(X, X[0] * np.nan, X[0]), "intercept_visible_ contains NaN"),
        (lambda m, X: RBM(momentum=1).fit(X), "'momentum' parameter"),
        (lambda m, X: layer_entropy(X, "shannon"), "formula must be one of"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call(random_machine(4, 2), np.eye(4))


@pytest.mark.parametrize("method", ["transform", "inverse_transform", "impute", "gibbs", "free_energy", "sample"])
def test_use_before_fitting(method):
    with pytest.raises(NotFittedError):
        getattr(RBM(), method)(np.eye(2))


def test_impute_fills_a_masked_array():
    model, X = random_machine(33, 18), bits(5, 33)
    mask = bits(10, 33)[5:] > 0
    assert_array_equal(model.impute(np.ma.masked_array(X, mask)), model.impute(np.where(mask, np.nan, X)))


def test_impute_starts_in_the_precision_of_the_rows():
    model = RBM.from_weights(np.zeros((1, 2)), [1.7e9 + 30, 0], [0], visible="gaussian")
    assert model.impute([[np.nan, 1]], n_steps=1).tolist() == [[1.7e9 + 30, 1]]


def test_weights_beyond_single_precision_are_refused():
    with pytest.raises(ValueError, match="too large for float32"):
        RBM.from_weights([[1e60, -1e60]], [0, 0], [0]).transform(np.float32([[1, 2]]))


def test_the_manual_gives_the_true_argument_names():
    page = (Path(__file__).parents[2] / "docs" / "guides" / "rbm.md").read_text(encoding="utf-8")
    calls = re.findall(r"`(?:clcluster\.rbm\.)?(\w+)\((.*?)\)`", page.split("## Use")[1].split("\n## ")[0])
    functions = {"layer_entropy": layer_entropy, "normalize_columns": normalize_columns}
    assert len(calls) > 10
    for name, arguments in calls:
        documented = re.findall(r"(?:^|, )(\w+)", arguments)
        real = inspect.signature(functions.get(name) or getattr(RBM(), name)).parameters
        assert documented == list(real)[: len(documented)], name
