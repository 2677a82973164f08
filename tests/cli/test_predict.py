"""`clcluster predict`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import clcluster
from clcluster.workflow import models
from tests.cli.samples import SPILLOVER, cells, save_csv, save_fcs
from tests.io.test_models import ROWS, VERSION_1, rewrite, unfitted

GROUPS, X = cells()
FLOW = ("--compensate", "--arcsinh", 150)
PREDICTING = [name for name in models.ESTIMATORS if "Neighbors" not in name and name != "UMAP"]


def per_row(folder):
    (path,) = (path for name in ("labels.csv", "features.csv") if (path := Path(folder) / name).exists())
    return pd.read_csv(path)


def assert_same_rows(one, other):
    pd.testing.assert_frame_equal(one, other, check_dtype=False, atol=1e-4)


@pytest.mark.parametrize(
    "command",
    [
        "gmm -k 5 --metaclusters 3",
        "gmm -k auto --max-components 4",
        "som --shape 3x3 --metaclusters 3",
        "meanshift --bandwidth 0.4 --no-cluster-all",
        "rbm --hidden 2",
    ],
)
def test_the_same_events_get_the_same_results_however_they_were_recorded(run, command):
    options = ("--compensate", "--arcsinh", "150,CD8=100", "--drop-margins", "--columns", "CD8,CD3,CD4")
    assert run(*command.split(), save_fcs("a.fcs", X, saturated=[5]), *options, "-o", "fit").status == 0
    assert run("predict", "fit/model.clcluster", "a.fcs", "-o", "same")[::2] == (0, "")
    assert_same_rows(per_row("same"), per_row("fit"))
    save_fcs("b.fcs", X[:50], SPILLOVER.T, order=("FL3", "FL7", "FL2", "Time", "FL1"), saturated=[5])
    assert run("predict", "fit", "b.fcs", "-o", "new")[::2] == (0, "")
    assert_same_rows(per_row("new"), per_row("fit")[:50])


def test_rows_climb_to_their_basins(run):
    line = np.r_[np.random.default_rng(0).normal(0, 2, 400).clip(-4.6, 4.6), np.linspace(6.9, 7.1, 100)]
    save_csv("a.csv", np.c_[line, np.zeros(500)], "x,y")
    for assign in ("nearest", "basin"):
        run("meanshift", "a.csv", "--bandwidth", 1.5, "--bin-seeding", "--assign", assign, "-o", assign)
    assert run("predict", "basin", "a.csv", "-o", "out")[::2] == (0, "")
    assert per_row("out").label.tolist() == per_row("basin").label.tolist() != per_row("nearest").label.tolist()
    assert run("predict", "basin", save_csv("far.csv", np.array([[90, 0]]), "x,y"), "-o", "far").status == 0
    assert per_row("far").label[0] == per_row("basin").label[499]


def test_an_outside_matrix_is_kept_unless_another_is_named(run):
    save_csv("matrix.csv", SPILLOVER, "FL1,FL2,FL3")
    export = save_csv("export.csv", 150 * np.sinh(X) @ SPILLOVER, "FL1,FL2,FL3")
    run("gmm", export, "--spillover", "matrix.csv", "--arcsinh", 150, "-k", 3, "-o", "fit")
    Path("matrix.csv").unlink()
    save_fcs("b.fcs", X, SPILLOVER.T)
    save_csv("other.csv", SPILLOVER.T, "FL1,FL2,FL3")
    for number, source in enumerate([[export], ["b.fcs", "--compensate"], ["b.fcs", "--spillover", "other.csv"]]):
        assert run("predict", "fit", *source, "-o", number).status == 0
        assert_allclose(pd.read_csv(f"{number}/summary.csv"), pd.read_csv("fit/summary.csv"), atol=1e-4)


def test_transposing_missing_values_and_repeated_names_are_kept(run):
    frame = pd.DataFrame(X.T.copy(), ["gA", "gB", "gA"], [f"s{n}" for n in range(200)])
    frame.iloc[1, 4] = np.nan
    frame.to_csv("a.csv")
    frame.iloc[[1, 0, 2]].to_csv("b.csv")
    assert run("som", "a.csv", "--transpose", "--allow-missing", "--shape", "3x3", "-o", "fit").status == 0
    assert run("predict", "fit", "b.csv", "-o", "out").status == 0
    assert_same_rows(per_row("out"), per_row("fit"))


@pytest.mark.parametrize(("header", "options"), [("CD8,CD4,CD3", []), ("z,y,x", ["--columns", "x,y,z"])])
def test_a_table_may_be_headed_by_markers_or_by_other_names(run, header, options):
    run("gmm", save_fcs("a.fcs", X, np.eye(3)), "--arcsinh", 150, "-k", 3, "-o", "fit")
    save_csv("b.csv", 150 * np.sinh(X[:, ::-1]), header, gate=GROUPS)
    assert "Rand index 1.000" in run("predict", "fit", "b.csv", *options, "--truth", "gate", "-o", "out").out
    assert_same_rows(per_row("out"), per_row("fit"))


def test_an_exported_table_skips_the_steps_that_it_has_been_through(run):
    run("gmm", save_fcs("a.fcs", X), *FLOW, "--drop-margins", "-k", 3, "-o", "fit")
    table, skipped = save_csv("b.csv", 150 * np.sinh(X), "CD3,CD4,CD8"), []
    for option in ("--no-compensate", "--no-drop-margins"):
        assert f"error: b.csv: use {option} " in run("predict", "fit", table, *skipped, "-o", "out").err
        skipped.append(option)
    for number, source in enumerate([[table], [save_csv("c.csv", X, "CD3,CD4,CD8"), "--no-arcsinh"]]):
        assert run("predict", "fit", *source, *skipped, "-o", number)[::2] == (0, "")
        assert_allclose(pd.read_csv(f"{number}/summary.csv"), pd.read_csv("fit/summary.csv"), atol=1e-4)


@pytest.mark.parametrize("transpose", [[], ["--transpose"]])
def test_files_without_names_must_be_equally_wide(run, transpose):
    for name, values in {"a.csv": X, "wide.csv": np.c_[X[::-1, 0], X]}.items():
        np.savetxt(name, values.T if transpose else values, delimiter=",")
    fit, word = ("gmm", "-k", 3, *transpose), "row" if transpose else "column"
    first, last = (["--columns", ",".join(f"{word}{n}" for n in range(start, start + 3))] for start in (1, 2))
    run(*fit, "a.csv", "-o", "fit")
    for command, owner in ((["predict", "fit"], "the model"), ([*fit, "a.csv"], "a.csv")):
        assert (
            f"wide.csv: it has 4 columns without names, and {owner} has 3" in run(*command, "wide.csv", "-o", "x").err
        )
    assert run("predict", "fit", "wide.csv", *last, "-o", "out").status == 0
    assert_same_rows(per_row("out"), per_row("fit"))
    assert run(*fit, "a.csv", "wide.csv", *first, "-o", "both").status == 0

    run(*fit, "wide.csv", *first, "-o", "part")
    assert run("predict", "part", "wide.csv", "-o", "same").status == 0
    assert "and the model has 4" in run("predict", "part", "a.csv", "-o", "narrow").err


def test_a_model_without_names_takes_as_many_named_columns_in_order(run):
    np.savetxt("a.csv", X, delimiter=",")
    np.savetxt("b.csv", X, delimiter=",", header="x,y,z")
    run("gmm", "a.csv", "-k", 3, "-o", "fit")
    assert run("predict", "fit", "b.csv", "-o", "out").status == 0
    assert_same_rows(per_row("out"), per_row("fit"))


def test_a_table_may_be_transposed_already(run):
    frame = pd.DataFrame(X, [f"s{n}" for n in range(200)], ["gA", "gB", "gC"])
    frame.T.to_csv("a.csv")
    frame.to_csv("b.csv")
    run("gmm", "a.csv", "--transpose", "-k", 3, "-o", "fit")
    assert run("predict", "fit", "b.csv", "--no-transpose", "-o", "out")[::2] == (0, "")
    assert_same_rows(per_row("out"), per_row("fit"))


@pytest.mark.parametrize("option", [["--compensate"], ["--spillover", "a.fcs"]])
def test_compensation_that_the_model_lacked_is_applied_with_a_warning(run, option):
    run("gmm", save_fcs("done.fcs", X, np.eye(3)), "--arcsinh", 150, "-k", 3, "-o", "fit")
    status, _, err = run("predict", "fit", save_fcs("a.fcs", X), *option, "-o", "out")
    assert (status, err.count("\n")) == (0, 1)
    assert f"fitted without compensation, so {option[0]} is right only if" in err
    assert_allclose(pd.read_csv("out/summary.csv"), pd.read_csv("fit/summary.csv"), atol=1e-4)


@pytest.mark.parametrize("name", PREDICTING)
def test_a_model_from_python_finds_its_columns_by_name(run, name):
    model = unfitted()[name].fit(ROWS)
    clcluster.save(model, "model")
    ROWS.assign(more=1.5).iloc[:, ::-1].to_csv("a.csv", index=False)
    assert run("predict", "model", "a.csv", "-o", "out")[::2] == (0, "")
    if name.endswith("RBM"):
        assert_allclose(per_row("out"), model.transform(ROWS), atol=1e-6)
    else:
        assert_array_equal(per_row("out").label, model.predict(ROWS))


def test_a_model_without_names_takes_the_options_and_the_columns_in_order(run):
    model = clcluster.GaussianMixture(3, random_state=0).fit(X.astype(np.float32))
    clcluster.save(model, "model")
    assert run("predict", "model", save_fcs("a.fcs", X), *FLOW, "-o", "out")[::2] == (0, "")
    assert_array_equal(per_row("out").label, model.predict(X))
    err = run("predict", "model", "a.fcs", "--columns", "CD3,CD4", "-o", "few").err
    assert "the model takes 3 columns, not 2; name them, in its order, with --columns" in err


@pytest.mark.parametrize("path", sorted((VERSION_1 / "commands").glob("*.clcluster")), ids=lambda path: path.stem)
def test_version_1_files_of_the_commands(run, path):
    source = path.with_name("unnamed.txt" if path.stem == "unnamed" else "tube.fcs")
    assert run("predict", path, source, "-o", "out").status == 0
    assert_same_rows(per_row("out"), pd.read_csv(path.with_suffix(".csv")))


def test_every_command_and_key_of_the_first_release_has_a_file():
    saved = [json.loads(np.load(path)["model.json"]) for path in (VERSION_1 / "commands").glob("*.clcluster")]
    without = {"BayesianGaussianMixture", "BernoulliRBM", "KMeans"}
    assert {document["model"]["class"] for document in saved} == set(PREDICTING) - without
    assert {key for document in saved for key in document["preparation"]} == {
        *("columns", "markers", "compensate", "arcsinh", "spillover", "transpose", "drop_margins", "allow_missing"),
        *("metaclusters", "training_rows", "width"),
    }


@pytest.mark.parametrize(
    ("change", "arguments", "message"),
    [
        ({"hyperlog": 4.5}, "", "model cannot be loaded: its input is prepared by a step 'hyperlog', which clcluster"),
        ({"arcsinh": "automatic"}, "", "a value for 'arcsinh' that this release cannot use"),
        ({"columns": ["FL1"]}, "", "a value for 'columns'"),
        ({"columns": ["FL1", "FL2", "FL4"]}, "", "a.fcs: the model uses 'FL4' (CD19), but no column is named 'FL4'"),
        ({"columns": ["FL1", "FL2", "fl2"]}, "", "several columns for which there is only 'FL2'"),
        ({"scale": [1.0]}, "", "a value for 'scale'"),
        ({}, "--exclude CD4", "leave out --exclude"),
        ({}, "--arcsinh 5", "leave out --arcsinh"),
        ({}, "--spillover a.fcs --no-compensate", "--spillover and --no-compensate contradict each other"),
        ({}, "--write-fcs", "needs labels, and model gives an RBM's features"),
        ({}, "--device abacus", "abacus"),
    ],
)
def test_refusals(run, change, arguments, message):
    Path("model").write_bytes((VERSION_1 / "commands/rbm.clcluster").read_bytes())
    rewrite("model", lambda document: document["preparation"].update(change))
    status, out, err = run(
        "predict", "model", save_fcs("a.fcs", X, markers={}), "-o", "out", "--json", *arguments.split()
    )
    assert status != 0
    assert message in json.loads(out)["error"]
    assert message in err
    assert not Path("out").exists()


def test_the_model_is_never_removed(run):
    run("som", save_csv("a.csv", X), "--shape", "2x2", "-o", "out")
    assert "not a clcluster model" in run("predict", "a.csv", "out/model.clcluster", "-o", "swapped").err
    assert run("predict", "out", "a.csv", "-o", "out", "--force")[::2] == (0, "")
    assert {path.name for path in Path("out").iterdir()} == {"labels.csv", "model.clcluster", "run.json", "summary.csv"}


def test_a_copy_keeps_its_own_matrix_and_says_so(run):
    save_csv("matrix.csv", SPILLOVER, "FL1,FL2,FL3")
    fit = ("gmm", save_fcs("a.fcs", X), "-k", 3, "--arcsinh", 150, "--write-fcs")
    assert run(*fit, "--compensate", "-o", "own")[::2] == (0, "")
    for arguments in (
        [*fit, "--spillover", "matrix.csv", "-o", "fit"],
        ["predict", "fit", "a.fcs", "--write-fcs", "-o", "out"],
    ):
        status, _, err = run(*arguments)
        assert (status, "an FCS copy keeps the raw events and its own matrix" in err) == (0, True)


@pytest.mark.parametrize("name", PREDICTING)
def test_a_model_that_lacks_a_fitted_attribute_is_damaged_or_does_without(run, name):
    ROWS.to_csv("a.csv", index=False)
    path, refused = VERSION_1 / f"{name}.clcluster", set()
    for attribute in (attribute for attribute in vars(clcluster.load(path)) if attribute.endswith("_")):
        Path("model").write_bytes(path.read_bytes())
        rewrite("model", lambda document, key=attribute: document["model"]["fitted"].pop(key))
        status, _, err = run("predict", "model", "a.csv", "-o", attribute)
        if status:
            assert ("damaged" in err, f"lacks {attribute}" in err) == (True, True)
            refused.add(attribute)
    assert refused == {"n_features_in_", *models.ESTIMATORS[name]}


@pytest.mark.parametrize("name", ["gmm", "search", "som", "meanshift", "rbm"])
def test_saving_a_commands_model_keeps_its_steps_until_it_is_fitted_again(run, name):
    path = VERSION_1 / f"commands/{name}.clcluster"
    clcluster.save(model := clcluster.load(path), "again")
    assert run("predict", "again", path.with_name("tube.fcs"), "-o", "out").status == 0
    assert_same_rows(per_row("out"), pd.read_csv(path.with_suffix(".csv")))
    clcluster.save(model.fit(X[:, : model.n_features_in_]), "refitted")
    assert not hasattr(clcluster.load("refitted"), "preparation_")


@pytest.mark.parametrize("name", sorted({*models.ESTIMATORS} - {*PREDICTING}))
def test_a_model_that_gives_no_labels_is_refused(run, name):
    status, _, err = run("predict", VERSION_1 / f"{name}.clcluster", save_csv("a.csv", X), "-o", "out")
    assert (status, f"a {name} gives neither labels nor" in err) == (1, True)
