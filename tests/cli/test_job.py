"""What every command's results share: run.json, --json, --plot and --force."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import clcluster
from clcluster.cli import labelling, records
from tests.cli.samples import cells, save_csv

GROUPS, X = cells()
MODES = ("meanshift", "a.csv", "--bandwidth", 2, "-o", "out")


@pytest.fixture(autouse=True)
def _table(run):
    save_csv("a.csv", X)


def names(folder="out"):
    return {path.name for path in Path(folder).iterdir()}


@pytest.mark.parametrize(
    ("command", "pictures"),
    [
        ("gmm -k auto --max-components 4", "scatter heatmap criterion"),
        ("som --shape 2x2 --metaclusters 2", "scatter heatmap umatrix planes"),
        ("meanshift --bandwidth 2 --write-points", "scatter heatmap"),
        ("rbm --hidden 2", "filters learning"),
        ("sssim --modules", "similarity"),
    ],
)
def test_json_is_the_record_of_the_run(run, command, pictures):
    arguments = [*command.split(), "a.csv", "-o", "out", "--seed", "7", "--plot", "--json"]
    status, out, err = run(*arguments)
    assert (status, err) == (0, "Columns:    a, b, c\nLeft out:   none\n")
    record = json.loads(out, parse_constant=pytest.fail)
    assert record == json.loads(Path("out/run.json").read_text())
    assert (record["version"], record["arguments"], record["seed"]) == (clcluster.__version__, arguments, 7)
    assert record["options"]["--precision"] == "single"
    assert record["devices"][0]["name"] in [device.name for device in clcluster.devices()]
    seconds = record["seconds"]
    assert 0 < seconds["read"] + seconds["write"] < seconds["total"]
    assert {name: (Path("out") / name).stat().st_size for name in names() - {"run.json"}} == {
        name: about["bytes"] for name, about in record["files"].items()
    }
    drawn = {name for name in names() if (Path("out") / name).read_bytes().startswith(b"\x89PNG")}
    assert drawn == {f"{name}.png" for name in pictures.split()}
    assert names() - drawn - {"run.json"} <= set(records.RESULTS)


def test_predict_draws_too(run):
    run(*MODES)
    assert run("predict", "out", "a.csv", "--plot", "-o", "new").status == 0
    assert {"scatter.png", "heatmap.png"} < names("new")


def test_pictures_that_cannot_be_drawn_or_written_stop_the_run_at_once(run, monkeypatch):
    Path("out").mkdir()
    Path("out/scatter.png").write_text("mine")
    assert run(*MODES, "--plot") == (1, "", "clcluster: error: out/scatter.png exists; use --force to replace it\n")
    monkeypatch.setitem(sys.modules, "clcluster.plot", None)
    assert run(*MODES, "--plot", "--force")[:2] == (1, "")


@pytest.mark.parametrize("grouped", [False, True])
def test_confidence_is_the_probability_of_the_label(run, monkeypatch, grouped):
    monkeypatch.setattr(labelling, "_PROBABILITIES_AT_ONCE", 6 * 70)
    blurred = X + np.random.default_rng(0).normal(0, 1.5, X.shape)
    run("gmm", save_csv("b.csv", blurred), "-k", 6, *["--metaclusters", 2] * grouped, "-o", "out")
    labels, model = pd.read_csv("out/labels.csv"), clcluster.load("out/model.clcluster")
    groups = model.metacluster(2) if grouped else np.arange(6)
    expected = [
        row[groups == label].sum() for row, label in zip(model.predict_proba(blurred), labels.label, strict=True)
    ]
    assert_allclose(labels.confidence, expected, atol=1e-5)
    assert labels.confidence.min() < 0.8


def test_force_removes_what_the_last_run_wrote_and_nothing_else(run):
    run(*MODES, "--write-points")
    Path("out/notes.csv").write_text("mine")
    status, out, err = run("gmm", "a.csv", "-k", 3, "-o", "out", "--force")
    assert (status, err) == (0, "")
    assert "Removed:    centres.csv, points.csv" in out
    assert names() == {"labels.csv", "summary.csv", "model.clcluster", "run.json", "notes.csv"}


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("points.csv", lambda text: text.replace("a,b,c", "x,y,z")),
        ("run.json", lambda text: text[:100]),
        ("run.json", lambda text: text.replace('"program": "clcluster"', '"program": "another"')),
        ("run.json", lambda text: "[]"),
    ],
    ids=["edited", "damaged record", "another program's record", "no record"],
)
def test_a_file_that_may_be_the_users_stays_and_is_pointed_out(run, name, change):
    run(*MODES, "--write-points")
    (Path("out") / name).write_text(change((Path("out") / name).read_text()))
    warning = "out also holds points.csv, which this run did not write"
    assert run(*MODES, "--force")[::2] == (0, f"clcluster: warning: {warning}\n")
    assert "points.csv" in names()
    assert json.loads(Path("out/run.json").read_text())["warnings"] == [warning]


def test_a_record_cannot_reach_outside_its_folder(run):
    Path("out").mkdir()
    mine = Path("mine.csv").resolve()
    mine.write_text("mine")
    listed = dict.fromkeys(["../mine.csv", str(mine), "..", "", "a\0b"], records.fingerprint(mine))
    Path("out/run.json").write_text(json.dumps({"program": "clcluster", "files": listed}))
    assert run(*MODES, "--force")[::2] == (0, "")
    assert mine.exists()


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_runs_of_different_kinds_share_a_folder(run, force):
    assert run(*MODES, "--write-points").status == 0
    first = {name: (Path("out") / name).read_bytes() for name in names()}
    assert run("sssim", "a.csv", "-o", "out", "--format", "csv", *force)[::2] == (0, "")
    status, _, err = run("rbm", "a.csv", "--hidden", 2, "-o", "out", *force)
    assert (status, "this model is model.features.clcluster" in err) == (0, True)
    assert run("sssim", "a.csv", "-o", "out", "--force")[::2] == (0, "")
    assert {name: (Path("out") / name).read_bytes() for name in first} == first
    of_genes, of_features = {"genes.csv", "scores.npy", "run.genes.json"}, {"features.csv", "run.features.json"}
    assert names() - {*first} == {*of_genes, *of_features, "model.features.clcluster"}
