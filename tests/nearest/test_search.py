"""The two-step search gives the truly nearest centre, on each kind of device."""

import numpy as np
import pytest

from clcluster.nearest import Centres, FusedAssign, LabelSums, NearestSearch
from clcluster.nearest.approximate import approximate_argmin
from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.runtime import SEGMENT, force_profile
from clcluster.shards import CheckedTable, open_shards
from tests.reference import BIG_GPU, SMALL_GPU, blobs
from tests.som.reference import bmus, distances

# Each with a width at which it has its own approximate kernel. This machine's own may be a real GPU, with tensor cores.
DEVICES = {
    "own": ({}, 19),
    "own wide": ({}, 141),
    "narrow": (BIG_GPU, 19),
    "wide": (SMALL_GPU, 19),
    "fp16": (BIG_GPU | {"tensor_cores": "simulated sm_90"}, 9),
    "filter": (BIG_GPU | {"tensor_cores": "simulated sm_86", "max_group_size": 256}, 141),
}


@pytest.fixture(
    params=[*list(DEVICES)[:-2], *(pytest.param(name, marks=pytest.mark.kernels) for name in ("fp16", "filter"))]
)
def n_features(request, force):
    force(NearestHeuristics, approximate_min_work=0)
    changes, n_features = DEVICES[request.param]
    with force_profile(**changes | {"compute_units": 2}):
        yield n_features


def run(task, X, weights=None):
    with open_shards(CheckedTable(X, weights, allow_nan=True), None, "auto") as shards:
        return task(shards.only_shard, *shards.only_shard.blocks())


def read_labels(shard, block, labels, n_sets=1):
    return shard.session.read(labels, (n_sets, block.n_segments * SEGMENT), np.int32)[:, : block.n_rows]


def nearest(X, centres, **options):
    def task(shard, block):
        found = NearestSearch(shard, Centres.of(centres, **options))
        return read_labels(shard, block, found.labels(block), found.centres.n_sets)

    return run(task, X)


def approximate(X, centres):
    def task(shard, block):
        sets, labels = Centres.of(centres), shard.session.buffer("labels", block.n_segments * SEGMENT * 4)
        argmin = approximate_argmin(shard, sets, sets.buffer(shard))
        argmin.refresh_centres()
        argmin.run(block, labels)
        return read_labels(shard, block, labels)[0]

    return run(task, X)


def assert_nearest(labels, X, centres, metric="euclidean", slack=1e-6):
    table = distances(X, centres, metric)
    assert (labels >= 0).all()
    assert (table[np.arange(len(X)), labels] <= table.min(1) * (1 + slack)).all()


def distant_groups(rng, shape):
    return np.where(np.arange(shape[0])[:, None] % 2, rng.normal(100, 30, shape), rng.normal(2e5, 1e4, shape))


HARD = {
    "distant groups": distant_groups,
    "tight distant groups": lambda rng, shape: rng.normal(size=shape) + 1e4 * rng.integers(3, size=(shape[0], 1)),
    "far from the origin": lambda rng, shape: rng.normal(1e5, 1, shape),
    "unequal columns": lambda rng, shape: rng.normal(size=shape) * np.logspace(-6, 6, shape[1]),
    "heavy tails": lambda rng, shape: rng.normal(size=shape) * np.exp(rng.normal(0, 4, (shape[0], 1))),
    "tiny": lambda rng, shape: rng.normal(0, 1e-12, shape),
    "huge": lambda rng, shape: rng.normal(0, 1e13, shape),
}


@pytest.mark.parametrize("kind", HARD)
def test_labels_are_exact_on_badly_scaled_rows(n_features, kind):
    rows = HARD[kind](np.random.default_rng(0), (1500, n_features)).astype(np.float32)
    X, centres = rows[:-141], rows[-141:]
    assert_nearest(nearest(X, centres)[0], X, centres)


