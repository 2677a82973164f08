"""From files to rows, for every command."""

import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score

from clcluster import read_table
from tests.cli.samples import MARKERS, SPILLOVER, cells, save_csv, save_fcs

GROUPS, X = cells()
GMM = ("gmm", "-k", 3, "-o", "out")
FLOW = ("--compensate", "--arcsinh", 150)
COMMANDS = ["gmm -k 3", "som --shape 2x2", "meanshift --bandwidth 2", "rbm --hidden 2 --epochs 1", "sssim --modules"]


def assert_medians(values):
    """summary.csv has the medians of these values, by the labels of the rows that were kept."""
    labels = pd.read_csv("out/labels.csv").label.to_numpy()
    medians = pd.DataFrame(values).groupby(labels[labels >= 0]).median()
    assert_allclose(pd.read_csv("out/summary.csv").iloc[:, 3:], medians, rtol=1e-4, atol=1e-4)


def tables(folder):
    return {path.name: path.read_text() for path in Path(folder).glob("*.csv")}


@pytest.mark.parametrize("command", COMMANDS)
def test_a_transposed_table_with_hints_on_standard_input_gives_the_plain_files_results(run, monkeypatch, command):
    frame = pd.DataFrame(X, [f"r{n}" for n in range(len(X))], ["a", "b", "c"])
    frame.to_csv("plain.csv")
    assert run(*command.split(), "plain.csv", "-o", "plain").status == 0
    text = "exported on day 3\n" + frame.T.to_csv(sep=":", decimal=",")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode("cp500"))))
    hints = "--transpose --delimiter : --decimal comma --skip-lines 1 --encoding cp500 --header"
    status, out, _ = run(*command.split(), "-", *hints.split(), "-o", "piped")
    assert status == 0
    assert re.search(r"^Input: +standard input, 200 .*transposed", out)
    assert tables("piped") == tables("plain") != {}


def test_a_gene_without_values_is_left_out_of_a_transposed_table(run):
    pd.DataFrame(np.c_[X, np.full(200, np.nan)].T, [*"abcd"]).rename(columns="s{}".format).to_csv("a.csv")
    assert "d (empty)" in run(*GMM, "a.csv", "--transpose").out
    assert_medians(X)


def test_a_sheet_and_a_column_of_names(run, result):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"x": [1, 2]}).to_excel(book, sheet_name="notes", index=False)
        pd.DataFrame(X, columns=[*"abc"]).assign(tag=range(500, 700)).to_excel(book, sheet_name="cells", index=False)
    assert run(*GMM, "book.xlsx", "--sheet", "cells", "--row-names", "tag").status == 0
    assert result()["tag"] == [str(tag) for tag in range(500, 700)]
    assert_medians(X)


@pytest.mark.parametrize("option", [["150,CD4=5,FL3=none,Time=1"], ["CD8=none, cd4=5", "--arcsinh", "150"]])
def test_a_cofactor_for_each_channel(run, option):
    out = run(*GMM, save_fcs("a.fcs", X), "--compensate", "--arcsinh", *option).out
    assert "arcsinh with cofactors 150, 5, none" in out
    assert_medians(np.c_[X[:, 0], np.arcsinh(30 * np.sinh(X[:, 1])), 150 * np.sinh(X[:, 2])])


def test_an_outside_matrix_compensates_any_table(run):
    save_csv("matrix.csv", SPILLOVER, "FL1,FL2,FL3")
    save_csv("export.csv", 150 * np.sinh(X) @ SPILLOVER, "FL1,FL2,FL3")
    assert "by an outside matrix" in run(*GMM, "export.csv", "--spillover", "matrix.csv", "--arcsinh", 150).out
    assert_medians(X)


def test_dropped_events_keep_their_places(run, result):
    dropped = np.isin(np.arange(200), [0, 7, 199])
    Path("gates.txt").write_text("".join(f"group {group}\n" for group in GROUPS))
    save_fcs("a.fcs", X, saturated=[0, 7, 199])
    options = ("--drop-margins", "--write-fcs", "--truth", "gates.txt", "--metaclusters", 3, "--columns", "CD3,CD4,CD8")
    assert run(*GMM, "a.fcs", *FLOW, *options, "-q") == (0, "", "Dropped:    3 saturated events, 1.5%\n")
    labels = pd.read_csv("out/labels.csv")
    for marks in (labels.dropped, labels.label == -1, labels.component == -1, labels.confidence.isna()):
        assert_array_equal(marks, dropped)
    assert adjusted_rand_score(GROUPS[~dropped], labels.label[~dropped]) == 1
    assert_medians(X[~dropped])
    record = json.loads(Path("out/run.json").read_text())
    assert (record["truth"]["adjusted_rand_index"], record["truth"]["rows"]) == (1, 197)
    assert record["inputs"] == [{"path": "a.fcs", "rows": 200, "dropped": 3}]
    copy = read_table("out/a.labelled.fcs")
    assert copy.columns == ["Time", *MARKERS, "label", "component"]
    assert_array_equal(copy.values, np.c_[read_table("a.fcs").values, labels.label, labels.component])


def test_a_dropped_event_has_no_features(run, result):
    save_fcs("a.fcs", X, saturated=[1])
    assert run("rbm", "a.fcs", *FLOW, "--drop-margins", "--hidden", 2, "-o", "out").status == 0
    assert np.flatnonzero(pd.read_csv("out/features.csv").hidden1.isna()).tolist() == [1]


