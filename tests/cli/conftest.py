import csv
from typing import NamedTuple

import pytest

from clcluster.cli import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture
def result(tmp_path):
    """Reads a file that the command wrote, as a dict of columns of text."""

    def result(name="out/labels.csv"):
        with (tmp_path / name).open(encoding="utf-8", newline="") as file:
            return {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}

    return result
