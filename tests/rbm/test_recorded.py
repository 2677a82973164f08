"""Agreement with the results of the original kernels."""

import pytest
from numpy.testing import assert_allclose

from clcluster import RBM, units
from clcluster.rbm import layer_entropy
from tests.recorded import recording

TRAINED = ["rbm_plain", "rbm_momentum_decay", "rbm_sparse"]
CLOSE = {"rtol": 0, "atol": 1e-4}


def machine(given, **params):
    return RBM.from_weights(given["weights"].T, given["visible_bias"], given["hidden_bias"], **params)


@pytest.mark.parametrize("name", TRAINED)
def test_five_updates(name):
    given, recorded = recording(name)
    settings = {key: float(given.get(key, 0)) for key in ("momentum", "decay", "sparsity_target", "sparsity_cost")}
    model = machine(given, learning_rate=0.1, penalty="gradient", sparsity="input", **settings)
    for uniforms in given["uniforms"]:
        model.partial_fit(given["X"], uniforms=uniforms)
    assert_allclose(model.components_.T, recorded["weights"], **CLOSE)
    assert_allclose(model.intercept_visible_, recorded["visible_bias"], **CLOSE)
    assert_allclose(model.intercept_hidden_, recorded["hidden_bias"], **CLOSE)
    assert_allclose(model.free_energy(given["X"]), recorded["free_energy"], **CLOSE)
    assert_allclose(model.weight_norms() ** 2, recorded["weight_penalty"], **CLOSE)


@pytest.mark.parametrize("name", TRAINED)
def test_errors_and_entropy_of_the_recorded_reconstruction(name):
    given, recorded = recording(name)
    model, X, reconstruction = machine(given), given["X"], recorded["last_reconstruction"]
    for by in ("row", "column"):
        assert_allclose(model.reconstruction_error(X, by, reconstruction), recorded[f"{by}_error"], **CLOSE)
    assert_allclose([layer_entropy(rows, "p_log_p") for rows in (X, reconstruction)], recorded["entropy"], **CLOSE)


def test_rectified_activation():
    given, recorded = recording("rbm_rectified")
    model = machine(given, hidden=units.Rectified(int(given["steps"])))
    assert_allclose(model.transform(given["X"]), recorded["first_hidden"], **CLOSE)
