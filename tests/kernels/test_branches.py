"""The kernels of mixtures and the runtime, in their GPU and CPU forms, on cases small enough for a simulator."""

import numpy as np
import pyopencl.array as cl_array
import pytest
from sklearn import mixture

from clcluster import GaussianMixture
from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.runtime import SEGMENT, force_profile
from clcluster.runtime.__main__ import probe
from tests.fits import FIXED_ITERATIONS, assert_same_fit
from tests.kernels.profiles import BOTH_KINDS, BOTH_PRECISIONS, TOLERANCE, names

pytestmark = [pytest.mark.kernels, FIXED_ITERATIONS]


def blobs(n_rows, n_features, n_blobs, apart):
    """Correlated rows, which single precision holds exactly, and the blob of each."""
    rng = np.random.default_rng(0)
    labels = np.arange(n_rows) % n_blobs
    mixing = np.eye(n_features) + rng.normal(size=(n_features, n_features)) / n_features
    rows = rng.normal(size=(n_rows, n_features)) @ mixing + apart * labels[:, None]
    return rows.astype(np.float32).astype(np.float64), labels


def start(X, labels, covariance_type):
    n, n_features = labels.max() + 1, X.shape[1]
    identities = {
        "full": np.tile(np.eye(n_features), (n, 1, 1)),
        "tied": np.eye(n_features),
        "diag": np.ones((n, n_features)),
        "spherical": np.ones(n),
    }
    return {
        "n_components": n,
        "covariance_type": covariance_type,
        "weights_init": np.full(n, 1 / n),
        "means_init": np.array([X[labels == k].mean(axis=0) for k in range(n)]),
        "precisions_init": identities[covariance_type],
        "init_params": "random_from_data",
        "max_iter": 3,  # one on the host, one that runs `m_step`, and one that reads what that packed
        "tol": 0,
    }


def check_fit(n_rows, n_features, n_components, covariance_type, precision):
    X, labels = blobs(n_rows, n_features, n_components, apart=3 / n_features**0.5)
    settings = start(X, labels, covariance_type)
    ours = GaussianMixture(**settings, precision=precision).fit(X)
    assert_same_fit(ours, mixture.GaussianMixture(**settings).fit(X), TOLERANCE[precision])


@BOTH_PRECISIONS
@pytest.mark.parametrize("covariance_type", ["full", "diag"])
def test_one_block_of_features(profile, precision, covariance_type, used):
    check_fit(150, 3, 3, covariance_type, precision)
    scatter = "mixture/scatter_gpu" if "gpu" in profile else "mixture/scatter_cpu"
    assert names(used) >= {"mixture/e_step", "mixture/logsumexp", scatter, "mixture/m_step", "rows/moments"}


@pytest.mark.parametrize(
    ("profile", "precision", "n_features"),
    [("small gpu", "double", 9), ("small gpu", "single", 11), ("small cpu", "single", 17)],
    indirect=["profile"],
)
def test_several_blocks_of_features(profile, precision, n_features, used):
    check_fit(120, n_features, 2, "full", precision)
    assert "rectangle" in {values["cov_tile"].shape for _, values in used if "cov_tile" in values}
    assert "mixture/m_step" in names(used)


@pytest.mark.parametrize("profile", ["large cpu"], indirect=True)
def test_blocks_of_products_that_share_a_loop(profile):
    check_fit(80, 24, 1, "full", "double")


@pytest.mark.parametrize("profile", ["small gpu"], indirect=True)
def test_several_diagonal_tiles(profile, used):
    check_fit(60, 9, 2, "diag", "double")
    assert {values["cov_tile"].count for _, values in used if "cov_tile" in values} == {2}


@pytest.mark.parametrize("profile", ["small gpu"], indirect=True)
def test_a_scatter_of_fewer_rows_than_work_items_in_uneven_lanes(profile, used):
    with force_profile(local_memory=2 << 10):
        check_fit(70, 3, 7, "diag", "single")
    assert {values["slab_size"] for _, values in used if "slab_size" in values} == {10}


@BOTH_KINDS
def test_tied_components(profile, precision, used):
    check_fit(150, 3, 3, "tied", precision)
    assert "mixture/tied_covariance" in names(used)


@BOTH_KINDS
def test_a_tied_covariance_as_a_difference(profile, precision, used, force):
    force(MixtureHeuristics, difference_min_launches=0, difference_min_components=0, difference_min_features=0)
    force(MixtureHeuristics, difference_max_ratio=(64, 256))
    check_fit(150, 3, 3, "tied", precision)
    assert {values["cov_tile"].shape for _, values in used if "cov_tile" in values} == {"triangle", "diagonal"}


