"""That machines learn, judged by exact distributions where those can be enumerated."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp
from sklearn import neural_network
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from clcluster import RBM, BernoulliRBM, units
from tests.rbm.reference import all_states, as_mixture, binary_log_probabilities, random_machine

pytestmark = pytest.mark.filterwarnings("error")


def numbered(rows, n_values=2):
    return (rows @ n_values ** np.arange(rows.shape[1])[::-1]).astype(int)


def fits_counts(rows, probabilities, n_values=2):
    counts = np.bincount(numbered(rows, n_values), minlength=len(probabilities))
    return stats.chisquare(counts, probabilities / probabilities.sum() * len(rows)).pvalue > 1e-3


@pytest.mark.parametrize("params", [{}, {"cd_steps": 5}, {"persistent": True}, {"momentum": 0.5}], ids=str)
def test_exact_likelihood_rises_for_binary_units(params):
    rng = np.random.default_rng(0)
    patterns = np.array([[1, 1, 1, 1, 0, 0, 0, 0], [0, 0, 1, 1, 1, 1, 0, 0], [0, 0, 0, 0, 0, 1, 1, 1]])
    X = (patterns[rng.integers(3, size=1000)] ^ (rng.random((1000, 8)) < 0.05)).astype(np.float32)
    fits = [RBM(6, n_iter=n, random_state=0, **params).fit(X) for n in (0, 10, 40)]
    start, early, late = (binary_log_probabilities(model)[numbered(X)].mean() for model in fits)
    best = -stats.entropy(np.bincount(numbered(X)))
    assert start < early < late
    assert late - start > 0.75 * (best - start)


def test_exact_likelihood_rises_for_gaussian_units():
    rng, sigma = np.random.default_rng(0), np.array([0.1, 1.0, 30.0])
    X = (sigma * (np.array([[2, -2, 2], [-2, 2, -2]])[rng.integers(2, size=1000)] + rng.normal(size=(1000, 3)))).astype(
        "f4"
    )

    def likelihood(n_iter):
        weights, means = as_mixture(RBM(4, units.Gaussian(sigma), n_iter=n_iter, random_state=0).fit(X), sigma)
        return logsumexp(weights + stats.norm.logpdf(X[:, None], means, sigma).sum(2), axis=1).mean()

    start, early, late = map(likelihood, (0, 5, 60))
    best = -np.log(2) - stats.norm.entropy(0, sigma).sum()
    assert start < early < late
    assert late - start > 0.85 * (best - start)


def test_samples_follow_the_exact_binary_distribution():
    model = random_machine(5, 4, spread=0.8, random_state=0, precision="single")
    exact = np.exp(binary_log_probabilities(model))
    assert fits_counts(model.sample(20_000, n_steps=30), exact)
    assert fits_counts(model.gibbs(np.zeros((20_000, 5)), n_steps=30), exact)
    assert not fits_counts(model.gibbs(np.zeros((20_000, 5))), exact)


def test_samples_follow_the_exact_gaussian_distribution():
    sigma = np.array([0.1, 1.0, 30.0])
    model = random_machine(3, 4, spread=0.8, visible=units.Gaussian(sigma), random_state=0, precision="single")
    (weights, means), rows = as_mixture(model, sigma), model.sample(20_000, n_steps=50)
    for direction in (*np.diag(1 / sigma), 1 / sigma / np.sqrt(3)):

        def cdf(x, direction=direction):
            return stats.norm.cdf(x[:, None] - means @ direction) @ np.exp(weights)

        assert stats.kstest(rows @ direction, cdf).pvalue > 1e-3


def test_rectified_samples_follow_their_free_energy():
    kinds = {"visible": units.Rectified(3), "hidden": units.Rectified(3)}
    model = random_machine(3, 2, random_state=0, precision="single", **kinds)
    assert fits_counts(model.sample(20_000, n_steps=30), np.exp(-model.free_energy(all_states(3, 3))), 3)


@pytest.mark.thorough
@pytest.mark.parametrize("layer", ["visible", "hidden"])
@pytest.mark.parametrize("unit", ["linear", "gaussian", "rectified", "softplus", "izhikevich"])
def test_each_unit_lowers_the_reconstruction_error(digits, unit, layer):
    X = digits[0] * (4 if layer == "visible" and unit != "izhikevich" else 1)
    start, model = (RBM(32, n_iter=n, random_state=0, **{layer: unit}).fit(X) for n in (0, 10))
    assert model.reconstruction_error(X).mean() < 0.8 * start.reconstruction_error(X).mean()
    assert model.history_[-1] < 0.7 * model.history_[0]


def test_sparsity_acts_on_the_gradient_and_barely_on_the_input(digits):
    settings = {"sparsity_target": 0.05, "sparsity_cost": 1, "random_state": 0}
    assert 0.03 < RBM(32, **settings).fit_transform(digits[0]).mean() < 0.1
    assert RBM(32, sparsity="input", **settings).fit_transform(digits[0]).mean() > 0.3


@pytest.mark.thorough
def test_bernoulli_rbm_scores_as_scikit_learns(digits):
    X, X_test, y, y_test = train_test_split(*digits, test_size=0.4, random_state=0)

    def score(kind, seed):
        machine = kind(100, learning_rate=0.06, n_iter=10, random_state=seed)
        return make_pipeline(machine, LogisticRegression(C=100, max_iter=2000)).fit(X, y).score(X_test, y_test)

    ours, theirs = (
        np.mean([score(kind, seed) for seed in range(5)]) for kind in (BernoulliRBM, neural_network.BernoulliRBM)
    )
    print(f"clcluster {ours:.4f}, scikit-learn {theirs:.4f}")
    assert theirs > 0.85
    assert abs(ours - theirs) < 0.01


def test_stacked_machines(digits):
    stack = make_pipeline(RBM(64, n_iter=30, random_state=0), RBM(32, n_iter=30, random_state=0)).fit(digits[0])
    restored = stack.inverse_transform(stack.transform(digits[0]))
    assert np.mean((restored - digits[0]) ** 2) < 0.5 * digits[0].var(axis=0).mean()


@pytest.mark.parametrize("how", ["partial_fit", "short last batch"])
def test_each_phase_is_averaged_over_its_own_rows(how):
    """scikit-learn's chains go to all ones in the first case, and to all zeros in the second."""
    X = (np.random.default_rng(0).random((101, 20)) < 0.5) * 1.0
    if how == "partial_fit":
        model = BernoulliRBM(8, random_state=0)
        for _ in range(100):
            model.partial_fit(X)
    else:
        model = BernoulliRBM(8, batch_size=100, n_iter=20, random_state=0).fit(X)
    assert model.transform(X).mean() == pytest.approx(0.5, abs=0.15)
    assert model.gibbs(X).mean() == pytest.approx(0.5, abs=0.1)


@pytest.fixture(scope="module")
def mnist(shared):
    with np.load(shared / "data" / "points" / "mnist_5k.npz") as file:
        return (file["X"] > 127).astype(np.float32)


@pytest.mark.shared
def test_sparsity_on_mnist(mnist):
    activity = RBM(64, n_iter=8, sparsity_target=0.05, sparsity_cost=1, random_state=0).fit_transform(mnist).mean()
    print(f"mean activity {activity:.3f}")
    assert 0.03 < activity < 0.1


@pytest.mark.shared
@pytest.mark.parametrize("raise_only", [False, True])
def test_imputing_mnist_beats_column_means(mnist, raise_only):
    seen, unseen = np.delete(mnist, np.s_[::5], axis=0), mnist[::5]
    mask = np.random.default_rng(0).random(unseen.shape) < 0.3
    filled = RBM(64, n_iter=8, random_state=0).fit(seen).impute(unseen, mask, raise_only=raise_only)
    ours, means = (np.mean((guess - unseen)[mask] ** 2) for guess in (filled, seen.mean(axis=0)))
    print(f"squared error {ours:.4f}, column means {means:.4f}")
    assert ours < 0.7 * means
