"""Fits on a real cluster of two worker processes."""

import os
import pickle
import time

import dask.array as da
import dask.dataframe as dd
import distributed
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import clcluster
from clcluster import SOM, UMAP, DeviceError, KMeans, MixtureSearch, PrecisionWarning
from clcluster.core.columns import Named
from clcluster.estimator.fitted import precision_used
from clcluster.runtime import discovery
from clcluster.runtime.selection import portable_settings
from clcluster.shards import check_table, open_shards
from clcluster.shards.dask.mapping import map_rows
from clcluster.shards.heuristics import ShardHeuristics
from tests.dask_cluster import workers
from tests.fits import FIXED_ITERATIONS, assert_same_fit, blobs, mixture, set_by_hand

pytestmark = [FIXED_ITERATIONS, pytest.mark.thorough]

X = blobs(6000, np.float64)
WEIGHTS = np.arange(len(X)) % 4 / 2
CHUNKS = ((1500, 0, 1, 1499, 700, 2300), (2, 1))


def chunked(values=X):
    return da.from_array(values, chunks=CHUNKS)


def som(**settings):
    return SOM((3, 4), **{"n_epochs": 4, "random_state": 0, **settings})


@pytest.mark.parametrize("init", ["k-means++", "random", np.vstack([X[:3], [[1e3] * 3, [-1e3] * 3]])])
def test_kmeans_is_that_of_a_single_device(client, init):
    """The given start has two centres without rows."""
    there, here = (KMeans(5, init=init, n_init=1, tol=0, random_state=0) for _ in range(2))
    there.fit(chunked(), sample_weight=WEIGHTS), here.fit(X, sample_weight=WEIGHTS)
    assert_allclose(there.cluster_centers_, here.cluster_centers_, rtol=0, atol=1e-12)
    assert (there.inertia_, there.n_iter_) == pytest.approx((here.inertia_, here.n_iter_), rel=1e-12)
    assert_array_equal(there.labels_.compute(), here.labels_)
    assert not hasattr(pickle.loads(pickle.dumps(there)), "labels_")


def test_a_bayesian_mixture_and_a_stepwise_one_are_those_of_a_single_device(client):
    there, here = (clcluster.BayesianGaussianMixture(n_components=3, init_params="spaced", max_iter=4) for _ in "ab")
    assert_same_fit(there.fit(chunked(), sample_weight=WEIGHTS), here.fit(X, sample_weight=WEIGHTS), 1e-10)
    assert_allclose(there.score_samples(chunked()).compute(), here.score_samples(X))
    assert_same_fit(mixture().fit(X[::9]).partial_fit(chunked()), mixture().fit(X[::9]).partial_fit(X), 1e-10)


def test_a_umap_places_each_chunk_as_it_would_the_whole(client):
    model = UMAP(n_epochs=5, random_state=0).fit(X[:300])
    assert_array_equal(model.transform(chunked()).compute(), model.transform(X), strict=True)


@pytest.mark.parametrize("start", ["spaced", "random", "random_from_data", "kmeans"])
def test_a_mixture_is_the_one_of_a_single_device(client, start):
    settings = {"init_params": start, "random_state": 0, "n_init": 2}
    model = mixture(**settings).fit(chunked(), sample_weight=da.from_array(WEIGHTS, 1000))
    assert_same_fit(model, mixture(**settings).fit(X, sample_weight=WEIGHTS), 1e-11)
    assert type(model.means_) is np.ndarray
    assert model.score(chunked()) == pytest.approx(model.score(X), rel=1e-12)
    assert model.bic(chunked()) == pytest.approx(model.bic(X), rel=1e-12)


@pytest.mark.parametrize(
    ("apart", "precision"), [(0, "single"), pytest.param(1e9, "double", marks=pytest.mark.doubles)]
)
def test_a_files_rows_keep_their_digits_on_the_workers(client, apart, precision):
    values = X + 5e9 + apart * (np.arange(len(X)) >= 4000)[:, None]
    here, there = Named(values, "abc"), Named(chunked(values), "abc")
    model, expected = (mixture(init_params="kmeans", random_state=0).fit(rows) for rows in (there, here))
    assert precision_used(model) == precision
    assert_allclose(model.means_, expected.means_, rtol=0, atol=1e-4)
    assert model.score(there) == pytest.approx(model.score(values), rel=1e-5)
    assert_array_equal(model.score_samples(there).compute(), model.score_samples(here))


