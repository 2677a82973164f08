"""Every fast path, on badly scaled data, against plain double precision."""

import numpy as np
import pytest

from clcluster import GaussianMixture
from clcluster.mixture import em
from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.runtime import force_profile
from tests.reference import BIG_GPU, COVARIANCE_TYPES, SMALL_GPU, PlainMixture, blobs, relative, start

pytestmark = pytest.mark.filterwarnings("error::clcluster.CollapseWarning")

TENSOR_GPU = BIG_GPU | {"tensor_cores": "simulated sm_90"}
SLOW = pytest.mark.thorough
DISTORTIONS = {
    "shifted": lambda X: X + 1e4,
    "cytometry": lambda X: X * np.geomspace(10, 1e4, X.shape[1]) + np.geomspace(2e5, 1e5, X.shape[1]),
    "huge": lambda X: X * 1e12,
}


def error_after(n_iter, X, arguments):
    fitted = GaussianMixture(max_iter=n_iter, tol=0, **arguments).fit(X)
    return PlainMixture(X, n_iter, **arguments).error_of(fitted)


@pytest.mark.parametrize("distortion", DISTORTIONS)
@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_single_precision_holds_on_badly_scaled_data(covariance_type, distortion):
    X = DISTORTIONS[distortion](blobs(4000, 3, 4)).astype(np.float32)
    assert error_after(10, X, start(X, 4, covariance_type)) < 1e-4


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_double_precision_holds_far_from_the_origin(covariance_type):
    X = blobs(2000, 3, 4) + 1e5
    assert error_after(10, X, start(X, 4, covariance_type)) < 1e-8


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_a_narrow_group_beside_a_distant_wide_one(covariance_type):
    noise = np.random.default_rng(0).normal(size=(3000, 3))
    X = np.where(np.arange(3000)[:, None] % 2, 100 + 30 * noise, 2e5 + 1e4 * noise).astype(np.float32)
    assert error_after(6, X, start(X, 2, covariance_type)) < 1e-4


@pytest.mark.parametrize("covariance_type", ["full", "diag"])
def test_a_mean_that_moves_ten_thousand_deviations(covariance_type):
    X = blobs(3000, 3, 1).astype(np.float32)
    assert error_after(1, X, start(X, 1, covariance_type) | {"means_init": np.full((1, 3), 1e4)}) < 1e-5


def test_sums_of_millions_of_rows_keep_their_digits():
    X = (np.random.default_rng(0).random((3_000_000, 3)) + 100).astype(np.float32)
    model = GaussianMixture(max_iter=2, reg_covar=0).fit(X)
    assert relative(model.covariances_[0], np.cov(X.T, ddof=0)) < 2e-6


@pytest.mark.parametrize(
    ("profile", "covariance_type", "n_features", "n_components", "dtype"),
    [
        pytest.param({}, "full", 1, 3, np.float32, id="one feature", marks=SLOW),
        pytest.param({}, "full", 16, 33, np.float32, id="the widest single tile", marks=SLOW),
        pytest.param({}, "full", 37, 3, np.float32, id="uneven blocks", marks=SLOW),
        pytest.param({}, "full", 37, 3, np.float64, id="uneven blocks in double", marks=SLOW),
        pytest.param({}, "diag", 135, 11, np.float32, id="uneven diagonals", marks=SLOW),
        pytest.param({"kind": "cpu", "many_registers": True}, "full", 19, 3, np.float32, id="wide CPU", marks=SLOW),
        pytest.param({"kind": "cpu", "many_registers": False}, "full", 19, 3, np.float32, id="narrow CPU", marks=SLOW),
        pytest.param(BIG_GPU, "full", 3, 70, np.float32, id="GPU, several stages and slabs"),
        pytest.param(BIG_GPU, "full", 23, 3, np.float32, id="GPU, halved rectangles", marks=SLOW),
        pytest.param(BIG_GPU, "full", 13, 20, np.float64, id="GPU, double", marks=SLOW),
        pytest.param(BIG_GPU, "diag", 37, 9, np.float32, id="GPU, diagonals", marks=SLOW),
        pytest.param(SMALL_GPU, "full", 50, 2, np.float32, id="small GPU, parameters beyond local memory", marks=SLOW),
        pytest.param(BIG_GPU, "diag", 135, 37, np.float32, id="GPU, wide diagonals and sparse scatter", marks=SLOW),
        pytest.param(SMALL_GPU, "full", 64, 9, np.float64, id="small GPU, sparse scatter", marks=SLOW),
        pytest.param(TENSOR_GPU, "diag", 26, 35, np.float32, id="tensor cores, expanded diagonals", marks=SLOW),
        pytest.param(TENSOR_GPU, "full", 15, 5, np.float64, id="tensor cores in double", marks=SLOW),
        pytest.param(TENSOR_GPU, "full", 70, 2, np.float32, id="tensor cores, two panels", marks=SLOW),
        pytest.param({}, "full", 150, 3, np.float32, id="many blocks", marks=SLOW),
        pytest.param({}, "tied", 150, 3, np.float64, id="many blocks, tied, in double", marks=SLOW),
    ],
)
def test_each_kind_of_kernel_at_awkward_sizes(profile, covariance_type, n_features, n_components, dtype):
    X = DISTORTIONS["cytometry"](blobs(151 * n_components + 1000, n_features, n_components)).astype(dtype)
    with force_profile(**profile):
        error = error_after(3, X, start(X, n_components, covariance_type))
    assert error < (1e-4 if dtype is np.float32 else 1e-8)


@pytest.mark.parametrize("covariance_type", COVARIANCE_TYPES)
def test_m_steps_on_the_device_equal_those_on_the_host(covariance_type, monkeypatch, force):
    X = blobs(2000, 3, 5)
    arguments = start(X, 5, covariance_type) | {
        "max_iter": 8,
        "tol": 0,
        "dynamic_range": 1.0,
        "reg_covar": 0.01,
    }
    host_steps, step = [], em.EM.host_iteration
    monkeypatch.setattr(em.EM, "host_iteration", lambda *values: host_steps.append(1) or step(*values))
    on_device = GaussianMixture(**arguments).fit(X)
    assert not host_steps
    force(MixtureHeuristics, device_m_step=False)
    on_host = GaussianMixture(**arguments).fit(X)
    assert len(host_steps) == 8
    assert relative(on_device.covariances_, on_host.covariances_) < 1e-12
    assert relative(on_device.lower_bounds_, on_host.lower_bounds_) < 1e-12
