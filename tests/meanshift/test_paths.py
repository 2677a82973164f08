"""However the work is cut up, pruned or shared, the result is that of all pairs."""

import numpy as np
import pyopencl.array as cl_array
import pytest

from clcluster import MeanShift, PrecisionWarning, context
from clcluster.meanshift import modes, workspace
from clcluster.meanshift.ball_tree import BallTreeIndex
from clcluster.meanshift.heuristics import MeanShiftHeuristics
from clcluster.meanshift.kd_tree import KDTreeIndex
from clcluster.runtime import force_profile
from tests.meanshift.reference import assert_same_clusters, blobs, mean_shift, merge
from tests.processes import run_on_two_devices
from tests.reference import SMALL_GPU


@pytest.fixture(params=[KDTreeIndex, BallTreeIndex], ids=["k-d tree", "ball tree"])
def index(request, force):
    force(MeanShiftHeuristics, kd_max_features=100 if request.param is KDTreeIndex else 0)
    return request.param


@pytest.mark.thorough
@pytest.mark.parametrize(("kernel", "profile"), [("flat", {}), ("gaussian", {}), ("flat", SMALL_GPU)])
def test_every_path_gives_the_result_of_all_pairs(index, kernel, profile):
    X, weights = blobs(700, 2), np.random.default_rng(0).random(700) + 0.1
    with force_profile(**profile):
        model = MeanShift(bandwidth=0.6, kernel=kernel).fit(X, sample_weight=weights)
    expected = mean_shift(X, 0.6, kernel=kernel, sample_weight=weights)
    np.testing.assert_allclose(model.points_, expected.points_, rtol=0, atol=1e-11)
    assert_same_clusters(model, expected)


@pytest.mark.parametrize("compute_units", [1, 300])
@pytest.mark.parametrize("bandwidth", [0.5, 7])
def test_few_seeds_share_a_deep_tree(index, compute_units, bandwidth):
    X = blobs(140_001, 2)
    with force_profile(compute_units=compute_units):
        model = MeanShift(bandwidth=bandwidth, seeds=X[:5], max_iter=3).fit(X)
    expected = mean_shift(X, bandwidth, seeds=X[:5], max_iter=3)
    np.testing.assert_allclose(model.points_, expected.points_, rtol=0, atol=1e-11)


