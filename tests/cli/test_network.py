import json
from pathlib import Path

import networkx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.metrics import adjusted_rand_score

from clcluster import workflow
from clcluster.plot.modules import draw_profiles, draw_traits
from tests.modules.test_counts import counts
from tests.modules.test_search import of_one_sign
from tests.similarity.reference import awkward_genes, planted_modules, reference_correlations

TABLES = ["edges", "eigengenes", "genes", "hubs", "labels", "modules", "summary"]


def save(values, names=None):
    frame = pd.DataFrame(values, names).rename(columns="s{}".format)
    (frame if names else frame.rename(index="g{}".format)).to_csv("genes.csv")
    return "genes.csv"


@pytest.fixture
def planted(run):
    """Saves three modules, and traits of which one follows the second."""
    X, labels = planted_modules([50, 30, 20], 30, 0.3, 40)
    save(X := of_one_sign(X, labels))
    kinds = np.where(X[labels == 1].mean(axis=0) > X[labels == 1].mean(), "tumour", "normal")
    traits = {"sample": [f"s{n}" for n in range(30)], "=kind": kinds, "age": np.arange(30) % 7, "site": "here"}
    pd.DataFrame(traits)[1:].to_csv("traits.csv", index=False)
    return labels


def test_the_whole_job(run, planted):
    status, out, err = run("network", "genes.csv", "--traits", "traits.csv", "--plot", "-o", "out")
    assert (status, err) == (0, "")
    pictures = ["profiles.png", "similarity.png", "traits.png"]
    expected = {*(f"{name}.csv" for name in [*TABLES, "traits"]), *pictures, "network.graphml", "run.json"}
    assert {path.name for path in Path("out").iterdir()} == expected
    labels, modules, hubs, traits = (pd.read_csv(f"out/{name}.csv") for name in ("labels", "modules", "hubs", "traits"))
    assert list(labels) == list(hubs) == ["gene", "label", "module", "membership"]
    assert adjusted_rand_score(planted, labels.label) >= 0.95

    genes, eigengenes = pd.read_csv("genes.csv", index_col=0), pd.read_csv("out/eigengenes.csv", index_col="sample")
    for module, members in labels[labels.label >= 0].set_index("gene").groupby("module"):
        np.testing.assert_allclose(
            members.membership, genes.loc[members.index].T.corrwith(eigengenes[module]), atol=1e-5
        )
        assert list(hubs.gene[hubs.module == module]) == list(members.membership.nlargest(10).index)
        (row,) = modules[modules.module == module].itertuples()
        assert (row.size, row.hub, row.p_shuffled < 1e-3) == (len(members), members.membership.idxmax(), True)
        assert row.variance_explained == pytest.approx(np.mean(members.membership**2), abs=1e-5)
    assert labels.membership.isna().equals(labels.label < 0)

    assert (len(traits), *traits.iloc[0][["module", "trait", "n"]]) == (6, "M1", "'=kind=tumour", 29)
    assert traits.p_adjusted[0] < 1e-3 < traits.p_adjusted[1]
    for line in ("Pearson's r, signed", "Found:      M1 with =kind=tumour", "site (is the same", "traits lacks s0"):
        assert line in out
    assert json.loads(Path("out/run.json").read_text())["traits"]["tests"] == 6


def test_python_writes_the_same_files(run, planted):
    assert run("network", "genes.csv", "--traits", "traits.csv", "-o", "out").status == 0
    frame = pd.read_csv("genes.csv", index_col=0, float_precision="round_trip")
    for source in "genes.csv", frame:
        network = workflow.read_genes(source).network(traits="traits.csv")
        network.write("python", force=True)
        for path in Path("python").iterdir():
            assert path.read_bytes() == Path("out", path.name).read_bytes(), path.name
    assert network.hubs(0, 1) == [pd.read_csv("out/modules.csv").hub[0]]
    with pytest.raises(ValueError, match="no module with the label 3"):
        network.hubs(3)
    with pytest.raises(ValueError, match="input"):
        network.write(".", force=True)
    assert "input" in run("network", "genes.csv", "--traits", "out/traits.csv", "-o", "out", "--force").err


@pytest.mark.parametrize("measure", ["pearson", "spearman", "bicor"])
@pytest.mark.parametrize("rule", [["--threshold", -1], ["--threshold", 0.31, "--unsigned"]], ids=["all", "unsigned"])
def test_edges_are_the_correlations(run, measure, rule):
    status, out, _ = run("network", save(X := awkward_genes(30, 21)), "--measure", measure, *rule, "-o", "out")
    dense, edges = reference_correlations(X, None, measure), pd.read_csv("out/edges.csv")
    pairs = np.nonzero(np.triu(np.abs(dense) >= rule[1], 1))
    assert [list(edges[end]) for end in ("source", "target")] == [[f"g{n}" for n in genes] for genes in pairs]
    np.testing.assert_allclose(edges.score, dense[pairs], rtol=0, atol=1e-5)
    assert (status, "Skipped:    1 gene with missing values: g2\n" in out, "Missing:    14 genes" in out) == (
        0,
        True,
        True,
    )