def test_a_wild_row_is_scored_on_its_worker(client):
    model, values = mixture(precision="single").fit(X), X.copy()
    values[4321, 2] = 1e30
    assert_array_equal(model.score_samples(chunked(values)).compute(), model.score_samples(values))
    assert model.score(chunked(values)) == pytest.approx(model.score_samples(values).mean(), rel=1e-6)


def test_a_search_is_the_one_of_a_single_device(client):
    search = MixtureSearch(4, 2, estimator=mixture())
    labels = search.fit_predict(chunked())
    scores = search.scores_
    assert_array_equal(labels.compute(), search.fit_predict(X))
    assert scores == pytest.approx(search.scores_, rel=1e-11)


@pytest.mark.parametrize("settings", [{}, {"n_maps": 2, "unit_distances": 1 - np.eye(12)}], ids=["plain", "two maps"])
def test_a_som_is_the_one_of_a_single_device(client, settings):
    values = X.copy()
    values[5000::7, 1] = np.nan  # in one chunk only
    model, expected = som(**settings).fit(chunked(values)), som(**settings).fit(values)
    assert_allclose(model.codebooks_, expected.codebooks_, rtol=0, atol=1e-11)
    assert_allclose(model.history_, expected.history_, rtol=1e-11)
    assert isinstance(model.labels_, da.Array)
    assert_array_equal(model.hits(chunked(values)), expected.hits(values))
    assert_array_equal(model.labels_.compute(), expected.labels_)
    assert_array_equal(model._unit_sizes, expected._unit_sizes)
    assert_array_equal(model.metacluster(5, model.labels_).compute(), expected.metacluster(5, expected.labels_))


def test_a_som_outlives_its_cluster_and_does_not_carry_the_rows(cluster, tmp_path):
    with distributed.Client(cluster):
        model = som().fit(chunked().persist())
    clcluster.save(model, tmp_path / "som")
    assert len(pickle.dumps(model)) < X.nbytes / 10
    for restored in (clcluster.load(tmp_path / "som"), pickle.loads(pickle.dumps(model))):
        assert not hasattr(restored, "labels_")
        assert_array_equal(restored.predict(X), som().fit_predict(X))


def test_a_dataframe_gives_its_names_and_need_not_know_its_length(client):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    model = mixture().fit(dd.from_pandas(frame, npartitions=3).query("a > -1"))
    assert_same_fit(model, mixture().fit(frame.query("a > -1")), 1e-11)
    assert list(model.feature_names_in_) == ["a", "b", "c"]
    with pytest.raises(ValueError, match="these columns do not: name"):
        mixture().fit(dd.from_pandas(frame.assign(name="x"), npartitions=3))


