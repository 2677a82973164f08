"""Choosing, regrouping, merging and naming populations without another fit."""

import json
import shutil
from pathlib import Path

import flowio
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import clcluster
from clcluster import SOM, GaussianMixture, KMeans, MeanShift
from clcluster.io import Table
from clcluster.workflow import predict, read_study
from tests.study.tubes import (
    CELLS,
    DESCRIBED,
    FILES,
    FLAGS,
    GATE_FLAGS,
    READY_GATES,
    clustered,
    events,
    labels_of,
    save_sheet,
    save_tube,
)

SMALL = ["--shape", "3x3", "--metaclusters", "3"]


@pytest.mark.parametrize("n", [2, 5, 12])
@pytest.mark.parametrize("estimator", [SOM(random_state=0), KMeans(40, random_state=0)], ids=["som", "kmeans"])
def test_auto_finds_clear_clusters(estimator, n):
    X, truth = make_blobs(3000, 3, centers=n, cluster_std=0.3, random_state=3)
    found = read_study(Table(X.astype(np.float32), list("abc"))).cluster(estimator, "auto")
    assert adjusted_rand_score(truth, found.labels) > 0.99  # of twelve blobs, two touch
    curve = found.tables()["metaclusters"].to_pandas()
    assert (curve.metaclusters[curve.chosen == 1].tolist(), curve.unexplained[0]) == ([n], 1)


def test_regrouping_gives_what_a_fit_would(kinds):
    found = clustered(metaclusters=5)
    regrouped, fitted = found.rename({0: "x"}).regroup(3).tables(), clustered().tables()
    assert regrouped.keys() == fitted.keys()
    assert all(regrouped[name].equals(table) for name, table in fitted.items())
    assert len(np.unique(found.model.preparation_.metaclusters)) == 5


@pytest.mark.parametrize(
    "estimator",
    [SOM((3, 3)), GaussianMixture(3, random_state=0), KMeans(3, random_state=0), MeanShift(bandwidth=2)],
    ids=repr,
)
def test_merged_names_reach_the_tables_and_the_model(kinds, estimator):
    found = read_study("tubes", gate=READY_GATES, **DESCRIBED).cluster(
        estimator, 3 if isinstance(estimator, SOM) else None
    )
    labels = labels_of(found, kinds)
    named = found.rename({labels["CD4 T"]: "T", labels["CD8 T"]: "t", labels["B"]: "=B, naïve"})
    named.write("out")
    expected = pd.Series(kinds).map({"CD4 T": "T", "CD8 T": "T", "B": "=B, naïve"}).fillna("").tolist()
    for results in (named, predict("out", "tubes")):
        assert results.tables()["labels"]["population"].to_pylist() == expected
        assert results.names == {min(labels["CD4 T"], labels["CD8 T"]): "T", labels["B"]: "=B, naïve"}
        assert_allclose(results.columns.get("confidence", 1), 1, atol=1e-3)
    assert set(pd.read_csv("out/medians.csv").population) == {"T", "'=B, naïve"}


def test_a_table_can_be_edited_and_applied_again(kinds):
    found = clustered()
    merged = found.rename({0: "a", 2: "a"})
    assert (merged.names, merged.populations.labels.tolist()) == ({0: "a"}, [0, 1])
    assert_array_equal(merged.rename({"A": "b"}).labels, merged.labels)
    assert_array_equal(merged.rename({0: "b"}).labels, merged.labels)
    assert_array_equal(merged.rename({0: "a", 2: "c"}).labels, found.labels)
    assert_array_equal(merged.rename({2: 2}).labels, found.labels)
    assert merged.rename(pd.Series({0: None, 1: "b"})).names == {0: "a", 1: "b"}


def test_numbers_merge_without_naming(kinds):
    found = clustered()
    for table, expected in [({0: 1, 2: 1}, [0, 0, 0]), ({0: 1, 1: 0, 2: 1}, [0, 1, 0]), ({1: 7, 2: 7}, [0, 1, 1])]:
        for merged in (found.rename(table), found.rename(table).rename(table)):
            assert (merged.names, merged.groups.tolist()) == ({}, np.take(expected, found.groups).tolist())


def test_cluster_is_no_heading_where_it_may_mean_two_things(kinds):
    study, table = read_study("tubes", gate=READY_GATES, **DESCRIBED), {"cluster": [0], "name": ["x"]}
    assert study.cluster(KMeans(3, random_state=0)).rename(table).names == {0: "x"}
    with pytest.raises(ValueError, match="head it label, or unit"):
        study.cluster(KMeans(5, random_state=0), 3).rename(table)


def test_a_unit_can_be_moved(kinds):
    found = clustered(metaclusters=2)
    unit = int(np.argmax(found.groups == np.bincount(found.groups).argmax()))
    moved = found.rename({"unit": [unit], "name": ["odd"]})
    assert moved.names == {2: "odd"}
    assert_array_equal(moved.columns["label"], np.where(found.clusters == unit, 2, found.columns["label"]))
    other, units = 1 - found.groups[unit], moved.tables()["units"].to_pandas()
    units.loc[unit, "label"] = other
    for again in (found.rename({"unit": [unit], "label": [other]}), moved.rename(units)):
        assert (again.names, again.groups.tolist()) == ({}, np.where(units.unit == unit, other, found.groups).tolist())


