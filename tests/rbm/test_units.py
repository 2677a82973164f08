"""Each unit's activation, sampler and energy, and a type of the user's own."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats
from scipy.special import expit, logsumexp, spence
from sklearn.base import clone

import clcluster
from clcluster import RBM, units
from clcluster.core.errors import BuildError
from clcluster.runtime import force_profile
from tests.processes import run_python
from tests.rbm.reference import all_states, random_machine, spiking
from tests.reference import SMALL_GPU

INPUTS = np.array([-3.0, -0.5, 0.0, 0.7, 2.5, 6.0])
SIGMA = np.array([0.01, 0.5, 1, 2, 3, 1000])
STEPS = expit(INPUTS[:, None] - np.arange(4) - 0.5)


def noisy_relu_moments():
    deviation = np.sqrt(expit(INPUTS))
    on, density = stats.norm.cdf(INPUTS / deviation), stats.norm.pdf(INPUTS / deviation)
    mean = INPUTS * on + deviation * density
    return mean, (INPUTS**2 + deviation**2) * on + INPUTS * deviation * density - mean**2


RATES = spiking(INPUTS, units.Izhikevich())[0]
MOMENTS = {
    units.Binary(): (expit(INPUTS), expit(INPUTS) * expit(-INPUTS)),
    units.Linear(): (INPUTS, 0 * INPUTS),
    units.Gaussian(SIGMA): (INPUTS, SIGMA**2),
    units.Rectified(5): (STEPS.sum(1), (STEPS * (1 - STEPS)).sum(1)),
    units.Softplus(): noisy_relu_moments(),
    units.Izhikevich(): (RATES, RATES * (1 - RATES)),
}


@pytest.mark.parametrize("unit", MOMENTS, ids=lambda unit: unit.name)
def test_moments_of_the_sampler(unit):
    n, (mean, variance) = 40_000, MOMENTS[unit]
    model = RBM.from_weights(np.zeros((1, 6)), INPUTS, [0], visible=unit, random_state=0, precision="single")
    rows = model.gibbs(np.zeros((n, 6)))
    assert (np.abs(rows.mean(0) - mean) <= 4 * np.sqrt(variance / n) + 1e-6).all()
    squares = (rows - mean) ** 2
    assert (np.abs(squares.mean(0) - variance) <= 4 * squares.std(0) / np.sqrt(n) + 1e-12 + 1e-9 * variance).all()
    noisy = rows[:, rows.std(0) > 1e-5]
    correlations = np.corrcoef(np.c_[noisy[1:], noisy[:-1]].T)  # between units, and between neighbouring rows
    assert np.abs(correlations - np.eye(len(correlations))).max(initial=0) < 0.025


ACTIVATIONS = {
    "binary": (expit, lambda x, b: -np.logaddexp(0, x)),
    "linear": (lambda x: x, lambda x, b: (b**2 - x**2) / 2),
    "rectified": (
        lambda x: sum(expit(x - i - 0.5) for i in range(4)),
        lambda x, b: -sum(np.logaddexp(0, x - i - 0.5) for i in range(4)),
    ),
    "softplus": (lambda x: np.logaddexp(0, x), lambda x, b: spence(1 + np.exp(x))),
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation_and_free_energy_from_far_below_to_far_above(name):
    x, (activation, free_energy) = np.r_[-500, -50, np.linspace(-12, 12, 49), 50, 500][:, None], ACTIVATIONS[name]
    model = RBM.from_weights([[1.0]], [0], [0.25], hidden=name, precision="single")
    assert_allclose(model.transform(x), activation(x + 0.25), rtol=3e-6, atol=1e-17)
    assert_allclose(model.free_energy(x), free_energy(x + 0.25, 0.25)[:, 0], rtol=3e-6, atol=1e-15)


def test_gaussian_free_energy_is_the_integral_of_the_energy():
    sigma, hidden_sigma = np.array([0.5, 20.0]), 3.0
    model = random_machine(2, 1, visible=units.Gaussian(sigma), hidden=units.Gaussian(hidden_sigma), precision="single")
    V, (w,), a, (b,) = sigma * all_states(2, 3), model.components_, model.intercept_visible_, model.intercept_hidden_

    def weight(h, v):
        own = (((v - a) / sigma) ** 2).sum() + ((h - b) / hidden_sigma) ** 2
        return np.exp(v / sigma @ w * h / hidden_sigma - own / 2)

    totals = np.array([integrate.quad(weight, -60, 60, (v,))[0] for v in V])
    assert_allclose(model.free_energy(V), -np.log(totals / hidden_sigma / np.sqrt(2 * np.pi)), atol=1e-5)
    assert_allclose(model.transform(V)[:, 0], b + hidden_sigma * (V / sigma @ w), atol=1e-5)
    assert_array_equal(model.score_samples(V), -model.free_energy(V))


def test_a_rectified_visible_unit_weighs_all_the_ways_to_its_count():
    model = RBM.from_weights([[0.0]], [0.7], [-100], visible=units.Rectified(5), precision="single")
    copies = all_states(4)
    scores = copies @ (0.7 - np.arange(4) - 0.5)
    expected = [-logsumexp(scores[copies.sum(1) == count]) for count in range(5)]
    assert_allclose(model.free_energy(np.arange(5.0)[:, None]), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["binary", "linear", "rectified", "softplus"])
def test_visible_biases_start_at_the_means_of_the_data(name):
    X = np.random.default_rng(0).random((50, 4), np.float32) * np.float32([0.1, 0.5, 1, 1 if name == "binary" else 6])
    model = RBM(3, name, n_iter=0).fit(X)
    assert_allclose(model.inverse_transform(np.zeros((1, 3), np.float32))[0], X.mean(0), rtol=1e-3)


def test_spiking_units_have_their_own_parameters_and_keep_their_state_for_each_row():
    unit = units.Izhikevich(a=[0.02, 0.1, 0.02], c=[-65, -65, -55], d=[8, 2, 4], current=8, gain=[10, 2, 5])
    weights, X = np.array([[1.0, 0], [0, 1], [1, -1]]), np.random.default_rng(0).normal(size=(40, 2))
    model = RBM.from_weights(weights, [0, 0], np.zeros(3), visible="linear", hidden=unit)
    assert_allclose(model.transform(X), spiking(X @ weights.T, unit)[0], atol=1e-12)

    # A neuron that a spike tires for long fires once in its row's chain, though its input only grows.
    tiring = units.Izhikevich(a=0.001, d=400, current=-20, gain=100, duration=10)
    model = RBM.from_weights([[1.0]], [0.5], [0], visible="linear", hidden=tiring, precision="single")
    X = np.array([[1.0], [0.0], [1.0]])
    assert model.gibbs(X)[:, 0].tolist() == [1.5, 0.5, 1.5]
    assert model.gibbs(X, n_steps=2)[:, 0].tolist() == [0.5, 1.5, 0.5]
    assert model.transform([[1.5]]) == 1


def test_spiking_units_have_no_energy():
    model = random_machine(2, 3, hidden="izhikevich")
    for method in (model.free_energy, model.score_samples):
        with pytest.raises(ValueError, match="Izhikevich units have no energy"):
            method(np.eye(2))


@dataclass(frozen=True)
class Spin(units.Unit):
    beta: float = 1.0

    name = "test spin"
    per_unit = ("beta",)
    template = """
    <%def name="unit()">
    vec activation(vec x, Unit *unit) { return 2 * logistic(2 * unit->beta * x) - 1; }
    vec sample(vec x, vec mean, Unit *unit) { return 2 * draw_bernoulli((1 + mean) / 2, unit) - 1; }
    </%def>
    """


def test_a_type_of_ones_own_trains_and_is_saved_by_name(digits, tmp_path):
    X, beta, path = digits[0], np.linspace(0.5, 1.5, 16), tmp_path / "model"
    model = clone(RBM(16, hidden=Spin(beta), random_state=0)).fit(X)
    assert model.history_[-1] < 0.7 * model.history_[0]
    assert_allclose(model.transform(X), np.tanh(beta * (X @ model.components_.T + model.intercept_hidden_)), atol=1e-5)
    assert RBM(2, hidden="test spin", n_iter=1).fit(X).transform(X).min() < 0

    clcluster.save(model, path)
    assert b"logistic" not in path.read_bytes()
    assert_array_equal(clcluster.load(path).transform(X), model.transform(X))


@pytest.mark.parametrize("profile", [{}, pytest.param(SMALL_GPU, marks=pytest.mark.thorough)], ids=["own", "gpu"])
def test_a_type_of_ones_own_may_name_its_helpers_freely(digits, profile):
    class Wordy(Spin):
        name = "test wordy"
        template = Spin.template.replace(
            "vec activation",
            """
            vec up(vec x) { return x; }
            vec down(vec x) { return x; }
            vec sign_of(vec x) { return x; }
            constant int steps = 1;
            #define step 1
            vec activation""",
        )

    X = 2 * digits[0][:200] - 1
    with force_profile(**profile):
        plain, wordy = (RBM(4, visible=u, hidden=u, n_iter=1, random_state=0).fit(X) for u in (Spin(), Wordy()))
    assert_array_equal(wordy.components_, plain.components_)


def test_faults_in_a_type_of_ones_own(tmp_path):
    with pytest.raises(TypeError, match="`name` of its own"):
        type("Nameless", (units.Binary,), {})
    with pytest.raises(TypeError, match="built-in"):
        type("Taken", (units.Binary,), {"name": "gaussian"})
    (tmp_path / "unit.mako").write_text('<%def name="unit()">vec activation(vec x, Unit *unit) { return y; }</%def>')
    broken = type("Broken", (units.Unit,), {"name": "test broken", "template": tmp_path / "unit.mako"})
    with pytest.raises(BuildError, match=r"> +\d+ \| vec activation"):
        random_machine(2, 2, hidden=broken()).transform(np.eye(2))
    empty = type("Empty", (units.Unit,), {"name": "test empty", "template": "vec activation"})
    with pytest.raises(ValueError, match="no Mako def named 'unit'"):
        random_machine(2, 2, hidden=empty()).transform(np.eye(2))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: units.Gaussian([1, 0]), "sigma must be above 0"),
        (lambda: units.Gaussian(np.nan), "sigma must be a finite number"),
        (lambda: units.Gaussian("wide"), "sigma must be a finite number"),
        (lambda: units.Rectified(1), "steps must be a whole number from 2"),
        (lambda: units.Izhikevich(a=np.ones((2, 2))), "a must be a finite number"),
        (lambda: units.Izhikevich(duration=0.5), "duration must be a whole number"),
        (lambda: RBM(2, units.Gaussian([1, 2])).fit(np.eye(3)), "sigma has 2 values, but its layer has 3 units"),
        (lambda: RBM(2, hidden="relu").fit(np.eye(3)), "No unit type is named 'relu'. There are 'binary'"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_units_are_reached_from_the_bare_package():
    assert (
        run_python("import clcluster; print(clcluster.units.Gaussian([1, 2]))").stdout.strip()
        == "Gaussian(sigma=(1.0, 2.0), offset=0.0)"
    )