def test_files_are_matched_by_channel_and_compensated_each_by_its_own_matrix(run):
    groups, Y = cells((0, 30, 70), seed=1)
    first = save_fcs("day1/tube.fcs", X, saturated=[3])
    second = save_fcs("day2/tube.fcs", Y, SPILLOVER.T, order=("FL3", "FL9", "FL1", "FL2"))
    status, out, err = run(*GMM, first, second, *FLOW, "--drop-margins", "--write-fcs")
    assert (status, err) == (0, "")
    assert "Left out:   Time (time); FL9 (not used by day1/tube.fcs)" in out
    assert_medians(np.delete(np.r_[X, Y], 3, axis=0))

    labels = pd.read_csv("out/labels.csv")
    assert labels.file.tolist() == [first] * 200 + [second] * 100
    kept = labels[labels.dropped == 0]
    assert adjusted_rand_score(np.delete(np.r_[GROUPS, groups], 3), kept.label) == 1
    shares = pd.read_csv("out/shares.csv").pivot(index="file", columns="label")
    assert_array_equal(shares["size"], pd.crosstab(kept.file, kept.label))
    assert_allclose(shares["share"], pd.crosstab(kept.file, kept.label, normalize="index"))
    assert_array_equal(read_table("out/2-tube.labelled.fcs").values[:, -1], labels.label[200:])


def test_tables_with_and_without_row_names(run, result):
    save_csv("a.csv", X[:50])
    save_csv("b.csv", X[50:], file=[f"c{n}" for n in range(150)])
    assert run(*GMM, "a.csv", "b.csv").status == 0
    assert list(result()) == ["file", "name", "label", "confidence"]
    assert result()["name"][49:52] == ["", "c0", "c1"]


def test_another_stain_in_a_channel_is_pooled_only_if_the_channel_is_named(run):
    files = save_fcs("a.fcs", X), save_fcs("b.fcs", X, markers={**MARKERS, "FL2": "CD19"})
    fault = "b.fcs: the markers differ from those of a.fcs: FL2 has CD19, not CD4"
    for options in ([], ["--columns", "CD3,CD4,CD8"]):
        status, _, err = run(*GMM, *files, *options)
        assert (status, fault in err, "--columns" in err) == (1, True, True)
    assert run(*GMM, *files, "--columns", "FL1,FL2,FL3")[::2] == (0, f"clcluster: warning: {fault}\n")


@pytest.mark.parametrize(("marker", "is_same"), [("cd-4", True), ("CD4 PE", True), ("FL2", True), ("CD45", False)])
def test_a_stain_may_be_typed_in_another_way(run, marker, is_same):
    other = save_fcs("b.fcs", X, markers={**MARKERS, "FL2": marker})
    assert (run(*GMM, save_fcs("a.fcs", X), other).status == 0) == is_same


@pytest.mark.parametrize("command", COMMANDS[:3])
def test_unequal_scales_are_pointed_out(run, command):
    err = run(*command.split(), save_csv("a.csv", X * [1, 1000, 3]), "-o", "out").err
    assert re.fullmatch(r"clcluster: warning: .*very unequal, so the clusters may follow only column b: .*\n", err)


def test_constant_columns_have_no_scale(run):
    save_fcs("a.fcs", np.c_[X[:, 0], np.zeros((200, 2))], np.eye(3))
    assert run("som", "a.fcs", "--shape", "2x2", "-o", "out").err == ""


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("a.fcs --arcsinh CD4=5", 1, "a.fcs: --arcsinh has no cofactor for CD3, CD8"),
        ("a.fcs --arcsinh 5,CD44=5", 1, "--arcsinh: no column is named 'CD44'"),
        ("a.fcs --arcsinh 5,150,150", 2, "is not one cofactor"),
        ("a.fcs --arcsinh CD4=", 2, "nothing is not a positive number"),
        ("a.fcs --spillover absent.csv", 1, "absent.csv: No such file"),
        ("a.fcs ./a.fcs", 2, "a.fcs is given 2 times"),
        ("a.fcs short.fcs", 1, "short.fcs: a.fcs uses 'FL3' (CD8), but no column is named 'FL3'"),
        ("full.fcs --drop-margins --columns CD4", 1, "every event is saturated"),
        ("a.csv --drop-margins", 1, "a.csv: saturated events can be told only in an FCS file"),
        ("a.csv --write-fcs", 1, "a.csv: --write-fcs needs the events of an FCS file"),
        ("a.fcs --transpose --write-fcs", 1, "--write-fcs needs the events of an FCS file"),
        ("- --write-fcs", 2, "cannot copy what comes through a pipe"),
        ("a.fcs --compensate --no-compensate", 2, "--compensate and --no-compensate contradict each other"),
        ("a.fcs --exclude CD44", 1, "a.fcs: --exclude: no column is named 'CD44'"),
        ("a.csv --exclude a,b,c", 1, "a, b, c (--exclude)"),
        ("a.csv --decimal ;", 2, "--decimal must be"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(run, arguments, status, message):
    save_csv("a.csv", X)
    save_fcs("a.fcs", X)
    save_fcs("short.fcs", X, order=("FL1", "FL2"))
    save_fcs("full.fcs", X, saturated=range(200))
    outcome = run(*GMM, *arguments.split())
    assert outcome.status == status
    assert re.fullmatch(rf"clcluster: error: .*{re.escape(message)}.*\n", outcome.err)
    assert not Path("out").exists()
