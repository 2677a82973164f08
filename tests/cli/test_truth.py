"""--truth."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from tests.cli.samples import cells, save_csv
from tests.similarity.reference import planted_modules

GROUPS, X = cells()
KNOWN = np.where(np.arange(200) % 10, GROUPS, 1)  # wrong for some rows
GMM = ("gmm", "-k", 3, "-o", "out")


def record():
    return json.loads(Path("out/run.json").read_text())


@pytest.mark.parametrize(
    ("names", "ignored"),
    [(["T", "=B", "NK cell", "Unlabeled"], "Unlabeled"), ([5, 7, 9, -1], "-1"), ([0.5, 1.5, 2.5, "NA"], "empty")],
)
@pytest.mark.parametrize("where", ["column", "columns of two files", "file"])
def test_the_score_leaves_out_rows_without_a_label(run, names, ignored, where):
    known = np.array(names, object)[np.r_[KNOWN[:190], [3] * 10]]
    if where == "file":
        Path("kind").write_text("".join(f"{label}\n" for label in known).replace("NA", ""))
        inputs = [save_csv("a.csv", X)]
    elif where == "column":
        inputs = [save_csv("a.csv", X, kind=known)]
    else:
        inputs = [save_csv("a.csv", X[:70], kind=known[:70]), save_csv("b.csv", X[70:], kind=known[70:])]
    status, out, err = run(*GMM, *inputs, "--truth", "kind")
    assert (status, err, record()["columns"]) == (0, "", ["a", "b", "c"])
    pair, truth = (KNOWN[:190], GROUPS[:190]), record()["truth"]
    assert truth["adjusted_rand_index"] == pytest.approx(adjusted_rand_score(*pair))
    assert truth["normalized_mutual_information"] == pytest.approx(normalized_mutual_info_score(*pair))
    assert f"on 190 rows with 3 known labels; 10 left out as {ignored}\n" in out

    confusion, labels = pd.read_csv("out/confusion.csv", dtype={"truth": str}), pd.read_csv("out/labels.csv").label
    first = confusion[confusion.truth == str(names[0])]
    assert first[["label", "size"]].values.tolist() == [[labels[GROUPS == 0].iloc[0], (KNOWN[:190] == 0).sum()]]
    assert confusion["size"].sum() == 200
    assert "=B" not in set(confusion.truth)


@pytest.mark.parametrize("names", [["1", "2", "3a"], ["1.1", "1.10", "01"], ["1", "2", "ungated"], ["T", "B", "NK"]])
@pytest.mark.parametrize("transpose", [[], ["--transpose"]])
@pytest.mark.parametrize("place", [0, 3])
def test_labels_are_taken_as_typed(run, result, names, transpose, place):
    frame = pd.DataFrame(X, [f"s{n}" for n in range(200)], ["a", "b", "c"])
    frame.insert(place, "t", np.array(names)[GROUPS])
    (frame.T if transpose else frame).to_csv("a.csv")
    assert run(*GMM, "a.csv", *transpose, "--truth", "t")[::2] == (0, "")
    confusion = result("out/confusion.csv")
    assert dict(zip(confusion["truth"], confusion["size"], strict=True)) == dict(
        zip(names, ("120", "60", "20"), strict=True)
    )
    assert (record()["columns"], record()["truth"]["adjusted_rand_index"]) == (["a", "b", "c"], 1)


@pytest.mark.parametrize(("choice", "column"), [("", "last"), (":Known", "known"), (":2", "known")])
def test_a_file_is_matched_by_name_and_its_column_is_named(run, choice, column):
    table = pd.DataFrame({"name": [f"s{n}" for n in range(200)], "known": KNOWN, "last": GROUPS})
    table.sample(frac=1, random_state=0).to_csv("t.csv", index=False)
    command = (*GMM, save_csv("a.csv", X, name=table.name), "--force", "--truth")
    said = f"Known:      t.csv, column '{column}', matched by row name\n"
    assert said in (run(*command, f"t.csv{choice}").out if choice else run(*command, "t.csv", "-q").err)
    assert record()["truth"]["adjusted_rand_index"] == pytest.approx(adjusted_rand_score(table[column], GROUPS))
    assert "'kind' is not the name of one column; there are name, known, last" in run(*command, "t.csv:kind").err


def test_minus_one_may_be_one_of_two_classes(run):
    run(*GMM, save_csv("a.csv", X, y=np.where(GROUPS, 1, -1)), "--truth", "y")
    assert (record()["truth"]["rows"], record()["truth"]["ignored"]) == (200, [])


def test_modules_are_scored(run):
    values, planted = planted_modules([20] * 3, 28, 0.1)
    pd.DataFrame(values).rename(index="g{}".format, columns="s{}".format).assign(pathway=planted).to_csv("a.csv")
    assert run("sssim", "a.csv", "--modules", "--reference", "rms", "--truth", "pathway", "-o", "out").status == 0
    assert (len(record()["columns"]), record()["truth"]["adjusted_rand_index"]) == (28, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--truth species", "there is no file 'species', and no column is named 'species'"),
        ("--truth c --columns a,b,c", "the --truth column 'c' cannot also be clustered on"),
        ("--truth short.txt", "short.txt: 200 rows need 200 labels, but the file has 2"),
        ("--truth gate", "--truth gate gives no row a label"),
        ("--truth gate b.csv", "b.csv: --truth: no column is named 'gate'"),
        ("--truth out/labels.csv", "out/labels.csv is the input"),
    ],
)
def test_mistakes_are_found_before_the_fit(run, arguments, message):
    save_csv("a.csv", X, gate=["ungated"] * 200)
    save_csv("b.csv", X)
    Path("short.txt").write_text("T\nB\n")
    Path("out").mkdir()
    Path("out/labels.csv").write_text("T\n" * 200)
    status, out, err = run(*GMM, "a.csv", "--force", *arguments.split())
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
