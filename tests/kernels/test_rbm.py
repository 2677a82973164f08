"""Every RBM kernel and every form of the GEMM, on cases small enough for a simulator."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, spence

from clcluster import RBM, units
from clcluster.core.errors import BuildError
from clcluster.rbm.base import draw_seed
from clcluster.rbm.contrastive_divergence import CDTrainer
from clcluster.rbm.heuristics import RBMHeuristics
from clcluster.runtime import force_profile
from tests.kernels.profiles import names
from tests.rbm.reference import binary_free_energy, bits, parameters, plain_fit, random_machine, spiking, uniforms

pytestmark = pytest.mark.kernels

TOLERANCE = {"single": 1e-5, "double": 1e-12}
BOTH_KINDS = pytest.mark.parametrize(
    ("profile", "precision"), [("small gpu", "double"), ("small cpu", "single")], indirect=["profile"]
)


def tilings(used):
    return {(values["tiling"].method, values["tiling"].rows) for _, values in used if "tiling" in values}


def assert_plain_fit(X, n_components, precision, **params):
    rules = {"momentum": 0.5, "decay": 0.1, "learning_rate": 0.1, "shuffle": False}
    model = RBM(n_components, n_iter=1, random_state=0, precision=precision, **rules, **params)
    assert_allclose(parameters(model.fit(X)), plain_fit(model, X), atol=TOLERANCE[precision])


@pytest.fixture
def unmonitored(monkeypatch):
    """Spares the simulator the four GEMMs that measure a fit's error."""
    monkeypatch.setattr(CDTrainer, "error_monitor", lambda *arguments: lambda biases_alone=False: lambda: 0.0)


@pytest.mark.usefixtures("unmonitored")
@pytest.mark.parametrize(
    ("profile", "precision", "kilobytes", "tiling"),
    [
        ("large gpu", "single", 32, ("gpu", 64)),
        ("large gpu", "double", 48, ("gpu", 64)),
        ("large gpu", "double", 32, ("gpu", 32)),  # the larger tile would leave the driver no local memory
        ("small gpu", "single", 16, ("gpu", 32)),
        ("large cpu", "single", 32, ("cpu", 120)),
        ("large cpu", "double", 32, ("cpu", 120)),
        ("small cpu", "single", 32, ("cpu", 120)),
    ],
    indirect=["profile"],
)
def test_updates(profile, precision, kilobytes, tiling, used, simulator):
    with force_profile(tensor_cores="", local_memory=kilobytes << 10):
        assert_plain_fit(bits(3, 5), 3, precision)
        if not simulator:
            assert_plain_fit(bits(150, 530), 70, precision, batch_size=140, persistent=True)
    assert tilings(used) == {tiling}


@pytest.mark.usefixtures("unmonitored")
@pytest.mark.parametrize("profile", ["large gpu"], indirect=True)
def test_an_update_whose_slices_leave_work_items_over(profile, used, simulator):
    with force_profile(local_memory=48 << 10, compute_units=1 if simulator else 6):
        assert_plain_fit(*((bits(3, 5), 3) if simulator else (bits(50, 100), 70)), "single", batch_size=50)
    assert ("gpu", 80) in tilings(used)


@pytest.mark.usefixtures("unmonitored")
@pytest.mark.parametrize("profile", ["small cpu"], indirect=True)
@pytest.mark.parametrize("persistent", [False, True])
def test_fused_steps_equal_their_launches(profile, persistent, used, force):
    rules = {"batch_size": 3, "n_iter": 2, "momentum": 0.5, "decay": 0.1, "persistent": persistent}
    model, X = RBM(17, random_state=0, precision="single", **rules), bits(8, 5)
    force(RBMHeuristics, max_staged_passes=10)  # two batches at a time, and then a short one
    at_once = parameters(model.fit(X))
    assert names(used) & {"rbm/fused_steps", "rbm/update_weights"} == {"rbm/fused_steps"}
    force(RBMHeuristics, fused_max_work_per_core=0)
    np.testing.assert_array_equal(parameters(model.fit(X)), at_once)
    assert "rbm/update_weights" in names(used)


