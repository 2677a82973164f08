import io
import json
import shutil
from collections import Counter
from pathlib import Path

import networkx
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from clcluster import read_table, sssim
from clcluster.workflow.expression import score_matrix
from clcluster.workflow.heuristics import WorkflowHeuristics
from tests.similarity.reference import planted_modules, reference_scores

ODD = """gene,s1,s2,s3,s4,s5
gA,1,2,4,3,6
gB,2,4,5,9,7
off,0,0,0,0,0
late,0,0,3,8,1
holed,1,NA,3,4,5
"g,C",9,8,6,7,4
"""


@pytest.fixture
def odd(run):
    Path("odd.csv").write_text(ODD)
    return "odd.csv"


def save(values, transposed=False):
    frame = pd.DataFrame(values).rename(index="g{}".format, columns="s{}".format)
    (frame.T if transposed else frame).to_csv("genes.csv")
    return "genes.csv"


def test_the_matrix_keeps_every_gene_and_lists_those_without_scores(run, result, odd):
    status, out, err = run("sssim", odd, "-o", "out")
    assert status == 0
    assert "Skipped:    1 gene with missing values: holed\n" in out
    (warning,) = err.splitlines()
    assert "1 of 6 genes, which are constant" in warning
    np.testing.assert_allclose(np.load("out/scores.npy"), reference_scores(read_table(odd).values), atol=1e-6)
    assert result("out/genes.csv") == {
        "gene": ["gA", "gB", "off", "late", "holed", "g,C"],
        "status": ["scored", "scored", "constant", "scored", "missing values", "scored"],
    }
    assert sorted(path.name for path in Path("out").iterdir()) == ["genes.csv", "run.json", "scores.npy"]


def test_gene_numbers_name_the_genes(run, result):
    Path("genes.csv").write_text("ENTREZID,a,b,c\n780,1,2,4\n5982,2,4,8\n")
    assert run("sssim", "genes.csv", "-o", "out")[0] == 0
    assert result("out/genes.csv")["gene"] == ["780", "5982"]
    np.testing.assert_array_equal(np.load("out/scores.npy"), np.ones((2, 2)))


def test_gene_numbers_may_repeat(run, result):
    Path("genes.csv").write_text("gene,a,b,c\n780,1,3,1\n780,2,5,2\n780,2,5,9\n20,1,2,3\n")
    assert run("sssim", "genes.csv", "-o", "out")[0] == 0
    assert result("out/genes.csv")["gene"] == ["780", "780.1", "780.2", "20"]


def test_genes_and_samples_named_like_identifiers_are_kept(run, result):
    Path("wide.csv").write_text("time,TP53,IDS\n0,1,2\n5,2,4\n9,5,1\n")
    status, out, _ = run("sssim", "wide.csv", "-o", "wide", "--transpose")
    assert (status, result("wide/genes.csv")["gene"]) == (0, ["TP53", "IDS"])
    assert "Columns:    0, 5, 9\n" in out
    Path("tall.csv").write_text("No,R,NR,NO\n7,1,2,4\n9,2,4,3\n")
    assert "Columns:    R, NR, NO\n" in run("sssim", "tall.csv", "-o", "tall")[1]
    assert result("tall/genes.csv")["gene"] == ["7", "9"]


def test_no_edges_have_no_median(run):
    Path("genes.csv").write_text("gene,a,b,c\ngA,1,3,1\noff,2,2,2\n")
    assert "Shuffled:   0 edges, against 0\n" in run("sssim", "genes.csv", "-o", "out", "--top", "1")[1]
    assert pd.read_csv("out/summary.csv")["threshold"].isna().all()


def test_quiet_still_tells_what_was_skipped(run, odd):
    status, out, err = run("sssim", odd, "-o", "out", "-q")
    assert (status, out) == (0, "")
    assert "missing values: holed" in err


def test_the_originals_csv(run, odd):
    assert run("sssim", odd, "-o", "out", "--format", "csv").status == 0
    lines = Path("out/scores.csv").read_text().splitlines(keepends=True)
    assert (len(lines), lines[0]) == (6, "1.000000,0.409049,0.000000,0.329179,0.000000,1.000000\n")
    assert sorted(path.name for path in Path("out").iterdir()) == ["genes.csv", "run.json", "scores.csv"]


@pytest.mark.parametrize("kind", ["npy", "csv"])
def test_a_matrix_beyond_memory_gives_the_same_file(run, odd, force, kind):
    assert run("sssim", odd, "-o", "held", "--format", kind).status == 0
    force(WorkflowHeuristics, matrix_memory_share=0)
    assert run("sssim", odd, "-o", "out", "--format", kind).status == 0
    assert Path(f"out/scores.{kind}").read_bytes() == Path(f"held/scores.{kind}").read_bytes()
    assert sorted(path.name for path in Path("out").iterdir()) == ["genes.csv", "run.json", f"scores.{kind}"]


