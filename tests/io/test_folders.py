"""Writers that meet in one folder, and writers that are killed."""

import errno
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from clcluster.io.folders import Destination
from tests.processes import anywhere

NAMES = ("labels.csv", "summary.csv", "run.json")


def saying(text, names=NAMES):
    return dict.fromkeys(names, lambda file: file.write(text.encode()))


def content(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("force", [False, True])
def test_of_runs_that_began_together_one_writes_and_the_others_are_refused(tmp_path, force):
    together = threading.Barrier(6)

    def run(text):
        destination = Destination(tmp_path, force)
        together.wait()
        try:
            destination.write(saying(text))
        except ValueError as error:
            return str(error)
        return text

    with ThreadPoolExecutor(6) as threads:
        outcomes = list(threads.map(run, "abcdef"))
    (winner,) = (outcome for outcome in outcomes if "written by another run meanwhile" not in outcome)
    assert content(tmp_path) == dict.fromkeys(NAMES, winner)


def test_writers_of_different_files_do_not_clear_each_others_drafts(tmp_path):
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda n: Destination(tmp_path / "new").write(saying("x", [str(n)])), range(40)))
    assert content(tmp_path / "new") == dict.fromkeys(map(str, range(40)), "x")


KILLED = """
import os, signal, sys
from pathlib import Path
from clcluster.io.folders import Destination

steps, rename = iter(range(100)), Path.replace
def step():
    if next(steps) == int(sys.argv[2]):
        os.kill(os.getpid(), signal.SIGKILL)
Path.replace = lambda source, target: (step(), rename(source, target))
files = dict.fromkeys(["labels.csv", "added.csv", "run.json"], lambda file: (file.write(b"new"), step()))
Destination(Path(sys.argv[1]), force=True).write(files, remove=["summary.csv"])
"""


@pytest.mark.parametrize("step", [1, 4, 6, 7, 8])
def test_the_next_run_undoes_the_work_of_one_that_was_killed(tmp_path, step):
    Destination(tmp_path).write(saying("old"))
    killed = subprocess.run([sys.executable, "-c", KILLED, tmp_path, str(step)], env=anywhere())
    assert killed.returncode == -signal.SIGKILL
    assert any(path.name.startswith(".") for path in tmp_path.iterdir())
    Destination(tmp_path)
    assert content(tmp_path) == dict.fromkeys(NAMES, "old")


def test_a_file_that_was_saved_after_the_kill_stays(tmp_path):
    Destination(tmp_path).write(saying("old"))
    subprocess.run([sys.executable, "-c", KILLED, tmp_path, "8"], env=anywhere())
    (tmp_path / "labels.csv").write_text("my own")
    Destination(tmp_path)
    assert content(tmp_path) == {**dict.fromkeys(NAMES, "old"), "labels.csv": "my own"}


def test_a_file_system_without_locks_is_written_to_and_keeps_others_drafts(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr("fcntl.flock", refuse)
    (tmp_path / ".clcluster-1.part").write_text("in use")
    Destination(tmp_path).write(saying("new"))
    assert content(tmp_path) == {".clcluster-1.part": "in use", **dict.fromkeys(NAMES, "new")}
