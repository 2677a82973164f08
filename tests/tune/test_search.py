"""The search, on workloads that only move a clock."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from clcluster.core.errors import BuildError
from clcluster.runtime.selection import settings
from clcluster.tune.search import Search
from clcluster.tune.workloads import Workload
from tests.tune.profiles import GPU


class Bench:
    """`cost(name, profile)` is the seconds for a unit of effort. A workload's first run under a profile builds."""

    def __init__(self, cost, answer=lambda name, profile: 1.0, host=0.0):
        self.now, self.runs = 0.0, []
        self._cost, self._answer, self._host = cost, answer, host

    def workload(self, name):
        def profile():
            return replace(GPU, **dict(settings().profile_changes))

        def work(effort):
            building = (name, profile(), effort) not in self.runs
            self.runs.append((name, profile(), effort))
            self.now += self._host + effort * self._cost(name, profile()) + 1000 * building

        return Workload(work, lambda: [np.ones(2), np.array([1, self._answer(name, profile())])])

    def search(self, seconds=1000):
        winner, trials = Search(GPU, {name: self.workload(name) for name in "ab"}, lambda: self.now).run(seconds)
        return winner, [trial.verdict for trial in trials], trials


def test_gains_add_up_and_the_winner_is_timed_again():
    def cost(name, profile):
        return 0.01 * (0.8 if profile.group_size == 64 else 1) * (0.5 if profile.scratch_scale < 0.1 else 1)

    winner, verdicts, trials = Bench(cost).search()
    assert winner == {"gpu_group_size": 64, "scratch_scale": 1 / 16}
    assert verdicts == ["no gain", "faster", "no gain", "no gain", "faster", "faster"]
    assert [trial.times["a"] for trial in trials] == pytest.approx([1, 0.8, 0.8, 0.8, 0.4, 0.4])


@pytest.mark.parametrize(("a", "b", "verdict"), [(0.98, 0.98, "no gain"), (0.5, 1.1, "slower"), (0.8, 1.03, "faster")])
def test_a_gain_must_be_clear_and_cost_no_workload_much(a, b, verdict):
    winner, verdicts, _ = Bench(lambda name, p: 0.01 * (1 if p.many_registers else {"a": a, "b": b}[name])).search()
    assert (verdicts[0], bool(winner)) == (verdict, verdict == "faster")


def test_small_losses_do_not_pile_up():
    def cost(name, profile):
        return 0.01 * {"a": 0.5, "b": 1.04}[name] ** ((not profile.many_registers) + (profile.group_size == 64))

    winner, verdicts, _ = Bench(cost).search()
    assert (winner, verdicts[:2]) == ({"many_registers": False}, ["faster", "slower"])


def test_noise_is_no_gain():
    rng = np.random.default_rng(0)
    assert [Bench(lambda *_: 0.01 * rng.lognormal(0, 0.3)).search()[0] for _ in range(20)] == [{}] * 20


def test_a_device_that_keeps_speeding_up_is_no_gain():
    runs = count()
    assert Bench(lambda *_: 0.95 ** next(runs)).search()[0] == {}


def test_a_gain_that_does_not_repeat_is_dropped():
    def cost(name, profile):
        lucky = not profile.many_registers and all(used.group_size == 128 for _, used, _ in bench.runs)
        return 0.005 if lucky else 0.01

    bench = Bench(cost)
    winner, verdicts, _ = bench.search()
    assert (winner, verdicts[0], verdicts[-1], len(verdicts)) == ({}, "faster", "no gain", 6)


@pytest.mark.parametrize(
    ("found", "verdict", "reason"),
    [
        (1.01, "differs", "of b differ"),
        (np.nan, "differs", "by nan"),
        (None, "failed", "no room"),
        (1.00001, "faster", ""),
    ],
)
def test_a_fast_candidate_must_build_and_be_right(found, verdict, reason):
    def answer(name, profile):
        if profile.many_registers or name == "a":
            return 1
        if found is None:
            raise BuildError("no room")
        return found

    winner, verdicts, trials = Bench(
        lambda _, p: 0.01 / (1 + (not p.many_registers)) / (1 + (p.group_size == 64)), answer
    ).search()
    assert (verdicts[0], "many_registers" in winner, winner["gpu_group_size"]) == (verdict, verdict == "faster", 64)
    assert reason in trials[0].reason


def test_the_budget_counts_timed_runs_and_not_builds():
    # A run takes 0.16 s, and a candidate that gains nothing has three rounds of four runs.
    assert Bench(lambda *_: 0.01).search(seconds=3)[1] == ["no gain"] * 2 + ["not tried"] * 3


@pytest.mark.parametrize(("host", "cost", "effort"), [(0, 0.001, 128), (0.1, 0.01, 64), (0, 2, 1), (0.01, 0, 256)])
def test_runs_grow_until_the_kernels_take_most_of_their_time(host, cost, effort):
    bench = Bench(lambda *_: cost, host=host)
    bench.search()
    assert bench.runs[-1][2] == effort
