import json
import re
from pathlib import Path

import numpy as np
import pytest

import clcluster

pytestmark = pytest.mark.shared


@pytest.mark.parametrize(
    ("name", "options", "n_rows"),
    [
        ("diva_mouse_raw.fcs", "--compensate --arcsinh 150", 19225),
        ("diva_mouse_logicle.fcs", "", 19225),
        ("calibur_B08.fcs", "", 10000),
        ("calibur_E07.fcs", "--arcsinh 5", 10000),
        ("cytof_stim.fcs", "--arcsinh 5", 15942),
        ("accuri_c6.fcs", "", 1589),
        ("accuri_c6.fcs", "--compensate --arcsinh 150", 1589),
        ("cytek_24bit.fcs", "", 23126),
        ("macsquant_offset.fcs", "", 8129),
        ("samusik_2000.csv", "", 2000),
    ],
)
def test_every_file_is_clustered(run, result, shared, name, options, n_rows):
    status, _, err = run("gmm", shared / "data/cytometry" / name, "-k", 10, "-o", "out", *options.split())
    assert status == 0
    assert all(line.startswith("clcluster: warning: ") for line in err.splitlines())
    assert len(result()["label"]) == n_rows
    summary = np.array(list(result("out/summary.csv").values()), float)
    assert summary.shape[1] > 5
    assert np.isfinite(summary).all()


def rand_index(outcome):
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)["truth"]["adjusted_rand_index"]


DIVA = "diva_mouse_raw.fcs --compensate --arcsinh 150 --columns CD8,TCRyd,TCRb,NK1/1,CD4,CD19,CD3 --metaclusters 10"


@pytest.mark.parametrize(
    ("arguments", "n_gated", "least"),
    [
        (f"gmm {DIVA} -k 30 --truth diva_mouse_gates.csv", 13671, 0.95),
        (f"som {DIVA} --truth diva_mouse_gates.csv", 13671, 0.97),
        ("som samusik_2000.csv --metaclusters 24 --truth gate", 1207, 0.78),
    ],
)
def test_populations_match_the_manual_gates(run, shared, tmp_path, monkeypatch, arguments, n_gated, least):
    monkeypatch.chdir(shared / "data/cytometry")
    outcomes = [run(*arguments.split(), "--seed", seed, "--json", "-o", tmp_path / str(seed)) for seed in range(5)]
    scores = list(map(rand_index, outcomes))
    print(arguments, np.round(scores, 3))
    assert np.median(scores) >= least
    assert json.loads(outcomes[0].out)["truth"]["rows"] == n_gated


def test_the_calibur_files_together_and_each_by_the_model(run, result, shared):
    paths = sorted((shared / "data/cytometry").glob("calibur_*.fcs"))
    assert run("som", *paths, "--arcsinh", 5, "--metaclusters", 4, "--drop-margins", "-o", "out").status == 0
    for number, path in enumerate(paths):
        assert run("predict", "out", path, "--write-fcs", "-o", number).status == 0
        labels = result()["label"][10000 * number :][:10000]
        assert result(f"{number}/labels.csv")["label"] == labels
        (copy,) = Path(str(number)).glob("*.fcs")
        units = result(f"{number}/labels.csv")["unit"]
        expected = np.c_[clcluster.read_table(path).values, np.array([labels, units], int).T]
        np.testing.assert_allclose(clcluster.read_table(copy).values, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "bandwidth", "n_modes", "score", "estimate", "n_modes_estimated"),
    [
        ("R15", 0.8, 15, 0.993, 4.13964, 1),
        ("D31", 1.0, 40, 0.922, 9.25382, 2),
        ("aggregation", 4, 8, 0.735, 11.7268, 2),
        ("s-set1", 50000, 15, 0.995, 320634, 1),
        ("flame", 4, 2, 0.476, 4.29334, 2),
        ("hepta", 1.5, 7, 1.0, 3.12352, 1),
    ],
)
def test_point_sets_give_scikit_learns_results(
    run, shared, name, bandwidth, n_modes, score, estimate, n_modes_estimated
):
    common = ("meanshift", shared / f"data/points/{name}.arff", "--bin-seeding", "--truth", "class", "--json")
    given = run(*common, "--bandwidth", bandwidth, "-o", "given")
    assert (json.loads(given.out)["fit"]["modes"], round(rand_index(given), 3)) == (n_modes, score)
    fit = json.loads(run(*common, "--quantile", 0.3, "-o", "estimated").out)["fit"]
    assert (fit["bandwidth"], fit["modes"]) == (pytest.approx(estimate, rel=1e-5), n_modes_estimated)


def test_the_digits_labels_are_not_clustered_on(run, shared):
    outcome = run("som", shared / "data/points/mnist_5k.npz", "--shape", "2x5", "--truth", "y", "--json", "-o", "out")
    assert rand_index(outcome) > 0.2
    assert len(json.loads(outcome.out)["columns"]) == 784


@pytest.mark.parametrize(("columns", "expected"), [("waiting", -1034.00175), ("eruptions,waiting", -1130.26396)])
def test_old_faithful_log_likelihood(run, shared, columns, expected):
    options = f"-k 2 --columns {columns} --tol 1e-10 --precision double -o out"
    out = run("gmm", shared / "data/points/faithful.csv", *options.split()).out
    assert float(re.search(r"log-likelihood (\S+),", out)[1]) == pytest.approx(expected, abs=1e-3)


def test_old_faithful_published_parameters(shared):
    waiting = clcluster.read_table(shared / "data/points/faithful.csv").values[:, 1:]
    model = clcluster.GaussianMixture(2, tol=1e-13, max_iter=1000, random_state=0).fit(waiting)
    order = np.argsort(model.means_[:, 0])
    assert model.weights_[order] == pytest.approx([0.3608868, 0.6391132], abs=1e-4)
    assert model.means_[order, 0] == pytest.approx([54.61489, 80.09109], abs=1e-4)
    assert np.sqrt(model.covariances_[order, 0, 0]) == pytest.approx([5.871241, 5.867718], abs=1e-4)


@pytest.mark.parametrize("start", [(), ("--max-components", 6)], ids=["default", "from 6"])
def test_old_faithful_has_two_components(run, shared, start):
    """Waiting times are whole minutes, so a large start offers components that collapse onto one value."""
    out = run("gmm", shared / "data/points/faithful.csv", "-k", "auto", *start, "-o", "out").out
    assert "2 components, the best" in out
