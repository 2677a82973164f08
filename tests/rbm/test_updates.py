"""Whole fits against plain double-precision code that draws the same numbers."""

from copy import deepcopy

import numpy as np
import pyopencl.array as cl_array
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone

from clcluster import RBM, BernoulliRBM, context
from clcluster.rbm import shuffling
from clcluster.runtime import Session, force_profile
from tests.rbm.reference import bits, parameters, philox, plain_fit, random_machine


def plain(n_components=37, **params):
    settings = {"learning_rate": 0.1, "batch_size": 35, "n_iter": 2, "shuffle": False, "random_state": 0}
    return RBM(n_components, **settings | params)


def test_the_reference_generator_gives_the_published_first_value():
    assert philox(0, (0, 0, 0, 0)).tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"cd_steps": 3},
        {"persistent": True, "cd_steps": 2},
        {"persistent": True, "batch_size": 200},
        {"batch_size": 1, "n_iter": 1},
        {"momentum": 0.5, "decay": 0.1},
        {"decay": 0.01, "penalty": "l1"},
        {"decay": 0.1, "penalty": "gradient"},
        {"sparsity_target": 0.1, "sparsity_cost": 0.5, "sparsity_decay": 0.7},
        {"n_iter": 0},
    ],
    ids=str,
)
def test_rules(params):
    X, model = bits(83, 70), plain(**params)
    assert_allclose(parameters(model.fit(X)), plain_fit(model, X), rtol=0, atol=1e-12)


@pytest.mark.parametrize(("n_visible", "n_hidden"), [(1, 1), (15, 16), (16, 15), (64, 32), (300, 270)])
def test_sizes_about_the_edges_of_tiles(n_visible, n_hidden):
    X, model = bits(260, n_visible), plain(n_hidden, batch_size=129)
    assert_allclose(parameters(model.fit(X)), plain_fit(model, X), rtol=0, atol=1e-12)


@pytest.mark.parametrize(("precision", "tolerance"), [("single", 1e-6), ("double", 1e-12)])
def test_a_machine_that_takes_a_large_gpus_large_tiles(precision, tolerance):
    """Without samples, single precision cannot stray onto another path."""
    X, model = np.random.default_rng(0).random((1000, 784)), random_machine(784, 500, 0.03, hidden="linear")
    W, a, b = model.components_, model.intercept_visible_, model.intercept_hidden_
    h = X @ W.T + b
    v_model = expit(h @ W + a)
    model.set_params(learning_rate=0.01, precision=precision).partial_fit(X)
    expected = W + 0.01 * (h.T @ X - (v_model @ W.T + b).T @ v_model) / 1000
    assert_allclose(model.components_, expected, rtol=0, atol=tolerance)


def test_bernoulli_rbm():
    X, model = bits(83, 70), BernoulliRBM(37, batch_size=20, n_iter=2, random_state=0)
    assert_allclose(parameters(model.fit(X)), plain_fit(model, X), rtol=0, atol=1e-12)


@pytest.mark.parametrize("limits", [{"max_allocation": 512 * 24 * 8}, {"memory": 200_000}], ids=["blocks", "streamed"])
def test_batches_span_blocks(limits):
    X, model = bits(1700, 24), plain(5, batch_size=100)
    with force_profile(**limits):
        model.fit(X)
    assert_allclose(parameters(model), plain_fit(model, X), rtol=0, atol=1e-12)


@pytest.mark.parametrize("n_rows", [1, 2, 17, 600])
def test_shuffling_takes_each_row_once_in_a_new_order(n_rows, monkeypatch):
    orders, original = [], shuffling._order

    def order(shard, *arguments):
        buffer = original(shard, *arguments)
        orders.append(shard.session.read(buffer, n_rows, np.uint32))
        return buffer

    monkeypatch.setattr(shuffling, "_order", order)
    X, model = bits(n_rows, 20), plain(shuffle=True).fit(bits(n_rows, 20))
    assert [sorted(order) for order in orders] == [list(range(n_rows))] * 2
    if n_rows == 600:
        assert np.abs(np.corrcoef([*orders, np.arange(n_rows)]) - np.eye(3)).max() < 0.15
    in_order = plain_fit(plain(n_iter=1), X[orders[0]])
    assert_allclose(parameters(model.set_params(n_iter=1).fit(X)), in_order, rtol=0, atol=1e-12)


@pytest.mark.filterwarnings("ignore:The memory limit")
def test_every_form_of_input_gives_the_same_bits(queue):
    X, model = bits(700, 40).astype(np.float32), plain(shuffle=True)
    expected = parameters(model.fit(X))
    features = model.transform(X)
    for form in (np.asfortranarray(X), sparse.csr_array(X), sparse.coo_matrix(X), cl_array.to_device(queue, X)):
        assert_array_equal(parameters(clone(model).fit(form)), expected)
        assert_array_equal(model.transform(form), features)
    assert_array_equal(parameters(clone(model).fit(X.astype(bool))), expected)
    with context(memory_limit=100_000):
        assert_allclose(model.transform(sparse.csr_array(X)), features, atol=1e-6)


def test_partial_fit_carries_chains_momentum_and_the_running_mean():
    X, settings = bits(30, 20), {"persistent": True, "momentum": 0.5, "sparsity_target": 0.1, "sparsity_cost": 1}
    model = plain(8, batch_size=12, **settings).partial_fit(X)
    assert model.h_samples_.shape == (12, 8)
    after = parameters(plain(8, batch_size=12, **settings).partial_fit(X).partial_fit(X))
    for name in ("h_samples_", "velocity_", "mean_activity_"):
        forgetful = plain(8, batch_size=12, **settings).partial_fit(X)
        forgetful.components_ *= 1 + 99 * (name == "h_samples_")  # so that the chains matter
        kept = parameters(deepcopy(forgetful).partial_fit(X))
        delattr(forgetful, name)
        assert np.abs(parameters(forgetful.partial_fit(X)) - kept).max() > 1e-4
    assert_array_equal(parameters(model.partial_fit(X)), after)
    assert len(model.history_) == 2


def test_an_epoch_reads_nothing_back(monkeypatch):
    reads, original = [], Session.read
    monkeypatch.setattr(Session, "read", lambda *args, **kwargs: reads.append(1) or original(*args, **kwargs))
    monkeypatch.setattr(
        Session, "download", lambda *args, download=Session.download: reads.append(1) or download(*args)
    )

    def count(**params):
        reads.clear()
        plain(shuffle=True, learning_rate=0.001, **params).fit(bits(200, 20))
        return len(reads)

    assert count(batch_size=2) == count(batch_size=200) == count(n_iter=5) - 3
