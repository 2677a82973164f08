"""The SOM beside its definition in NumPy."""

import itertools

import numpy as np
import pytest

from clcluster import SOM, context
from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.runtime import force_profile
from clcluster.som.heuristics import SOMHeuristics
from tests.processes import run_on_two_devices
from tests.reference import BIG_GPU, SMALL_GPU, blobs, relative
from tests.som.reference import bmus, distances, train, unit_distances

NEIGHBORHOODS = ["gaussian", "cut_gaussian", "bubble", "epanechnikov"]
LATTICES = list(itertools.product(["rectangular", "hexagonal"], [False, True]))
METRICS = ["euclidean", "cosine", "manhattan"]


@pytest.fixture(autouse=True, params=["fused", "unfused"])
def either_epoch(request, force):
    """Most of these jobs are small, and would never reach the kernels of large ones."""
    if request.param == "unfused":
        force(NearestHeuristics, fused_max_sums=0)


def check(X, shape, radius=(2.6, 0.4), n_epochs=4, sample_weight=None, tolerance=1e-10, **options):
    n_units = shape[0] * shape[1]
    start = np.nan_to_num(X[:n_units]) + np.random.default_rng(1).normal(0, 0.1, (n_units, X.shape[1]))
    start = start.astype(X.dtype)
    model = SOM(shape, init=start, radius=radius, n_epochs=n_epochs, **options).fit(X, sample_weight=sample_weight)
    apart = unit_distances(shape, model.lattice, model.toroid) if model.unit_distances is None else model.unit_distances
    codebook, history = train(X, start, apart, radius, n_epochs, model.neighborhood, model.metric, sample_weight)
    assert np.abs(model.codebook_ - codebook).max() <= tolerance * np.nanstd(X, dtype=np.float64)
    np.testing.assert_allclose(model.history_, history, rtol=max(tolerance, 1e-9))
    table = distances(X, model.codebook_, model.metric)
    np.testing.assert_allclose(table[np.arange(len(X)), model.labels_], table.min(1), rtol=1e-6, atol=1e-12)
    return model


@pytest.mark.parametrize(("lattice", "toroid"), LATTICES)
@pytest.mark.parametrize("neighborhood", NEIGHBORHOODS)
def test_lattices_and_neighborhoods(lattice, toroid, neighborhood):
    check(blobs(1031, 5, 4), (6, 7), (3, 1), 3, lattice=lattice, toroid=toroid, neighborhood=neighborhood)


@pytest.mark.parametrize("neighborhood", NEIGHBORHOODS)
@pytest.mark.parametrize("radius", [0, 1e-30, 1, 2**0.5, 3**0.5, 2])
def test_radii_on_which_units_lie(neighborhood, radius):
    for lattice in ("rectangular", "hexagonal"):
        # So few rows leave many units without weight.
        check(blobs(60, 3, 4), (6, 9), (radius, radius), 1, lattice=lattice, neighborhood=neighborhood)


@pytest.mark.parametrize(("lattice", "toroid"), LATTICES)
@pytest.mark.parametrize(("neighborhood", "radius"), [("gaussian", 0.3), ("bubble", 3**0.5), ("epanechnikov", 4.2)])
def test_a_long_map_is_smoothed_only_within_reach(lattice, toroid, neighborhood, radius):
    check(blobs(700, 3, 4), (62, 3), (radius, radius), 1, lattice=lattice, toroid=toroid, neighborhood=neighborhood)


@pytest.fixture(params=["direct", "separable"])
def either_update(request, force):
    force(SOMHeuristics, separable_min_gain=0 if request.param == "separable" else np.inf)


@pytest.mark.parametrize(("lattice", "toroid"), LATTICES)
@pytest.mark.parametrize("radius", [0, 0.1, 1.3, 30])
@pytest.mark.thorough
def test_a_gaussian_over_empty_rows_and_columns(either_update, lattice, toroid, radius):
    X = blobs(600, 9, 4)
    weights = np.arange(600) % 23 == 0
    for shape in (18, 21), (20 - (not toroid), 2), (2, 35):
        check(X, shape, (radius, radius), 1, 1.0 * weights, lattice=lattice, toroid=toroid)


def test_a_gaussian_with_missing_values(either_update):
    X = blobs(500, 5, 4)
    X[:, 1:][np.random.default_rng(0).random((500, 4)) < 0.4] = np.nan
    check(X, (7, 9), n_epochs=2, lattice="hexagonal")


def test_units_that_only_one_unit_reaches_tie(either_update):
    start = np.random.default_rng(0).normal(50, 1, (15 * 14, 3)).astype(np.float32)
    start[31] = 0
    model = SOM((15, 14), init=start, radius=(3, 3), n_epochs=1).fit(blobs(200, 3, 2).astype(np.float32))
    assert (model.codebook_ == model.codebook_[0]).all()


