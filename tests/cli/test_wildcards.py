"""cmd and PowerShell expand no wildcards, so the command gets them as it does here."""

import json
from pathlib import Path

import pytest

from clcluster.cli.wildcards import expand
from tests.cli.samples import cells, save_fcs


def test_a_pattern_gives_its_files_in_order_and_options_are_left_alone(run):
    for name in ("b.fcs", "a.fcs"):
        save_fcs(name, cells()[1])
    assert run("gmm", "*.fcs", "-k", 3, "-o", "out").status == 0
    assert [file["path"] for file in json.loads(Path("out/run.json").read_text())["inputs"]] == ["a.fcs", "b.fcs"]
    assert "'*.fcs'" in run("gmm", "a.fcs", "--columns", "*.fcs", "-k", 3, "-o", "other").err


def test_a_pattern_without_a_match_is_named(run):
    status, _, err = run("gmm", "*.fcs", "-k", 3, "-o", "out")
    assert status == 1
    assert "*.fcs" in err


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("day[1]/?.csv", ["day[1]/a.csv"]),
        ("day[1]/*.csv", ["day[1]/a.csv", "day[1]/ab.csv"]),
        ("*/a.csv", ["day1/a.csv", "day[1]/a.csv"]),
        ("~/day1/*", ["day1/a.csv"]),
        ("-", ["-"]),
    ],
)
def test_patterns(typed, meant, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    for path in map(Path, ("day[1]/a.csv", "day[1]/ab.csv", "day[1]/._a.csv", "day1/a.csv")):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    assert [path.resolve() for path in expand([Path(typed)])] == [Path(name).resolve() for name in meant]
