"""--umap, and `with_umap` in Python."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import NearestCentroid

import clcluster
from clcluster import UMAP, KMeans, read_table, workflow
from clcluster.workflow.embedding import stratified_sample
from tests.cli.samples import cells, save_csv, save_fcs

GROUPS, X = cells()
PLACES = ["umap1", "umap2"]


def assert_islands(places, groups):
    assert NearestCentroid().fit(places, groups).score(places, groups) == 1


@pytest.mark.parametrize("command", ["gmm -k 3", "kmeans -k 3", "som --shape 2x2", "meanshift --bandwidth 2"])
def test_each_command_adds_the_places_and_changes_nothing_else(run, command):
    status, out, err = run(*command.split(), save_csv("a.csv", X), "--umap", "-o", "out")
    assert (status, err, "UMAP:       fitted to 200 rows, " in out) == (0, "", True)
    assert run(*command.split(), "a.csv", "-o", "plain").status == 0
    rows = pd.read_csv("out/labels.csv")
    assert_islands(rows[PLACES], GROUPS)
    pd.testing.assert_frame_equal(rows.drop(columns=PLACES), pd.read_csv("plain/labels.csv"))


def test_the_picture_comes_first_and_python_gives_the_same_places(run):
    assert run("kmeans", save_csv("a.csv", X), "-k", 3, "--seed", 5, "--umap", "--plot", "-o", "out").status == 0
    written = json.loads(Path("out/run.json").read_text())["files"]
    assert [name for name in written if name.endswith(".png")] == ["umap.png", "scatter.png", "heatmap.png"]
    found = workflow.read_study("a.csv").cluster(KMeans(3, random_state=5)).with_umap()
    assert_allclose(found.tables()["labels"].to_pandas()[PLACES], pd.read_csv("out/labels.csv")[PLACES], atol=1e-5)
    assert run("predict", "out", "a.csv", "--umap", "-o", "again").status == 0
    assert Path("again/labels.csv").read_text() == Path("out/labels.csv").read_text()


def test_fcs_copies_get_the_places_which_are_not_clustered_on_later(run):
    files = save_fcs("a.fcs", X, saturated=[7]), save_fcs("b.fcs", X[::-1] + 0.01)
    assert run("kmeans", *files, "-k", 3, "--umap", "--write-fcs", "--drop-margins", "-o", "out").status == 0
    places, copies = pd.read_csv("out/labels.csv")[PLACES], [read_table(f"out/{name}.labelled.fcs") for name in "ab"]
    assert np.flatnonzero(places.isna().any(axis=1)).tolist() == [7]
    assert copies[0].columns[-3:] == ["label", *PLACES]
    assert_allclose(np.vstack([copy.values[:, -2:] for copy in copies]), places.fillna(places.min() - 1), atol=1e-5)
    assert workflow.read_study("out/b.labelled.fcs").titles == ["CD3", "CD4", "CD8"]


def test_a_row_with_a_missing_value_has_no_place(run):
    values = X.copy()
    values[3, 1] = np.nan
    arguments = ["som", save_csv("a.csv", values), "--shape", "2x2", "--allow-missing", "--umap", "--plot"]
    assert run(*arguments, "-o", "out").status == 0
    assert [line.endswith(",,") for line in Path("out/labels.csv").read_text().splitlines()[1:]] == [
        row == 3 for row in range(200)
    ]


def test_few_rows_need_no_option_and_one_is_refused(run):
    assert run("kmeans", save_csv("a.csv", X[:6]), "-k", 2, "--umap", "-o", "out")[::2] == (0, "")
    status, _, err = run("kmeans", save_csv("b.csv", X[:1]), "-k", 1, "--columns", "a,b", "--umap", "-o", "one")
    assert (status, "a UMAP needs 2 rows" in err) == (1, True)


def test_a_sample_keeps_rare_clusters_whole():
    clusters = np.random.default_rng(0).permutation(np.repeat([-1, 0, 1, 2], [40, 900_000, 100_000, 300]))
    sizes = np.bincount(clusters[stratified_sample(clusters, 20_000)] + 1)
    assert sizes[[0, 3]].tolist() == [40, 300]
    assert sizes[1:3] == pytest.approx([17_300, 2360], rel=0.05)
    assert len(stratified_sample(np.arange(50_000), 1000)) == pytest.approx(1000, rel=0.1)


def test_a_sample_does_not_follow_rows_that_were_drawn_with_a_common_seed():
    values = np.random.default_rng(0).random(100_000, np.float32)
    assert values[stratified_sample(np.zeros(len(values), int), 10_000)].mean() == pytest.approx(0.5, abs=0.02)


def test_a_large_study_is_placed_by_a_sample_and_a_saved_umap_places_another(run):
    groups, values = cells((4000, 2000, 20))
    found = workflow.read_study(save_fcs("a.fcs", values)).cluster(KMeans(3, random_state=0))
    found = found.with_umap(UMAP(random_state=0), max_rows=500)
    places = found.tables()["labels"].to_pandas()[PLACES]
    assert len(found.umap.embedding_) == pytest.approx(500, rel=0.15)
    assert_islands(places, groups)

    clcluster.save(found.umap, "map.clcluster")
    saved = clcluster.load("map.clcluster")
    assert_allclose(saved.transform(read_table("a.fcs")), places, atol=1e-4)
    assert_array_equal(workflow.predict(found.model, "a.fcs").with_umap(saved).columns["umap1"], places.umap1)