@pytest.mark.parametrize(
    "text",
    [
        "0,T cells\n1,B\n2,T cells\n",
        '"","id","name"\n"1",0,"T cells"\n"2",1,"B"\n',
        ",population,name\n0,1,B\n1,0,T cells\n",
        "original_cluster;new_cluster\r\n2;T cells\r\n1;B\r\n0;T cells\r\n",
        "My names\n\nName\tCluster\nT cells\t0\nB\t1\nT Cells \t2\n",
        '"","label","size","population"\n"1",0,2,"T cells"\n"2",1,1,"B"\n"3",2,0,"T cells"\n',
    ],
)
def test_names_as_they_are_written(kinds, text):
    Path("names.csv").write_text(text)
    assert clustered().rename("names.csv").names == {0: "T cells", 1: "B"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("label,name\n1,a\n3,b\n", "there is no '3'; there are 0, 1, 2"),
        ("label,name\n1,a\n1,b\n", "1 is named both 'a' and 'b'"),
        ("label,a,b\n1,x,y\n", "needs the columns label and name"),
    ],
)
def test_faulty_names(kinds, text, message):
    Path("names.csv").write_text(text)
    with pytest.raises(ValueError, match=f"names.csv: .*{message}"):
        clustered().rename("names.csv")


def test_the_command_updates_every_file_from_anywhere(kinds, run, monkeypatch):
    assert (
        run(
            "som", *FLAGS, *GATE_FLAGS, "--shape", "3x3", "--metaclusters", 5, "--umap", "--write-fcs", "-o", "out"
        ).status
        == 0
    )
    before = pd.read_csv("out/labels.csv")
    labels = labels_of(clustered(), kinds)
    for estimator in (SOM, clcluster.UMAP):
        monkeypatch.setattr(estimator, "fit", None)

    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert run("regroup", "../out", "--metaclusters", 3, "--compare", "group", "--write-h5ad").status == 0
    status, out, _ = run(
        "regroup", "../out", "--names", save_sheet("names.csv", {"label": labels.values(), "name": CELLS})
    )
    assert (status, "CD8 T" in out, Path.cwd().name) == (0, True, "elsewhere")

    after = pd.read_csv("../out/labels.csv")
    assert after.population.fillna("").tolist() == np.where(np.isin(kinds, CELLS), kinds, "").tolist()
    pd.testing.assert_frame_equal(after.drop(columns=["label", "population"]), before.drop(columns="label"))
    for name in ("summary", "units", "shares", "medians", "comparison"):
        assert set(pd.read_csv(f"../out/{name}.csv").population) == set(CELLS)
    copy = flowio.FlowData(f"../out/{FILES[0].replace('.fcs', '.labelled.fcs')}")
    assert_array_equal(copy.as_array()[:, -4:-2], after[["label", "unit"]][: copy.event_count])
    assert copy.text[f"clcluster_label_{labels['B']}"] == "B"
    assert run("predict", "../out", "../tubes", "-o", "new").status == 0
    assert pd.read_csv("new/labels.csv").population.equals(after.population)
    assert json.loads(Path("../out/run.json").read_text())["fit"]["quantization_error"] > 0


def test_the_command_keeps_the_runs_options_and_gates(kinds, run):
    assert run("som", *FLAGS, *SMALL, *GATE_FLAGS, "-o", "first").status == 0
    options = ["--gate", "first:0,1", "--above", "CD69>1000", "--compare", "group", "--pair", "mouse"]
    assert run("som", *FLAGS, *SMALL, *options, "-o", "out").status == 0
    assert run("regroup", "first", "--metaclusters", 1).status == 0
    Path("tubes/panel.csv").write_text(Path("tubes/panel.csv").read_text().replace("CD8", "CD8a"))
    status, out, _ = run("regroup", "out", "--compare", "Group", "--reference", "treated", "--above", "CD4>1000")
    assert (status, "against treated (3 samples), paired by mouse" in out) == (0, True)
    assert {"share_CD69>1000", "share_CD4>1000", "median_CD8a"} < set(pd.read_csv("out/medians.csv"))
    assert predict("out", "tubes").study.titles == ["CD3", "CD4", "CD8a"]


def test_the_command_loses_nothing(kinds, run):
    assert run("som", *FLAGS, *SMALL, "-o", "out").status == 0
    original = Path("out/labels.csv").read_bytes()
    Path("out/summary.csv").write_text("my notes")
    assert "summary.csv exists; use --force" in run("regroup", "out", "--metaclusters", 2).err
    assert run("regroup", "out", "--metaclusters", "auto", "-o", "copy").status == 0
    assert (Path("out/labels.csv").read_bytes(), Path("out/summary.csv").read_text()) == (original, "my notes")
    assert run("regroup", "copy", "--names", save_sheet("names.csv", {"label": [0], "name": ["x"]})).status == 0
    assert Path("copy/metaclusters.csv").exists()
    assert "the names x, of the old groups" in run("regroup", "copy", "--metaclusters", 2, "-q").err


@pytest.mark.parametrize("change", ["fewer events", "other events", "labels", "prediction"])
def test_the_command_refuses_a_run_that_has_changed(kinds, run, change):
    assert run("som", *FLAGS, *SMALL, "-o", "out").status == 0
    n_rows, message = len(clcluster.read_table(f"tubes/{FILES[0]}").values), "inputs no longer give the rows"
    if change == "labels":
        Path("out/labels.csv").write_text("label\n")
        message = "labels.csv is missing or was changed"
    elif change == "prediction":
        assert run("predict", shutil.move("out", "fit"), "tubes", "-o", "out").status == 0
        message = "does not hold a run that fitted a clustering"
    else:
        values = np.vstack([events(np.random.default_rng(seed))[1] for seed in (1, 2)])
        save_tube(f"tubes/{FILES[0]}", values[: n_rows - (change == "fewer events")])
    status, _, err = run("regroup", "out", "--metaclusters", 2)
    assert (status, message in err) == (1, True)
