"""Cache folders that are full or shared. tests/runtime has those that are damaged, emptied or cannot be made."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pytest

from clcluster import DeviceError
from clcluster.runtime import binaries, open_sessions
from tests.processes import run_python

# To a process that may write no byte, every disk is full.
FULL = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))\n"
PROBE = "from clcluster.runtime.__main__ import probe; probe(None)"


def test_a_full_disk_leaves_our_folder_as_it_was(tmp_path):
    code = "from clcluster.runtime import binaries; binaries.store('a', b'old')\n"
    code += FULL + "binaries.store('a', b'new'); binaries.store('b', b'new'); print(binaries.load('a'))"
    assert run_python(code, CLCLUSTER_CACHE_DIR=tmp_path).stdout == "b'old'\n"
    assert [path.name for path in tmp_path.iterdir()] == ["a.bin"]


def test_processes_that_race_always_find_a_whole_binary(tmp_path, monkeypatch):
    monkeypatch.setenv("CLCLUSTER_CACHE_DIR", str(tmp_path / "not yet made"))
    code = """
        from clcluster.runtime import binaries
        for _ in range(50):
            binaries.store("key", bytes([{0}]) * 100_000 * {0})
            found = binaries.load("key")
            assert found == found[:1] * 100_000 * found[0]
    """
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(run_python, map(code.format, (1, 2, 3))))
    assert [path.name for path in binaries.folder().iterdir()] == ["key.bin"]


@pytest.mark.thorough
def test_processes_that_race_through_empty_caches_all_compute(tmp_path):
    empty = {"XDG_CACHE_HOME": tmp_path, "CLCLUSTER_CACHE_DIR": None, "POCL_CACHE_DIR": None, "PYOPENCL_NO_CACHE": None}
    with ThreadPoolExecutor(4) as threads:
        assert [done.stderr for done in threads.map(lambda _: run_python(PROBE, **empty), range(4))] == [""] * 4


def test_pocls_full_cache_is_named_with_its_remedy(pocl, tmp_path):
    variables = {"CLCLUSTER_DEVICE": pocl, "POCL_CACHE_DIR": tmp_path, "CLCLUSTER_CACHE_DIR": tmp_path}
    result = run_python(FULL + PROBE, check=False, PYOPENCL_NO_CACHE=1, **variables)
    assert result.returncode == 1
    assert f"DeviceError: {tmp_path}: " in (last := result.stderr.splitlines()[-1])
    assert "set POCL_CACHE_DIR to a writable folder with room" in last


def test_pyopencls_cache_can_also_fail_as_arguments_are_declared(queue, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(cl.Kernel, "set_scalar_arg_dtypes", full)
    explained = pytest.raises(DeviceError, match=r"disk is full.*PYOPENCL_NO_CACHE=1")
    with open_sessions(None, queue) as (session,), explained:
        session.kernel("runtime/probe", np.dtype(np.float32))