ONLY_FOR_DOUBLES = {
    "beyond single precision": lambda rng, shape: rng.normal(0, 1e100, shape),
    "below single precision": lambda rng, shape: rng.normal(0, 1e-100, shape),
    "subnormal beside the rest": lambda rng, shape: (
        rng.normal(size=shape) * 1e-24 ** (np.arange(shape[0]) % 3)[:, None]
    ),
    "a few huge rows": lambda rng, shape: rng.normal(size=shape) * np.where(rng.random((shape[0], 1)) < 0.02, 1e45, 1),
    "twins a billionth apart": lambda rng, shape: (
        rng.normal(size=(30, shape[1]))[rng.integers(30, size=shape[0])] + rng.normal(0, 1e-9, shape)
    ),
}


@pytest.mark.parametrize("n_features", [2, 19, 300])
@pytest.mark.parametrize("kind", HARD | ONLY_FOR_DOUBLES)
def test_labels_are_exact_in_double_precision(n_features, kind, force):
    """A CPU scores these in single precision."""
    force(NearestHeuristics, approximate_min_work=0)
    rows = (HARD | ONLY_FOR_DOUBLES)[kind](np.random.default_rng(0), (1100, n_features))
    X, centres = rows[:-401], rows[-401:]
    with force_profile(compute_units=2):
        assert_nearest(nearest(X, centres)[0], X, centres, slack=1e-13)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_ambiguous_row_is_searched_only_in_its_candidate_ranges(dtype):
    """The twins lie in the second and the last of 31 ranges."""
    centres = np.random.default_rng(0).normal(size=(31 * 12, 5)).astype(dtype)
    centres[-1] = centres[12]
    with force_profile(kind="cpu", many_registers=True):
        labels = approximate(centres[[12, 40]], centres)
    assert labels.tolist() == [-(1 << 31) + (1 << 30) + (1 << 1), 40]


def test_a_label_does_not_depend_on_the_rows_beside_it(force):
    """Twins make every row ambiguous, and so far out direct differences round more coarsely than the approximation."""
    force(NearestHeuristics, approximate_min_work=0)
    rng = np.random.default_rng(0)
    centres = np.tile(rng.normal(size=(200, 8)), (2, 1)).astype(np.float32)
    X, order = rng.normal(0, 3e6, (1500, 8)).astype(np.float32), rng.permutation(1500)
    np.testing.assert_array_equal(nearest(X, centres)[0][order], nearest(X[order], centres)[0])


def test_a_distant_centre_leaves_rounded_rows_unambiguous():
    rows = blobs(1500, 19, 6)
    X, centres = rows[:-300], rows[-300:]
    centres[1] = 1e6  # the scaling is that of every other centre
    with force_profile(kind="cpu"):
        assert (approximate(X, centres) >= 0).mean() > 0.98


def test_the_plain_fast_form_would_fail_on_those_groups():
    rows = distant_groups(np.random.default_rng(0), (1500, 19)).astype(np.float32)
    X, centres = (part - rows.mean(0) for part in (rows[:-141], rows[-141:]))
    fast = ((centres**2).sum(1) - 2 * X @ centres.T).argmin(1)
    assert (fast != distances(rows[:-141], rows[-141:]).argmin(1)).mean() > 0.3


def test_the_approximate_argmin_settles_ordinary_rows_by_itself(n_features):
    rows = (blobs(1500, n_features, 6) + 3).astype(np.float32)
    X, centres = rows[:-141], rows[-141:]
    labels = approximate(X, centres)
    assert (labels >= 0).mean() > 0.98
    assert_nearest(labels[labels >= 0], X[labels >= 0], centres)


def test_centres_that_have_all_but_collapsed(n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1100, n_features)).astype(np.float32)
    centres = rng.normal(0, 1e-4, (90, n_features)).astype(np.float32)
    assert_nearest(nearest(X, centres)[0], X, centres)


@pytest.mark.parametrize("ties_last", [False, True])
def test_exact_ties(n_features, ties_last):
    rows = np.random.default_rng(0).integers(2, size=(1200, n_features)).astype(np.float32)
    X, centres = rows[:-70], np.r_[rows[-70:], rows[-70:-40]]
    table = distances(X, centres)
    assert (bmus(table) != table.argmin(1)).mean() > 0.3
    expected = bmus(table) if ties_last else table.argmin(1)
    np.testing.assert_array_equal(nearest(X, centres, ties_last=ties_last)[0], expected)


