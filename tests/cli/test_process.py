"""The command as a process: real signals, closed pipes and full disks."""

import errno
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import numpy as np
import pytest

from tests.cli.samples import cells, save_csv
from tests.processes import anywhere, run_python

_, X = cells()
PATIENCE = 300  # ends a hang


@contextmanager
def started(arguments, stdout=subprocess.PIPE, **variables):
    def prepare():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it

    pipes = {"stdin": subprocess.PIPE, "stdout": stdout, "stderr": subprocess.PIPE}
    environment = anywhere() | variables
    command = [sys.executable, "-m", "clcluster", *arguments.split()]
    with subprocess.Popen(command, **pipes, text=True, env=environment, preexec_fn=prepare) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, process):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def assert_stops(process):
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=2) == -signal.SIGINT
    assert process.stderr.read() == ""


def contents(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_ctrl_c_while_reading(run):
    with started("gmm - -k 3 -o out") as process:
        process.stdin.write("1,2,3\n" * 100_000)  # more than a pipe holds, so this returns once reading has begun
        process.stdin.flush()
        assert_stops(process)
    assert not Path("out").exists()


@pytest.mark.thorough
def test_ctrl_c_while_a_kernel_is_built(run, tmp_path, pocl):
    cache = tmp_path / "cache"
    cache.mkdir()
    caches = dict.fromkeys(("POCL_CACHE_DIR", "CLCLUSTER_CACHE_DIR"), str(cache))
    with started(f"gmm {save_csv('a.csv', X)} -k 3 -o out --device {pocl}", **caches) as process:
        wait_until(lambda: any(cache.glob("*.bin")), process)  # the first of a dozen
        time.sleep(0.2)
        assert_stops(process)
    assert not Path("out").exists()


@pytest.mark.thorough
def test_ctrl_c_while_fitting(run):
    run("gmm", save_csv("a.csv", X), "-k", 3, "-o", "out")  # which builds the kernels
    before = contents()
    with started("gmm a.csv -k 3 --tol 0 --max-iter 100000000 -o out --force") as process:
        assert any(line.startswith("Device:") for line in process.stdout)
        time.sleep(2)
        assert_stops(process)
    assert contents() == before


@pytest.mark.thorough
def test_ctrl_c_while_writing(run):
    run("sssim", save_csv("a.csv", X), "-o", "out")
    before = contents()
    save_csv("b.csv", np.random.default_rng(0).normal(size=(6000, 3)))  # whose scores are 324 MB of text
    with started("sssim b.csv --format csv -o out --force") as process:
        wait_until(lambda: any(path.stat().st_size for path in Path("out").glob("*.part")), process)
        assert_stops(process)
    assert contents() == before


def test_termination_also_waits_for_the_cleaning():
    code = """
        import signal
        from clcluster.cli.signals import cleaning_up_first

        with cleaning_up_first():
            try:
                signal.raise_signal(signal.SIGTERM)
                print("went on", flush=True)
            finally:
                signal.raise_signal(signal.SIGTERM)
                print("cleaned", flush=True)
    """
    done = run_python(code, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (-signal.SIGTERM, "cleaned\n", "")


def test_a_closed_pipe_costs_no_result(run, result):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe, redirect_stdout(pipe):
        outcome = run("gmm", save_csv("a.csv", X), "-k", 3, "-o", "out")
    assert outcome == (1, "", "clcluster: error: standard output: Broken pipe; the work itself was completed\n")
    assert len(result()["label"]) == 200


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_standard_output_on_a_full_disk():
    with open("/dev/full", "w") as full, started("--help", stdout=full) as process:
        assert process.wait(PATIENCE) == 1
        (line,) = process.stderr
    assert line.startswith("clcluster: error: standard output: No space left on device")


def test_a_result_on_a_full_disk_is_named_and_leaves_nothing(run, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    outcome = run("gmm", save_csv("a.csv", X), "-k", 3, "-o", "new/out")
    assert outcome[::2] == (1, "clcluster: error: new/out/labels.csv: No space left on device\n")
    assert not Path("new").exists()


@pytest.mark.skipif(os.geteuid() == 0, reason="root may read any file")
def test_an_unreadable_file(run):
    Path(save_csv("a.csv", X)).chmod(0)
    assert run("gmm", "a.csv", "-k", 3, "-o", "out") == (1, "", "clcluster: error: a.csv: Permission denied\n")
