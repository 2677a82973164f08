"""How fast devices are beside each other, and how work is divided among them."""

import hashlib
import math
import time
from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from clcluster.runtime import binaries
from clcluster.runtime.profile import ceil_div
from clcluster.runtime.session import Session

_LONG_ENOUGH = 0.01  # seconds
_TRIES = 5
_STEPS_PER_DOUBLING = 4  # so coarse that a second measurement tends to give the same shares
# Beside a GPU, a CPU reaches about half of what its arithmetic promises, and it also has that GPU to feed.
_CPU_WORTH = 1 / 3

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
    """Measured once and kept beside the kernels, since other shares would round a sum differently."""
    key = hashlib.sha256(f"speed of {model_of(session)} in {dtype}".encode()).hexdigest()
    if key not in _known:
        if (stored := binaries.load(key)) is None:
            stored = b"%d" % round(_STEPS_PER_DOUBLING * math.log2(measure(session, dtype)))
            binaries.store(key, stored)
        _known[key] = 2 ** (int(stored) / _STEPS_PER_DOUBLING)
    return _known[key] * (1 if session.profile.gpu else _CPU_WORTH)


def measure(session: Session, dtype: np.dtype[np.floating]) -> float:
    """Rows' turns of kernels_cl/runtime/exercise.cl in a second."""
    kernel, n_groups = session.kernel("runtime/exercise", dtype), 16 * session.profile.compute_units
    n_rows = n_groups * kernel.group_size * session.profile.vector_width(dtype)
    out = session.buffer("exercised", n_rows * dtype.itemsize)

    def seconds(n_turns: int) -> float:
        started = time.perf_counter()
        kernel(session.queue, n_groups, n_turns, out).wait()
        return time.perf_counter() - started

    n_turns = 1
    seconds(n_turns)  # some drivers compile at the first launch
    while min(seconds(n_turns), seconds(n_turns)) < _LONG_ENOUGH:
        n_turns *= 4
    best = min(seconds(n_turns) for _ in range(_TRIES))
    session.release("exercised")
    return n_rows * n_turns / best


def divide(n: int, speeds: Sequence[float], multiple: int = 1) -> list[range]:
    """Runs that cover `n` things, begin at multiples, and are as long as the speeds are high. Some may be empty."""
    n_units = ceil_div(n, multiple)
    counts = [int(n_units * speed / sum(speeds)) for speed in speeds]
    while sum(counts) < n_units:
        counts[soonest(counts, 1, speeds)] += 1
    ends = [min(n, multiple * end) for end in accumulate(counts, initial=0)]
    return [range(start, stop) for start, stop in pairwise(ends)]


def soonest(loads: Sequence[float], more: float, speeds: Sequence[float]) -> int:
    """Which would finish first, if it were given `more` beside its load."""
    return min(range(len(speeds)), key=lambda number: (loads[number] + more) / speeds[number])
