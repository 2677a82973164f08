"""More than 2^31 values in one buffer. The rows repeat with a period that no power of two is a multiple of."""

import numpy as np
import pyopencl.array as cl_array
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from clcluster import RBM, SOM, sssim
from tests.fits import FIXED_ITERATIONS, assert_same_fit, mixture
from tests.shards.readback import shards_of

pytestmark = [pytest.mark.large, FIXED_ITERATIONS]

N_FEATURES, PERIOD, TURNS = 16, 100_003, 1400
RNG = np.random.default_rng(0)
BASE = (RNG.normal(size=(PERIOD, N_FEATURES)) + 3 * RNG.integers(3, size=(PERIOD, 1))).astype(np.float32)


@pytest.fixture(scope="module")
def rows():
    X = np.tile(BASE, (TURNS, 1))
    with shards_of(X) as shards:
        assert shards.only_shard.is_one_block
    assert X.size > 2**31
    return X


def test_a_mixture(rows):
    start = {"means_init": BASE[:3], "init_params": "random_from_data", "random_state": 0}
    model = mixture(**start)
    labels = model.fit_predict(rows)
    assert_same_fit(model, mixture(**start).fit(BASE), 1e-4)
    assert_array_equal(labels[-PERIOD:], model.predict(BASE))


def test_seeds_can_come_from_the_last_rows(rows):
    last = rows[-1].copy()
    rows[-1] = 1e7
    try:
        assert mixture(init_params="k-means++", max_iter=0, random_state=0).fit(rows).means_.max() == 1e7
    finally:
        rows[-1] = last


def test_a_som(rows):
    model, expected = (SOM((3, 4), n_epochs=2).fit(X) for X in (rows, BASE))
    assert_allclose(model.codebook_, expected.codebook_, atol=1e-3)
    assert_array_equal(model.labels_[-PERIOD:], model.predict(BASE))


def test_an_rbm_reads_its_last_batch(rows):
    def fit():
        return RBM(4, visible="gaussian", batch_size=PERIOD, n_iter=1, shuffle=False, random_state=0).fit(rows)

    plain = fit().intercept_visible_
    rows[-PERIOD:, 5] += 50
    try:
        moved = fit().intercept_visible_ - plain
    finally:
        rows[-PERIOD:] = BASE
    assert moved[5] > 10 * np.abs(np.delete(moved, 5)).max()


def test_rows_that_are_on_the_device_already(rows, queue):
    model = mixture().fit(BASE)
    assert_array_equal(model.predict(cl_array.to_device(queue, rows))[-PERIOD:], model.predict(BASE))


def test_a_matrix_of_scores_on_the_device(queue):
    genes = BASE[:47_000]
    out = sssim(genes, out=cl_array.empty(queue, (len(genes),) * 2, np.float32))
    assert out.size > 2**31
    assert_allclose(out[-3:].get(), sssim(genes[-3:], genes), rtol=0, atol=1e-5)
