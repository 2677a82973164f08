"""Kernels that other processes build ahead."""

import sys
import threading
from dataclasses import replace

import numpy as np
import pytest

from clcluster import GaussianMixture
from clcluster.runtime import builders, open_sessions
from clcluster.runtime.heuristics import RuntimeHeuristics
from clcluster.runtime.programs import Programs
from tests.fits import FIXED_ITERATIONS

X = np.random.default_rng(0).normal(size=(300, 2)).astype(np.float32)


def fit():
    return GaussianMixture(2, init_params="spaced", max_iter=2, tol=0).fit(X).covariances_


def wait_for_builders():
    for thread in threading.enumerate():
        if thread.name == "clcluster-builder":
            thread.join()


@pytest.fixture
def built_here(tmp_path, monkeypatch, force):
    """With an empty cache: the kernels that this process builds, once the builders have done all that they can."""
    entries, build, submit = [], Programs._build, builders.Builders.submit
    monkeypatch.setenv("CLCLUSTER_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("clcluster.runtime.device_cache._own_caches", {})
    monkeypatch.setattr(Programs, "_build", lambda *given: entries.append(given[-2]) or build(*given))
    monkeypatch.setattr(builders.Builders, "submit", lambda *given: submit(*given) or wait_for_builders())
    force(RuntimeHeuristics, n_builders=2, builder_idle_seconds=0)
    return entries


@FIXED_ITERATIONS
@pytest.mark.thorough
@pytest.mark.optimised
def test_a_first_fit_finds_its_iteration_built(built_here, monkeypatch):
    first = fit()
    assert "moments" in built_here
    assert not [entry for entry in built_here if entry.startswith(("e_step", "scatter", "m_step"))]
    monkeypatch.setattr("clcluster.runtime.device_cache._own_caches", {})
    monkeypatch.setattr(builders.Builders, "submit", pytest.fail)  # a later process rehearses nothing
    np.testing.assert_array_equal(fit(), first)


@FIXED_ITERATIONS
@pytest.mark.thorough
@pytest.mark.parametrize("program", ["/no/such/python", "false"])
def test_builders_that_fail_only_cost_time(program, built_here, monkeypatch):
    monkeypatch.setattr(sys, "executable", program)
    assert np.isfinite(fit()).all()
    assert "m_step" in built_here


def test_builders_need_a_gpu_with_room_and_spare_cores(monkeypatch):
    with open_sessions(None) as (session, *_):
        device, profile = session.device, session.profile

    def count(kind, gigabytes, n_cores):
        monkeypatch.setattr("os.sched_getaffinity", lambda _: range(n_cores), raising=False)
        return builders.count_builders(replace(device, kind=kind), replace(profile, memory=gigabytes << 30))

    assert [count("gpu", 80, 64), count("gpu", 8, 64), count("gpu", 80, 4)] == [6, 2, 2]
    assert [count("cpu", 80, 64), count("gpu", 2, 64), count("gpu", 80, 1)] == [0, 0, 0]
    monkeypatch.setenv("CLCLUSTER_HELPERS", "0")
    assert count("gpu", 80, 64) == 0