def test_rows_go_to_a_device_once_and_never_leave_their_worker(client):
    first, second = sorted(client.nthreads())
    halves = [client.scatter(X[:3000], [first], hash=False), client.scatter(X[3000:], [second], hash=False)]
    rows = da.concatenate([da.from_delayed(half, (3000, 3), X.dtype) for half in halves]).persist()
    rows.sum().compute()
    client.run(workers.watch_uploads)
    received = client.run(workers.bytes_received)
    mixture(max_iter=10).fit(rows)
    assert client.run(workers.watch_uploads) == {first: [3000], second: [3000]}
    assert client.run(workers.bytes_received) == received

    deadline = time.monotonic() + 60  # the workers hear of the end a moment later
    while any(client.run(workers.partitions_held).values()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert client.run(workers.partitions_held) == {first: 0, second: 0}


def test_taking_a_few_rows_again_and_again_moves_no_chunk(client):
    with open_shards(check_table(None, chunked(), fitted=False, allow_dask=True), None, "auto") as shards:
        shards.take(np.arange(len(X)))
        received = client.run(workers.bytes_received)
        for row in range(0, len(X), 150):
            assert_array_equal(shards.take(np.array([row])), X[[row]])
        assert client.run(workers.bytes_received) == received


def test_the_caller_needs_no_device(client, monkeypatch):
    expected = mixture(init_params="kmeans", random_state=0).fit(X), som().fit(X)
    monkeypatch.setattr(discovery, "_first_pid", -1)  # any use of OpenCL now fails
    with pytest.raises(DeviceError):
        som().fit(X)
    assert_same_fit(mixture(init_params="kmeans", random_state=0).fit(chunked()), expected[0], 1e-11)
    with clcluster.context("all", memory_limit="1GB") as here:
        assert here == []
        assert_array_equal(som().fit_predict(chunked()).compute(), expected[1].labels_)


def test_a_context_for_the_workers_alone_does_not_send_local_work_to_another_device(client):
    with clcluster.context("abacus"), pytest.raises(DeviceError, match="'abacus' matches no"):
        mixture().fit(X)


def devices_used(device):
    with open_shards(check_table(None, chunked(), fitted=False, allow_dask=True), device, "auto") as shards:
        return sorted(shards.each(workers.device_of))


def test_workers_on_one_host_take_different_devices(client, pocl):
    platform = pocl.split(":")[0]
    (one, memory, pid), (other, _, other_pid) = devices_used("portable")
    assert (one, other) == (f"{platform}:0", f"{platform}:1")
    assert len({pid, other_pid, os.getpid()}) == 3
    with clcluster.context(pocl, memory_limit=memory // 4 * 2):
        assert [used[:2] for used in devices_used(None)] == [(pocl, memory // 4)] * 2


def test_forced_heuristics_reach_the_workers_for_that_call_alone(client):
    def seen():
        table = check_table(None, chunked(), fitted=False, allow_dask=True)
        with open_shards(table, None, "auto") as shards:
            return set(shards.each(workers.sample_limit_of))

    with ShardHeuristics.force(max_sample_rows=7):
        assert seen() == {7}
        lazy = map_rows(workers.sample_limits_of, "limit", chunked(), portable_settings(None), (), np.dtype(np.int64))
    assert seen() == {ShardHeuristics().max_sample_rows}
    assert set(lazy.compute()) == {7}


def test_a_faster_worker_gets_more_rows(client):
    table = check_table(None, da.from_array(X, (500, 3)), fitted=False, allow_dask=True)
    try:
        for worker, factor in zip(client.nthreads(), (1, 5), strict=True):
            client.run(workers.pose_as, factor, workers=[worker])
        with open_shards(table, None, "auto") as shards:
            assert sorted(shards.each(workers.n_rows_of)) == [1000, 5000]
    finally:
        client.run(workers.pose_as, None)


def test_workers_stream_under_the_callers_memory_limit(client):
    client.run(workers.watch_uploads)
    with clcluster.context(memory_limit=400_000):
        model = mixture().fit(da.from_array(np.tile(X, (4, 1)), 6000))
    assert_same_fit(model, mixture().fit(np.tile(X, (4, 1))), 1e-11)
    assert sum(map(sum, client.run(workers.watch_uploads).values())) > 3 * 4 * len(X)


def test_faults_on_a_worker_reach_the_caller(client):
    values = X.copy()
    values[4321, 2] = np.inf
    with pytest.raises(ValueError, match="infinity, first in row 4321, column 2"):
        mixture().fit(chunked(values))
    with pytest.raises(DeviceError, match=r"On the worker tcp.*matches no OpenCL device"):
        mixture(device="abacus").fit(chunked())
    with pytest.raises(ZeroDivisionError):
        mixture().fit(chunked().map_blocks(lambda chunk: 1 // 0, meta=X[:0]))
    with pytest.raises(ValueError, match="should be a NumPy array of numbers in the shape"):
        mixture().fit(da.from_array(X, (3000, 3)).map_blocks(lambda chunk: chunk[1:], meta=X[:0]))
    unframed = set_by_hand(mixture().fit(X))
    with pytest.warns(PrecisionWarning, match="integers beyond") as caught:
        unframed.score(chunked((X * 2**25).astype(np.int64)))
    assert [warning.category for warning in caught].count(PrecisionWarning) == 1


@pytest.mark.parametrize("make", [mixture, som])
def test_a_worker_that_is_killed_in_mid_fit_changes_nothing(client, make):
    rows, results = da.from_array(X, (500, 3)), {mixture: "covariances_", som: "codebook_"}
    expected = getattr(make().fit(rows), results[make])
    before = client.run(os.getpid)
    victim = min(before)
    client.run(workers.die_in_task, "accumulate", 2, workers=[victim])
    found = getattr(make().fit(rows), results[make])
    assert victim not in client.nthreads()
    assert_allclose(found, expected, rtol=0, atol=1e-12)
