"""Time contenders on one workload, and print them side by side."""

import os
import platform
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from statistics import median


@dataclass
class Contender:
    name: str
    fit: Callable
    """Takes a number of iterations. Runs from a NumPy array to a dict of NumPy arrays."""
    device_bytes: Callable = lambda: 0
    """The most device memory that the latest `fit` held."""
    iteration_seconds: Callable | None = None
    """For a peer that times its own iterations."""
    max_repeats: int = 1000
    max_iter: int = 1000
    """For a peer too slow to run the workload's iterations. Only its iteration is then compared."""
    variant: bool = False
    """Whether it is clcluster again, with other settings."""


def describe_machine(device):
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scikit-learn", "pyopencl"))
    return f"{device}, driver {device.driver}\n{os.cpu_count()} {platform.machine()} cores; {packages}"


def seconds(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def typical_seconds(work, *arguments, budget=1.0):
    """The median of as many runs as fit the budget, and at most 21. A first call, if quick, is not one of them."""
    times = [seconds(work, *arguments)]
    while len(times) <= 21 and sum(times) < budget:
        times.append(seconds(work, *arguments))
    return median(times[1:] or times)


def installed(package):
    if not (found := find_spec(package)):
        print(f"{package} is not installed, so it is left out.")
    return bool(found)


def label_difference(answer, ours):
    """The share of the rows that have another label."""
    return (answer["labels"] != ours["labels"]).mean()


def measure(contender, n_iter, repeats):
    start = time.perf_counter()
    answer = contender.fit(n_iter)
    first = time.perf_counter() - start
    repeats = range(min(repeats, contender.max_repeats))
    warm = median(seconds(contender.fit, n_iter) for _ in repeats)
    if contender.iteration_seconds:
        iteration = contender.iteration_seconds()
    elif not n_iter:
        iteration = 0
    else:  # the difference leaves out the transfer and the start, and keeps everything that an iteration does
        iteration = (median(seconds(contender.fit, 2 * n_iter) for _ in repeats) - warm) / n_iter
    tracemalloc.start()
    contender.fit(min(2, n_iter))
    host = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return answer, first, warm, iteration, host, contender.device_bytes()


def compare(workload, contenders, repeats):
    """Print a line for each contender, with ratios to the first. Returns whether all agree with the first."""
    print(
        f"{'':18}{'first call':>12}{'warm fit':>12}{'ratio':>8}{'iteration':>12}{'ratio':>8}"
        f"{'host MB':>9}{'device MB':>11}{'difference':>12}"
    )
    ours, agreed = None, True
    for contender in contenders:
        n_iter = min(workload.n_iter, contender.max_iter)
        answer, first, warm, iteration, host, device = measure(contender, n_iter, repeats)
        ours = ours or (answer, warm, iteration)
        difference = workload.difference(answer, ours[0])  # None where the peer computes something else
        agrees = difference is None or difference <= workload.tolerance
        agreed &= agrees
        whole = f"{first * 1e3:9.0f} ms{warm * 1e3:9.1f} ms{warm / ours[1]:7.1f}x" if n_iter == workload.n_iter else ""
        each = f"{iteration * 1e3:9.2f} ms{iteration / ours[2]:7.2f}x" if n_iter else ""
        print(
            f"{contender.name:18}{whole:32}{each:20}"
            f"{host / 1e6:9.0f}{device / 1e6:11.0f}{'' if difference is None else f'{difference:12.1e}'}"
            f"{'' if agrees else '  DISAGREES'}",
            flush=True,
        )
    return agreed