@pytest.mark.parametrize("shape", [(1, 60), (60, 1)])
@pytest.mark.parametrize("precision", ["single", "double"])
def test_a_gaussian_reaches_as_far_in_either_precision(either_update, precision, shape):
    start = np.r_[5.0, 100 + np.arange(59)][:, None]
    model = SOM(shape, init=start, radius=(1, 1), n_epochs=1, precision=precision).fit([[1.0], [3.0]])
    np.testing.assert_allclose(model.codebook_[:39], 2, rtol=1e-5)  # exp(-38^2 / 2) is 3e-314
    np.testing.assert_array_equal(model.codebook_[39:], start[39:])


@pytest.mark.parametrize("neighborhood", NEIGHBORHOODS)
@pytest.mark.parametrize("unit", [1, 1e-25])
def test_distances_of_ones_own(neighborhood, unit):
    apart = np.random.default_rng(0).uniform(0.5, 4, (23, 23)) * (1 - np.eye(23)) * unit  # not even symmetric
    check(blobs(700, 3, 4), (1, 23), (2 * unit, unit), 2, unit_distances=apart, neighborhood=neighborhood)


@pytest.mark.parametrize("radius", [(0, 0), (2, 0.5)])
@pytest.mark.parametrize("far", [1e30, np.finfo(np.float64).max])
def test_a_huge_distance_leaves_units_unconnected(far, radius):
    X, apart = blobs(700, 3, 4), unit_distances((1, 8))
    cut = np.arange(8)[:, None] // 4 != np.arange(8) // 4
    model = SOM((1, 8), init=X[:8], unit_distances=np.where(cut, far, apart), radius=radius, n_epochs=3).fit(X)
    assert relative(model.codebook_, train(X, X[:8], np.where(cut, 1e3, apart), radius, 3)[0]) < 1e-12


@pytest.mark.thorough
@pytest.mark.parametrize("missing", [0, 0.25])
@pytest.mark.parametrize("metric", METRICS)
def test_metrics_with_weights_and_missing_values(metric, missing):
    rng, X = np.random.default_rng(0), blobs(777, 11, 4)
    X[rng.random(X.shape) < missing] = np.nan
    weights = rng.random(len(X)) * (rng.random(len(X)) > 0.2)
    model = check(X, (3, 5), metric=metric, sample_weight=weights)
    np.testing.assert_allclose(model.transform(X), distances(X, model.codebook_, metric), rtol=0, atol=1e-12)


def test_a_feature_that_a_units_rows_all_lack_keeps_its_value():
    X = np.array([[0, np.nan], [0.5, np.nan], [10, 3]])
    model = SOM((1, 2), init=[[0, 7], [9, 9]], radius=(0, 0), n_epochs=1).fit(X)
    np.testing.assert_array_equal(model.codebook_, [[0.25, 7], [10, 3]])


@pytest.mark.parametrize(
    ("n_rows", "n_features", "shape"),
    [(1, 4, (1, 1)), (513, 1, (1, 9)), (511, 2, (17, 1)), (90, 1001, (3, 3)), (3000, 33, (13, 14))],
)
def test_awkward_sizes(n_rows, n_features, shape):
    check(blobs(n_rows, n_features, 1), shape)


@pytest.mark.thorough
@pytest.mark.parametrize("changes", [BIG_GPU, SMALL_GPU], ids=["big gpu", "small gpu"])
def test_on_the_kernels_of_a_gpu(changes):
    with force_profile(**changes):
        check(blobs(3000, 33, 5), (13, 14), lattice="hexagonal")


@pytest.mark.parametrize("shift", [0, 1e4])
def test_single_precision_holds_far_from_the_origin(either_update, shift):
    X = (blobs(20_000, 8, 4) + shift).astype(np.float32)
    check(X, (12, 12), n_epochs=1, tolerance=max(1e-4, 2 * np.spacing(np.float32(shift))))


def test_single_precision_holds_a_small_group_beside_a_distant_one(either_update):
    rng = np.random.default_rng(0)
    X = np.r_[rng.normal(100, 30, (9000, 8)), rng.normal(2e5, 1e4, (9000, 8))].astype(np.float32)
    start = X[8950:9050]
    model = SOM((1, 100), init=start, radius=(1, 1), n_epochs=1).fit(X)
    expected, _ = train(X, start, unit_distances((1, 100)), (1, 1), 1)
    np.testing.assert_allclose(model.codebook_, expected, rtol=2e-6)
    np.testing.assert_array_equal(model.labels_, bmus(distances(X, model.codebook_)))


