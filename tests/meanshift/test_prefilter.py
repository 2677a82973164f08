"""The fp16 prefilter rules out leaves that are far from a seed, and never one that has a point within the cutoff."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from clcluster import MeanShift
from clcluster.meanshift.ball_tree import Fp16Prefilter
from clcluster.meanshift.heuristics import MeanShiftHeuristics
from clcluster.meanshift.workspace import Workspace
from clcluster.runtime import force_profile, open_sessions
from clcluster.shards import CheckedTable
from tests.meanshift.reference import assert_same_clusters, mean_shift
from tests.reference import SMALL_GPU

pytestmark = pytest.mark.thorough

LEAF = 32


@pytest.fixture(autouse=True)
def tensor_cores(session):
    """The device's own, if it has them."""
    with force_profile(**{} if session.profile.tensor_cores else SMALL_GPU | {"tensor_cores": "simulated sm_90"}):
        yield


def candidates(points, seeds, cutoff):
    """For each 64 seeds and each leaf, whether they may meet."""
    with open_sessions(None) as (session,):
        work = Workspace(session, points.dtype, points.shape[1])
        rows, order = work.load("rows", CheckedTable(points)).values, work.iota("order", len(points))
        prefilter = Fp16Prefilter(
            work, work.profile.instruction("fp16"), rows, order, work.gather("points", rows, order, LEAF), LEAF, cutoff
        )
        masks, pitch = prefilter.candidates(work.load("seeds", CheckedTable(seeds)).values, len(seeds))
        n_leaves = len(points) // LEAF
        words = session.read(masks, (-(-n_leaves // LEAF), pitch), np.uint64)
    bits = words.T[:, :, None] >> np.arange(LEAF, dtype=np.uint64) & np.uint64(1)
    return bits.reshape(pitch, -1)[: len(seeds) // 64, :n_leaves] == 1


def meeting(points, seeds, cutoff):
    return (cdist(seeds, points) <= cutoff).reshape(len(seeds) // 64, 64, -1, LEAF).any(axis=(1, 3))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_one_pair_in_any_place_of_a_tile_is_found(dtype, scale):
    rng = np.random.default_rng(0)
    points, seeds = rng.normal(7, 1, (40 * LEAF, 37)), rng.normal(7, 1, (64 * 9, 37))
    seeds[rng.choice(len(seeds), 100, replace=False)] = points[rng.choice(len(points), 100)]
    points, seeds = (points * scale).astype(dtype), (seeds * scale).astype(dtype)
    expected = meeting(points, seeds, 2 * scale)
    assert 0.1 < expected.mean() < 0.4
    np.testing.assert_array_equal(candidates(points, seeds, 2 * scale), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("spread", [1, 10, 300, 1e4])
def test_a_lone_pair_at_the_cutoff_is_kept_however_far_from_the_middle(dtype, spread):
    rng = np.random.default_rng(0)
    places = rng.normal(0, spread, (24, 20))
    steps = rng.normal(size=places.shape)
    points, seeds = places.astype(dtype), (places + steps / np.linalg.norm(steps, axis=1)[:, None]).astype(dtype)
    cutoff = np.linalg.norm(points.astype(float) - seeds, axis=1).max()
    assert candidates(points.repeat(LEAF, 0), seeds.repeat(64, 0), cutoff).diagonal().all()


@pytest.mark.parametrize("kernel", ["flat", "gaussian"])
def test_a_prefiltered_fit_gives_the_result_of_all_pairs(kernel, force):
    force(MeanShiftHeuristics, prefilter_min_work=0)
    rng = np.random.default_rng(0)
    X = rng.normal(0, 4, (4, 18))[rng.integers(4, size=700)] + rng.normal(size=(700, 18))
    settings = {"bandwidth": 5.5 if kernel == "flat" else 2, "kernel": kernel, "max_iter": 2}
    model, expected = MeanShift(**settings).fit(X), mean_shift(X, **settings)
    np.testing.assert_allclose(model.points_, expected.points_, rtol=0, atol=1e-11)
    assert_same_clusters(model, expected)
