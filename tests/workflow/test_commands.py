"""A few lines of Python give each command's labels, tables and model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy.optimize import linear_sum_assignment

import clcluster
from clcluster import RBM, SOM, GaussianMixture, MeanShift, MixtureSearch, read_table, workflow
from tests.cli.samples import SPILLOVER, cells, save_csv, save_fcs
from tests.similarity.reference import planted_modules

GROUPS, X = cells()
FILES = ["a.fcs", "b.fcs"]


@pytest.fixture(autouse=True)
def _files(run):
    save_fcs("a.fcs", X, saturated=[3])
    save_fcs("b.fcs", X[::-1], SPILLOVER.T, order=("FL3", "FL2", "FL1"))
    Path("gates.csv").write_text("".join(f"type {group}\n" for group in [*GROUPS, *GROUPS[::-1]]))


def assert_same_files(one, other):
    """But for the command's record of itself, byte for byte."""
    files = [{path.name: path.read_bytes() for path in Path(folder).iterdir()} for folder in (one, other)]
    del files[0]["run.json"]
    assert files[0] == files[1]


@pytest.mark.parametrize(
    ("command", "make", "metaclusters"),
    [
        ("gmm -k 5 --metaclusters 3", lambda _: GaussianMixture(5, random_state=0), 3),
        (
            "gmm -k auto",
            lambda study: MixtureSearch(study.max_components(), estimator=GaussianMixture(), random_state=0),
            None,
        ),
        ("som --metaclusters 3", lambda _: SOM(random_state=0), 3),
        ("meanshift", lambda _: MeanShift(bandwidth="auto"), None),
    ],
)
def test_clustering_and_predicting(run, command, make, metaclusters):
    options = ("--truth", "gates.csv", "--write-fcs")
    assert run(*command.split(), *FILES, "--drop-margins", *options, "-o", "command").status == 0
    study = workflow.read_study(FILES, drop_margins=True, truth="gates.csv")
    found = study.cluster(make(study), metaclusters)
    found.write("python", write_fcs=True)
    assert_same_files("command", "python")
    assert_array_equal(found.labels, pd.read_csv("command/labels.csv").label)
    assert found.agreement.mean_f1 == 1

    assert run("predict", "command", *FILES, *options, "-o", "command new").status == 0
    again = workflow.predict("python", FILES, truth="gates.csv")
    again.write("python new", write_fcs=True)
    assert_same_files("command new", "python new")
    assert_array_equal(again.labels, found.labels)


@pytest.mark.filterwarnings("ignore::clcluster.CollapseWarning")
@pytest.mark.parametrize("path", ["a.fcs", "a.csv"])
@pytest.mark.parametrize(
    ("command", "estimator"),
    [("gmm -k 7", GaussianMixture(7, random_state=0)), ("som", SOM()), ("meanshift", MeanShift(bandwidth="auto"))],
)
def test_an_estimator_alone_gives_the_commands_labels(run, command, estimator, path):
    save_csv("a.csv", X, id=range(200))
    run(*command.split(), path, "-o", "out")
    assert_array_equal(estimator.fit_predict(read_table(path)), pd.read_csv("out/labels.csv").label)


def test_features(run):
    assert run("rbm", *FILES, "--hidden", 2, "--drop-margins", "-o", "command").status == 0
    found = workflow.read_study(FILES, drop_margins=True).learn_features(RBM(2, random_state=0, sparsity_cost=0.0))
    found.write("python")
    assert Path("command/features.csv").read_bytes() == Path("python/features.csv").read_bytes()
    assert np.isnan(found.values).any(axis=1).nonzero()[0].tolist() == [3]
    assert_array_equal(workflow.predict("command", FILES).values, found.values)


def test_genes(run):
    values, modules = planted_modules([30] * 3, 20, 0.1)
    frame = pd.DataFrame(values).rename(index="g{}".format, columns="s{}".format)
    frame.assign(kind=modules).to_csv("genes.csv")
    assert run("sssim", "genes.csv", "--modules", "--truth", "kind", "-o", "command").status == 0
    network = workflow.read_genes("genes.csv", truth="kind").network("sssim")
    network.write("python")
    assert_same_files("command", "python")
    assert_array_equal(network.labels, pd.read_csv("command/labels.csv").label)

    frame.to_csv("plain.csv")
    run("sssim", "plain.csv", "-o", "matrix")
    assert_array_equal(clcluster.sssim(read_table("plain.csv")), np.load("matrix/scores.npy"))


def test_tables_and_labels_may_be_given_in_memory():
    study = workflow.read_study([read_table(path) for path in FILES], truth=[*GROUPS, *GROUPS[::-1]])
    estimator = GaussianMixture(3, random_state=0)
    found = study.cluster(estimator)
    assert not hasattr(estimator, "means_")
    assert found.tables()["shares"].to_pandas().groupby("file")["size"].sum().to_dict() == {
        "table 1": 200,
        "table 2": 200,
    }
    assert found.agreement.adjusted_rand_index > 0.98
    with pytest.raises(ValueError, match="400 rows need 400 known labels, but there are 200"):
        workflow.read_study(FILES, truth=GROUPS)
    with pytest.raises(ValueError, match="like=model"):
        study.apply(found.model)


def test_writing_replaces_nothing_without_force_and_never_an_input():
    Path("out").mkdir()
    found = workflow.read_study(save_csv("out/labels.csv", X)).cluster(SOM((2, 2)))
    with pytest.raises(ValueError, match="is the input"):
        found.write("out", force=True)
    found.write("other")
    with pytest.raises(ValueError, match="exists"):
        found.write("other")
    found.write("other", force=True)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("n_clusters", [2, 9])
def test_f1_is_that_of_the_best_one_to_one_matching(seed, n_clusters):
    rng = np.random.default_rng(seed)
    classes = rng.choice(5, 300, p=[0.5, 0.3, 0.1, 0.07, 0.03])
    labels = np.where(rng.random(300) < 0.6, classes % n_clusters, rng.integers(-1, n_clusters, 300))
    names = np.array(["ungated", *"abcd"])[classes]
    counts = pd.crosstab(names, labels).drop("ungated")
    f1 = (2 * counts / np.add.outer(counts.sum(axis=1).to_numpy(), counts.sum().to_numpy())).drop(columns=-1)
    agreement = workflow.Agreement.of(pa.array(names).dictionary_encode(), labels)
    assert agreement.mean_f1 == pytest.approx(f1.values[linear_sum_assignment(f1, maximize=True)].sum() / 4)
    for truth, size, label, score in agreement.matches:
        assert (size, score) == (counts.loc[truth].sum(), pytest.approx(f1.loc[truth].get(label, 0)))


def test_the_command_reports_each_populations_f1(run):
    out = run("gmm", *FILES, "-k", 2, "--drop-margins", "--truth", "gates.csv", "-o", "out").out
    f1 = json.loads(Path("out/run.json").read_text())["truth"]["f1"]
    assert (list(f1), f1["type 2"]) == (["type 0", "type 1", "type 2"], 0)
    assert f"mean F1 {np.mean(list(f1.values())):.3f}" in out
    assert out.splitlines()[-1].split() == ["type", "2", "40", "-1", "0.000"]
