"""The relative speeds of devices, and how work is divided among them."""

import hashlib
import math
import time
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from clcluster.runtime import binaries
from clcluster.runtime.heuristics import RuntimeHeuristics
from clcluster.runtime.profile import ceil_div
from clcluster.runtime.session import Session

_LONG_ENOUGH = 0.01  # seconds
_TRIES = 5
_STEPS_PER_DOUBLING = 4  # so coarse that a second measurement tends to give the same split

_known: dict[str, float] = {}


def model_of(session: Session) -> str:
    """Equal for devices that are as fast as each other."""
    device = session.device
    return repr((device.name, device.platform, device.driver, session.profile.kind, session.profile.compute_units))


def relative_speeds(sessions: Sequence[Session], dtype: np.dtype[np.floating]) -> list[float]:
    """Devices of one model are not measured."""
    if len(set(map(model_of, sessions))) == 1:
        return [1.0] * len(sessions)
    return [speed_of(session, dtype) for session in sessions]


def speed_of(session: Session, dtype: np.dtype[np.floating]) -> float:
    """Measured once and kept on disk, because another split of the rows would round the sums differently."""
    key = hashlib.sha256(f"speed of {model_of(session)} in {dtype}".encode()).hexdigest()
    if key not in _known:
        if (stored := binaries.load(key)) is None:
            stored = b"%d" % round(_STEPS_PER_DOUBLING * math.log2(measure(session, dtype)))
            binaries.store(key, stored)
        _known[key] = 2 ** (int(stored) / _STEPS_PER_DOUBLING)
    return _known[key] * (1 if session.profile.gpu else RuntimeHeuristics.current().cpu_speed_factor)


def measure(session: Session, dtype: np.dtype[np.floating]) -> float:
    """The throughput of kernels_cl/runtime/fma_benchmark.cl, in rows times steps a second."""
    kernel, n_groups = session.kernel("runtime/fma_benchmark", dtype), 16 * session.profile.compute_units
    n_rows = n_groups * kernel.group_size * session.profile.vector_width(dtype)
    out = session.buffer("benchmark", n_rows * dtype.itemsize)

    def seconds(n_steps: int) -> float:
        started = time.perf_counter()
        kernel(session.queue, n_groups, n_steps, out).wait()
        return time.perf_counter() - started

    n_steps = 1
    seconds(n_steps)  # some drivers compile at the first launch
    while min(seconds(n_steps), seconds(n_steps)) < _LONG_ENOUGH:
        n_steps *= 4
    best = min(seconds(n_steps) for _ in range(_TRIES))
    session.release("benchmark")
    return n_rows * n_steps / best


def divide(n: int, speeds: Sequence[float], multiple: int = 1) -> list[range]:
    """Split range(n) in proportion to the speeds, at multiples of `multiple`. Some ranges may be empty."""
    n_units = ceil_div(n, multiple)
    counts = [int(n_units * speed / sum(speeds)) for speed in speeds]
    while sum(counts) < n_units:
        counts[soonest(counts, 1, speeds)] += 1
    ends = [min(n, multiple * end) for end in accumulate(counts, initial=0)]
    return [range(start, stop) for start, stop in pairwise(ends)]


def soonest(loads: Sequence[float], more: float, speeds: Sequence[float]) -> int:
    """Which would finish first, if it were given `more` beside its load."""
    return min(range(len(speeds)), key=lambda number: (loads[number] + more) / speeds[number])
