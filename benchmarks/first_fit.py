"""The seconds that a new process's first fit adds to a later one: `python -m benchmarks.first_fit --help`.

Each case runs in a process with empty caches, and then in others on the caches that it leaves. Imports are not timed.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import clcluster
from benchmarks.harness import seconds
from clcluster.runtime import select
from clcluster.runtime.device_cache import cache_of
from clcluster.runtime.selection import targets

ALGORITHMS = ("full", "diag", "som", "meanshift", "rbm", "sssim")
_CACHES = ("CLCLUSTER_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH", "XDG_CACHE_HOME")


def job(algorithm, n_features, precision, gpu):
    """A fit with few iterations, yet enough rows for the kernels of a large one."""
    rng, n_rows = np.random.default_rng(0), 50_000 if gpu else 10_000
    X = rng.normal(0, 3, (16, n_features))[np.arange(n_rows) % 16] + rng.normal(size=(n_rows, n_features))
    X = X.astype(np.float32 if precision == "single" else np.float64)
    if algorithm == "sssim":
        sssim = clcluster.sssim
        return lambda: sssim(X[: 2000 if gpu else 200], precision=precision)
    if algorithm == "som":
        model = clcluster.SOM((12, 12), radius=(6, 0.5), n_epochs=2, random_state=0)
    elif algorithm == "meanshift":
        model, X = clcluster.MeanShift(bandwidth=1.5 * n_features**0.5, max_iter=5), X[: n_rows // 2]
    elif algorithm == "rbm":
        model, X = clcluster.RBM(64, n_iter=1, random_state=0), (X > 0).astype(X.dtype)
    else:
        k, X = (2, X[: n_rows // 4]) if algorithm == "full" and n_features > 128 else (16, X)
        model = clcluster.GaussianMixture(k, covariance_type=algorithm, max_iter=4, tol=0, random_state=0)
    return lambda: model.set_params(precision=precision).fit(X)


def clocks():
    return np.array([time.perf_counter(), sum(os.times()[:4])])


def added_here(*case):
    """The wall time and the CPU time, with that of child processes, by which the first fit exceeds the second.

    Then the wall time of the checks at first use alone, from a third fit that has its kernels but no verdicts.
    """
    warnings.simplefilter("ignore")
    fit = job(*case)
    start, _, between, _, end = clocks(), fit(), clocks(), fit(), clocks()
    cache_of(targets(None)[0]).verdicts.clear()
    with tempfile.TemporaryDirectory() as os.environ["CLCLUSTER_CACHE_DIR"]:
        checks = seconds(fit) - (end - between)[0]
    return [*((between - start) - (end - between)), checks]


def added_in_turn(case, device, n_processes):
    code = f"from benchmarks.first_fit import *; print(json.dumps(added_here(*{case})))"
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {name: os.path.join(folder, name) for name in _CACHES}
        environment |= {"CLCLUSTER_DEVICE": device, "OPENBLAS_NUM_THREADS": "1"}  # its threads make times erratic
        for number in range(n_processes):
            done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
            if done.returncode:
                yield f"  failed: {done.stderr.strip()[-300:]}"
                return
            wall, cpu, checks = json.loads(done.stdout)
            yield f"{checks:9.2f}" * (number == 0) + f"{wall:9.2f} ({cpu:5.2f})"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.first_fit", description=__doc__)
    parser.add_argument("algorithms", nargs="*", help=f"any of {', '.join(ALGORITHMS)}; the first two are mixtures")
    parser.add_argument("--device")
    parser.add_argument("--jobs", type=int, default=1, help="cases that run side by side")
    parser.add_argument("--features", type=lambda text: map(int, text.split(",")), default=(8, 128), help="as 2,40")
    parser.add_argument("--precision", choices=("single", "double"), help="by default, both")
    parser.add_argument("--warm", type=int, default=2, help="processes that follow the first")
    options = parser.parse_args()
    if unknown := set(options.algorithms) - set(ALGORITHMS):
        parser.error(f"no such algorithm: {', '.join(unknown)}")
    (device, *_) = select(options.device)
    precisions = [options.precision] if options.precision else ["single", "double"][: 1 + device.fp64]
    cases = list(itertools.product(options.algorithms or ALGORITHMS, options.features, precisions))

    def row(case):
        cells = added_in_turn((*case, device.kind == "gpu"), device.id, 1 + options.warm)
        return "{:10}{:9} {:9}".format(*case) + "".join(cells)

    print(f"{device}, driver {device.driver}: first fit minus second, in seconds of wall time (and of CPU time)")
    print(f"{'':10}{'features':>9} {'precision':9}{'checks':>9}{'cold':>9}" + f"{'warm':>17}" * options.warm)
    with ThreadPoolExecutor(options.jobs) as threads:
        for line in threads.map(row, cases):
            print(line, flush=True)


if __name__ == "__main__":
    main()
