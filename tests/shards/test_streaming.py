"""Every algorithm that can stream keeps to the memory limit, and gives what it gives without one."""

import numpy as np
import psutil
import pyopencl.array as cl_array
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from clcluster import RBM, SOM, BernoulliRBM, context, sssim, sssim_edges, sssim_neighbors
from clcluster.runtime import force_profile
from clcluster.runtime.mapped import mapping_of
from clcluster.runtime.session import last_peak_bytes
from tests.fits import FIXED_ITERATIONS, assert_same_fit, blobs, mixture
from tests.shards.readback import shards_of

pytestmark = [FIXED_ITERATIONS, pytest.mark.filterwarnings("error:The memory limit")]

LIMIT = 2 << 20
ROWS = blobs(150_000, np.float64)
BITS = (np.random.default_rng(0).random((9000, 40)) < np.linspace(0.1, 0.9, 9000)[:, None]).astype(np.float64)
GENES = np.random.default_rng(0).normal(size=(2500, 12))


def use(model, X, *methods):
    return [getattr(model.fit(X), methods[0])(X), *(getattr(model, method)(X) for method in methods[1:])]


def rbm(kind=RBM):
    return kind(8, batch_size=100, n_iter=2, random_state=0)


WORK = {
    "mixture": lambda: use(mixture(), ROWS, "predict", "predict_proba"),
    "som": lambda: use(SOM((3, 4), n_epochs=3), ROWS, "predict", "transform"),
    "shuffled rbm": lambda: use(rbm(), BITS, "transform", "reconstruct"),
    "bernoulli rbm": lambda: use(rbm(BernoulliRBM), BITS, "transform"),
    "sssim": lambda: [sssim(GENES, out=np.empty((len(GENES),) * 2, order="F"))],
    "edges": lambda: [sssim_edges(GENES, 0.7).toarray()],
    "neighbours": lambda: sssim_neighbors(GENES, 80),
}


@pytest.mark.parametrize("name", WORK)
def test_the_limit_is_kept_and_changes_only_the_rounding(name, monkeypatch):
    expected = WORK[name]()
    assert last_peak_bytes() > LIMIT
    monkeypatch.setenv("CLCLUSTER_MEMORY_LIMIT", "2MiB")
    for found, wanted in zip(WORK[name](), expected, strict=True):
        assert_allclose(found, wanted, rtol=0, atol=1e-9)
    assert last_peak_bytes() <= LIMIT


def test_a_limit_that_cannot_be_kept_is_reported():
    with context(memory_limit="10kB"), pytest.warns(UserWarning, match=r"limit of 10,000 bytes .* they took \d"):
        mixture().fit(ROWS[:2000])


@pytest.mark.parametrize("form", ["sparse", "on the device", "memmap"])
def test_an_rbm_shuffles_any_rows_as_if_they_were_one_block(form, queue, tmp_path):
    np.save(tmp_path / "bits.npy", BITS)
    X = {
        "sparse": sparse.csr_array(BITS),
        "on the device": cl_array.to_device(queue, BITS),
        "memmap": np.load(tmp_path / "bits.npy", mmap_mode="r"),
    }[form]
    with force_profile(max_allocation=512 << 10):
        found = rbm().fit(X).components_
    assert_allclose(found, rbm().fit(BITS).components_, rtol=0, atol=1e-12)


def mapped_bytes(path):
    return sum(region.rss for region in psutil.Process().memory_maps() if region.path == str(path))


@pytest.mark.skipif(not psutil.LINUX, reason="reads the process's maps")
@pytest.mark.parametrize("mode", ["r", "r+"])
def test_a_memmap_does_not_stay_in_the_process(tmp_path, mode):
    path, rows = tmp_path / "rows.npy", np.tile(ROWS, (4, 1))
    np.save(path, rows)
    X = np.load(path, mmap_mode=mode)[1:]
    with context(memory_limit=8 << 20):
        found, expected = (mixture(init_params="k-means++", random_state=0).fit(given) for given in (X, rows[1:]))
    assert_same_fit(found, expected, 1e-12)
    assert mapped_bytes(path) < rows.nbytes / 10
    assert X.sum()
    assert mapped_bytes(path) > rows.nbytes / 2


@pytest.mark.parametrize("mode", ["r+", "c"])
def test_unsaved_changes_to_a_memmap_are_not_lost(tmp_path, mode):
    np.save(tmp_path / "rows.npy", np.zeros_like(ROWS))
    X = np.load(tmp_path / "rows.npy", mmap_mode=mode)
    X[:] = ROWS
    assert_same_fit(mixture().fit(X), mixture().fit(ROWS))
    assert_array_equal(X, ROWS)


@pytest.mark.parametrize("device", [{"kind": "cpu"}, {"kind": "gpu", "integrated": True}], ids=["cpu", "integrated"])
def test_no_copy_of_a_large_memmap_is_made_in_the_hosts_memory(tmp_path, device):
    np.save(tmp_path / "rows.npy", ROWS)
    X = np.load(tmp_path / "rows.npy", mmap_mode="r")
    assert mapping_of(np.asarray(X)[5:, ::2]) is not None
    with force_profile(**device, memory=8 * ROWS.nbytes):
        for given, is_held in ((X, False), (ROWS, True), (X[:1000], True)):
            with shards_of(given) as shards:
                assert (bool(shards.only_shard.held), bool(shards.only_shard.streamed)) == (is_held, not is_held)
