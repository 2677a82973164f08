"""What every command's results share: run.json, --json, --plot and --force."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import clcluster
from clcluster.cli import earlier_run
from tests.cli.samples import cells, save_csv, save_fcs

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
        ("som --shape 2x2 --metaclusters 2", "scatter heatmap umatrix planes tree"),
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
    assert (record["options"]["--precision"], record["precision"]) == ("auto", "single")
    assert record["devices"][0]["name"] in [device.name for device in clcluster.devices()]
    seconds = record["seconds"]
    assert min(seconds[phase] for phase in ("start", "read", "plot", "write", "other")) >= 0
    assert sum(seconds.values()) == pytest.approx(2 * seconds["total"], abs=1e-3)
    assert {name: (Path("out") / name).stat().st_size for name in names() - {"run.json"}} == {
        name: about["bytes"] for name, about in record["files"].items()
    }
    drawn = {name for name in names() if (Path("out") / name).read_bytes().startswith(b"\x89PNG")}
    assert drawn == {f"{name}.png" for name in pictures.split()}
    assert names() - drawn - {"run.json"} <= set(earlier_run.RESULTS)


def test_predict_draws_too(run):
    run(*MODES)
    assert run("predict", "out", "a.csv", "--plot", "-o", "new").status == 0
    assert {"scatter.png", "heatmap.png"} < names("new")


def test_pictures_that_cannot_be_drawn_or_written_stop_the_run_at_once(run, monkeypatch):
    Path("out").mkdir()
    Path("out/scatter.png").write_text("mine")
    assert run(*MODES, "--plot") == (1, "", "clcluster: error: out/scatter.png exists; use --force to replace it\n")
    monkeypatch.setitem(sys.modules, "clcluster.plot.png", None)
    assert run(*MODES, "--plot", "--force")[:2] == (1, "")


@pytest.mark.parametrize("grouped", [False, True])
def test_confidence_is_the_probability_of_the_label(run, grouped):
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
    listed = dict.fromkeys(["labels.csv", "../mine.csv", str(mine), "..", "", "a\0b"], earlier_run.fingerprint(mine))
    Path("out/run.json").write_text(json.dumps({"program": "clcluster", "files": listed}))
    assert run(*MODES, "--force")[::2] == (0, "")
    assert mine.exists()


@pytest.mark.parametrize("force", [[], ["--force"]])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("gmm a.csv -k 2", "rbm a.csv --hidden 2"),
        ("gmm a.csv -k 2", "sssim a.csv --modules"),
        ("rbm a.csv --hidden 2", "gmm out/features.csv -k 2"),
    ],
)
def test_a_run_of_another_kind_needs_another_folder(run, first, second, force):
    assert run(*first.split(), "-o", "out").status == 0
    before = {name: (Path("out") / name).read_bytes() for name in names()}
    error = "clcluster: error: out holds the results of another kind of run; choose another output folder\n"
    assert run(*second.split(), "-o", "out", *force) == (1, "", error)
    assert {name: (Path("out") / name).read_bytes() for name in names()} == before


def test_force_keeps_another_model_and_says_what_it_removes_even_if_quiet(run):
    run(*MODES)
    run("gmm", "a.csv", "-k", 3, "-o", "other")
    model = Path("out/model.clcluster").read_bytes()
    warning = "clcluster: warning: out also holds model.clcluster, which this run did not write\n"
    for removed in ("Removed:    centres.csv, of the run before\n", ""):
        assert run("predict", "other", "a.csv", "-o", "out", "--force", "-q") == (0, "", warning + removed)
        assert Path("out/model.clcluster").read_bytes() == model


def test_a_model_stays_its_commands_after_predict_has_replaced_the_record(run):
    run(*MODES)
    model = Path("out/model.clcluster").read_bytes()
    for _ in range(2):
        assert run("predict", "out", "a.csv", "-o", "out", "--force").status == 0
    assert run("rbm", "a.csv", "--hidden", 2, "-o", "out", "--force").status == 1
    assert Path("out/model.clcluster").read_bytes() == model


def test_a_loop_keeps_every_fcs_copy(run):
    run("gmm", save_fcs("a.fcs", X), "--arcsinh", 150, "-k", 3, "-o", "fit")
    for path in ("a.fcs", save_fcs("b.fcs", X), save_fcs("c.fcs", X)):
        assert run("predict", "fit", path, "--write-fcs", "-o", "out", "--force").status == 0
    assert {f"{name}.labelled.fcs" for name in "abc"} < names()


def test_an_empty_name_is_not_the_current_folder(run):
    assert (run(*MODES[:-1], "").status, names(".")) == (2, {"a.csv"})
    assert (run(*MODES[:-1], ".").status, "labels.csv" in names(".")) == (0, True)


@pytest.mark.parametrize("option", ["a=5,a=3,1", "a=5,1 --arcsinh a=none"])
def test_a_channel_has_one_cofactor(run, option):
    status, _, err = run(*MODES, "--arcsinh", *option.split())
    assert (status, "'a' is given two cofactors" in err) == (2, True)


def test_reg_covar_is_the_variance_of_a_flat_column(run):
    save_csv("flat.csv", np.c_[X[:, :2], GROUPS])
    assert "reg_covar" in run("gmm", "flat.csv", "-k", 3, "-o", "bare").err
    assert run("gmm", "flat.csv", "-k", 3, "--reg-covar", 0.01, "-o", "out")[::2] == (0, "")
    assert_allclose(clcluster.load("out/model.clcluster").covariances_[:, 2, 2], 0.01, rtol=1e-3)
    assert run("gmm", "a.csv", "-k", "auto", "--reg-covar", 0.01, "-o", "search").status == 0
    assert clcluster.load("search/model.clcluster").best_estimator_.reg_covar == 0.01
