"""The neighbours are those of a brute force, whatever the rows are like."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import clcluster
from clcluster import NearestNeighbors
from clcluster.neighbors.heuristics import NeighborHeuristics
from clcluster.runtime import force_profile
from clcluster.runtime.session import last_peak_bytes
from tests.neighbors.reference import assert_in_fixed_order, assert_nearest
from tests.reference import BIG_GPU, blobs

RNG = np.random.default_rng(0)
X, NOISE = np.float32(blobs(1500, 13, 9)), RNG.normal(size=(1200, 13))
GROUPS = RNG.integers(4, size=(1200, 1))
HARD = {
    "tight groups far from the origin": NOISE / 10 + 6e4 * GROUPS,
    "groups of very different sizes": NOISE * 1e-4 * 300.0**GROUPS,
    "unequal columns": NOISE * np.logspace(-6, 6, 13),
    "wild rows": np.where(np.arange(1200)[:, None] % 199, NOISE, 1e12 * NOISE),
    "tiny": NOISE * 1e-13,
    "a line": NOISE[:, :1] * np.arange(13),
}
PROFILES = {"gpu": BIG_GPU, "matrix units": BIG_GPU | {"tensor_cores": "simulated sm_90"}}


@pytest.fixture(params=["own", *(pytest.param(name, marks=pytest.mark.thorough) for name in PROFILES)])
def each_form(request, force):
    force(NeighborHeuristics, filter_min_work=0)
    with force_profile(**PROFILES.get(request.param, {})):
        yield


@pytest.mark.parametrize(("precision", "tolerance"), [("single", 1e-5), ("double", 1e-12)])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "correlation"])
def test_each_metric(metric, precision, tolerance):
    model = NearestNeighbors(15, metric=metric, precision=precision).fit(X)
    assert_nearest(model, X, None, tolerance)
    assert_nearest(model, X, X[:700] + np.float32(0.5), tolerance)


@pytest.mark.parametrize("k", [1, 256, 1499])
def test_any_number_of_neighbours(k):
    assert_nearest(NearestNeighbors(k).fit(X), X, None, 1e-5)


@pytest.mark.parametrize("kind", HARD)
def test_badly_scaled_rows(kind, each_form):
    rows = np.float32(HARD[kind][:800])
    assert_nearest(NearestNeighbors(7).fit(rows), rows, None, 1e-5)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_ties_and_copies_come_in_the_order_of_their_rows(metric, each_form):
    rows = np.float32(np.round(NOISE[:800] * (np.arange(13) < 3)))
    model = NearestNeighbors(20, metric=metric).fit(rows)
    assert_in_fixed_order(model, rows, None)
    assert_in_fixed_order(model, rows, rows[::3] + np.float32(0.5))


def test_many_copies_of_one_row_are_not_compared_with_each_other():
    """All pairs of them would take minutes."""
    distances, indices = NearestNeighbors(3).fit(np.ones((400_000, 13), np.float32)).kneighbors()
    assert not distances.any()
    assert indices[:3].tolist() == [[1, 2, 3], [0, 2, 3], [0, 1, 3]]
    assert (indices[3:] == [0, 1, 2]).all()


def test_an_offset_costs_no_digits_whatever_the_type_of_the_queries():
    rows = NOISE + 1e6
    model = NearestNeighbors(5, precision="single").fit(rows)
    assert_nearest(model, rows, None, 1e-5)
    assert_nearest(model, rows, np.float32(rows[:50] + 1), 1e-5)


@pytest.mark.parametrize("metric", ["cosine", "correlation"])
def test_only_a_rows_direction_counts(metric):
    rows = np.float32(NOISE * 10.0 ** np.random.default_rng(1).uniform(-25, 12, (1200, 1)))
    assert_nearest(NearestNeighbors(5, metric=metric).fit(rows), rows, None, 1e-5)
    rows[[3, 8]] = 0 if metric == "cosine" else 0.1
    distances, indices = NearestNeighbors(3, metric=metric).fit(rows).kneighbors(rows[8:9])
    assert_allclose(distances, [[0, 0, 1]], atol=1e-6)
    assert indices[0, :2].tolist() == [3, 8]


def test_a_correlation_holds_beside_a_large_mean():
    rows = np.float32(NOISE + 1e5)
    assert_nearest(NearestNeighbors(5, metric="correlation").fit(rows), rows, None, 1e-5)


@pytest.mark.parametrize("queries", [None, X[::-1] + 1], ids=["the rows", "others"])
def test_blocks_and_short_launches_give_the_same_bits(queries, each_form, force):
    model, queries = NearestNeighbors(40).fit(X[:1100]), queries if queries is None else queries[:600]
    whole = model.kneighbors(queries)
    force(NeighborHeuristics, queries_per_compute_unit=64, max_window_values_cpu=999, max_window_values_gpu=2999)
    with force_profile(scratch_scale=1e-5):
        assert_array_equal(model.kneighbors(queries), whole)


def test_memory_grows_with_the_rows_and_not_their_square():
    rows = np.float32(blobs(40_000, 3, 5))
    clcluster.release_resources()
    NearestNeighbors(5).fit(rows).kneighbors()
    assert last_peak_bytes() < 400 * len(rows)