@pytest.mark.parametrize("n_centres", [1, 2, 17, 131])
def test_each_set_is_searched_by_itself(n_features, n_centres):
    rows = blobs(1200, n_features, 4).astype(np.float32)
    X, sets = rows[400:], rows[: 3 * n_centres].reshape(3, n_centres, -1)
    for labels, centres in zip(nearest(X, sets), sets, strict=True):
        assert_nearest(labels, X, centres)


@pytest.mark.parametrize("offset", [0, 1000], ids=["wide angles", "small angles"])
def test_cosine(n_features, offset):
    rows = (blobs(900, n_features, 4) + offset).astype(np.float32)
    X, centres = rows[:-50], rows[-50:] * np.float32(2) ** np.arange(-25, 25, dtype=np.float32)[:, None]
    table = distances(X, centres, "cosine")
    chosen = table[np.arange(len(X)), nearest(X, centres, metric="cosine")[0]]
    # A direction is held to 1e-7, which is 1e-4 of the small angles.
    assert (chosen <= table.min(1) * (1 + (3e-4 if offset else 1e-5))).all()


@pytest.mark.parametrize("changes", [{}, BIG_GPU, SMALL_GPU], ids=["own", "big gpu", "small gpu"])
@pytest.mark.parametrize(("n_centres", "missing"), [(3, False), (700, False), (40, True)])
def test_sums_by_label(changes, n_centres, missing):
    rng = np.random.default_rng(0)
    rows, weights = (blobs(9001, 5, 4) + 1e4).astype(np.float32), rng.random(7001)
    X, sets = rows[2000:], rows[: 2 * n_centres].reshape(2, n_centres, -1)
    X[rng.random(X.shape) < 0.3 * missing] = np.nan

    def task(shard, block):
        found = NearestSearch(shard, Centres.of(sets))
        sums, labels = LabelSums(shard, found, missing), found.labels(block)
        sums.add(block, labels)
        return read_labels(shard, block, labels, 2), sums.totals.read().reshape(2, n_centres, -1)

    with force_profile(**changes):
        found = run(task, X, weights)
    for labels, sums, centres in zip(*found, sets.astype(np.float64), strict=True):
        members = (labels == np.arange(n_centres)[:, None]) * weights
        expected = np.c_[members @ np.nan_to_num(X - centres[labels]), members @ ~np.isnan(X[:, : 5 if missing else 1])]
        np.testing.assert_allclose(sums, expected, rtol=0, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize("changes", [{}, SMALL_GPU], ids=["own", "small gpu"])
@pytest.mark.parametrize("ties_last", [False, True])
@pytest.mark.parametrize("kind", [*HARD, "ties"])
def test_the_fused_kernel_has_the_labels_and_sums_of_a_search(changes, kind, ties_last):
    rng = np.random.default_rng(0)
    rows = (rng.integers(3, size=(1300, 3)) if kind == "ties" else HARD[kind](rng, (1300, 3))).astype(np.float32)
    X, centres, weights = rows[:-21], rows[-21:], rng.random(1279)

    def task(shard, block):
        fused = FusedAssign(shard, Centres.of(centres, ties_last=ties_last))
        return read_labels(shard, block, fused.labels(block))[0], fused.sums().reshape(21, 4)

    with force_profile(**changes):
        labels, sums = run(task, X, weights)
        np.testing.assert_array_equal(labels, nearest(X, centres, ties_last=ties_last)[0])
    assert_nearest(labels, X, centres)
    members, terms = (
        (labels == np.arange(21)[:, None]) * weights,
        np.c_[X.astype(float) - centres[labels], np.ones(1279)],
    )
    assert (np.abs(sums - members @ terms) <= 2e-6 * members @ np.abs(terms)).all()