@pytest.mark.usefixtures("unmonitored")
@BOTH_KINDS
def test_visible_units_follow_the_rows(profile, precision):
    X, model = bits(3, 5), RBM(3, n_iter=0, random_state=0, precision=precision)
    assert model.fit(X).visible_ == units.Binary()
    X[2, 4] = 7
    unit = model.fit(X).visible_
    expected = expit((X - X.mean(axis=0)) / unit.sigma @ model.components_.T)
    assert_allclose(model.transform(X), expected, atol=TOLERANCE[precision])
    restored = X.mean(axis=0) + unit.sigma * (expected @ model.components_)
    assert_allclose(model.inverse_transform(expected), restored, atol=TOLERANCE[precision])


@pytest.mark.parametrize(
    ("profile", "n_visible"), [("large gpu", 40), ("small gpu", 40), ("small cpu", 260)], indirect=["profile"]
)
def test_a_gemm_of_several_small_tiles_and_stages(profile, n_visible):
    model, X = random_machine(n_visible, 17 + 16 * ("small" in profile), precision="single"), bits(2, n_visible)
    with force_profile(tensor_cores="", compute_units=100):
        assert_allclose(model.transform(X), expit(X @ model.components_.T + model.intercept_hidden_), atol=1e-5)


@pytest.mark.parametrize("profile", ["small gpu"], indirect=True)
def test_a_tile_shared_by_very_few_work_items(profile):
    model, X = random_machine(5, 3, precision="single"), bits(2, 5)
    with force_profile(max_group_size=16):
        assert_allclose(model.transform(X), expit(X @ model.components_.T + model.intercept_hidden_), atol=1e-5)


@pytest.mark.usefixtures("unmonitored", "simulated_tensor_cores")
@pytest.mark.parametrize("profile", ["large gpu"], indirect=True)
@pytest.mark.parametrize(("compute_units", "rows"), [(1, {64}), (1000, {16, 32})])
@pytest.mark.parametrize("precision", ["single", "double"])
def test_simulated_tensor_cores(profile, precision, compute_units, rows, used, simulator):
    if simulator and (precision, rows) == ("single", {64}):
        pytest.skip("takes the simulator minutes, and the other cases have its branches")
    with force_profile(compute_units=compute_units, local_memory=48 << 10):
        assert_plain_fit(*((bits(3, 5), 3) if simulator else (bits(150, 200), 70)), precision, batch_size=140)
    assert tilings(used) >= {("mma", size) for size in rows}


@pytest.mark.usefixtures("unmonitored", "simulated_tensor_cores")
@pytest.mark.parametrize("profile", ["large gpu"], indirect=True)
def test_tiles_in_double_have_fewer_warps_if_all_then_run_at_once(profile, used):
    with force_profile(compute_units=1, local_memory=48 << 10):
        assert_plain_fit(bits(3, 65), 33, "double")
    assert {values["tiling"].group_size for _, values in used if "tiling" in values} == {32, 64, 256}


@pytest.mark.usefixtures("simulated_tensor_cores")
@pytest.mark.parametrize("profile", ["large gpu"], indirect=True)
def test_a_tensor_tile_that_would_fit_only_without_its_warps_is_refused(profile, capfd):
    with pytest.raises(BuildError, match="needs a larger work-group"):
        random_machine(5, 3, precision="double").transform(bits(2, 5))
    capfd.readouterr()  # some compilers count their errors there


@BOTH_KINDS
@pytest.mark.usefixtures("unmonitored")
def test_chains_sparsity_and_a_short_batch(profile, precision):
    rules = {"persistent": True, "sparsity_target": 0.1, "sparsity_cost": 1, "learning_rate": 0.1}
    X, model = bits(3, 5), RBM(3, batch_size=2, n_iter=1, shuffle=False, random_state=0, precision=precision, **rules)
    assert_allclose(parameters(model.fit(X)), plain_fit(model, X), atol=TOLERANCE[precision])


@pytest.mark.usefixtures("unmonitored")
@BOTH_KINDS
def test_shuffling_given_uniforms_and_sparsity_on_the_input(profile, precision):
    X, settings = bits(3, 5), {"sparsity_target": 0.2, "sparsity_cost": 5, "sparsity": "input", "precision": precision}
    model = RBM(3, n_iter=1, random_state=0, **settings).fit(X)
    W, a, b = model.components_, model.intercept_visible_, model.intercept_hidden_
    shifted = b + 5 * (0.2 - model.mean_activity_)
    model_phase = expit(expit(W.sum(0) + a) @ W.T + shifted)  # uniforms of 0 switch every hidden unit on
    model.partial_fit(X, uniforms=np.zeros((3, 3)))
    expected = b + 0.1 * (expit(X @ W.T + shifted).mean(0) - model_phase)
    assert_allclose(model.intercept_hidden_, expected, atol=TOLERANCE[precision])