@BOTH_KINDS
def test_spherical_components_on_more_than_one_segment(profile, precision):
    check_fit(SEGMENT + 40, 3, 2, "spherical", precision)


@BOTH_KINDS
def test_streamed_blocks_of_weighted_rows_add_up(profile, precision):
    X, _ = blobs(SEGMENT + 40, 3, 1, apart=0)
    weights, settings = 1 + np.arange(len(X)) % 7, {"init_params": "spaced", "max_iter": 1, "reg_covar": 0}
    with force_profile(memory=16 << 10):
        model = GaussianMixture(**settings, precision=precision).fit(X, sample_weight=weights)
    close = {"rtol": 0, "atol": TOLERANCE[precision]}
    np.testing.assert_allclose(model.means_[0], np.average(X, axis=0, weights=weights), **close)
    np.testing.assert_allclose(model.covariances_[0], np.cov(X.T, fweights=weights, bias=True), **close)


@BOTH_PRECISIONS
def test_k_means_start_is_the_blobs(profile, precision, used, either_search):
    X, labels = blobs(90, 3, 3, apart=30)
    model = GaussianMixture(3, max_iter=0, reg_covar=0, random_state=0, precision=precision).fit(X)
    order, close = np.argsort(model.means_[:, 0]), {"rtol": 0, "atol": TOLERANCE[precision]}
    np.testing.assert_allclose(model.means_[order], [X[labels == k].mean(axis=0) for k in range(3)], **close)
    covariances = [np.cov(X[labels == k].T, bias=True) for k in range(3)]
    np.testing.assert_allclose(model.covariances_[order], covariances, **close)
    sums = "sum_sorted" if "gpu" in profile else "sum_by_label"
    steps = ["assign_accumulate"] if either_search == "fused" else ["exact_argmin", sums]
    steps += ["try_seeds", "draw_seeds"]
    assert names(used) >= {"mixture/initial_responsibilities", *(f"nearest/{step}" for step in steps)}


@BOTH_PRECISIONS
def test_random_start_divides_every_row(profile, precision):
    """Whatever the draws, the components together have the mean and the covariance of the data."""
    X, _ = blobs(200, 3, 1, apart=0)
    settings = {"init_params": "random", "max_iter": 0, "reg_covar": 0, "random_state": 0}
    model = GaussianMixture(2, **settings, precision=precision).fit(X)
    close, offsets = {"rtol": 0, "atol": TOLERANCE[precision]}, model.means_ - X.mean(axis=0)
    np.testing.assert_allclose(model.weights_ @ offsets, 0, **close)
    spreads = model.covariances_ + offsets[:, :, None] * offsets[:, None, :]
    np.testing.assert_allclose(np.tensordot(model.weights_, spreads, 1), np.cov(X.T, bias=True), **close)
    assert 0.4 < model.weights_[0] < 0.6
    assert np.abs(offsets).max() > 1e-3


def fitted_pair(X, labels, covariance_type, precision):
    """Our estimator holding the parameters of scikit-learn's fit, and that fit."""
    theirs = mixture.GaussianMixture(**start(X, labels, covariance_type)).fit(X)
    ours = GaussianMixture(theirs.n_components, covariance_type=covariance_type, precision=precision, random_state=0)
    for name in ("weights_", "means_", "covariances_", "precisions_cholesky_"):
        setattr(ours, name, getattr(theirs, name))
    return ours, theirs


@BOTH_PRECISIONS
def test_predictions(profile, precision):
    X, labels = blobs(100, 3, 3, apart=2)
    ours, theirs = fitted_pair(X, labels, "full", precision)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=TOLERANCE[precision])
    np.testing.assert_allclose(ours.score_samples(X), theirs.score_samples(X), rtol=TOLERANCE[precision])
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    groups = np.array([0, 1, 0])
    grouped = (theirs.predict_proba(X) * np.equal.outer(groups[theirs.predict(X)], groups)).sum(axis=1)
    np.testing.assert_allclose(ours.confidence(X, groups), grouped, atol=TOLERANCE[precision])


@BOTH_KINDS
@pytest.mark.parametrize("covariance_type", ["full", "diag"])
def test_wild_rows_are_measured_apart(profile, precision, covariance_type, used):
    X, labels = blobs(100, 3, 3, apart=2)
    ours, theirs = fitted_pair(X, labels, covariance_type, precision)
    X[[7, 70]] *= [[1e20], [1e100]]
    np.testing.assert_allclose(ours.score_samples(X), theirs.score_samples(X), rtol=TOLERANCE[precision])
    assert "mixture/outlier_distances" in names(used)


