"""The two public studies, and the synthetic cohort that is drawn from public cells."""

import runpy

import numpy as np
import pandas as pd
import pytest

from clcluster import SOM
from clcluster.io import Table
from clcluster.workflow import read_study

pytestmark = pytest.mark.shared

READY = ["cells", "singlets", "live:Hoechst-405"]
AUTHORS = [
    "FSC-A,SSC-A in (40464,88033) (29996,32195) (52095,-2311) (202720,27176) (248664,98071) (225401,202845) "
    "(112578,212255)",
    "FSC-A,FSC-H in (16090,29858) (27514,16995) (245110,178446) (227702,198849)",
    "Hoechst-405<2000",
]


def described(folder):
    return [folder, "--samples", folder / "samples.csv", "--panel", folder / "panel.csv"]


@pytest.mark.parametrize("n", ["8", "20", "auto"])
def test_b_cells_raise_ps6(run, shared, n):
    options = ["--compare", "condition", "--pair", "patient_id", "--metaclusters", n]
    status, out, _ = run("som", *described(shared / "data/studies/pbmc"), *options, "-o", "out")
    summary, tests = pd.read_csv("out/summary.csv", index_col="label"), pd.read_csv("out/comparison.csv")
    of_b_cells = tests[(tests.quantity == "pS6") & (summary.median_CD20[tests.label] > 3).to_numpy()]
    print(of_b_cells, len(tests))
    assert (status, "pS6" in out.split("The strongest:")[1]) == (0, True)
    assert of_b_cells.index[0] < 5
    assert of_b_cells.effect.iloc[0] == pytest.approx(2.9, abs=0.4)


@pytest.mark.parametrize("gates", [READY, AUTHORS], ids=["ready", "polygons"])
def test_t_cells_are_found_among_live_cells(run, shared, gates):
    """F1 counts every event, so a T cell that is gated out is a miss. The known gates are model-labelled."""
    folder = shared / "data/studies/activation"
    options = ["--exclude", "CD69,CD44", "--above", "CD69>3000", "--compare", "OVA_Conc", "--metaclusters", "auto"]
    assert run("som", *described(folder), *(f"--gate={gate}" for gate in gates), *options, "-o", "out").status == 0
    labels, known = (
        pd.read_csv("out/labels.csv").label,
        pd.read_csv(folder / "gates.csv.gz").gate.str.removesuffix("_CD69"),
    )
    junk = known[labels >= 0].isin(["dead", "debris_doublet"]).mean()
    lost = (labels < 0).groupby(pd.read_csv(folder / "gates.csv.gz").gate).mean().round(3).to_dict()
    print(f"dead cells and debris: {junk:.1%}; removed: {lost}")
    assert junk < 0.1
    medians = pd.read_csv("out/medians.csv")
    for kind in ("CD4", "CD8"):
        label = labels[known == kind].mode()[0]
        f1 = 2 * ((labels == label) & (known == kind)).sum() / ((labels == label).sum() + (known == kind).sum())
        activated = medians[medians.label == label].groupby("OVA_Conc")["share_CD69>3000"].mean()
        print(f"{kind}: F1 {f1:.3f}; CD69+ by dose {activated.round(4).tolist()}")
        assert f1 >= 0.85
        assert activated[0.5] > 5 * activated[0.0]


@pytest.fixture(scope="module")
def cohort(shared):
    return runpy.run_path(str(shared / "studies/cohort.py"))


def test_the_planted_change_is_found(run, cohort, capsys):
    cohort["main"]("cohort", 20, 20_000)
    planted = capsys.readouterr().out.split()[1]
    assert (
        run(
            "som", "cohort", "--samples", "cohort/samples.csv", "--compare", "group", "--metaclusters", 24, "-o", "out"
        ).status
        == 0
    )
    names, values, gates = cohort["source"]()
    medians = pd.read_csv("out/summary.csv", index_col="label")[[f"median_{name}" for name in names]]
    nearest = np.square(medians - np.median(values[gates == planted], axis=0)).sum(axis=1).idxmin()
    tests = pd.read_csv("out/comparison.csv")
    print(tests[:3])
    assert (tests.label[0], tests.quantity[0], tests.p_adjusted[0] < 1e-4) == (nearest, "share", True)
    assert 0.5 < tests.effect[0] < 1.1  # log2 of 2, less what the other cells in its cluster take off


def test_few_null_studies_report_a_share(cohort):
    """As the cohort, with its variation between samples, but small and without the change. Each is clustered anew."""
    names, values, gates = cohort["source"]()
    kinds, n_reporting = np.unique(gates, return_inverse=True)[1], 0
    for seed in range(200):
        rng, tables = np.random.default_rng(seed), []
        for _ in range(12):
            odds = rng.lognormal(0, 0.1, kinds.max() + 1)[kinds]
            rows = values[rng.choice(len(values), 1000, p=odds / odds.sum())]
            rows += cohort["NOISE"] * rng.standard_normal(rows.shape, np.float32)
            tables.append(Table(rows, names, markers=names, chosen=True))
        sheet = {"file": [f"table {n}" for n in range(1, 13)], "group": list("AB" * 6)}
        tests = read_study(tables, samples=sheet).cluster(SOM(random_state=0), 24).compare("group")
        n_reporting += min(tests["p_adjusted"].to_pylist()) < 0.05
    print(f"{n_reporting} of 200 report a share")
    assert n_reporting <= 14
