"""Threads that fit and predict at once get the bits that they would alone."""

import os
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import dask.array
import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pytest

import clcluster
from clcluster.runtime import open_sessions
from tests.embedding.jobs import (
    ALGORITHMS,
    ESTIMATORS,
    JOBS,
    assert_same_bits,
    estimator,
    fitted_values,
    predictions,
    results,
    rows,
)
from tests.processes import run_on_two_devices, run_python


def assert_as_alone(work, tasks):
    """The threads go first, so that they meet in whatever happens only once."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as threads:
            together = list(threads.map(work, tasks))
    finally:
        sys.setswitchinterval(interval)
    for found, task in zip(together, tasks, strict=True):
        assert_same_bits(found, work(task))


def test_every_algorithm_at_once():
    tasks = [(job, rows(300 + 400 * seed, seed)) for seed in range(3) for job in JOBS]
    assert_as_alone(lambda task: results(*task), tasks)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_one_model_predicts_for_many(name):
    model = estimator(name).fit(rows())
    assert_as_alone(lambda seed: predictions(model, rows(500 + 25_000 * (seed % 2), seed)), range(6))


@pytest.mark.thorough
def test_a_wider_launch_may_meet_a_running_one():
    """It aborts PoCL without the launch lock. Only a new process has run no wider one."""
    assert run_python(f"from {__name__} import predict_ever_more_rows; predict_ever_more_rows()").stderr == ""


def predict_ever_more_rows():
    X = rows(300_000)
    for name in "GaussianMixture", "SOM", "RBM":
        model = estimator(name).fit(rows())
        method = getattr(model, "predict", None) or model.transform
        assert_as_alone(lambda n_rows, method=method: [method(X[:n_rows])], range(2000, len(X), 2000))


@pytest.mark.thorough
def test_a_kernel_may_be_built_for_one_device_while_it_runs_on_another(pocl):
    """It aborts PoCL 5 unless the build waits."""
    run_on_two_devices(build_beside_a_launch, pocl)


def build_beside_a_launch(platform):
    os.environ["CLCLUSTER_CACHE_DIR"] = os.devnull  # so that each device builds its own
    dtype = np.dtype(np.float32)
    with open_sessions([f"{platform}:0", f"{platform}:1"]) as (first, second):
        kernel, out = first.kernel("runtime/fma_benchmark", dtype), first.buffer("out", 4096)
        kernel(first.queue, 1, 1, out).wait()
        running = kernel(first.queue, 1, 1 << 29, out)
        first.queue.flush()
        second.kernel("runtime/fma_benchmark", dtype)
        running.wait()


def test_gibbs_draws_anew_for_each_thread():
    model, X = estimator("RBM").fit(rows()), rows()
    with ThreadPoolExecutor(6) as threads:
        assert len(set(threads.map(lambda _: model.gibbs(X).tobytes(), range(24)))) == 24


def test_lazy_rows_may_call_the_package_as_they_are_checked():
    features = estimator("SOM").fit(rows()).transform(dask.array.from_array(rows(), (200, 3)))[:, :3]
    assert_same_bits(*(fitted_values(estimator("SOM").fit(given)) for given in (features, features.compute())))


def test_the_warning_filters_survive():
    """`catch_warnings` swaps them for the whole process, and threads that overlap in it put back the wrong ones."""
    model, X = estimator("GaussianMixture").fit(rows()), rows(10)
    before = list(warnings.filters)
    assert_as_alone(lambda _: [model.score(X, sample_weight=X[:, 0])], range(100))
    assert warnings.filters == before


@pytest.mark.thorough
def test_threads_may_be_the_first_to_name_each_estimator():
    code = """
        import clcluster
        from concurrent.futures import ThreadPoolExecutor
        list(ThreadPoolExecutor(20).map(lambda name: getattr(clcluster, name), clcluster.__all__))
    """
    assert run_python(code).stderr == ""


@pytest.mark.thorough
def test_threads_share_an_applications_queue_and_array(queue):
    array = cl_array.to_device(queue, rows())
    assert_as_alone(lambda job: results(job, array), ALGORITHMS * 2)


@pytest.mark.thorough
def test_two_devices_in_a_process_that_has_not_used_any(pocl):
    code = f"from {__name__} import use_two_devices; use_two_devices({pocl.split(':')[0]})"
    result = run_python(code, POCL_DEVICES="pthread pthread", POCL_MAX_PTHREAD_COUNT=1)
    assert result.stderr == ""


def use_two_devices(platform):
    def work(task):
        with clcluster.context(task[1]):
            return results(task[0], rows(1100))

    first, second = f"{platform}:0", f"{platform}:1"
    tasks = [(job, device) for job in ALGORITHMS for device in (first, second, [first, second], [second, first])]
    assert_as_alone(work, [(job, device) for job, device in tasks if job != "RBM" or isinstance(device, str)])
    both = cl.Context(cl.get_platforms()[platform].get_devices())
    assert_as_alone(work, [("GaussianMixture", both), ("GaussianMixture", cl.CommandQueue(both, both.devices[1]))])
