"""On a real GPU, each algorithm at many widths. A compiler can be right for one shape and wrong for the next."""

import numpy as np
import pytest

from clcluster import GaussianMixture
from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.runtime import force_profile, select
from tests.fits import FIXED_ITERATIONS
from tests.inputs.forms import clustered
from tests.oracles import ORACLES, Case
from tests.reference import PlainMixture, blobs, start

pytestmark = [pytest.mark.thorough, FIXED_ITERATIONS]

WIDTHS = [4, 5, 7, 8, 10, 12, 13, 15, 16, 17, 20, 24, 27, 30, 32, 37, 42, 48, 56, 64, 66, 81, 100, 128, 130]


@pytest.fixture(autouse=True)
def _needs_a_gpu():
    (device, *_) = select()
    if device.kind != "gpu" or device.software:
        pytest.skip("needs a GPU: PoCL takes minutes to build its kernels")


@pytest.mark.parametrize("many_registers", [False, True])
@pytest.mark.parametrize("covariance_type", ["full", "diag"])
@pytest.mark.parametrize("n_features", WIDTHS)
def test_mixtures(n_features, covariance_type, many_registers, force):
    """From 64 features on, half of the cases have enough components for the sparse scatter."""
    force(MixtureHeuristics, sparse_min_components=4 - many_registers)
    X = blobs(2000, n_features, 3).astype(np.float32)
    settings = start(X, 3, covariance_type)
    with force_profile(many_registers=many_registers):
        model = GaussianMixture(**settings, max_iter=3, tol=0).fit(X)
    assert PlainMixture(X, 3, **settings).error_of(model) < 1e-3


@pytest.mark.parametrize("name", ["som euclidean", "meanshift gaussian", "rbm general", "sssim rms"])
@pytest.mark.parametrize("n_features", WIDTHS)
def test_the_others(n_features, name, force):
    force(NearestHeuristics, approximate_min_work=0, fused_max_sums=0)
    X = clustered(150, n_features, np.float32)
    ORACLES[name](Case(X, X, "single"))