@BOTH_KINDS
def test_energies_errors_and_imputation(profile, precision):
    model, X, close = random_machine(5, 3, random_state=0, precision=precision), bits(2, 5), TOLERANCE[precision]
    flipped = np.abs(X - np.eye(5)[np.random.RandomState(0).randint(0, 5, 2)])
    gain = binary_free_energy(model, X) - binary_free_energy(model, flipped)
    assert_allclose(model.score_samples(X), -5 * np.logaddexp(0, gain), atol=close)
    assert_allclose(model.reconstruction_error(X, "column", flipped), np.abs(X - flipped).mean(0), atol=close)
    X[:, 0] = 0
    hidden = expit(X @ model.components_.T + model.intercept_hidden_)
    filled = model.impute(X, np.arange(5) == 0, n_steps=1, raise_only=True)
    assert_allclose(filled[:, 0], expit(hidden @ model.components_ + model.intercept_visible_)[:, 0] / 2, atol=close)


@pytest.mark.usefixtures("unmonitored")
@BOTH_KINDS
def test_missing_entries(profile, precision):
    X = bits(3, 5)
    X[[0, 2, 2], [1, 0, 4]] = np.nan
    assert_plain_fit(X, 3, precision, batch_size=2)


@BOTH_KINDS
def test_annealing(profile, precision, monkeypatch):
    """Without weights, and from the machine's own biases, every chain has the exact weight."""
    monkeypatch.setattr("clcluster.rbm.partition._PILOT_STEPS", 1)
    monkeypatch.setattr("clcluster.rbm.partition._PILOT_CHAINS", 2)
    a, b = np.array([0.3, -1, 2]), np.array([1.5, -0.5])
    monkeypatch.setattr(units.Binary, "bias_for", lambda *_: a)
    found = RBM.from_weights(np.zeros((2, 3)), a, b, random_state=0, precision=precision).log_partition(2, 2)
    assert_allclose(found, [np.logaddexp(0, np.r_[a, b]).sum(), 0], atol=TOLERANCE[precision])


def normals(seed, shape):
    return np.sqrt(-2 * np.log(uniforms(seed, shape))) * np.cos(2 * np.pi * uniforms(seed, shape, 2))


@BOTH_KINDS
def test_gaussian_and_spiking_chains(profile, precision):
    neuron, seed = units.Izhikevich(a=[0.02, 0.1, 0.02], duration=20), draw_seed(np.random.RandomState(0))
    model = random_machine(3, 3, visible=units.Gaussian(2), hidden=neuron, random_state=0, precision=precision)
    W, a, b = model.components_, model.intercept_visible_, model.intercept_hidden_
    v, state = a + 2 * normals(seed - 1, (2, 3)), None
    for up in (seed, seed + 2):
        rate, state = spiking(v / 2 @ W.T + b, neuron, state)
        v = a + 2 * ((uniforms(up, (2, 3)) <= rate) @ W + normals(up + 1, (2, 3)))
    assert_allclose(model.sample(2, n_steps=2), v, atol=TOLERANCE[precision])


@BOTH_KINDS
def test_softplus_and_rectified_units(profile, precision):
    X, seed = 2 * bits(2, 3, share=0.7), draw_seed(np.random.RandomState(0))
    model = random_machine(3, 3, 1, visible=units.Rectified(3), hidden="softplus", random_state=0, precision=precision)
    W, a, b = model.components_, model.intercept_visible_, model.intercept_hidden_
    x = X @ W.T + b
    down = np.maximum(x + np.sqrt(expit(x)) * normals(seed, (2, 3)), 0) @ W + a
    assert_allclose(model.gibbs(X), sum(uniforms(seed + 1, (2, 3), i + 1) <= expit(down - i - 0.5) for i in range(2)))
    expected = (X * (X / 2 - a)).sum(1) + spence(1 + np.exp(x)).sum(1)  # none or all of the copies are on
    assert_allclose(model.free_energy(X), expected, atol=TOLERANCE[precision])