def test_seeds_that_need_several_launches(index):
    X, seeds = blobs(500, 2), blobs(6000, 2)
    with context(memory_limit=(6144 * 2 * 4 + 6000 * 16) * 8):
        model = MeanShift(bandwidth=0.8, seeds=seeds, max_iter=2).fit(X)
    expected = mean_shift(X, 0.8, seeds=seeds, max_iter=2)
    np.testing.assert_allclose(model.points_, expected.points_, rtol=0, atol=1e-11)
    assert_same_clusters(model, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_seeds_with_the_same_neighbours_travel_as_one(index, dtype, monkeypatch, force):
    force(MeanShiftHeuristics, round_work_per_gpu_unit=0, round_work_per_cpu_unit=0)  # one step in each round
    sizes, shift = [], index.shift

    def counting(tree, seeds, active, *rule):
        sizes.append(active.n)
        shift(tree, seeds, active, *rule)

    monkeypatch.setattr(index, "shift", counting)
    X = blobs(3000, 2, n_blobs=3, side=1000).astype(dtype)
    model = MeanShift(bandwidth=10).fit(np.r_[X, X])
    assert sizes == [len(np.unique(X, axis=0)), 3]
    np.testing.assert_array_equal(model.points_, model.cluster_centers_[model.labels_])


@pytest.mark.parametrize("max_rounds", [1, 1000])
@pytest.mark.parametrize("layout", ["scattered", "chains"])
def test_merging_many_modes(index, session, layout, max_rounds, force):
    force(MeanShiftHeuristics, merge_max_rounds=max_rounds)
    rng = np.random.default_rng(0)
    points, intensities = rng.uniform(0, 40, (1500, 2)), rng.integers(4, size=1500).astype(float)
    if layout == "chains":
        points, intensities = rng.permutation(np.mgrid[:50, :30].reshape(2, -1).T * 1.0), np.ones(1500)
    work = workspace.Workspace(session, np.dtype(np.float64), 2)
    np.testing.assert_array_equal(modes.merge_modes(work, points, intensities, 2), merge(points, intensities, 2))


def test_equal_ends_have_the_last_seeds_intensity(session):
    work = workspace.Workspace(session, np.dtype(np.float64), 1)
    centres = modes.merge_modes(work, np.array([[0.0], [5], [-0.0], [0]]), np.array([9.0, 4, 2, 0]), 1)
    np.testing.assert_array_equal(centres, [[5], [0]])


@pytest.mark.thorough
@pytest.mark.parametrize("kernel", ["flat", "gaussian"])
def test_single_precision_on_two_distant_groups(index, kernel):
    near, far = blobs(10_000, 2, 1) * 50 + 100, blobs(10_000, 2, 1, seed=1) * 50 + 200_000
    X = np.r_[near, far].astype(np.float32)
    settings = {"bandwidth": 40, "kernel": kernel, "seeds": X[::200]}
    model, expected = MeanShift(**settings).fit(X), mean_shift(X, **settings)
    assert model.points_.dtype == np.float32
    errors = np.abs(model.points_ - expected.points_).max(axis=1)
    assert np.median(errors[:50]) < 1e-3
    assert np.median(errors[50:]) < 4 * np.spacing(np.float32(200_000))
    assert errors.max() < 0.4  # rows on the edge of a ball may fall either way
    assert len(model.cluster_centers_) == 2
    assert model.n_iter_ < 2 * expected.n_iter_  # rounding keeps no seed moving until max_iter

    model, expected = MeanShift(max_iter=0, **settings).fit(X), mean_shift(X, max_iter=0, **settings)
    errors = np.abs(model.points_ - expected.points_)
    assert errors[:50].max() < 1e-3
    assert errors[50:].max() < 3 * np.spacing(np.float32(200_000))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_abandoning_a_leaf_early_loses_no_row_exactly_at_the_cutoff(dtype):
    """Whole numbers far from the origin. Rows differ in one interval of features, by the bandwidth or a step more."""
    X = np.full((4, 3, 64, 100), 50_000.0)
    for group, column in enumerate([0, 31, 32, 99]):
        X[group, :, :, 70] += 1500 * group
        X[group, :, :, column] += np.array([0, 1000, 2001])[:, None]
    X = X.reshape(-1, 100)
    model = MeanShift(bandwidth=1000, max_iter=0).fit(X.astype(dtype))
    np.testing.assert_array_equal(model.points_, mean_shift(X, 1000, max_iter=0).points_)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_abandoning_a_leaf_early_keeps_rows_whose_distance_builds_up_over_the_checks(dtype):
    """Squared distances are whole numbers on both sides of the bandwidth's, which is not whole."""
    X = 50_000.0 + np.random.default_rng(0).integers(4, size=(600, 100))
    bandwidth = 220.5**0.5
    expected = mean_shift(X, bandwidth, max_iter=0).points_
    assert np.abs(expected - X).max() > 1
    points = MeanShift(bandwidth=bandwidth, max_iter=0).fit(X.astype(dtype)).points_
    np.testing.assert_allclose(points, expected, rtol=0, atol=2 * np.spacing(dtype(50_000)))


@pytest.mark.parametrize("n_features", [2, 16])
def test_double_precision_far_from_the_origin(n_features):
    X = blobs(300, n_features, 2, side=100)
    home, away = (MeanShift(bandwidth=8).fit(X + offset) for offset in (0, 1e8))
    np.testing.assert_allclose(away.cluster_centers_ - 1e8, home.cluster_centers_, rtol=0, atol=1e-7)
    np.testing.assert_array_equal(away.labels_, home.labels_)


def test_bins_far_from_the_origin_lose_no_cluster():
    X = 1.7e9 + np.r_[np.linspace(-0.2, 0.2, 20), np.linspace(9.8, 10.2, 21)][:, None]
    model = MeanShift(bandwidth=1, bin_seeding=True).fit(X)
    np.testing.assert_allclose(model.cluster_centers_.ravel() - 1.7e9, [10, 0], atol=1e-5)


def test_a_bandwidth_near_the_rounding_brings_a_warning():
    with pytest.warns(PrecisionWarning, match="coarse for a bandwidth of 1"):
        MeanShift(bandwidth=1).fit((blobs(100, 2) + 1e6).astype(np.float32))


@pytest.mark.filterwarnings("error")
def test_a_weak_cluster_that_rounding_splits_brings_a_warning_but_an_outlier_does_not():
    X = np.r_[blobs(600, 2, 1), blobs(60, 2, 1) + 3e7].astype(np.float32)
    MeanShift(bandwidth=1).fit(X[:601])
    with pytest.warns(PrecisionWarning, match="steps of 2, which is coarse"):
        MeanShift(bandwidth=1).fit(X)


@pytest.mark.filterwarnings("error")
def test_weights_that_single_precision_loses_bring_a_warning():
    X, weights = np.array([[0.0, 0], [5, 5], [9, 9]]), [1, 1e-50, 0]
    assert len(MeanShift(bandwidth=1).fit(X, sample_weight=weights).cluster_centers_) == 2
    with pytest.warns(PrecisionWarning, match="1 of the weights"):
        MeanShift(bandwidth=1, precision="single").fit(X, sample_weight=weights)


def test_a_far_outlier_is_a_cluster_of_its_own(index):
    X = blobs(600, 2)
    plain, model = (MeanShift(bandwidth=1).fit(rows) for rows in (X, np.r_[X, [[1e100, -1e100]]]))
    np.testing.assert_allclose(model.cluster_centers_, [*plain.cluster_centers_, [1e100, -1e100]], rtol=1e-12)


def test_a_tiny_bandwidth_leaves_every_row_a_cluster(index):
    X = blobs(5000, 2) * 1e6
    model = MeanShift(bandwidth=1e-30).fit(X)
    np.testing.assert_array_equal(model.cluster_centers_, X[np.argsort(-X[:, 0])])
    np.testing.assert_array_equal(model.cluster_centers_[model.labels_], X)


def test_bins_finer_than_the_precision_lose_no_row():
    with pytest.warns(UserWarning, match="Binning data failed"):
        model = MeanShift(bandwidth=1e-19, bin_seeding=True).fit(blobs(100, 2).repeat(2, axis=0))
    assert len(model.cluster_centers_) == 100


@pytest.mark.parametrize("cluster_all", [True, False])
def test_a_tree_of_many_centres_gives_the_same_labels(cluster_all, force):
    rng = np.random.default_rng(0)
    X, others = rng.integers(150, size=(3000, 2)), rng.integers(-200, 350, (200_000, 2))  # with many ties
    model = MeanShift(bandwidth=2, seeds=X[:2000], cluster_all=cluster_all)
    expected = model.fit_predict(X), model.predict(others)
    assert (expected[0] < 0).any() != cluster_all
    force(MeanShiftHeuristics, label_tree_min_centres=1)
    np.testing.assert_array_equal(model.fit_predict(X), expected[0])
    with context(memory_limit=8 << 20):
        np.testing.assert_array_equal(model.predict(others), expected[1])


def test_a_fit_repeats_to_the_bit():
    X = blobs(5000, 2).astype(np.float32)
    first, second = (MeanShift(bandwidth=0.7).fit(X) for _ in range(2))
    np.testing.assert_array_equal(first.points_, second.points_)


def test_rows_on_the_device(queue):
    X, weights = blobs(400, 2), np.arange(400.0) % 3
    on_device = MeanShift(assign="basin").fit(cl_array.to_device(queue, X), None, cl_array.to_device(queue, weights))
    assert_same_clusters(on_device, MeanShift(assign="basin").fit(X, sample_weight=weights), atol=0)


@pytest.mark.thorough
def test_two_devices_share_the_seeds(pocl):
    run_on_two_devices(check_two_devices, pocl)


def check_two_devices(platform):
    X, both = blobs(1501, 2), [f"{platform}:0", f"{platform}:1"]
    for settings in {}, {"bin_seeding": True, "assign": "basin"}, {"seeds": X[:1]}:
        one, two = (MeanShift(bandwidth=1, device=device, **settings).fit(X) for device in (both[0], both))
        np.testing.assert_allclose(two.points_, one.points_, rtol=0, atol=1e-12)
        assert_same_clusters(two, one)
        np.testing.assert_array_equal(two.predict(X), one.predict(X))
