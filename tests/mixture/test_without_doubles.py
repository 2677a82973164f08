"""Without doubles, the M-step stays on the device in pairs of floats, and is as accurate as the host's in double."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from clcluster import CollapseWarning, GaussianMixture
from clcluster.mixture.em import EM
from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.runtime import force_profile
from tests.fits import FIXED_ITERATIONS
from tests.reference import COVARIANCE_TYPES, SMALL_GPU, PlainMixture, blobs, matrices, start

pytestmark = FIXED_ITERATIONS


@pytest.fixture(autouse=True)
def on_host(monkeypatch):
    """Forces a device without doubles. The list gains an entry for each M-step that the host does."""
    calls, iterate = [], EM.host_iteration
    monkeypatch.setattr(EM, "host_iteration", lambda *given: calls.append(1) or iterate(*given))
    with force_profile(fp64=False):
        yield calls


def badly_scaled(n_features):
    """Scales from 0.01 to 1e10, and means 1,000 deviations from 0. As float32, the rows get no origin."""
    return ((blobs(1500, n_features, 3) + 1000) * np.geomspace(1e-2, 1e10, n_features)).astype(np.float32)


@pytest.mark.parametrize("form", COVARIANCE_TYPES)
def test_plain_em_agrees(form, on_host):
    X = badly_scaled(3)
    settings = start(X, 3, form)
    model = GaussianMixture(**settings, max_iter=4, tol=0).fit(X)
    assert not on_host
    assert PlainMixture(X, 4, **settings).error_of(model) < 1e-5


def test_a_tied_covariance_as_a_difference(force, on_host):
    force(MixtureHeuristics, difference_min_launches=0, difference_min_components=1, difference_min_features=1)
    X = badly_scaled(3)
    settings = start(X, 3, "tied")
    model = GaussianMixture(**settings, max_iter=4, tol=0).fit(X)
    assert not on_host
    assert PlainMixture(X, 4, **settings).error_of(model) < 1e-5


@pytest.mark.parametrize(
    ("form", "n_features", "profile"),
    [
        ("full", 3, {}),
        ("tied", 3, {}),
        ("diag", 3, {}),
        ("full", 18, {"local_memory": 16 << 10}),
        pytest.param("full", 18, {"kind": "gpu", "many_registers": True}, marks=pytest.mark.thorough),
        pytest.param("full", 70, SMALL_GPU, marks=pytest.mark.thorough),
    ],
)
def test_the_same_sums_give_the_hosts_model(form, n_features, profile, force, on_host):
    """Two columns correlate by 0.99995, so an M-step in single precision would be wrong from the third digit on."""
    force(MixtureHeuristics, ruled_out=("e_step_fp16", "e_step_centred"))  # leaving their limits takes the host
    X = blobs(1500, n_features, 3)
    X[:, 1] = X[:, 0] + X[:, 1] / 100
    X = (X + 10) * np.geomspace(1e-2, 1e10, n_features)
    settings = start(X, 3, form) | {"max_iter": 1, "tol": 0, "precision": "single", "reg_covar": 2.0**-30}
    force(MixtureHeuristics, local_m_step_max_features=16)
    with force_profile(**profile):
        ours = GaussianMixture(**settings).fit(X)
        assert not on_host
        force(MixtureHeuristics, device_m_step=False)
        hosts = GaussianMixture(**settings).fit(X)
    assert_allclose(ours.weights_, hosts.weights_, rtol=1e-12)
    assert_allclose(ours.means_, hosts.means_, rtol=1e-12)
    assert ours.lower_bound_ == pytest.approx(hosts.lower_bound_, rel=1e-12)
    factors = matrices(ours.precisions_cholesky_, form, 3, n_features)
    whitened = factors.mT @ matrices(hosts.covariances_, form, 3, n_features) @ factors
    assert np.abs(whitened - np.eye(n_features)).max() < 1e-7


def test_a_collapsed_component_goes_to_the_host(on_host):
    X = badly_scaled(3)
    X[:, 1] = 3 * X[:, 2]
    with pytest.warns(CollapseWarning, match="linearly dependent"):
        model = GaussianMixture(**start(X, 3), max_iter=2, tol=0).fit(X)
    assert len(on_host) == 2
    assert np.isfinite(model.score(X))


@pytest.mark.parametrize("form", ["full", "diag"])
def test_a_variance_beyond_the_range_of_a_float_goes_to_the_host(form, on_host):
    X = blobs(100, 3, 1)
    model = GaussianMixture(**start(X, 1, form), max_iter=1, reg_covar=1e40).fit(X)
    assert on_host
    assert model.precisions_cholesky_.max() == pytest.approx(1e-20, rel=1e-9, abs=0)