@pytest.mark.parametrize("changes", [{}, SMALL_GPU], ids=["own", "small gpu"])
@pytest.mark.parametrize(("far", "weight"), [(1e6, 1e-6), (1e8, 1e-9)])
def test_a_light_outlier_costs_no_unit_its_digits(either_update, changes, far, weight):
    X, weights = np.random.default_rng(0).normal(size=(3000, 3)).astype(np.float32), np.ones(3000)
    X[0], weights[0] = far, weight
    start = X[1:257].copy()
    start[136], start[137] = far, 50  # the outlier's unit, and an empty one beside it
    with force_profile(**changes):
        model = SOM((16, 16), init=start, radius=(2, 2), n_epochs=1).fit(X, sample_weight=weights)
    h = np.exp(-(unit_distances((16, 16))[:, bmus(distances(X, start))] ** 2) / 8) * weights
    np.testing.assert_allclose(model.codebook_, h @ X / h.sum(1)[:, None], rtol=0, atol=1e-5)


def test_a_tie_goes_to_the_last_unit():
    model = SOM((1, 4), init=[[-1.0], [1], [1], [5]], n_epochs=0).fit([[0.0], [1], [-1], [3]])
    assert model.labels_.tolist() == [2, 2, 0, 3]


def test_units_with_the_same_rows_in_their_bubble_tie():
    X = blobs(900, 3, 4).astype(np.float32)
    model = SOM((4, 5), neighborhood="bubble", radius=(9, 9), n_epochs=1).fit(X)
    assert (model.codebook_ == model.codebook_[0]).all()
    assert (model.labels_ == 19).all()


def test_a_unit_is_at_no_angle_to_itself():
    """If either product of the difference were fused, its rounding error would be left."""
    units = blobs(15, 6, 5).astype(np.float32)
    model = SOM((3, 5), metric="cosine", init=units, n_epochs=0).fit(units)
    assert not model.transform(units).diagonal().any()


def test_many_maps_are_each_what_it_would_be_alone():
    X = blobs(1500, 6, 5)
    starts = X[:105].reshape(7, 15, 6)
    together = SOM((3, 5), init=starts, n_maps=7, n_epochs=5).fit(X)
    alone = [SOM((3, 5), init=start, n_epochs=5).fit(X) for start in starts]
    assert relative(together.codebooks_, [model.codebook_ for model in alone]) < 1e-12
    np.testing.assert_allclose(together.quantization_errors_, [model.quantization_error(X) for model in alone])
    best = alone[together.quantization_errors_.argmin()]
    assert best is not alone[0]
    assert relative(together.codebook_, best.codebook_) < 1e-12
    np.testing.assert_allclose(together.history_, best.history_)
    np.testing.assert_array_equal(together.labels_, best.labels_)
    np.testing.assert_array_equal(together.predict(X, map=3), alone[3].labels_)


@pytest.mark.parametrize("memory", [1 << 30, 1 << 18], ids=["one chunk", "several"])
def test_the_labels_and_sizes_are_the_best_maps(memory, force):
    force(NearestHeuristics, fused_max_sums=0)
    X = blobs(1500, 6, 5)
    with force_profile(memory=memory):
        model = SOM((3, 5), init=X[:105].reshape(7, 15, 6), n_maps=7, n_epochs=5).fit(X)
    assert model.quantization_errors_.argmin() > 0
    np.testing.assert_array_equal(model.labels_, model.predict(X))
    np.testing.assert_allclose(model._unit_sizes, model.hits(X).ravel())


def rows_with_a_late_gap():
    X = blobs(30_000, 3, 4)
    X[-100:, 1] = np.nan
    return X


def assert_same_maps(model, expected, X):
    assert relative(model.codebooks_, expected.codebooks_) < 1e-11
    np.testing.assert_allclose(model.history_, expected.history_)
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    np.testing.assert_array_equal(model.hits(X).ravel(), np.bincount(expected.labels_, minlength=20))


def test_streamed_rows_give_what_resident_ones_do():
    X, options = rows_with_a_late_gap(), {"shape": (4, 5), "n_epochs": 3, "n_maps": 2, "random_state": 0}
    expected = SOM(**options).fit(X)
    with context(memory_limit=1 << 20):
        assert_same_maps(SOM(**options).fit(X), expected, X)


@pytest.mark.thorough
def test_two_devices_give_what_one_does(pocl):
    run_on_two_devices(check_two_devices, pocl)


def check_two_devices(platform):
    X, options = rows_with_a_late_gap(), {"shape": (4, 5), "n_epochs": 3, "n_maps": 2, "random_state": 0}
    both = [f"{platform}:0", f"{platform}:1"]
    assert_same_maps(SOM(**options, device=both).fit(X), SOM(**options, device=both[0]).fit(X), X)
