"""Every kernel of mean shift in its GPU and its CPU form, on cases small enough for a simulator."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from clcluster import MeanShift, estimate_bandwidth
from clcluster.meanshift.heuristics import MeanShiftHeuristics
from clcluster.runtime import force_profile
from tests.kernels.profiles import PROFILES, names
from tests.meanshift.reference import blobs, mean_shift

pytestmark = pytest.mark.kernels

# test_weak_devices.py has a GPU's leaves at their full length.
FORMS = [(profile, precision) for profile in ("small gpu", "small cpu") for precision in ("single", "double")]


@pytest.fixture(params=FORMS, ids=" ".join)
def dtype(request, force):
    profile, precision = request.param
    if PROFILES[profile]["kind"] == "gpu":  # PoCL's time to build a kernel with barriers grows with the leaf
        force(MeanShiftHeuristics, kd_leaf_size=8, ball_max_gpu_leaf_size=8)
    with force_profile(**PROFILES[profile] | {"max_group_size": 16}):  # a simulator's time grows with the group
        yield np.dtype(precision)


@pytest.fixture(params=["k-d tree", "ball tree"])
def either_index(request, force):
    force(MeanShiftHeuristics, kd_max_features=2 if request.param == "k-d tree" else 0)
    force(MeanShiftHeuristics, ball_min_check_interval=1)  # a check after each feature


def assert_close(ours, expected, dtype):
    np.testing.assert_allclose(ours, expected, rtol=0, atol=1e-5 if dtype == np.float32 else 1e-12)


def test_flat_fit_from_bins(dtype, either_index, force):
    force(MeanShiftHeuristics, merge_max_host_modes=1)
    X = blobs(37, 2, 3).astype(dtype)
    X[-1] = -9
    settings = {"bandwidth": 1.5, "max_iter": 1}
    model = MeanShift(bin_seeding=True, min_bin_freq=2, cluster_all=False, **settings).fit(X)

    bins, firsts, counts = np.unique(np.round(X / 1.5), axis=0, return_index=True, return_counts=True)
    seeds = bins[counts > 1][np.argsort(firsts[counts > 1])] * 1.5
    expected = mean_shift(X, seeds=seeds, **settings)
    assert len(expected.cluster_centers_) < len(np.unique(expected.points_, axis=0))
    assert_close(model.points_, expected.points_, dtype)
    assert_close(model.cluster_centers_, expected.cluster_centers_, dtype)
    orphans = cdist(X, expected.cluster_centers_).min(axis=1) > 1.5
    np.testing.assert_array_equal(model.labels_, np.where(orphans, -1, expected.labels_))


def test_gaussian_step_with_weights(dtype, either_index, force):
    force(MeanShiftHeuristics, label_tree_min_centres=1)
    X, weights = blobs(35, 2, 3).astype(dtype), 1.0 + np.arange(35) % 3
    settings = {"bandwidth": 0.8, "kernel": "gaussian", "max_iter": 0}
    model = MeanShift(**settings).fit(X, sample_weight=weights)
    expected = mean_shift(X, sample_weight=weights, **settings)
    assert_close(model.points_, expected.points_, dtype)
    np.testing.assert_array_equal(model.labels_, expected.labels_)


@pytest.mark.parametrize("n_items", [1, 8, 2048])
@pytest.mark.parametrize("dtype", FORMS[:1], indirect=True, ids=" ".join)
def test_a_kd_tree_shared_by_teams_of_several_sizes(dtype, n_items, force):
    force(MeanShiftHeuristics, kd_items_per_unit=n_items)
    X = blobs(150, 2, 2).astype(dtype)
    settings = {"bandwidth": 1, "seeds": X[:2], "max_iter": 1}
    assert_close(MeanShift(**settings).fit(X).points_, mean_shift(X, **settings).points_, dtype)


@pytest.mark.parametrize("profile", ["small gpu"], indirect=True)
@pytest.mark.parametrize("precision", ["single", "double"])
@pytest.mark.usefixtures("simulated_tensor_cores")
def test_the_prefilter_on_simulated_tensor_cores(profile, precision, used, force):
    force(MeanShiftHeuristics, prefilter_min_work=30 * 30 * 13)
    X = blobs(30, 13, 2).astype(precision)
    settings = {"bandwidth": 3, "seeds": X[:3], "max_iter": 0}
    assert_close(MeanShift(**settings).fit(X).points_, mean_shift(X, **settings).points_, X.dtype)
    assert names(used) >= {"meanshift/prefilter_pack", "meanshift/fp16_prefilter"}


def test_bandwidth(dtype):
    X = blobs(3, 33).astype(dtype)
    assert_close(estimate_bandwidth(X, quantile=0.7) / np.sort(cdist(X, X))[:, 1].mean(), 1, dtype)
