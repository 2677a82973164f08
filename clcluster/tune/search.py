"""Try the other values of each tunable field in turn, and keep those that are surely faster and answer alike."""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from statistics import geometric_mean, median
from typing import Literal

import numpy as np

from clcluster.check.comparison import relative
from clcluster.core.errors import DeviceError
from clcluster.core.progress import Report, silent
from clcluster.runtime import Profile, force_profile
from clcluster.runtime.tuning import Tuning, alternatives
from clcluster.tune.workloads import Workload

_LONG_ENOUGH, _TOO_LONG = 0.1, 1.0  # seconds, for one run
_OVERHEAD_FACTOR = 5  # a run lasts this many times the shortest, which is mostly the host's overhead
_ROUNDS, _LEAST_ROUNDS, _MOST_LOST = 9, 3, 1  # by chance alone, one candidate in 50 wins so many
_GAIN = 0.97  # the most that the workloads' geometric mean may take, as a share of the rival's time
_LOSS = 1.05  # the most that any one may take, as a share of the default's
_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Trial:
    tuning: Tuning
    verdict: Literal["faster", "no gain", "slower", "differs", "failed", "not tried"]
    times: dict[str, float] = field(default_factory=dict)
    """Each workload's, as a share of its time under the defaults."""
    reason: str = ""


class Search:
    """Times the workloads on the current device. Any tuning that it has stored is set aside."""

    def __init__(
        self, default: Profile, workloads: Mapping[str, Workload], clock: Callable[[], float] = time.perf_counter
    ) -> None:
        self._default, self._workloads, self._clock = default, workloads, clock
        self._alternatives = alternatives(default)
        self._spent = 0.0
        with self._under({}):
            self._expected = {name: workload.answers() for name, workload in workloads.items()}
            self._efforts = {name: self._calibrate(workload) for name, workload in workloads.items()}

    def run(self, seconds: float, report: Report = silent) -> tuple[Tuning, list[Trial]]:
        """The winner, and every trial. No candidate begins once timed runs have taken `seconds`.

        A winner has been picked for its good times, so a last trial measures it against the defaults afresh.
        """
        candidates = [(name, value) for name, values in self._alternatives.items() for value in values]
        best = untuned = Trial({}, "faster", dict.fromkeys(self._workloads, 1.0))
        trials: list[Trial] = []
        for name, value in candidates:
            report(f"{name}={value}", len(trials), len(candidates) + 1)
            tuning = best.tuning | {name: value}
            trials.append(self._try(tuning, best) if self._spent < seconds else Trial(tuning, "not tried"))
            best = trials[-1] if trials[-1].verdict == "faster" else best
        if best is untuned:
            return {}, trials
        report("confirming", len(trials), len(candidates) + 1)
        trials.append(self._try(best.tuning, untuned))
        return best.tuning if trials[-1].verdict == "faster" else {}, trials

    @contextmanager
    def _under(self, tuning: Tuning) -> Iterator[None]:
        defaults = {name: getattr(self._default, name) for name in self._alternatives}
        # The fits warn that they stop early.
        with force_profile(**defaults | tuning), warnings.catch_warnings(action="ignore"):
            yield

    def _time(self, workload: Workload, effort: int) -> float:
        started = self._clock()
        workload.work(effort)
        return self._clock() - started

    def _calibrate(self, workload: Workload) -> int:
        def seconds(effort: int) -> float:
            return min(self._time(workload, effort) for _ in range(2))  # the first may build kernels

        effort, taken = 1, seconds(1)
        wanted = min(max(_LONG_ENOUGH, _OVERHEAD_FACTOR * taken), _TOO_LONG)
        while taken < wanted and effort < workload.max_effort:
            effort *= 2
            taken = seconds(effort)
        return effort

    def _try(self, tuning: Tuning, rival: Trial) -> Trial:
        try:
            if difference := self._difference(tuning):
                return Trial(tuning, "differs", reason=difference)
            self._pass(tuning)  # so that every kernel is built
        except DeviceError as error:
            return Trial(tuning, "failed", reason=str(error))
        rounds, n_lost = self._race(tuning, rival.tuning)
        ratios = {name: median(one[name] for one in rounds) for name in self._workloads}
        times = {name: ratio * rival.times[name] for name, ratio in ratios.items()}
        if max(times.values()) > _LOSS:
            return Trial(tuning, "slower", times)
        is_faster = n_lost <= _MOST_LOST and geometric_mean(ratios.values()) <= _GAIN
        return Trial(tuning, "faster" if is_faster else "no gain", times)

    def _difference(self, tuning: Tuning) -> str:
        with self._under(tuning):
            for name, workload in self._workloads.items():
                error = np.max(list(map(relative, workload.answers(), self._expected[name])))
                if not error <= _TOLERANCE:  # which holds for NaN too
                    return f"The answers of {name} differ from the defaults' by {error:.1e} of their scale."
        return ""

    def _race(self, tuning: Tuning, rival: Tuning) -> tuple[list[dict[str, float]], int]:
        """Each round's times as shares of the rival's, and the number of rounds lost. The two take turns to begin."""
        rounds: list[dict[str, float]] = []
        n_lost = 0
        while len(rounds) < (_ROUNDS if n_lost <= _MOST_LOST else _LEAST_ROUNDS):
            if len(rounds) % 2:
                ours, theirs = self._pass(tuning), self._pass(rival)
            else:
                theirs, ours = self._pass(rival), self._pass(tuning)
            self._spent += sum(ours.values()) + sum(theirs.values())
            rounds.append({name: ours[name] / theirs[name] for name in ours})
            n_lost += geometric_mean(rounds[-1].values()) >= 1
        return rounds, n_lost

    def _pass(self, tuning: Tuning) -> dict[str, float]:
        with self._under(tuning):
            return {name: self._time(workload, self._efforts[name]) for name, workload in self._workloads.items()}
