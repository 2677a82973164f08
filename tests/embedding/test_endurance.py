"""Many fits in a row grow nothing, and a seed gives the same bits every time.

Growth is measured in a process of its own, where nothing else comes and goes.
"""

import gc
import json
import shutil
import subprocess

import numpy as np
import psutil
import pyopencl as cl
import pytest

import clcluster
from clcluster.runtime import Session, device_cache
from clcluster.runtime.selection import targets
from tests.embedding.jobs import ALGORITHMS, JOBS, assert_same_bits, estimator, results, rows
from tests.processes import run_python

SHORT_RUN = (40, 10)  # fits that are measured, and fits before them
MOST_GROWTH = {
    "resident bytes": 4 << 20,
    "Python objects": 300,
    "driver objects": 20,
    "threads": 0,
    "files": 0,
    "GPU bytes": 4 << 20,
}


@pytest.mark.thorough
@pytest.mark.parametrize("job", JOBS)
def test_one_seed_gives_the_same_bits_twenty_times(job):
    """Other fits come between, and leave their values in the buffers."""
    X = rows(700 if job == "sssim" else 3000)
    expected = results(job, X)
    for seed in range(20):
        fit(job, rows(100 + 50 * seed, seed=seed))
        assert_same_bits(results(job, X), expected)


def fit(job, X):
    if job in ("sssim", "estimate_bandwidth"):
        getattr(clcluster, job)(X[:700])
    else:
        estimator(job).fit(X)


def usage():
    gc.collect()
    process, cache = psutil.Process(), device_cache.cache_of(targets(None)[0])
    return {
        "resident bytes": process.memory_info().rss,
        "Python objects": len(gc.get_objects()),
        "driver objects": cache.context.reference_count,  # on PoCL, each buffer, queue, program and event holds one
        "threads": process.num_threads(),
        "files": process.num_fds(),
        "GPU bytes": gpu_bytes(cache.target.device),
    }


def gpu_bytes(device):
    """This process's, where NVIDIA's tool can tell them; in a container, those of all that it lists."""
    if device.make != "nvidia" or not shutil.which("nvidia-smi"):
        return 0
    query = ["nvidia-smi", "--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"]
    used = dict(line.split(", ") for line in subprocess.check_output(query, text=True).splitlines())
    own = used.get(str(psutil.Process().pid))
    return int(own or sum(map(int, used.values()))) << 20


def growth(job, n_fits, n_warm_up):
    """Each fit has another number of rows. Every 50th is large enough for pinned memory and the copying threads."""
    X, sizes = rows(24_000), np.random.default_rng(0).permutation(np.arange(100, 1300))

    def run(sizes):
        for number, size in enumerate(sizes):
            fit(job, X[:: len(X) // size][:size] if number % 50 else X[size:])
        fit(job, X)
        return usage()

    # A driver's pools may still be filling, so growth gets a second trial. A leak goes on.
    before = run(sizes[:n_warm_up])
    for _ in range(2):
        after = run(sizes[n_warm_up:][:n_fits])
        grown, before = {name: after[name] - before[name] for name in before}, after
        if not excessive(grown):
            break
    return grown


def excessive(grown):
    return {name for name, most in MOST_GROWTH.items() if grown[name] > most}


def excesses(job, n_fits, n_warm_up=200, prelude="pass"):
    code = f"from {__name__} import *; {prelude}; print(json.dumps(growth({job!r}, {n_fits}, {n_warm_up})))"
    grown = json.loads(run_python(code).stdout)
    print(f"{job}, {n_fits:,} fits: {grown}")
    return excessive(grown)


def test_a_few_dozen_fits_grow_nothing():
    assert not excesses("SOM", *SHORT_RUN)


@pytest.mark.thorough
@pytest.mark.parametrize("job", ALGORITHMS)
def test_a_thousand_fits_grow_nothing(job):
    assert not excesses(job, 1000)


def plant_leak():
    """Each call leaves 256 kB behind on the device."""
    end, leaked = Session.end, []

    def leaking(session):
        leaked.append(cl.Buffer(session.queue.context, cl.mem_flags.READ_WRITE, 1 << 18))
        cl.enqueue_copy(session.queue, leaked[-1], np.ones(1 << 18, np.uint8))
        end(session)

    Session.end = leaking


@pytest.mark.thorough
def test_the_short_run_finds_a_planted_leak():
    assert excesses("SOM", *SHORT_RUN, "plant_leak()") & {"resident bytes", "GPU bytes"}
