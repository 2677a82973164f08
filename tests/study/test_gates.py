"""Gates that are typed, ready, or an earlier run's populations."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.path import Path as Outline
from numpy.testing import assert_array_equal

import clcluster
from clcluster import io
from clcluster.io import Table
from clcluster.workflow import predict, read_study
from tests.io.fcs_files import fcs_bytes
from tests.processes import anywhere
from tests.study.tubes import (
    CELLS,
    DESCRIBED,
    FILES,
    PANEL,
    READY_GATES,
    clustered,
    events,
    labels_of,
    save_tube,
    save_workspace,
)

STAR = [(70e3, 15e3), (75e3, 28e3), (100e3, 30e3), (76e3, 33e3), (72e3, 45e3), (69e3, 32e3), (50e3, 29e3)]
POLYGON = "FSC-A, SSC-A in " + " ".join(f"({x:g}, {y:g})" for x, y in STAR)


def compensated():
    tables = [io.compensate(clcluster.read_table(f"tubes/{name}")) for name in FILES]
    return dict(zip(tables[0].columns, np.vstack([table.values for table in tables]).T, strict=True))


def kept(*gates, inputs="tubes", **options):
    return ~read_study(inputs, gate=gates, **options).dropped


@pytest.mark.parametrize(
    ("gates", "expected"),
    [
        (["CD4>500"], lambda x: x["FL2-A"] > 500),  # which holds only after compensation
        (["fl2-a <= -1.5e1"], lambda x: x["FL2-A"] <= -15),
        (["10<=Time<20"], lambda x: (x["Time"] >= 10) & (x["Time"] < 20)),
        (["10 < Time <= 20"], lambda x: (x["Time"] > 10) & (x["Time"] <= 20)),
        (["Time>=1000", "not CD3>500"], lambda x: (x["Time"] >= 1000) & (x["FL1-A"] <= 500)),
        ([POLYGON], lambda x: Outline(STAR).contains_points(np.c_[x["FSC-A"], x["SSC-A"]])),
    ],
)
def test_typed_gates(kinds, gates, expected):
    study, wanted = read_study("tubes", gate=gates, **DESCRIBED), expected(compensated())
    assert_array_equal(~study.dropped, wanted)
    assert_array_equal(study.values, read_study("tubes", **DESCRIBED).values[wanted])


def test_a_polygon_holds_its_edges():
    grid = np.array([(x, y) for x in range(6) for y in range(6)], np.float64)
    inside = kept("a, b in (1,1) (4,1) (1,4)", inputs=Table(grid, ["a", "b"], chosen=True))
    assert_array_equal(inside, (grid >= 1).all(axis=1) & (grid.sum(axis=1) <= 5))


def test_ready_gates_keep_the_live_single_cells(kinds):
    study = read_study("tubes", gate=READY_GATES, **DESCRIBED)
    assert_array_equal(~study.dropped, np.isin(kinds, CELLS))
    counts = study.gate_table().to_pandas().groupby("gate", sort=False)[["reached", "kept"]].sum()
    assert (counts.reached - counts.kept).tolist() == [np.sum(kinds == one) for one in ("debris", "doublet", "dead")]


def test_ready_gates_are_placed_by_all_files_and_spare_a_clean_one(kinds):
    own, values = events(np.random.default_rng(1))
    save_tube("clean.fcs", values[np.isin(own, CELLS)])
    assert kept(*READY_GATES, inputs="clean.fcs", panel=DESCRIBED["panel"]).mean() > 0.995
    after_it = kept(*READY_GATES, inputs=["clean.fcs", "tubes"], panel=DESCRIBED["panel"])
    assert_array_equal(after_it[-len(kinds) :], np.isin(kinds, CELLS))


def test_small_cells_are_no_debris_and_a_few_dead_ones_are_found(tmp_path):
    rng = np.random.default_rng(0)
    sizes = np.r_[rng.normal(45e3, 6e3, 6000), rng.normal(150e3, 12e3, 4000)]
    is_dead = rng.random(10_000) < 0.01
    dye = np.where(is_dead, 2e4, 100) * rng.lognormal(0, 0.4, 10_000) + rng.normal(0, 100, 10_000)
    (tmp_path / "a.fcs").write_bytes(fcs_bytes(np.c_[sizes, dye], ["FSC-A", "FL1-A"]))
    assert_array_equal(kept("cells", "live:FL1-A", inputs=tmp_path / "a.fcs"), ~is_dead)


def test_ready_gates_of_a_mass_cytometer(tmp_path):
    rng = np.random.default_rng(0)
    kind = rng.choice(4, 10_000, p=[0.7, 0.1, 0.1, 0.1])  # cells, doublets, debris, dead
    dna = np.array([600, 1200, 20, 600])[kind] * rng.lognormal(0, 0.1, 10_000)
    cisplatin = rng.poisson(np.where(kind == 3, 500, 2) * rng.lognormal(0, 0.5, 10_000))
    rows = np.c_[dna, cisplatin, rng.poisson(30, 10_000)]
    (tmp_path / "a.fcs").write_bytes(fcs_bytes(rows, ["Ir191Di", "Pt195Di", "Nd142Di"], {"$P3S": "CD19"}))
    assert np.mean(kept("singlets", "live", inputs=tmp_path / "a.fcs") == (kind == 0)) > 0.998


def test_the_model_repeats_the_very_gates(kinds):
    found = clustered(gate=[*READY_GATES, "not " + POLYGON])
    assert_array_equal(found.labels == -1, found.study.dropped)
    clcluster.save(found.model, "model")
    first = found.labels[: found.study.files[0].n_rows]
    assert_array_equal(predict("model", f"tubes/{FILES[0]}").labels, first)
    assert_array_equal(clcluster.load("model").predict(clcluster.read_table(f"tubes/{FILES[0]}")), first)
    assert_array_equal(
        predict("model", "tubes", gate="Time<500").labels, np.where(compensated()["Time"] < 500, found.labels, -1)
    )
    assert predict("model", "tubes", gate="none").labels.min() == 0


def test_a_dyes_gate_is_not_repeated_on_another_scale(kinds):
    model = clustered().model
    table = io.arcsinh(io.compensate(clcluster.read_table(f"tubes/{FILES[0]}")), [None] * 4 + [150] * 5)
    with pytest.raises(ValueError, match=r"live \(Zombie.*is for linear values, and these are transformed"):
        predict(model, table)
    assert len(predict(model, table, gate="none").labels) == len(table.values)


@pytest.mark.parametrize("how", ["label", "name", "python"])
def test_one_population_is_clustered_again(kinds, how):
    found = clustered(metaclusters=2)
    label = labels_of(found, kinds)["CD4 T"]
    found.rename({label: "T cells, all"}).write("first")
    gate = {"label": f"first:{label}", "name": "first/model.clcluster:t cells, ALL", "python": found.population(label)}
    again = clustered(metaclusters=2, gate=gate[how])
    assert_array_equal(again.labels >= 0, found.labels == label)
    if how == "label":
        again.write("second", plot=True)
        assert Path("second/gates.png").read_bytes().startswith(b"\x89PNG")
    clcluster.save(again.model, "model")
    Path("first/model.clcluster").unlink()
    assert_array_equal(predict("model", "tubes").labels, again.labels)


def test_an_export_is_gated_by_its_markers_or_its_detectors(kinds):
    found, exported = clustered(), pd.DataFrame(compensated())
    exported.rename(columns={channel: f"Comp-{channel} :: {marker}" for channel, marker in PANEL.items()}).to_csv(
        "export.csv", index=False
    )
    study = read_study("export.csv", gate=["CD3>500", "FL2-A<500"], above=["CD69>1000"])
    assert_array_equal(~study.dropped, (exported["FL1-A"] > 500) & (exported["FL2-A"] < 500))
    assert_array_equal(predict(found.model, "export.csv").labels, found.labels)


def test_linear_numbers_never_meet_transformed_values(kinds):
    found = clustered(above="CD69>1000")
    found.write("out", write_h5ad=True)
    again = predict("out", "out/study.h5ad", gate="none", samples="file", above="CD69>1000")
    assert_array_equal(again.measures.n_above, found.measures.n_above)
    table = io.arcsinh(io.compensate(clcluster.read_table(f"tubes/{FILES[0]}")), [None] * 4 + [150] * 5)
    save_workspace("study.wsp")
    table = replace(table, keywords={"$FIL": FILES[0]})
    for options in ({"gate": "FL5-A<1000"}, {"gate": "study.wsp"}, {"above": "FL4-A>1000"}):
        with pytest.raises(ValueError, match="is transformed already and stays within"):
            read_study(table, **options)
    assert 0 < len(read_study(table, gate="FL5-A<3").values) < len(table.values)


def test_a_file_may_lose_all_its_events(kinds, run):
    own, values = events(np.random.default_rng(1))
    save_tube("tubes/blank.fcs", values[own == "debris"])
    status, _, err = run("kmeans", "tubes", "-k", 3, "--gate", "FSC-A>3e4", "--plot", "-o", "first")
    assert (status, "keep no event of blank.fcs" in err) == (0, True)
    assert not kept("first:0")[: np.sum(own == "debris")].any()


def test_a_ready_gate_takes_piped_events(kinds):
    command = [sys.executable, "-m", "clcluster", "kmeans", "-", "-k", "1", "--gate", "cells", "-o", "out"]
    subprocess.run(command, input=Path("tubes", FILES[0]).read_bytes(), env=anywhere(), check=True)
    labels = np.loadtxt("out/labels.csv", delimiter=",", skiprows=1)[:, 0]
    assert_array_equal(labels < 0, kinds[: len(labels)] == "debris")


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        ("FSC-A>30,000", "is no file, and none of"),
        ("absent.wsp:Live", "is no file, and none of"),
        ("5>FSC-A<9", "is no file, and none of"),
        ("CD45>5", "m1_control.fcs: the gate 'CD45>5': no column is named 'CD45'"),
        ("FSC-A>1e7", r"keeps none of the [\d,]+ events that reach it"),
        ("FSC-A,SSC-A in (0,0) (1,1)", "three vertices or more"),
        ("live", "name the channel of the viability dye"),
        (["Time<5", "singlets"], "it takes 100 events to place it, and 30 reach it"),
    ],
)
def test_a_faulty_gate(kinds, gate, message):
    with pytest.raises(ValueError, match=message):
        read_study("tubes", gate=gate)


@pytest.mark.parametrize(("gate", "message"), [("first", "say which population"), ("first:7", "there are 0, 1, 2")])
def test_a_faulty_population(kinds, gate, message):
    clustered().write("first")
    with pytest.raises(ValueError, match=message):
        read_study("tubes", gate=gate)
