"""The kernels that mixtures take for many features or on tensor cores, on the fewest features that reach them."""

import numpy as np
import pytest

from clcluster import GaussianMixture
from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.runtime import force_profile
from tests.fits import FIXED_ITERATIONS
from tests.kernels.profiles import TOLERANCE, names
from tests.kernels.test_branches import blobs, check_fit, fitted_pair
from tests.mixture.test_bayesian import assert_same_posterior, from_one_start, uneven

pytestmark = [
    pytest.mark.kernels,
    pytest.mark.parametrize("profile", ["small gpu"], indirect=True),
    pytest.mark.usefixtures("profile"),
    FIXED_ITERATIONS,
]
ON_TENSOR_CORES = pytest.mark.usefixtures("simulated_tensor_cores")


@pytest.fixture(autouse=True)
def _low_thresholds(force):
    force(MixtureHeuristics, wide_min_size=2, sparse_min_features=2)


def check_scores(n_features, covariance_type, precision, apart=0.3):
    X, labels = blobs(200, n_features, 2, apart)
    ours, theirs = fitted_pair(X, labels, covariance_type, precision)
    np.testing.assert_allclose(ours.score_samples(X), theirs.score_samples(X), rtol=TOLERANCE[precision])


def check_scatter(n_features, n_components, covariance_type, precision):
    """A random start takes no E-step, and its components together have the covariance of the data."""
    X, _ = blobs(100, n_features, 1, apart=0)
    settings = {"init_params": "random", "max_iter": 0, "reg_covar": 0, "random_state": 0, "precision": precision}
    model = GaussianMixture(n_components, covariance_type=covariance_type, **settings).fit(X)
    offsets = model.means_ - X.mean(axis=0)
    expected = np.cov(X.T, bias=True) - offsets.T * model.weights_ @ offsets
    expected = expected if covariance_type == "full" else expected.diagonal()
    np.testing.assert_allclose(np.tensordot(model.weights_, model.covariances_, 1), expected, atol=TOLERANCE[precision])


@pytest.mark.parametrize(("n_features", "precision"), [(9, "double"), (130, "single")])
def test_scores_of_wide_diagonals(n_features, precision, used):
    check_scores(n_features, "diag", precision)
    assert "mixture/e_step_wide" in names(used)


@pytest.mark.parametrize("n_features", [3, 4])
def test_a_fit_about_one_origin(n_features, used, force):
    force(MixtureHeuristics, centred_min_features=0)
    check_fit(100, n_features, 2, "full", "single")
    assert names(used) >= {"mixture/e_step_centred", "mixture/m_step"}


def test_sparse_scatter(used):
    check_scatter(19, 8, "diag", "single")
    assert names(used) >= {"mixture/mask_rows", "mixture/scatter_sparse"}


@pytest.mark.parametrize("n_features", [3, 16])
def test_compact_scatter(n_features, used, force):
    force(MixtureHeuristics, compact_features=(2, 16), compact_rows_per_lane=3, sparse_min_components=2)
    force(MixtureHeuristics, compact_min_work=0, compact_max_density=1)
    with force_profile(many_registers=True, max_group_size=64):
        check_scatter(n_features, 2, "full", "single")
    assert names(used) >= {"mixture/mask_rows", "mixture/scatter_compact"}


@pytest.mark.parametrize(("kind", "lacking"), [("gpu", {}), ("cpu", {}), ("gpu", {"fp64": False})])
def test_an_m_step_in_global_memory(kind, lacking, used, force):
    force(MixtureHeuristics, local_m_step_max_features=0, m_step_entries_per_group=100)
    with force_profile(kind=kind, local_memory=16 << 10, **lacking):
        check_fit(120, 17, 1, "full", "single")
    assert "mixture/factorise" in names(used)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("precision", "lacking"), [("single", {"fp64": False}), ("double", {})])
def test_a_prior(precision, lacking, used):
    with force_profile(**lacking):
        ours, theirs = from_one_start(uneven(100), 2, n_components=2, precision=precision)
    assert_same_posterior(ours, theirs, 1e-4 if lacking else 1e-9)
    assert "mixture/add_prior" in names(used)


@pytest.mark.parametrize("covariance_type", ["tied", "diag"])
def test_an_m_step_without_doubles(covariance_type, used):
    with force_profile(fp64=False):
        check_fit(100, 2, 2, covariance_type, "single")
    assert "mixture/m_step" in names(used)


@ON_TENSOR_CORES
@pytest.mark.parametrize(
    ("n_features", "covariance_type", "precision", "apart", "kernel"),
    [
        (13, "full", "single", 0.3, "fp16"),
        (24, "full", "single", 200, "tensor"),  # too far apart for fp16
        (33, "full", "double", 0.3, "tensor"),
        (9, "diag", "single", 0.3, "expanded"),
        (9, "diag", "double", 0.3, "expanded"),
    ],
)
def test_scores_on_tensor_cores(n_features, covariance_type, precision, apart, kernel, used):
    check_scores(n_features, covariance_type, precision, apart)
    assert f"mixture/e_step_{kernel}" in names(used)


@ON_TENSOR_CORES
def test_an_m_step_for_split_fp16(used, force):
    force(MixtureHeuristics, fp16_min_features=2)
    check_fit(100, 2, 2, "full", "single")
    assert names(used) >= {"mixture/e_step_fp16", "mixture/m_step"}


@ON_TENSOR_CORES
@pytest.mark.parametrize("precision", ["single", "double"])
def test_scatter_on_tensor_cores(precision, used, force):
    force(MixtureHeuristics, tensor_scatter_min_features=(17, 14))
    check_scatter(17, 2, "full", precision)
    shapes = {values["cov_tile"].shape for name, values in used if "scatter_tensor" in name}
    assert shapes == {"triangle", "rectangle"}
