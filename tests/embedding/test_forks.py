"""After a fork, a call computes or says why it cannot. tests/runtime/test_process.py has the plain cases."""

import ctypes
import faulthandler
import os
import signal
import sys
import threading

import pyopencl as cl
import pyopencl.array as cl_array
import pytest

import clcluster
from clcluster.core import warning_filters as filters
from clcluster.runtime import device_cache
from clcluster.runtime.selection import targets
from tests.embedding.jobs import ESTIMATORS, JOBS, estimator, predictions, results, rows
from tests.processes import run_python


@pytest.mark.thorough
def test_every_call_is_refused_while_another_thread_fits_and_our_locks_are_held():
    assert run_python(f"from {__name__} import fork_while_busy; fork_while_busy()").stdout == "refused all\n"


def fork_while_busy():
    X, stop, holding = rows(), threading.Event(), threading.Event()
    models = [estimator(name).fit(X) for name in ESTIMATORS]
    cache = device_cache.cache_of(targets(None)[0])
    array = cl_array.to_device(cl.CommandQueue(cache.context), X).with_queue(None)
    calls = [
        *(lambda job=job, given=given: results(job, given) for job in JOBS for given in (X, array)),
        *(lambda model=model: predictions(model, X) for model in models),
        lambda: models[0].fit(X, sample_weight=array[:, 0]),
        models[0].sample,
        clcluster.devices,
        clcluster.release_resources,
    ]

    def keep_fitting():
        while not stop.is_set():
            estimator("GaussianMixture").fit(rows(100_000))

    busy = threading.Thread(target=keep_fitting)
    busy.start()
    stop.wait(0.5)

    def hold_locks():
        with filters._lock, device_cache._lock, cache.programs._lock:
            holding.set()
            stop.wait()

    threading.Thread(target=hold_locks).start()
    holding.wait()
    if (child := os.fork()) == 0:
        faulthandler.enable()
        signal.alarm(120)
        for call in calls:
            with pytest.raises(clcluster.DeviceError, match="forked"):
                call()
        print("refused all", flush=True)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(array))  # the application's own affair
        libc = ctypes.CDLL(None)  # Mesa's exit handler crashes in any forked process, so leave before the drivers' run
        libc["__cxa_atexit"](libc._exit, None, None)
        sys.exit()  # which frees what else was inherited
    stop.set()
    busy.join()
    assert (status := os.waitpid(child, 0)[1]) == 0, status
    assert len(models[0].predict(X)) == len(X)


def test_a_fork_after_the_applications_own_use_of_opencl_is_refused(pocl):
    """The package is first imported in the child. PoCL's threads do not survive a fork, as some drivers' do."""
    code = """
        import os, signal, pyopencl as cl
        for platform in cl.get_platforms():
            platform.get_devices()
        if os.fork() == 0:
            signal.alarm(300)
            from clcluster import DeviceError
            from clcluster.runtime import __main__
            from clcluster.runtime.heuristics import RuntimeHeuristics
            try:
                with RuntimeHeuristics.force(fork_timeout_seconds=0.5):
                    __main__.probe(None)
            except DeviceError as error:
                print(error, flush=True)
            os._exit(0)
        os.wait()
    """
    done = run_python(code, CLCLUSTER_DEVICE=pocl, PYTHONFAULTHANDLER=1)
    assert "get_context('spawn')" in done.stdout, done.stderr


def test_a_fork_while_another_thread_loads_the_package_is_refused():
    code = """
        import os, signal, threading, clcluster
        begun = threading.Event()
        clcluster.import_module = lambda name: (begun.set(), threading.Event().wait())
        threading.Thread(target=lambda: clcluster.SOM, daemon=True).start()
        begun.wait()
        if os.fork() == 0:
            signal.alarm(60)
            clcluster.SOM
        os.wait()
    """
    assert "DeviceError: This process was forked while another thread" in run_python(code).stderr