def test_six_decimals_are_printfs():
    scores = np.random.default_rng(0).random((400, 400), np.float32)
    scores[0, :5] = 0, 1, 1 / 128, 3 / 128, 0.9999996  # two of these lie halfway between millionths
    ours, theirs = io.BytesIO(), io.BytesIO()
    score_matrix.write_six_decimals(ours, scores)
    np.savetxt(theirs, scores, "%f", ",")
    assert ours.getvalue() == theirs.getvalue()


def test_networkx_opens_the_edges_with_their_signs(run, odd):
    assert run("sssim", odd, "-o", "out", "--threshold", 0.9).status == 0
    graph = networkx.from_pandas_edgelist(pd.read_csv("out/edges.csv"), edge_attr=True)
    assert list(graph.edges(data=True)) == [("gA", "g,C", {"score": 1, "pearson_r": -1})]


def test_top_lists_each_pair_once(run):
    X, _ = planted_modules([10, 10], 8, 0.3, n_strays=10)
    assert run("sssim", save(X), "-o", "out", "--top", 3).status == 0
    dense = sssim(X, precision="single")
    pairs = sorted({(min(a, b), max(a, b)) for a in range(30) for b in np.argsort(-dense[a])[1:4]})
    edges = pd.read_csv("out/edges.csv")
    assert list(zip(edges.source, edges.target, strict=True)) == [(f"g{a}", f"g{b}") for a, b in pairs]
    np.testing.assert_allclose(edges.score, [dense[pair] for pair in pairs], atol=1e-6)
    np.testing.assert_allclose(edges.pearson_r, [np.corrcoef(X)[pair] for pair in pairs], atol=1e-6)

    assert run("sssim", "genes.csv", "-o", "high", "--top", 3, "--threshold", 0.8).status == 0
    pd.testing.assert_frame_equal(pd.read_csv("high/edges.csv"), edges[edges.score >= 0.8].reset_index(drop=True))


@pytest.mark.parametrize("rule", [["--threshold", 0.68], ["--top", 10]], ids=["threshold", "top"])
def test_shuffling_tells_structure_from_noise(run, result, rule):
    def share_by_chance(X):
        status, out, _ = run("sssim", save(X), "-o", "out", "--force", *rule)
        summary = {name: float(cell) for name, (cell,) in result("out/summary.csv").items()}
        assert (status, summary["edges"]) == (0, len(result("out/edges.csv")["score"]))
        assert f"Shuffled:   {summary['shuffled_edges_at_threshold']:,.0f} edge" in out
        return summary["shuffled_edges_at_threshold"] / summary["edges_at_threshold"]

    assert share_by_chance(planted_modules([100] * 3, 20, 0.1)[0]) < 0.1
    assert 0.7 < share_by_chance(np.random.default_rng(0).normal(size=(300, 20))) < 1.4


def test_shuffled_counts_keep_their_scores(run, result):
    counts = np.eye(10, dtype=int)[np.arange(20) % 10] * np.arange(5, 25)[:, None]
    assert run("sssim", save(counts), "-o", "out", "--threshold", 0).status == 0
    assert result("out/summary.csv")["shuffled_edges_at_threshold"] == ["190"]


def test_planted_modules(run, result):
    X, planted = planted_modules([50] * 5, 28, 0.3, n_strays=100)
    assert run("sssim", save(X), "-o", "out", "--modules", "--reference", "rms").status == 0
    labels = result()
    assert labels["gene"] == [f"g{row}" for row in range(350)]
    assert adjusted_rand_score(planted, labels["label"]) >= 0.95
    assert {("-1", "unassigned"), ("0", "M0")} < set(zip(labels["label"], labels["module"], strict=True))


@pytest.mark.parametrize("rule", [["--modules"], ["--modules", "--threshold", 1]], ids=["top", "threshold"])
def test_a_network_without_edges(run, result, rule):
    assert run("sssim", save([[1, 2, 4], [5, 5, 5]]), "-o", "out", *rule).status == 0
    assert Path("out/edges.csv").read_text() == "source,target,score,pearson_r\n"
    assert result()["module"] == ["unassigned"] * 2


def test_transposing_choosing_and_log_cpm(run):
    counts = np.random.default_rng(0).integers(1, 1000, (12, 5))
    arguments = ["--transpose", "--log-cpm", "--columns", "s4,s0,s2,s1", "--precision", "double"]
    assert run("sssim", save(counts, transposed=True), "-o", "out", *arguments).status == 0
    expected = reference_scores(np.log2(1 + 1e6 * counts / counts.sum(axis=0))[:, [4, 0, 2, 1]])
    np.testing.assert_allclose(np.load("out/scores.npy"), expected, atol=1e-10)


