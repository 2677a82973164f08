"""Training that diverges: the automatic rate is lowered, and a given one is refused."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from clcluster import RBM, BernoulliRBM, units
from tests.rbm.reference import parameters

pytestmark = pytest.mark.filterwarnings("error", "ignore:The values of .* lie over 20 sigmas")

UNSCALED = np.random.default_rng(0).uniform(-100, 100, (500, 30))
NORMAL = np.random.default_rng(0).normal(size=(50, 8)).astype(np.float32)


def assert_refused(model, train, message):
    before = vars(model).copy()
    with pytest.raises(ValueError, match=rf"Training diverged: .*{message}.*Lower learning_rate"):
        train()
    assert vars(model).keys() == before.keys()
    assert all(getattr(model, name) is value for name, value in before.items())


@pytest.mark.parametrize(("precision", "cause"), [("double", "error rose from"), ("single", "overflowed")])
def test_a_given_rate_is_refused_whether_or_not_the_error_stays_finite(precision, cause):
    model = RBM(64, visible="gaussian", learning_rate=0.1, random_state=0, precision=precision)
    assert_refused(model, lambda: model.fit(UNSCALED), cause)
    with pytest.raises(ValueError, match=r"which is 0\.1; and standardise.*Gaussian\(sigma\)"):
        model.fit(UNSCALED)
    for remedied in (RBM(64, units.Gaussian(UNSCALED.std(axis=0))), RBM(64)):
        assert remedied.fit(UNSCALED).history_[-1] < 1.05


@pytest.mark.parametrize("rate", [10, 100])
def test_a_given_rate_that_leaves_constant_features_is_refused(digits, rate):
    model = RBM(64, n_iter=1, random_state=0).fit(digits[0]).set_params(learning_rate=rate, n_iter=10)
    assert_refused(model, lambda: model.fit(digits[0]), "error rose from")


def test_a_given_rate_that_serves_is_kept(digits):
    assert RBM(64, learning_rate=1, random_state=0).fit(digits[0]).learning_rate_ == 1


@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.parametrize(
    "params",
    [
        {"visible": "gaussian", "hidden": "linear"},
        {"visible": "gaussian", "hidden": "softplus", "persistent": True},
        {"hidden": "linear", "momentum": 0.99, "batch_size": 4},
    ],
    ids=str,
)
def test_the_automatic_rate_is_lowered_until_the_machine_learns(params, precision):
    X = UNSCALED[:, :3] @ np.random.default_rng(1).normal(size=(3, 30))
    model = RBM(64, random_state=0, precision=precision, **params).fit(X)
    assert model.learning_rate_ < 0.01
    assert (model.learning_rate, len(model.history_)) == ("auto", 10)
    assert np.mean((model.reconstruct(X) - X) ** 2) < 0.5 * X.var(axis=0).mean()
    assert_array_equal(
        parameters(clone(model).set_params(learning_rate=model.learning_rate_).fit(X)), parameters(model)
    )
    assert model.set_params(momentum=0, batch_size=32).fit(NORMAL).learning_rate_ == 0.01


def test_a_stream_lowers_the_automatic_rate_and_keeps_it_low():
    model, rates = RBM(64, "gaussian", "linear", momentum=0.5, random_state=0), []
    for batch in np.split(UNSCALED, 10) * 10:
        rates.append(model.partial_fit(batch).learning_rate_)
    assert rates == sorted(rates, reverse=True)
    assert model.history_[-1] < 0.2 * UNSCALED.var()


@pytest.mark.parametrize(("rate", "cause"), [(100, "error rose from"), (1e30, "overflowed")])
def test_a_stream_at_a_given_rate_is_refused(rate, cause):
    model = RBM(8, "gaussian", random_state=0).partial_fit(NORMAL).partial_fit(NORMAL).set_params(learning_rate=rate)
    assert_refused(model, lambda: model.partial_fit(NORMAL), cause)


def test_a_stream_that_diverges_slowly_is_stopped_early():
    """The visible biases overshoot by a little more at each update, so the error never doubles in one."""
    model = RBM.from_weights(np.zeros((1, 8)), np.full(8, 0.1), [-100], visible="gaussian", learning_rate=2.1)

    def train():
        for _ in range(100):
            model.partial_fit(NORMAL)

    with pytest.raises(ValueError, match="Training diverged"):
        train()
    assert model.history_.max() < 10


def test_a_stream_of_small_batches_is_no_divergence(digits):
    measured = np.random.default_rng(0).normal(size=(80, 8)).astype(np.float32)
    for visible, rate, batches in (("binary", 0.1, digits[0][:40, None]), ("gaussian", 0.01, np.split(measured, 40))):
        model = RBM(8, visible, learning_rate=rate, random_state=0)
        for batch in batches:
            model.partial_fit(batch)
        assert model.history_.max() > 2 * model.history_[0] + 0.05


def test_a_stream_whose_rows_move_is_no_divergence():
    model = RBM(8, "gaussian", learning_rate=0.001, random_state=0).partial_fit(NORMAL + 10).partial_fit(NORMAL)
    assert model.history_[1] > 50 * model.history_[0]


def test_bernoulli_rbm_returns_a_machine_at_any_rate_that_does_not_overflow():
    X = np.full((40, 8), 0.5, np.float32)
    with pytest.warns(ConvergenceWarning, match="error rose from .* Lower learning_rate, which is 100"):
        model = BernoulliRBM(8, learning_rate=100, random_state=0).fit(X)
    assert len(model.history_) == 10
    model.set_params(learning_rate=1e38)
    assert_refused(model, lambda: model.fit(1e6 * X), "overflowed")