@pytest.mark.parametrize("profile", ["small gpu"], indirect=True)
@pytest.mark.parametrize(("local_memory", "staged"), [(640, 2), (256, 0)], ids=["in batches", "never"])
def test_components_staged_in_little_local_memory(profile, local_memory, staged, used):
    X, labels = blobs(260, 3, 26, apart=2)
    ours, theirs = fitted_pair(X, labels, "full", "double")
    with force_profile(local_memory=local_memory, max_group_size=16):
        np.testing.assert_allclose(ours.score_samples(X), theirs.score_samples(X), atol=TOLERANCE["double"])
    assert {values["staged"] for name, values in used if name == "mixture/e_step"} == {staged}


@BOTH_PRECISIONS
@pytest.mark.parametrize("covariance_type", ["full", "diag"])
def test_samples_whiten_to_standard_normals(profile, precision, covariance_type):
    ours, theirs = fitted_pair(*blobs(100, 3, 2, apart=10), covariance_type, precision)
    ours.means_, ours.precisions_cholesky_ = 3 * theirs.means_, theirs.precisions_cholesky_ / 3
    ours.covariances_ = 9 * theirs.covariances_
    rows, labels = ours.sample(400)
    offsets, factors = rows - ours.means_[labels], ours.precisions_cholesky_[labels]
    white = np.einsum("ni,nij->nj", offsets, factors) if covariance_type == "full" else offsets * factors
    # Four standard errors of a mean, and of a variance.
    np.testing.assert_allclose(white.mean(axis=0), 0, atol=4 / 400**0.5)
    np.testing.assert_allclose(np.cov(white.T), np.eye(3), atol=4 * (2 / 400) ** 0.5)


@BOTH_KINDS
@pytest.mark.parametrize("given", [np.int16, pytest.param(np.float64, marks=pytest.mark.doubles)])
def test_rows_that_are_on_the_device(profile, precision, given, used, queue):
    X = np.round(10 * blobs(80, 4, 1, apart=0)[0]).astype(given)
    view = np.s_[3::2, 1:]
    settings = {"init_params": "spaced", "max_iter": 1, "reg_covar": 0, "precision": precision}
    model = GaussianMixture(**settings).fit(cl_array.to_device(queue, X)[view])
    np.testing.assert_allclose(model.means_[0], X[view].mean(axis=0), atol=TOLERANCE[precision])
    np.testing.assert_allclose(model.covariances_[0], np.cov(X[view].T, bias=True), rtol=TOLERANCE[precision])
    assert "rows/gather" in names(used)


@BOTH_KINDS
@pytest.mark.parametrize(
    ("given", "offset"), [(np.int64, -(2**50)), pytest.param(np.float64, 1e12, marks=pytest.mark.doubles)]
)
def test_an_origin_is_subtracted_from_rows_that_are_on_the_device(profile, precision, given, offset, used, queue):
    X = np.round(10 * blobs(80, 3, 1, apart=0)[0]).astype(given)
    settings = {"init_params": "spaced", "max_iter": 1, "reg_covar": 0, "precision": precision}
    model = GaussianMixture(**settings).fit(cl_array.to_device(queue, X + offset))
    np.testing.assert_allclose(model.covariances_[0], np.cov(X.T, bias=True), rtol=TOLERANCE[precision])
    assert any(values.get("shifted") for _, values in used)


@BOTH_KINDS
def test_the_first_bad_row_is_found(profile, precision):
    X = np.zeros((200, 3))
    X[[70, 71, 190], [2, 0, 1]] = np.nan
    with pytest.raises(ValueError, match="NaN, first in row 70, column 2"):
        GaussianMixture(precision=precision).fit(X)


@pytest.mark.parametrize("profile", ["large gpu", "small cpu"], indirect=True)
def test_the_probe_passes(profile, used):
    probe(None)
    assert names(used) == {"runtime/probe"}


@BOTH_KINDS
def test_the_benchmark_that_compares_devices_does_its_arithmetic(profile, precision, session):
    dtype = np.dtype(np.float32 if precision == "single" else np.float64)
    kernel, width = session.kernel("runtime/fma_benchmark", dtype), session.profile.vector_width(dtype)
    out = session.buffer("out", kernel.group_size * width * dtype.itemsize)
    kernel(session.queue, 1, 2, out)
    gains = 0.5 / np.arange(1, kernel.group_size + 1).repeat(width)
    expected = sum(((gains + chain) * gains + 1) * gains + 1 for chain in range(8))
    np.testing.assert_allclose(session.read(out, len(gains), dtype), expected, rtol=1e-6)
