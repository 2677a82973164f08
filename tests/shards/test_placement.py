"""Rows held in one block, in several, or streamed give one fit."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from clcluster import context
from clcluster.runtime import SEGMENT
from clcluster.runtime.session import last_peak_bytes
from clcluster.shards import Block
from tests.fits import FIXED_ITERATIONS, assert_same_fit, blobs, mixture
from tests.shards.conftest import PLACES
from tests.shards.readback import read_blocks, shards_of

pytestmark = FIXED_ITERATIONS

N_ROWS = 100_001
ELSEWHERE = pytest.mark.parametrize("where", ["several blocks", "streamed"])
TOLERANCE = {np.float32: 1e-5, np.float64: 1e-12}


def test_each_place_is_what_it_is_called(place):
    with shards_of(blobs(N_ROWS)) as shards:
        assert bool(shards.only_shard.streamed) == (place == "streamed")
        assert shards.only_shard.held  # what does fit need not cross again
        n_blocks = len(list(shards.only_shard.blocks()))
    assert n_blocks == 1 if place == "one block" else n_blocks > 4


@ELSEWHERE
@pytest.mark.parametrize("dtype", TOLERANCE)
@pytest.mark.parametrize("start", ["spaced", "random"])
def test_the_fit_is_the_same(where, dtype, start):
    X, weights = blobs(N_ROWS, dtype), 1 + np.arange(N_ROWS) / 1000
    with PLACES[where]():
        model = mixture(init_params=start, random_state=0).fit(X, sample_weight=weights)
    expected = mixture(init_params=start, random_state=0).fit(X, sample_weight=weights)
    assert_same_fit(model, expected, TOLERANCE[dtype])


@ELSEWHERE
def test_predictions_are_the_same(where):
    X = blobs(N_ROWS, np.float64)
    model = mixture().fit(X)
    for method in (model.predict, model.predict_proba, model.score_samples, model.score):
        with PLACES[where]():
            result = method(X)
        np.testing.assert_allclose(result, method(X), rtol=1e-12, atol=1e-14)


def test_a_seed_gives_the_same_bits_each_time(place):
    X = blobs(N_ROWS)
    assert_same_fit(*(mixture(init_params="kmeans", random_state=1).fit(X) for _ in range(2)))


def test_k_means_seeds_come_from_all_the_blocks(place):
    truth = np.arange(N_ROWS) * 3 // N_ROWS
    X = blobs(N_ROWS) + np.float32(100) * truth[:, None].astype(np.float32)
    labels = mixture(init_params="k-means++", max_iter=0, random_state=0).fit_predict(X)
    assert adjusted_rand_score(truth, labels) == 1


@ELSEWHERE
def test_the_sample_for_seeding_has_only_rows_of_some_weight(where):
    X = np.repeat(np.arange(N_ROWS, dtype=np.float32)[:, None], 3, axis=1)
    weights = np.arange(N_ROWS) % 3
    with PLACES[where](), shards_of(X, weights) as shards:
        (sample,) = shards.in_one_block(np.random.default_rng(0)).each(read_blocks)
    rows = sample[:, 0].astype(int)
    assert len(set(rows)) == len(rows) >= SEGMENT
    assert weights[rows].all()
    np.testing.assert_allclose(sample[:, -1], weights[rows] / weights.mean(), rtol=1e-6)


@pytest.mark.parametrize("n_rows", [25_000, 400_000], ids=["just resident", "streamed"])
def test_the_memory_limit_is_kept(n_rows):
    X, limit = blobs(n_rows), 1 << 20
    with context(memory_limit=limit):
        model = mixture(init_params="kmeans", random_state=0).fit(X)
        assert 0 < last_peak_bytes() <= limit
        model.predict_proba(X)
        assert 0 < last_peak_bytes() <= limit


@pytest.mark.parametrize("n_rows", [1, SEGMENT, 7 * SEGMENT, 7 * SEGMENT + 1])
@pytest.mark.parametrize("max_segments", [1, 3, 100])
def test_the_parts_of_a_block_cover_it_once(n_rows, max_segments):
    parts = list(Block(None, None, first_row=1000, n_rows=n_rows, first_segment=2).split(max_segments))
    rows = [row for part in parts for row in range(part.first_row, part.first_row + part.n_rows)]
    assert rows == list(range(1000, 1000 + n_rows))
    assert max(part.n_segments for part in parts) <= max_segments
    assert all((part.first_segment - 2) * SEGMENT == part.first_row - 1000 for part in parts)
