from pathlib import Path

import numpy as np
import pytest

from clcluster import MeanShift, estimate_bandwidth
from clcluster.check.recorded import recording
from clcluster.workflow.measures import SampleMeasures
from tests.meanshift.reference import blobs


@pytest.fixture
def X(tmp_path):
    X = blobs(300, 2)
    np.savetxt(tmp_path / "in.csv", X, delimiter=",", header="a,b", comments="")
    return X


def numbers(columns):
    return np.array(list(columns.values()), float).T


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ("", {"bandwidth": "auto"}),
        ("--bandwidth 0.8 --no-cluster-all --max-iter 3", {"bandwidth": 0.8, "cluster_all": False, "max_iter": 3}),
        (
            "--bandwidth 0.6 --bin-seeding --min-bin-freq 3 --assign basin",
            {"bandwidth": 0.6, "bin_seeding": True, "min_bin_freq": 3, "assign": "basin"},
        ),
    ],
)
def test_writes_what_the_estimator_finds(run, result, X, options, settings):
    outcome = run("meanshift", "in.csv", "-o", "out", *options.split())
    model = MeanShift(precision="single", **settings).fit(X)
    assert (outcome.status, outcome.err) == (0, "")
    assert f"bandwidth {model.bandwidth_:g}" in outcome.out
    np.testing.assert_array_equal(numbers(result()).ravel(), model.labels_)
    assert list(result("out/centres.csv")) == ["label", "centre_a", "centre_b"]
    np.testing.assert_allclose(numbers(result("out/centres.csv"))[:, 1:], model.cluster_centers_, rtol=1e-7)
    assert sum(map(int, result("out/summary.csv")["size"])) == 300
    assert not Path("out/points.csv").exists()


def test_quantile(run, X):
    outcome = run("meanshift", "in.csv", "-o", "out", "--quantile", 0.1)
    assert f"bandwidth {estimate_bandwidth(X, quantile=0.1, precision='single'):g} (estimated)" in outcome.out


def test_does_the_originals_job(run, result):
    given, recorded = recording("mean_shift_2d")
    given["X"].tofile("x.bin")
    options = "--raw-columns 2 --kernel gaussian --bandwidth 1 --cutoff 1 --tol 1e-4 --max-iter 10000"
    outcome = run("meanshift", "x.bin", *options.split(), "--precision", "double", "--write-points", "-o", "out", "-q")
    assert (outcome.status, outcome.out) == (0, "")
    np.testing.assert_allclose(numbers(result("out/points.csv")), recorded["points"], rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (bytes(40), "40 bytes are not a whole number of rows of 2 doubles"),
        (np.array([1, 2, 3, np.nan]).tobytes(), "row 2, column 'column2': the value is missing"),
        (b"1.5,2.5\n" * 8, "this is text"),
    ],
)
def test_a_bad_raw_file(run, content, message):
    Path("x.bin").write_bytes(content)
    outcome = run("meanshift", "x.bin", "--raw-columns", 2, "-o", "out")
    assert outcome.status == 1
    assert f"x.bin: {message}" in outcome.err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--bandwidth 0", "0 is not a positive number"),
        ("--cutoff nan", "nan is not a positive number"),
        ("--quantile 2", "not between 0 and 1"),
        ("--quantile 0", "gives a bandwidth of 0"),
        ("--quantile 0.1 --bandwidth 1", "not both"),
        ("--min-bin-freq 2", "only goes with --bin-seeding"),
    ],
)
def test_a_mistake_gives_one_line(run, X, options, message):
    outcome = run("meanshift", "in.csv", "-o", "out", *options.split())
    assert outcome.status != 0
    assert message in outcome.err
    assert outcome.err.count("\n") == 1
    assert not Path("out").exists()


def test_no_result_is_replaced_without_force(run, X):
    Path("out").mkdir()
    Path("out/points.csv").write_text("mine")
    assert "use --force" in run("meanshift", "in.csv", "-o", "out", "--write-points").err
    assert [path.read_text() for path in Path("out").iterdir()] == ["mine"]
    assert run("meanshift", "in.csv", "-o", "out", "--write-points", "--force").status == 0


def test_a_failure_while_reporting_replaces_no_result(run, X, monkeypatch):
    def fail(*_):
        raise ValueError("no summary")

    run("meanshift", "in.csv", "-o", "out", "--bandwidth", 1)
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    monkeypatch.setattr(SampleMeasures, "of", fail)
    assert "no summary" in run("meanshift", "in.csv", "-o", "out", "--bandwidth", 9, "--force").err
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before
