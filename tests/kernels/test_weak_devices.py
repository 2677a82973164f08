"""Every algorithm against its reference, under the limits of weak devices, on narrow and on wide rows.

The fixture `launched` holds each built kernel to those limits, and `--compile` does so again with clang's figures.
"""

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax

from clcluster import (
    RBM,
    SOM,
    UMAP,
    GaussianMixture,
    MeanShift,
    NearestNeighbors,
    estimate_bandwidth,
    sssim,
    sssim_edges,
    sssim_neighbors,
)
from clcluster.check.nearest import fuzzy_graph
from clcluster.core.errors import DeviceError, DeviceMemoryError
from clcluster.meanshift.heuristics import MeanShiftHeuristics
from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.runtime import force_profile
from clcluster.runtime.heuristics import RuntimeHeuristics
from tests.fits import FIXED_ITERATIONS
from tests.kernels.profiles import PROFILES, TOLERANCE
from tests.kmeans.reference import assert_as_scikit_learns
from tests.meanshift import reference as shifting
from tests.neighbors.reference import assert_nearest
from tests.rbm.reference import bits, parameters, plain_fit, random_machine
from tests.reference import PlainMixture, blobs, log_joint, start
from tests.similarity.reference import (
    UNDEFINED_IS_EXPECTED,
    assert_edges_of,
    assert_neighbors_of,
    genes,
    reference_scores,
)
from tests.som.reference import distances, train, unit_distances

pytestmark = [
    pytest.mark.kernels,
    pytest.mark.thorough,
    pytest.mark.filterwarnings("ignore::clcluster.PrecisionWarning"),
    FIXED_ITERATIONS,
    UNDEFINED_IS_EXPECTED,
]

LARGEST = 128 << 20
_WEAK = {"kind": "gpu", "fp64": False, "max_allocation": LARGEST, "compute_units": 2, "tensor_cores": ""}
DEVICES = {
    "64 items, 16 KB": _WEAK | {"max_group_size": 64, "local_memory": 16 << 10, "many_registers": False},
    "256 items, 32 KB": _WEAK | {"max_group_size": 256, "local_memory": 32 << 10, "many_registers": True},
    # The largest tiles in the least room.
    "doubles, 16 KB": _WEAK | {"max_group_size": 256, "local_memory": 16 << 10, "many_registers": True, "fp64": True},
    "cpu, 16 KB": _WEAK | {"kind": "cpu", "max_group_size": 64, "local_memory": 16 << 10, "many_registers": True},
}
ON_TWO = pytest.mark.parametrize("tolerance", ["64 items, 16 KB", "cpu, 16 KB"], indirect=True)


@pytest.fixture(params=DEVICES)
def tolerance(request, monkeypatch, launched, force):
    """Forces a device. Rows are float64, so that it computes in the best precision that it has."""
    device, sizes, make_buffer = DEVICES[request.param], [], cl.Buffer.__init__

    def noted(buffer, context, flags, size=0, hostbuf=None):
        sizes.append(size or hostbuf.nbytes)
        make_buffer(buffer, context, flags, size, hostbuf)

    monkeypatch.setattr(cl.Buffer, "__init__", noted)
    force(RuntimeHeuristics, outline_pocl_versions=())  # an outlined kernel reports no local memory
    with force_profile(**device):
        yield TOLERANCE["double" if device["fp64"] else "single"]
    assert max(sizes, default=0) <= LARGEST
    # Some drivers fail to build a kernel that takes too much local memory, so the first attempt has to fit.
    for launch in launched.values():
        first = launch.values.get("first_group_size", launch.profile.group_size)
        assert launch.group_size == min(first, launch.allowed_group_size), launch


def in_single(X):
    return X.astype(np.float32).astype(np.float64)


@pytest.mark.parametrize(
    ("covariance_type", "n_features", "n_components"), [("full", 3, 32), ("full", 41, 2), ("diag", 300, 30)]
)
def test_mixtures(tolerance, covariance_type, n_features, n_components):
    X = in_single(blobs(100 * n_components + 1000, n_features, n_components))
    settings = start(X, n_components, covariance_type)
    model = GaussianMixture(**settings, max_iter=3, tol=0).fit(X)
    assert PlainMixture(X, 3, **settings).error_of(model) < 10 * tolerance


@pytest.mark.parametrize(("n_features", "shape"), [(3, (30, 40)), (40, (3, 50)), (300, (3, 50))])
def test_maps(tolerance, n_features, shape, force):
    force(NearestHeuristics, approximate_min_work=0)
    X = in_single(blobs(2500, n_features, 3))
    first = X[: shape[0] * shape[1]]
    model = SOM(shape, init=first, radius=(2, 0), n_epochs=1).fit(X)
    expected, errors = train(X, first, unit_distances(shape), (2, 0), 1)
    assert_allclose(model.codebook_, expected, rtol=0, atol=tolerance)
    assert model.quantization_errors_[0] == pytest.approx(errors[0], rel=tolerance)


def test_kmeans_neighbours_and_umap(tolerance):
    X = in_single(blobs(1500, 40, 300, spread=9))
    assert_as_scikit_learns(X, X[:300], tolerance, max_iter=2)
    assert_nearest(NearestNeighbors(20).fit(X), X, None, tolerance)
    graph = UMAP(n_epochs=1).fit(X[:200]).graph_
    assert_allclose(graph.toarray(), fuzzy_graph(X[:200], 15), atol=1e-3)