def test_a_wide_table_stops_with_the_remedy(run):
    status, _, err = run("sssim", save(np.random.default_rng(0).normal(size=(4, 50))), "-o", "out")
    assert (status, "4 genes in 50 conditions" in err, Path("out").exists()) == (1, True, False)
    assert "if the genes are the columns, use --transpose, and if they are the rows, --no-transpose" in err
    assert run("sssim", "genes.csv", "-o", "out", "--no-transpose").status == 0


def test_node_names_are_distinct_and_no_formulas(run, result):
    Path("in.csv").write_text("gene,a,b,c\n" + "".join(f"{name},1,2,4\n" for name in ("x", "x", "x.1", "", "=y")))
    status, _, err = run("sssim", "in.csv", "-o", "out", "--threshold", 1)
    assert (status, err.count("warning"), "duplicated" in err) == (0, 1, True)
    assert result("out/genes.csv")["gene"] == ["x", "x.2", "x.1", "row4", "'=y"]
    assert result("out/edges.csv")["target"][:4] == ["x.2", "x.1", "row4", "'=y"]


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        (ODD, ["--threshold", 90], "90 is not a score from 0 to 1"),
        (ODD, ["--threshold", "nan"], "not a score"),
        (ODD, ["--top", 6], "each gene has 5 others"),
        (ODD, ["--top", 2, "--format", "csv"], "--format is for the matrix"),
        (ODD, ["--min-module-size", 5], "only goes with --modules"),
        (ODD, ["--columns", "s1,s2"], "2 conditions, and the score needs 3"),
        (ODD.replace("NA", "-Inf"), [], "line 6, column 's2': the value is infinite"),
        (ODD.replace("NA", "-3"), ["--log-cpm"], "line 6, column 's2': log-CPM needs counts"),
        (ODD.replace("NA", "high"), ["--transpose"], "line 6, column 's2': 'high' is not"),
        (ODD.replace("NA", "inf"), ["--transpose"], "line 6, column 's2': the value is infinite"),
        ("gene,a,b,c\nx,1,2,4\n", [], "only one gene"),
        ("gene,a,b,c\nx,NA,2,4\ny,1,NA,4\nz,1,NA,4\n", [], "every gene has missing values, most often in 'b'"),
    ],
)
def test_mistakes_are_one_line_and_write_nothing(run, text, arguments, message):
    Path("in.csv").write_text(text)
    status, _, err = run("sssim", "in.csv", "-o", "out", *arguments)
    assert status != 0
    assert message in err
    assert (err.count("\n"), Path("out").exists()) == (1, False)


def test_results_are_not_replaced_nor_written_to_a_full_disk(run, odd, monkeypatch):
    assert run("sssim", odd, "-o", "out").status == 0
    assert "exists; use --force" in run("sssim", odd, "-o", "out", "--top", 1).err
    usage = shutil.disk_usage(".")._replace(free=100)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "free; use --top or --threshold" in run("sssim", odd, "-o", "new/out").err
    assert not Path("new").exists()


@pytest.mark.shared
def test_the_cases(run, result, shared):
    for name, expected in json.loads((shared / "cases/expected.json").read_text()).items():
        status, out, err = run("sssim", shared / "cases" / name, "-o", name)
        if "error" in expected:
            assert (status, expected["error"] in err) == (1, True)
            continue
        assert (status, err.count("warning")) == (0, "undefined" in expected or "duplicated" in expected)
        assert ", ".join(expected.get("left_out_columns", [])) in out
        # The recorded scores are the original's, which has none for a gene whose first two values are equal.
        scores, kept = np.load(f"{name}/scores.npy"), np.array(expected["rows"]) != "late"
        np.testing.assert_allclose(scores[kept][:, kept], np.array(expected["sssim"])[kept][:, kept], rtol=0, atol=1e-6)
        assert (scores.diagonal()[~kept] == 1).all()
        assert len(set(result(f"{name}/genes.csv")["gene"])) == len(expected["rows"])
    assert run("sssim", shared / "cases/zero_genes.tsv", "-o", "out", "--threshold", 0.9).status == 0
    assert [result("out/edges.csv")[end] for end in ("source", "target")] == [["gA"], ["gC"]]


@pytest.mark.shared
def test_public_tables(run, result, shared):
    folder = shared / "data/expression"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        assert run("sssim", folder / name, "-o", name, *["--transpose"] * expected["needs_transpose"]).status == 0
        statuses = Counter(result(f"{name}/genes.csv")["status"])
        assert (statuses.total(), statuses["missing values"]) == (expected["genes"], expected["genes_with_missing"])
        assert statuses["constant"] == expected["complete_genes_constant"]
        assert set(statuses) <= {"scored", "constant", "missing values"}
        X = read_table(folder / name).values
        X = X.T if expected["needs_transpose"] else X
        np.testing.assert_allclose(np.load(f"{name}/scores.npy")[:100], reference_scores(X[:100], X), rtol=0, atol=1e-5)
