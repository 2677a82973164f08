import re

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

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


def test_diva_populations_match_the_manual_gates(run, result, shared):
    folder = shared / "data/cytometry"
    gates = np.array((folder / "diva_mouse_gates.csv").read_text().replace('"', "").splitlines())
    gated = gates != "Unlabeled"
    options = "--compensate --arcsinh 150 --columns CD8,TCRyd,TCRb,NK1/1,CD4,CD19,CD3 -k 30 --metaclusters 10"
    scores = []
    for seed in range(5):
        assert run("gmm", folder / "diva_mouse_raw.fcs", *options.split(), "--seed", seed, "-o", seed).status == 0
        scores.append(adjusted_rand_score(gates[gated], np.array(result(f"{seed}/labels.csv")["label"])[gated]))
    assert np.median(scores) >= 0.95, scores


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