@pytest.mark.parametrize(
    ("n_features", "kernel"), [(2, "flat"), (MeanShiftHeuristics.kd_max_features, "gaussian"), (150, "flat")]
)
def test_mean_shift(tolerance, n_features, kernel):
    X = in_single(shifting.blobs(300, n_features, 3, side=40))
    bandwidth = estimate_bandwidth(X, quantile=0.2)
    assert bandwidth == pytest.approx(np.sort(cdist(X, X))[:, 59].mean(), rel=tolerance)
    settings = {"bandwidth": 4 * bandwidth, "kernel": kernel, "max_iter": 1}
    model, expected = MeanShift(**settings).fit(X), shifting.mean_shift(X, **settings)
    assert_allclose(model.points_, expected.points_, rtol=0, atol=tolerance)
    nearest = model.cluster_centers_[model.labels_]
    assert_allclose(nearest, expected.cluster_centers_[expected.labels_], rtol=0, atol=bandwidth / 10)


@pytest.mark.parametrize(("n_visible", "n_hidden"), [(5, 3), (530, 70)])
def test_boltzmann_machines(tolerance, n_visible, n_hidden):
    X = bits(150, n_visible)
    model = RBM(n_hidden, n_iter=1, batch_size=140, learning_rate=0.1, shuffle=False, random_state=0).fit(X)
    assert_allclose(parameters(model), plain_fit(model, X), rtol=0, atol=tolerance / 10)


@pytest.mark.optimised
@pytest.mark.parametrize(("n_genes", "n_conditions", "k"), [(1100, 4, 1000), (40, 700, 3)])
def test_similarity(tolerance, n_genes, n_conditions, k):
    X = genes(n_genes, n_conditions).astype(np.float64)
    dense = sssim(X, undefined=np.nan, reference="rms")
    assert_allclose(dense[:40], reference_scores(X[:40], X, "rms", np.nan), rtol=0, atol=tolerance)
    assert_edges_of(dense, 0.6, sssim_edges(X, 0.6, reference="rms"))
    assert_neighbors_of(dense, k, sssim_neighbors(X, k, reference="rms"))


def test_kernels_that_allow_smaller_groups_than_their_device(monkeypatch, force, launched):
    """A driver lowers the limit for a kernel that takes many registers."""
    ask, limit = cl.Kernel.get_work_group_info, cl.kernel_work_group_info.WORK_GROUP_SIZE
    monkeypatch.setattr(cl.Kernel, "get_work_group_info", lambda k, what, on: 32 if what == limit else ask(k, what, on))
    force(NearestHeuristics, approximate_min_work=0)
    with force_profile(**PROFILES["small gpu"] | {"max_group_size": 256}):
        test_mixtures(TOLERANCE["double"], "full", 3, 3)
        test_maps(TOLERANCE["double"], 2, (3, 50), force)
        test_boltzmann_machines(TOLERANCE["double"], 5, 3)
        test_similarity(TOLERANCE["double"], 300, 4, 50)
        with force_profile(fp64=False):
            test_mean_shift(TOLERANCE["single"], 2, "flat")
    assert {launch.group_size for launch in launched.values()} == {32}


@pytest.mark.parametrize("tolerance", ["64 items, 16 KB"], indirect=True)
def test_doubles_that_are_on_a_device_without_them_are_refused(tolerance, queue):
    with pytest.raises(DeviceError, match="no double precision, so it cannot read float64"):
        GaussianMixture().fit(cl_array.to_device(queue, blobs(100, 3, 1)))


@pytest.mark.optimised
@ON_TWO
def test_rows_beyond_the_largest_buffer(tolerance):
    """Copies of a few rows have the statistics of those few."""
    few = blobs(1000, 41, 2).astype(np.float32)
    X, settings = np.tile(few, (LARGEST // few.nbytes + 1, 1)), start(few, 2)
    assert PlainMixture(few, 1, **settings).error_of(GaussianMixture(**settings, max_iter=1).fit(X)) < 10 * tolerance

    expected, _ = train(few, few[:6], unit_distances((2, 3)), (1, 0), 1)
    assert_allclose(SOM((2, 3), init=few[:6], radius=(1, 0), n_epochs=1).fit(X).codebook_, expected, atol=tolerance)

    machine = random_machine(41, 3)
    expected = expit(few @ machine.components_.T + machine.intercept_hidden_)
    assert_repeats(machine.transform(X), expected, tolerance)

    with pytest.raises(DeviceMemoryError, match=f"{LARGEST:,}. Fit a sample"):
        MeanShift(bandwidth=1).fit(X)
    with pytest.raises(DeviceMemoryError, match=f"{LARGEST:,}. Fit a sample"):
        NearestNeighbors().fit(X)


def assert_repeats(result, expected, tolerance):
    assert np.abs(result.reshape(-1, *expected.shape) - expected.astype(result.dtype)).max() < tolerance


@pytest.mark.optimised
@ON_TWO
def test_results_beyond_the_largest_buffer(tolerance):
    few = blobs(1000, 3, 32).astype(np.float32)
    X = np.tile(few, (LARGEST // (4 * 32 * len(few)) + 1, 1))

    mixture = GaussianMixture(**start(few, 32), max_iter=1).fit(few)
    expected = softmax(log_joint(few, mixture.weights_, mixture.means_, mixture.covariances_), axis=1)
    assert_repeats(mixture.predict_proba(X), expected, tolerance)

    som = SOM((4, 8), init=few[:32], n_epochs=0).fit(few)
    assert_repeats(som.transform(X), distances(few, few[:32]), tolerance)

    machine = random_machine(3, 32)
    assert_repeats(machine.transform(X), expit(few @ machine.components_.T + machine.intercept_hidden_), tolerance)

    some = genes(100, 4)
    dense = sssim(np.tile(some, (59, 1)), reference="rms")
    assert dense.nbytes > LARGEST
    assert_repeats(dense, np.tile(reference_scores(some, None, "rms"), (1, 59)), tolerance)
