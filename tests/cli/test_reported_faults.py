"""Faults that users of other programs have reported, as the command meets them."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import clcluster
from tests.cli.samples import save_csv
from tests.io.fcs_files import fcs_bytes


def test_a_channel_that_is_the_sum_of_two_others(run):
    pair = np.random.default_rng(0).normal(5e4, 1e4, (2000, 2)).astype(np.float32)
    Path("a.fcs").write_bytes(fcs_bytes(np.c_[pair, pair.sum(axis=1)], ["A", "B", "Sum"]))
    status, _, err = run("gmm", "a.fcs", "-k", 3, "--arcsinh", "none", "-o", "out")
    assert status == 0
    assert re.fullmatch(r"clcluster: warning: .*columns A, B, Sum.*\n", err)
    assert (np.linalg.eigvalsh(clcluster.load("out/model.clcluster").covariances_.astype(float)) > 0).all()


@pytest.mark.parametrize(
    ("fault", "options", "expected"),
    [
        ({"end_shift": 1}, [], [8, 6]),
        ({"raw_text": b"$P1S//"}, [], [8, 6]),
        ({"keywords": {"$SPILLOVER": "2,A,B"}}, [], [8, 6]),
        ({"keywords": {"$SPILLOVER": "2,1,2,1,000,0,250,0,000,1,000"}}, ["--compensate"], [8, 4]),
    ],
    ids=["end offset", "empty keyword", "matrix without numbers", "matrix with decimal commas"],
)
def test_a_sound_fcs_file_with_a_flaw(run, fault, options, expected):
    Path("a.fcs").write_bytes(fcs_bytes([[8, 6]], **fault))
    assert run("meanshift", "a.fcs", "--bandwidth", 1, *options, "-o", "out").status == 0
    assert pd.read_csv("out/summary.csv")[["median_A", "median_B"]].values.tolist() == [expected]


def test_two_opinions_on_where_the_data_starts(run):
    Path("a.fcs").write_bytes(fcs_bytes([[1, 2], [3, 4]], header_offsets=lambda first, last: (first + 1, last + 1)))
    start = int(Path("a.fcs").read_bytes()[26:34])
    status, _, err = run("meanshift", "a.fcs", "-o", "out")
    assert (status, err.count("\n")) == (1, 1)
    assert {str(start), str(start - 1)} <= set(re.findall(r"\d+", err.replace(",", "")))


@pytest.mark.parametrize("X", [np.random.default_rng(0).random((50, 3)), np.eye(3)[:1], np.ones((9, 3))], ids=len)
def test_one_epoch_gives_a_finite_map(run, X):
    assert run("som", save_csv("a.csv", X), "--shape", "5x6", "--epochs", 1, "-o", "out").status == 0
    assert np.isfinite(pd.read_csv("out/units.csv")).all(axis=None)


def test_an_estimated_bandwidth_of_zero(run, result):
    save_csv("a.csv", np.repeat([4.0, 5.0, 9.0], 4)[:, None], "x")
    assert run("meanshift", "a.csv", "--bin-seeding", "--assign", "basin", "-o", "out").status == 0
    assert result("out/centres.csv")["centre_x"] == ["9", "5", "4"]
    assert run("predict", "out", save_csv("b.csv", np.array([[5.0], [8.0]]), "x"), "-o", "new").status == 0
    assert result("new/labels.csv")["label"] == ["1", "0"]
