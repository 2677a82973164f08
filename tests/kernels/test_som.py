"""The kernels of the search and of the SOM, each in its GPU and its CPU form, on cases small enough for a simulator."""

import numpy as np
import pytest

from clcluster import SOM
from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.runtime import force_profile
from clcluster.som.heuristics import SOMHeuristics
from tests.kernels.profiles import BOTH_KINDS, BOTH_PRECISIONS, TOLERANCE, names
from tests.reference import blobs
from tests.som.reference import bmus, distances, train, unit_distances

pytestmark = pytest.mark.kernels


def rows(n_rows, n_features):
    return blobs(n_rows, n_features, 3).astype(np.float32).astype(np.float64)


def check_epoch(X, shape, precision, n_maps=1, **options):
    starts = np.nan_to_num(X[: n_maps * shape[0] * shape[1]]).reshape(n_maps, -1, X.shape[1]) + 0.25
    model = SOM(shape, init=starts, n_maps=n_maps, radius=(1.2, 0), n_epochs=1, precision=precision, **options).fit(X)
    apart = unit_distances(shape, model.lattice, model.toroid)
    for start, codebook, error in zip(starts, model.codebooks_, model.quantization_errors_, strict=True):
        expected, history = train(X, start, apart, (1.2, 0), 1, model.neighborhood, model.metric)
        np.testing.assert_allclose(codebook, expected, rtol=0, atol=TOLERANCE[precision])
        assert error == pytest.approx(history[0], rel=TOLERANCE[precision])
    return model


@BOTH_PRECISIONS
def test_an_epoch_of_two_maps(profile, precision, either_search, used):
    check_epoch(rows(70, 2), (2, 9), precision, n_maps=2)
    sums = ["sort_labels", "sum_sorted"] if "gpu" in profile else ["sum_by_label"]
    steps = ["assign_accumulate"] if either_search == "fused" else ["exact_argmin", "sum_distances", *sums]
    assert names(used) >= {"som/update_codebook", *(f"nearest/{step}" for step in steps)}


@BOTH_PRECISIONS
def test_two_maps_smoothed_separably(profile, precision, used, force):
    force(SOMHeuristics, separable_min_gain=0)
    check_epoch(rows(40, 4), (3, 5), precision, n_maps=2, lattice="hexagonal")
    assert "som/update_separable" in names(used)


@BOTH_KINDS
@pytest.mark.parametrize(
    "options",
    [
        {"neighborhood": "cut_gaussian", "metric": "cosine", "lattice": "hexagonal"},
        {"neighborhood": "bubble", "metric": "manhattan", "toroid": True},
        {"neighborhood": "epanechnikov", "unit_distances": unit_distances((2, 4))},
    ],
    ids=lambda options: options["neighborhood"],
)
def test_missing_values_under_each_metric_and_neighborhood(profile, precision, either_search, options):
    X = rows(40, 3)
    X[9::4, 1] = np.nan
    model = check_epoch(X, (2, 4), precision, **options)
    np.testing.assert_allclose(
        model.transform(X), distances(X, model.codebook_, model.metric), atol=TOLERANCE[precision]
    )


@pytest.mark.parametrize("profile", ["small gpu"], indirect=True)
def test_labels_sorted_in_several_ranges_and_runs(profile, used, force):
    force(NearestHeuristics, fused_max_sums=0)
    with force_profile(local_memory=5 << 10, max_group_size=8):
        check_epoch(rows(80, 1), (1, 21), "double")
    assert {(values["run"], values["range_size"]) for _, values in used if "run" in values} == {(64, 16)}


def check_approximate(n_features, n_units, precision, metric="euclidean"):
    X = rows(70, n_features)
    start = np.r_[X[: n_units - 1], X[:1]]  # the twins' rows are ambiguous
    model = SOM((1, n_units), init=start, n_epochs=0, metric=metric, precision=precision).fit(X)
    np.testing.assert_array_equal(model.labels_, bmus(distances(X, start, metric)))


@pytest.mark.parametrize(
    ("profile", "precision", "n_features", "metric", "variant"),
    [
        ("large gpu", "single", 3, "euclidean", "narrow"),
        ("small gpu", "double", 2, "cosine", "narrow"),
        ("small gpu", "single", 17, "euclidean", "wide"),
        ("small cpu", "single", 3, "euclidean", "cpu"),
        ("large cpu", "double", 3, "cosine", "cpu"),
    ],
    indirect=["profile"],
)
def test_approximate_argmin(profile, precision, n_features, metric, variant, used, force):
    force(NearestHeuristics, approximate_min_work=0)
    with force_profile(max_group_size=64):
        check_approximate(n_features, 19, precision, metric)
    assert names(used) >= {"nearest/prepare_centres", f"nearest/approx_argmin_{variant}"}


@pytest.mark.parametrize("profile", ["small cpu", "large cpu"], indirect=True)
def test_doubles_scored_in_single_precision(profile, used, force):
    force(NearestHeuristics, approximate_min_work=0)
    check_approximate(3, 50, "double")
    assert any(values.get("form") == "rounded" for _, values in used)


@pytest.mark.parametrize("profile", ["small gpu"], indirect=True)
@pytest.mark.parametrize(
    ("precision", "n_features", "variant"),
    [("single", 5, "fp16"), ("single", 16, "mma"), ("double", 16, "mma")],
)
@pytest.mark.usefixtures("simulated_tensor_cores")
def test_approximate_argmin_on_simulated_tensor_cores(profile, precision, n_features, variant, used, force):
    force(NearestHeuristics, approximate_min_work=0, fp16_lane_features=2)
    check_approximate(n_features, 13, precision)
    assert f"nearest/approx_argmin_{variant}" in names(used)


@pytest.mark.parametrize("profile", ["small gpu"], indirect=True)
@pytest.mark.usefixtures("simulated_tensor_cores")
def test_an_epoch_with_the_fp16_filter(profile, used, force):
    force(NearestHeuristics, approximate_min_work=0, fp16_lane_features=0, filter_min_centres=0, fused_max_sums=0)
    force(NearestHeuristics, filter_steps_ahead=1)
    with force_profile(max_group_size=64):
        check_epoch(rows(70, 7), (2, 5), "single")
    assert names(used) >= {"nearest/fp16_filter", "nearest/fp16_recheck", "nearest/sum_padded_distances"}


@BOTH_PRECISIONS
def test_the_pca_start_and_the_measures(profile, precision, used):
    X = rows(60, 3)
    model = SOM((2, 4), n_epochs=0, precision=precision).fit(X)
    side = model.codebook_[3] - model.codebook_[0]
    assert side @ side == pytest.approx(4 * np.linalg.eigvalsh(np.cov(X.T, bias=True))[-1], rel=TOLERANCE[precision])

    model.codebook_ = X[:8]
    first, second = distances(X, X[:8]).argsort(1)[:, :2].T
    assert model.topographic_error(X) == pytest.approx((unit_distances((2, 4))[first, second] > 1.5).mean())
    np.testing.assert_array_equal(model.hits(X).ravel(), np.bincount(first))
    assert names(used) >= {f"som/{name}" for name in ("project", "project_back", "topographic_error")}
    assert "nearest/count_labels" in names(used)


@BOTH_KINDS
def test_the_pca_start_is_about_the_mean_of_the_values_present(profile, precision):
    X = rows(60, 3)
    X[9::4, 1] = np.nan
    model = SOM((2, 4), n_epochs=0, precision=precision).fit(X)
    np.testing.assert_allclose(model.codebook_.mean(0), np.nanmean(X, 0), rtol=0, atol=TOLERANCE[precision])
