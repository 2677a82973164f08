import json
import re
from dataclasses import replace
from functools import partialmethod

import numpy as np
import pytest

from clcluster.core.errors import BuildError
from clcluster.runtime import open_sessions
from clcluster.runtime.tuning import folder
from clcluster.tune.search import Search
from clcluster.tune.workloads import WORKLOADS, Workload
from tests.processes import run_python
from tests.tune.profiles import profile_in_use

pytestmark = pytest.mark.usefixtures("tuning_file")


@pytest.fixture
def costs(untuned, monkeypatch):
    """Every workload only moves a clock, by the cost of its session's scratch. Other registers do not build."""
    costs, now = {0.25: 0.1}, [0.0]

    def work(effort):
        with open_sessions(None) as (session,):
            if session.profile.many_registers != untuned.many_registers:
                raise BuildError("The kernel 'x' did not build.\nA long log.")
            cost = costs.get(session.profile.scratch_scale, 0.2)
        if cost is KeyboardInterrupt:
            raise cost
        now[0] += effort * cost

    for name in WORKLOADS:
        monkeypatch.setitem(WORKLOADS, name, lambda _: Workload(work, lambda: [np.ones(1)]))
    monkeypatch.setattr(Search, "__init__", partialmethod(Search.__init__, clock=lambda: now[0]))
    return costs


def test_the_winner_is_stored_shown_and_forgotten(run, costs, tuning_file, untuned):
    status, out, err = run("tune", "--seconds", 1000)
    assert (status, err) == (0, "")
    for line in (
        r"candidate +verdict +gmm +som +meanshift +rbm +sssim",
        r"many_registers=\w+ +failed( +-){5}",
        r"scratch_scale=0.25 +faster( +0.50){5}",
        r"the best, timed again +faster( +0.50){5}",
        r"Rejected: +many_registers=\w+: The kernel 'x' did not build.",
        rf"Stored: +scratch_scale=0.25, in {re.escape(str(tuning_file.path))}",
    ):
        assert re.search(f"^{line}$", out, re.M), out
    with open_sessions(None) as (session,):
        assert session.profile == replace(untuned, scratch_scale=0.25)
    assert f"scratch_scale=0.25, in {tuning_file.path}" in run("tune", "--show").out
    assert json.loads(run("tune", "--forget", "--json").out)["devices"][0]["removed"] == [str(tuning_file.path)]
    assert json.loads(run("tune", "--show", "--json").out)["devices"][0]["tuning"] is None
    assert "nothing was stored" in run("tune", "--forget").out
    assert profile_in_use() == untuned


def test_a_second_search_starts_from_the_defaults_and_may_restore_them(run, costs, tuning_file):
    tuning_file.store({"scratch_scale": 0.25})
    costs[0.25] = 0.4
    (report,) = json.loads(run("tune", "--seconds", 1000, "--json").out)["devices"]
    assert {
        "tuning": {"scratch_scale": 0.25},
        "verdict": "slower",
        "times": dict.fromkeys(WORKLOADS, pytest.approx(2)),
        "reason": "",
    } in report["trials"]
    assert report["tuning"] == tuning_file.load() == {}


def test_running_out_of_time_is_said(run, costs):
    assert re.search(r"not tried.*a larger --seconds", run("tune", "--seconds", 1).out, re.S)


def test_an_interrupt_leaves_the_earlier_tuning(run, costs, tuning_file, untuned):
    earlier = {"many_registers": not untuned.many_registers}
    tuning_file.store(earlier)
    costs[1 / 16] = costs[4] = KeyboardInterrupt  # the last candidate, after one that wins
    assert run("tune", "--seconds", 1000).status == 130
    assert (tuning_file.load(), list(folder().iterdir())) == (earlier, [tuning_file.path])


def test_a_folder_that_cannot_be_written_is_an_error_before_the_search(run, monkeypatch):
    monkeypatch.setattr("clcluster.tune.search.Search", None)
    folder().write_text("a file is in the way")
    status, out, err = run("tune")
    assert (status, out) == (1, "")
    assert re.fullmatch(f"clcluster: error: .*{re.escape(str(folder()))}: .*Set CLCLUSTER_TUNING_DIR.*\n", err)


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("--show --forget", 2, "only one"),
        ("--seconds 0", 2, "positive"),
        ("--device voodoo", 1, "Present"),
    ],
)
def test_mistakes(run, arguments, status, said):
    outcome = run("tune", *arguments.split())
    assert (outcome.status, outcome.out, folder().exists()) == (status, "", False)
    assert said in outcome.err


@pytest.mark.thorough
def test_a_real_search_and_a_later_process(run, tuning_file, untuned, monkeypatch):
    names = WORKLOADS if untuned.gpu else ["sssim"]  # PoCL takes a minute to build the kernels of all five, twice
    brief = {name: lambda profile, name=name: WORKLOADS[name](profile)._replace(max_effort=1) for name in names}
    monkeypatch.setattr("clcluster.tune.workloads.WORKLOADS", brief)
    status, out, err = run("tune", "--seconds", 0.1, "--json")
    (report,) = json.loads(out)["devices"]
    first = report["trials"][0]
    assert (status, err, first["tuning"], first["reason"]) == (
        0,
        "",
        {"many_registers": not untuned.many_registers},
        "",
    )
    assert first["times"]["sssim"] > 0
    assert tuning_file.load() == report["tuning"]

    tuning_file.store(first["tuning"])
    code = "from clcluster.runtime import open_sessions\nwith open_sessions(None) as (one,): print(one.profile)"
    assert run_python(code).stdout == f"{replace(untuned, **first['tuning'])}\n"
