"""The command against Python, and the files that other programs open."""

import json
import sys
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import clcluster
from clcluster import SOM
from clcluster.workflow import read_study
from tests.cli.samples import cells
from tests.study.tubes import CELLS, FLAGS, GATE_FLAGS, SHEET, clustered, labels_of

COMMAND = ["som", *FLAGS, *GATE_FLAGS, "--shape", "3x3", "--metaclusters", "auto", "--above", "CD69>1000", "--umap"]
COMPARE = ["--compare", "group", "--pair", "mouse"]


def test_python_gives_the_commands_files(kinds, run):
    status, out, err = run(*COMMAND, *COMPARE, "--write-fcs", "--write-h5ad", "-o", "command")
    assert (status, err) == (0, "")
    assert "by group, treated (3 samples) against control (3 samples), paired by mouse" in out
    assert "paired t-tests by mouse" in out
    record = json.loads(Path("command/run.json").read_text())
    assert record["gates"][-1]["kept"] == np.isin(kinds, CELLS).sum()

    found = clustered("auto", above="CD69>1000").with_umap().with_comparison("group", pair="mouse")
    found.write("python", write_fcs=True, write_h5ad=True)
    assert {path.name for path in Path("python").iterdir()} == set(record["files"])
    assert {"medians.csv", "comparison.csv", "gates.csv", "metaclusters.csv"} < set(record["files"])
    for name in set(record["files"]) - {"model.clcluster"}:
        assert Path("python", name).read_bytes() == Path("command", name).read_bytes(), name


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--pair mouse", 2, "only go with --compare"),
        ("--axes CD3,CD4", 2, "only goes with --plot"),
        ("--metaclusters many", 2, "neither a whole number above 0 nor auto"),
        ("--logicle --arcsinh 5", 2, "contradict"),
        ("--logicle-scale 1,9,4,0", 2, "is no scale"),
        ("--compare sex", 1, "--compare: 'sex' is not the name of one column; there are group, mouse"),
        ("--compare mouse --pair mouse", 1, "name the same column"),
        ("--above Zombie>5", 1, "--above: 'Zombie' is not one of the markers, which are CD3, CD4, CD8, CD69"),
        ("--above CD69<5", 1, "not a marker and a threshold"),
        ("--plot --axes CD3,CD19", 1, "--axes: 'CD19' is not one of the markers"),
    ],
)
def test_a_mistake_stops_before_the_fit(kinds, run, monkeypatch, options, status, message):
    monkeypatch.delattr(SOM, "fit_predict")
    outcome = run("som", *FLAGS, *options.split(), "-o", "out")
    assert (outcome.status, message in outcome.err, Path("out").exists()) == (status, True, False), outcome.err


def test_the_h5ad_has_each_part_where_scanpy_looks(kinds):
    found = (
        clustered(samples={**SHEET, "label": list("abcdef"), "CD4/CD8": ["", *"22222"]})
        .with_umap()
        .with_comparison("group")
    )
    found = found.rename({label: name for name, label in labels_of(found, kinds).items()})
    found.write("out", write_h5ad=True)
    data, rows = anndata.read_h5ad("out/study.h5ad"), pd.read_csv("out/labels.csv")
    rows = rows.assign(event=rows.groupby("file").cumcount()).query("dropped == 0")
    assert_array_equal(data.X, np.hstack([found.study.values, found.study.other_values]))
    assert data.var.marker_class.to_dict() == {"CD3": "type", "CD4": "type", "CD8": "type", "CD69": "state"}
    assert_allclose(data.obsm["X_umap"], rows[["umap1", "umap2"]], atol=1e-6)
    for name in ("file", "event", "label", "unit", "population"):
        assert data.obs[name].astype(str).tolist() == rows[name].astype(str).tolist()
    assert data.obs.group.tolist() == [name[3:-4] for name in rows.file]
    assert data.obs.CD4_CD8.isna().tolist() == (data.obs.sample_label == "a").tolist()
    assert_allclose(data.uns["clcluster"]["comparison"].p, found.compare("group")["p"])

    again = read_study("out/study.h5ad", samples="file", exclude="CD69", truth="population").cluster(
        SOM((3, 3), random_state=0), 3
    )
    assert again.agreement.mean_f1 == 1
    assert again.compare("group").equals(found.compare("group").drop_columns("population"))


@pytest.mark.scanpy
def test_scanpy_draws_the_embedding(kinds, run):
    import matplotlib.pyplot as plt
    import scanpy

    plt.switch_backend("agg")
    assert run(*COMMAND, *COMPARE, "--write-h5ad", "-o", "out").status == 0
    data = scanpy.read_h5ad("out/study.h5ad")
    by_label, by_group, by_marker = scanpy.pl.umap(data, color=["label", "group", "CD69"], show=False)
    places = pd.read_csv("out/labels.csv").dropna()[["umap1", "umap2"]]
    for ax in (by_label, by_marker):
        assert_allclose(np.sort(ax.collections[0].get_offsets(), axis=0), np.sort(places, axis=0), atol=1e-6)
    assert [text.get_text() for text in by_group.get_legend().get_texts()] == ["control", "treated"]
    plt.close("all")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("memory", [1 << 40, 0])
def test_an_h5ad_is_a_table(tmp_path, monkeypatch, form, memory):
    monkeypatch.setattr("clcluster.io.arrays.available_memory", lambda: memory)
    X = np.rint(cells()[1]).astype(np.int32)
    obs = pd.DataFrame({"kind": pd.Categorical(["a", None] * 100), "age": 7}, [f"cell{n}" for n in range(200)])
    data = anndata.AnnData(
        form(X), obs, pd.DataFrame(index=list("xyz")), layers={"twice": form(2 * X)}, obsm={"X_pca": X[:, :2] / 2}
    )
    data.write_h5ad(path := tmp_path / "cells.h5ad")
    table = clcluster.read_table(path)
    assert_array_equal(table.values, X)
    assert (table.columns, table.index, table.text("kind"), table.text("age")[0]) == (
        list("xyz"),
        list(obs.index),
        ["a", ""] * 100,
        "7",
    )
    assert_array_equal(clcluster.read_table(path, sheet="twice").values, 2 * X)
    assert_array_equal(clcluster.read_table(path, sheet="X_pca").values, X[:, :2] / 2)


def test_faults_of_an_h5ad_are_named(kinds, run, monkeypatch):
    import h5py

    anndata.AnnData(np.eye(3), layers={"counts": np.eye(3)}).write_h5ad("cells.h5ad")
    h5py.File("other.h5", "w").close()
    Path("short.h5ad").write_bytes(Path("cells.h5ad").read_bytes()[:3000])
    for arguments, message in [
        (["cells.h5ad", "--sheet", "raw"], "no matrix 'raw'; use --sheet with one of counts, X"),
        (["other.h5"], "this HDF5 file is no h5ad"),
        (["short.h5ad"], "damaged or cut short"),
    ]:
        assert message in run("som", *arguments, "-o", "out").err
    monkeypatch.setitem(sys.modules, "anndata", None)
    assert "in the anndata extra" in run("som", "absent.fcs", "--write-h5ad", "-o", "out").err
