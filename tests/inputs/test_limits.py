"""What passes a limit is refused before any row is sent to a device, and before the memory is taken."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from clcluster import (
    RBM,
    SOM,
    BernoulliRBM,
    GaussianMixture,
    MeanShift,
    MixtureSearch,
    estimate_bandwidth,
    sssim,
    sssim_edges,
    sssim_neighbors,
)
from clcluster.core.errors import DeviceMemoryError
from clcluster.estimator import metaclusters
from clcluster.runtime import force_profile
from clcluster.runtime.transfer import Staging
from tests.inputs.forms import ONLY_EXPECTED_WARNINGS, clustered
from tests.rbm.reference import random_machine

pytestmark = ONLY_EXPECTED_WARNINGS

X = clustered(41, 3, np.float32)


def table(n_rows, n_features=3):
    """Of any size, in four bytes."""
    return np.broadcast_to(np.float32(1), (n_rows, n_features))


def assert_refused_at_once(monkeypatch, call, error, message):
    def upload(*arguments):
        pytest.fail("rows were sent to a device")
        yield

    monkeypatch.setattr("clcluster.core.memory.available_memory", lambda: 4 * 10**9)
    monkeypatch.setattr(Staging, "upload", upload)
    tracemalloc.start()
    try:
        with pytest.raises(error, match=message):
            call()
        assert tracemalloc.get_traced_memory()[1] < 50 << 20
    finally:
        tracemalloc.stop()


COUNTS = [
    (lambda: SOM((1, 1)).fit(table(2, 2**25 + 1)), "33,554,433 features, and the limit is 33,554,432"),
    (lambda: RBM(1).fit(sparse.csr_array((2, 2**25 + 1))), "33,554,433 features, and the limit is 33,554,432"),
    (lambda: GaussianMixture().fit(table(2, 10**5)), "sums, and the limit is 4,294,967,295.*'diag'"),
    (lambda: SOM((2049, 2048)).fit(X), "units, and the limit is 4,194,304"),
    (lambda: SOM(n_maps=10**7).fit(X), "units x features comes to 3,000,000,000, and the limit is 536,870,912"),
    (lambda: SOM(n_epochs=10**10).fit(X), "epochs comes to 10,000,000,000, and the limit is 536,870,912"),
    (lambda: MeanShift().fit(table(2**29 + 1)), "at most 536,870,912 rows or seeds"),
    (lambda: estimate_bandwidth(table(2**30), n_samples=2**30), "at most 536,870,912 rows or seeds"),
    (lambda: RBM(2**31).fit(X), "at most 2,147,483,616 units"),
    (lambda: RBM().fit(table(2**32)), "At most 4,294,967,295 rows can be shuffled"),
]


@pytest.mark.parametrize(("call", "message"), COUNTS)
def test_counts_that_kernels_cannot_number(call, message, monkeypatch):
    assert_refused_at_once(monkeypatch, call, ValueError, message)


HOST = [
    (lambda: GaussianMixture(2).fit(table(9, 30_000)), r"2 components of 30,000 features need 72\.0 GB"),
    (lambda: GaussianMixture(9000, covariance_type="tied").fit(table(9000, 200)), "9,000 components of 200"),
    (lambda: MixtureSearch(30_000).fit(table(30_000)), "merging costs of max_components=30,000 need"),
    (lambda: SOM((2000, 2000)).fit(table(9, 100)), "of 4,000,000 x 100 and their errors need"),
    (lambda: SOM().fit(table(10**9)), r"labels of 1,000,000,000 rows need 8\.0 GB"),
    (lambda: RBM(10**6).fit(table(9, 1000)), "weights of 1,000 x 1,000,000 units need"),
    (lambda: BernoulliRBM(batch_size=10**9).fit(X), "Batches of 1,000,000,000 rows need"),
    (lambda: RBM(cd_steps=10**9).fit(X), "cd_steps=1,000,000,000 need"),
    (lambda: sssim(table(10**6)), "1,000,000 x 1,000,000 scores need"),
    (lambda: sssim_neighbors(table(10**6), 1000), "1,000,000 x 1,000 neighbours need.*Lower k"),
    (lambda: sssim_edges(table(2**31), 1), "blocks of 2,147,483,648 x 2,147,483,648 pairs need"),
    (lambda: metaclusters.metacluster(table(30_000), 2), "distances between 30,000 centres need"),
]


@pytest.mark.parametrize(("call", "message"), HOST)
def test_work_beyond_the_hosts_memory(call, message, monkeypatch):
    assert_refused_at_once(monkeypatch, call, MemoryError, message)


MODELS = {
    "mixture": lambda: GaussianMixture(2, random_state=0).fit(X),
    "som": lambda: SOM((2, 2)).fit(X),
    "meanshift": lambda: MeanShift().fit(X),
    "rbm": lambda: random_machine(3, 3),
}
RESULTS = {
    "mixture": ["predict", "predict_proba", "score_samples", "sample"],
    "som": ["predict", "transform"],
    "meanshift": ["predict"],
    "rbm": [
        *["transform", "inverse_transform", "reconstruct", "impute", "gibbs", "sample"],
        *["free_energy", "score_samples", "reconstruction_error"],
    ],
}


@pytest.mark.parametrize(("name", "method"), [(name, method) for name in RESULTS for method in RESULTS[name]])
def test_results_beyond_the_hosts_memory(name, method, monkeypatch):
    bound, argument = getattr(MODELS[name](), method), 10**10 if method == "sample" else table(10**10)
    assert_refused_at_once(monkeypatch, lambda: bound(argument), MemoryError, r"GB, and 4\.0 GB are free.* fewer")


@pytest.mark.parametrize("name", ["mixture", "meanshift"])
def test_an_unknown_precision_that_is_set_after_the_fit(name):
    with pytest.raises(ValueError, match=r"precision must be one of .*, not 'float64'"):
        MODELS[name]().set_params(precision="float64").predict(X)


ALLOCATIONS = [
    (lambda: GaussianMixture(30).fit(table(30, 100)), "30 components of 100 features need a buffer of 1,236,240 bytes"),
    (lambda: GaussianMixture(513).fit(table(513)), "513 components of 3 features need a buffer"),
    (lambda: MixtureSearch(513).fit(table(513)), "513 components of 3 features need a buffer"),
    (lambda: SOM((200, 200)).fit(X), "of 40,000 x 3 need a buffer"),
    (lambda: SOM((1, 513), unit_distances=1 - np.eye(513)).fit(X), "unit_distances need a buffer"),
    (lambda: RBM(1000).fit(table(9, 300)), "weights of 300 x 1,000 units need a buffer"),
    (lambda: RBM(batch_size=500).fit(table(500)), "Batches of 500 rows need a buffer"),
    (lambda: RBM().partial_fit(table(500)), "Batches of 500 rows need a buffer"),
    (lambda: MeanShift().fit(table(10**5)), "holds all its rows on the device"),
    (lambda: MeanShift(seeds=table(10**5)).fit(X), "holds all its rows on the device"),
    (lambda: estimate_bandwidth(table(10**6), n_samples=10**5), "holds all its rows on the device"),
]


@pytest.mark.parametrize(("call", "message"), ALLOCATIONS)
def test_models_beyond_the_largest_allocation(call, message, monkeypatch):
    with force_profile(max_allocation=1 << 20):
        assert_refused_at_once(monkeypatch, call, DeviceMemoryError, f"{message}.*1,048,576")


@pytest.mark.parametrize(
    ("fit", "attribute"),
    [
        (lambda: GaussianMixture(512, max_iter=1, reg_covar=1, init_params="spaced"), "means_"),
        (lambda: SOM((128, 256), n_epochs=1, radius=(1, 1), neighborhood="gaussian"), "codebook_"),
        (lambda: RBM(255, batch_size=512, n_iter=1, random_state=0), "components_"),
    ],
)
@pytest.mark.thorough
def test_a_model_that_just_fits_the_largest_allocation_is_not_refused(fit, attribute):
    rows = clustered(512, 3, np.float32) / 100
    with force_profile(max_allocation=1 << 20):
        found = getattr(fit().fit(rows), attribute)
    np.testing.assert_allclose(found, getattr(fit().fit(rows), attribute), rtol=0, atol=1e-5)
