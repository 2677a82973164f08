"""Rows split over two devices. PoCL offers two if it is told to before the process starts."""

from collections import Counter

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pytest

import clcluster
from clcluster import RBM, KMeans, MeanShift, sssim
from clcluster.meanshift.climb import HillClimber
from clcluster.runtime import SEGMENT, speed
from clcluster.similarity.sssim_scorer import SSSimScorer
from tests.fits import assert_same_fit, blobs, mixture
from tests.processes import run_on_two_devices
from tests.shards.readback import shards_of


def test_two_devices_give_what_one_does(pocl):
    run_on_two_devices(check_two_devices, pocl)


def check_two_devices(platform):
    both = [f"{platform}:0", f"{platform}:1"]
    X, weights = blobs(5000, np.float64), 1 + np.arange(5000) / 1000
    with clcluster.context(both), shards_of(X) as shards:
        shares = shards.each(lambda shard: (shard.session.device.id, [block.rows for block in shard.blocks()]))
    assert shares == [(both[0], [slice(0, 5 * SEGMENT)]), (both[1], [slice(5 * SEGMENT, 5000)])]

    def fit(device, n_rows=None, **settings):
        model = mixture(device=device, random_state=0, **settings)
        return model.fit(X[:n_rows], sample_weight=weights[:n_rows])

    one, two = fit(both[0]), fit(both)
    assert_same_fit(two, one, 1e-12)
    np.testing.assert_array_equal(two.predict(X), one.predict(X))
    np.testing.assert_allclose(two.predict_proba(X), one.predict_proba(X), rtol=0, atol=1e-10)
    assert_same_fit(fit(both, init_params="random"), fit(both[0], init_params="random"), 1e-12)
    far = [mixture(device=device, precision="single").fit(X + 5e9) for device in (both, both[0])]
    np.testing.assert_allclose(far[0].means_, far[1].means_, rtol=0, atol=1e-4)
    assert_same_fit(fit(both, n_rows=100), fit(both[0], n_rows=100))  # the second device has no rows
    with clcluster.context(memory_limit=128 << 10):
        assert_same_fit(fit(both), one, 1e-12)

    start = np.vstack([X[:3], np.full(3, 1e3)])  # the last has no rows
    alone, shared = (
        KMeans(4, init=start, tol=0, device=device).fit(X, sample_weight=weights) for device in (both[0], both)
    )
    np.testing.assert_allclose(shared.cluster_centers_, alone.cluster_centers_, rtol=0, atol=1e-12)
    assert (shared.n_iter_, shared.labels_.tolist()) == (alone.n_iter_, alone.labels_.tolist())

    handles = cl.get_platforms()[platform].get_devices()
    shared_context = cl.Context(handles)
    with clcluster.context(shared_context):
        assert_same_fit(fit(None), two)
    with pytest.raises(ValueError, match="names another device"):
        mixture(device=both[0]).fit(cl_array.to_device(cl.CommandQueue(shared_context, handles[1]), X))

    check_unequal_devices(both)

    X[4000, 1] = np.nan
    with pytest.raises(ValueError, match="row 4000, column 1"):
        two.predict(X)


def check_unequal_devices(both):
    """As if they were of two models, the second three times as fast."""
    X, genes = blobs(8 * SEGMENT, np.float64), np.random.default_rng(0).normal(size=(400, 5))
    expected = mixture().fit(X), MeanShift(bandwidth=2).fit(X), sssim(genes)
    work = Counter()

    def counted(original, amount):
        def method(self, *arguments):
            work[getattr(self, "work", self).session.device.id] += amount(*arguments)
            return original(self, *arguments)

        return method

    with pytest.MonkeyPatch.context() as patch, clcluster.context(both):
        patch.setattr(speed, "model_of", lambda session: session.device.id)
        patch.setattr(speed, "speed_of", lambda session, dtype: 1 + 2 * both.index(session.device.id))
        patch.setattr(HillClimber, "climb", counted(HillClimber.climb, lambda seeds, *_: seeds.n_rows))
        patch.setattr(SSSimScorer, "score_into", counted(SSSimScorer.score_into, lambda pairs, *_: pairs.n_distinct))

        with shards_of(X) as shards:
            assert shards.each(lambda shard: shard.n_rows) == [2 * SEGMENT, 6 * SEGMENT]
        assert_same_fit(mixture().fit(X), expected[0], 1e-12)
        np.testing.assert_allclose(MeanShift(bandwidth=2).fit(X).points_, expected[1].points_, atol=1e-12)
        assert [work.pop(device) for device in both] == [2 * SEGMENT, 6 * SEGMENT]
        np.testing.assert_allclose(sssim(genes), expected[2], rtol=0, atol=1e-14)
        assert 2 < work[both[1]] / work[both[0]] < 5
        with pytest.warns(UserWarning, match=f"runs on one device, so of the 2 chosen it uses .*{both[0]}"):
            RBM(2, n_iter=0).fit(X > 0)