def test_graphml_holds_every_name_as_it_is(run):
    X, _ = planted_modules([20], 12, 0.1, 3)
    names = ['a<b>&"c"', "=SUM(1)", "p53 \u03b1", "two\nlines", "bell\x07", *(f"g{n}" for n in range(18))]
    assert run("network", save(X, names), "--unsigned", "-o", "out").status == 0
    graph, edges, labels = (
        networkx.read_graphml("out/network.graphml"),
        *map(pd.read_csv, ["out/edges.csv", "out/labels.csv"]),
    )
    assert list(graph) == [name for _, name in graph.nodes("name")] == [name.replace("\x07", r"\x07") for name in names]
    assert [module for _, module in graph.nodes("module")] == list(labels.module)
    np.testing.assert_allclose([value for _, value in graph.nodes("membership", np.nan)], labels.membership)
    np.testing.assert_allclose([score for *_, score in graph.edges(data="score")], edges.score)
    assert not graph.is_directed()


def test_noise_gives_empty_tables_and_says_why(run, planted):
    save(np.random.default_rng(0).normal(size=(200, 30)))
    status, out, _ = run("network", "genes.csv", "--traits", "traits.csv", "--plot", "-o", "out")
    assert (status, "none that stands out from shuffled data; 200 genes unassigned" in out) == (0, True)
    assert [len(pd.read_csv(f"out/{name}.csv")) for name in ("modules", "hubs", "traits", "eigengenes")] == [
        0,
        0,
        0,
        30,
    ]


@pytest.mark.parametrize("command", [["network"], ["sssim", "--modules"]], ids=" ".join)
def test_counts_are_normalised_with_a_line_that_says_so(run, command):
    X, planted = counts(24, [40, 30], 300)
    status, _, err = run(*command, save(X), "-o", "out", "-q")
    assert (status, "raw counts, so normalised" in err, "--no-counts keeps" in err) == (0, True, True)
    assert adjusted_rand_score(planted, pd.read_csv("out/labels.csv").label) >= 0.95
    assert "raw counts" not in run(*command, "genes.csv", "-o", "raw", "--no-counts").out


def test_sssims_matrix_is_of_the_values_as_they_are(run):
    out = run("sssim", save(counts(8, [], 100)[0]), "-o", "out").out
    assert "scored as they are; --counts normalises them" in out
    assert "reads the columns as a sequence" in out
    assert "clcluster network" in out
    assert run("sssim", "genes.csv", "-o", "counts", "--counts").status == 0
    assert set(pd.read_csv("counts/genes.csv").status) == {"scored", "barely expressed"}


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--threshold", 2], 2, "not a score from -1 to 1"),
        (["--threshold", -0.5, "--unsigned"], 2, "not a score from 0 to 1"),
        (["--reference", "rms"], 2, "only goes with --measure sssim"),
        (["--top", 140], 1, "each gene has 139 others"),
        (["--traits", "absent.csv"], 1, "absent.csv"),
        (["--traits", "genes.csv"], 1, "a row for each sample"),
        (["--counts", "--log-cpm"], 1, "--counts and --log-cpm"),
    ],
)
def test_mistakes_are_one_line_and_write_nothing(run, planted, arguments, status, message):
    outcome = run("network", "genes.csv", "-o", "out", *arguments)
    assert (outcome.status, message in outcome.err, outcome.err.count("\n")) == (status, True, 1)
    assert not Path("out").exists()


def test_the_pictures_show_the_eigengenes_and_the_significant_figures():
    X, _ = planted_modules([30, 20], 12, 0.1)
    found = workflow.read_genes(X).network(signed=False).modules
    shown = found, ["M0", "M1"], list("abcdefghijkl")
    panels = draw_profiles(X, *shown, Figure().add_subplot()).child_axes
    assert [panel.get_title() for panel in panels] == ["M0 (30 genes)", "M1 (20 genes)"]
    for panel, eigengene in zip(panels, found.eigengenes, strict=True):
        np.testing.assert_array_equal(panel.lines[-1].get_ydata(), eigengene)
        assert min(np.corrcoef(line.get_ydata(), eigengene)[0, 1] for line in panel.lines) > 0.9

    r, p = np.array([[0.9, 0.1], [-0.2, -0.7]]), np.array([[1e-5, 0.5], [0.06, 0.02]])
    ax = draw_traits(r, p, ["M0", "M1"], ["$age", "dose"], Figure().add_subplot())
    np.testing.assert_array_equal(ax.images[0].get_array(), r)
    assert [(text.get_position(), text.get_text()) for text in ax.texts] == [
        ((0, 0), "0.90 (1e-05)"),
        ((1, 1), "-0.70 (2e-02)"),
    ]
    crowded = draw_traits(np.tile(r, 10), np.tile(p, 10), ["M0", "M1"], ["t"] * 20, Figure().add_subplot())
    assert (len(crowded.texts), len(crowded.collections[0].get_offsets())) == (0, 20)
