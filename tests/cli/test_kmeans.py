"""`clcluster kmeans`."""

import json
from pathlib import Path

import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from clcluster import KMeans, workflow
from tests.cli.samples import cells, save_csv, save_fcs

GROUPS, X = cells()


def test_a_file_to_labels_centres_and_a_model(run):
    status, out, err = run("kmeans", save_fcs("a.fcs", X), "-k", 3, "-o", "out")
    assert (status, err, "Model:      3 clusters; seed 0" in out) == (0, "", True)
    labels, centres = pd.read_csv("out/labels.csv").label, pd.read_csv("out/centres.csv", index_col="label")
    assert adjusted_rand_score(GROUPS, labels) == 1
    assert_allclose(centres, pd.DataFrame(X).groupby(labels).mean(), atol=1e-4)

    found = workflow.read_study("a.fcs").cluster(KMeans(3, random_state=0))
    assert_array_equal(found.labels, labels)
    assert json.loads(Path("out/run.json").read_text())["fit"]["inertia"] == found.model.inertia_


def test_metaclusters_are_the_labels_of_predict_too(run):
    assert (
        run("kmeans", save_csv("a.csv", X), "-k", 9, "--metaclusters", 3, "--init", "random", "-o", "out").status == 0
    )
    assert run("predict", "out", "a.csv", "-o", "again").status == 0
    rows, centres = pd.read_csv("out/labels.csv"), pd.read_csv("out/centres.csv", index_col="cluster")
    assert adjusted_rand_score(GROUPS, rows.label) == 1
    assert_array_equal(centres.label[rows.cluster], rows.label)
    pd.testing.assert_frame_equal(pd.read_csv("again/labels.csv"), rows)


def test_too_many_clusters_are_refused(run):
    status, _, err = run("kmeans", save_csv("a.csv", X), "-k", 201, "-o", "out")
    assert (status, "a.csv has 200 rows, too few for 201 clusters" in err) == (1, True)
    assert run("kmeans", "a.csv", "-k", 2, "--metaclusters", 3, "-o", "out").status == 2
    assert not Path("out").exists()
