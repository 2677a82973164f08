"""Gating-ML and FlowJo workspaces keep the events that FlowKit's own gating keeps."""

import shutil
import sys
import zipfile
from pathlib import Path
from urllib.parse import quote

import flowkit as fk
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import clcluster
from clcluster.workflow import predict, read_study
from tests.study.tubes import FILES, PANEL, SPILLOVER, clustered, save_workspace

pytestmark = pytest.mark.usefixtures("kinds")

TUBE = f"tubes/{FILES[1]}"
ROOT, CELLS = ("root",), ("root", "cells")


def references(*names, complement=False):
    return [{"ref": name, "path": CELLS, "complement": complement and name == names[-1]} for name in names]


def strategy():
    gates, made = fk.gates, fk.GatingStrategy()
    made.add_comp_matrix("spill", fk.Matrix(SPILLOVER.T, list(PANEL), list(PANEL.values())))
    made.add_transform("logicle", fk.transforms.LogicleTransform(262_144, 0.5, 4.5, 0))
    made.add_transform("asinh", fk.transforms.AsinhTransform(262_144, 4, 1))
    made.add_transform("log", fk.transforms.LogTransform(262_144, 5))
    made.add_transform("ratio", fk.transforms.RatioTransform(["FSC-A", "FSC-H"], 2, 100, -50))
    made.add_gate(gates.RectangleGate("cells", [fk.Dimension("FSC-A", range_min=70_000)]), ROOT)
    dyes = [fk.Dimension(name, "FCS", "logicle") for name in ("FL1-A", "FL2-A")]
    dividers = [fk.QuadrantDivider(f"d{n}", f"FL{n}-A", "FCS", [0.25], "logicle") for n in (2, 3)]
    quadrants = [
        gates.Quadrant(name, ["d2", "d3"], ends)
        for name, ends in [("low", [(None, 0.25)] * 2), ("mixed", [(None, 0.25), (0.25, None)])]
    ]
    for gate in [
        gates.PolygonGate("polygon", dyes, [(0.1, 0.1), (0.7, 0.15), (0.68, 0.9)]),
        gates.EllipsoidGate("ellipse", dyes, [0.65, 0.66], [[2e-4, 1e-4], [1e-4, 3e-4]], 2),
        gates.RectangleGate("by_dye", [fk.Dimension("CD4", "spill", "asinh", 0.2, 0.7)]),
        gates.RectangleGate("logarithm", [fk.Dimension("FL4-A", "FCS", "log", range_max=0.25)]),
        gates.RectangleGate("seconds", [fk.Dimension("Time", range_min=2.005, range_max=7.505)]),
        gates.RectangleGate("by_ratio", [fk.RatioDimension("ratio", "uncompensated", None, 2.1, 2.2)]),
        gates.QuadrantGate("quadrants", dividers, quadrants),
        gates.BooleanGate("either", "or", references("ellipse", "seconds")),
        gates.BooleanGate("only", "and", references("polygon", "seconds", complement=True)),
        gates.BooleanGate("outside", "not", references("polygon")),
    ]:
        made.add_gate(gate, CELLS)
    made.add_gate(
        gates.RectangleGate("child", [fk.Dimension("SSC-A", range_max=30_000)]), (*CELLS, "quadrants", "mixed")
    )
    return made


@pytest.fixture
def gating_ml(kinds):
    with open("gates.xml", "wb") as file:
        fk.export_gatingml(strategy(), file)


@pytest.mark.usefixtures("gating_ml")
def test_each_kind_of_gate_in_gating_ml():
    results = fk.parse_gating_xml("gates.xml").gate_sample(fk.Sample(TUBE, sample_id="tube"))
    assert len(results.report) == 13
    for name in results.report.gate_name:
        expected = results.get_gate_membership(name)
        assert 0.01 < expected.mean() < 0.9, name
        assert_array_equal(~read_study(TUBE, gate=f"gates.xml:{name}").dropped, expected, name)


@pytest.mark.usefixtures("gating_ml")
@pytest.mark.parametrize("name", ["either", "by_dye", "by_ratio"])
def test_the_model_needs_neither_the_file_nor_flowkit(name, monkeypatch):
    found = clustered(gate=f"gates.xml:{name}")
    found.write("out", plot=name == "by_ratio")
    Path("gates.xml").unlink()
    monkeypatch.setitem(sys.modules, "flowkit", None)
    assert_array_equal(predict("out", "tubes").labels, found.labels)


@pytest.mark.parametrize("thresholds", [(35_000,) * 6, (35_000, 75_000) * 3])
def test_a_workspace_gates_each_file_as_its_sample(thresholds):
    save_workspace("study.wsp", thresholds)
    workspace = fk.Workspace("study.wsp", [fk.Sample(f"tubes/{name}", sample_id=name) for name in FILES])
    workspace.analyze_samples(use_mp=False)
    expected = np.concatenate([workspace.get_gate_membership(name, "Live") for name in FILES])
    found = clustered(gate="study.wsp")
    assert 0.2 < expected.mean() < 0.8
    assert_array_equal(found.labels >= 0, expected)
    assert [counts.gate.name for counts in found.study.gate_counts] == ["Cells", "Live"]

    clcluster.save(found.model, "model")
    assert b"m1_control" not in zipfile.ZipFile("model").read("model.json")
    assert_array_equal(predict("model", "tubes", gate="study.wsp:Cells/Live").labels, found.labels)
    if len(set(thresholds)) == 1:
        assert_array_equal(predict("model", "tubes").labels, found.labels)
    else:
        with pytest.raises(ValueError, match="the gate 'Cells': it differed between the model's own files"):
            predict("model", "tubes")


def test_samples_of_one_name_are_told_apart_by_their_folders():
    save_workspace("study.wsp", (35_000, 80_000) * 3)
    expected, text = (
        read_study([f"tubes/{name}" for name in FILES[:2]], gate="study.wsp").dropped,
        Path("study.wsp").read_text(),
    )
    for name, folder in zip(FILES, ("day 1", "day 2"), strict=False):
        text = text.replace(f'uri="{name}', f'uri="file:/C:/data/{quote(folder)}/A1.fcs').replace(name, "A1.fcs")
        Path(folder).mkdir()
        shutil.copy(f"tubes/{name}", f"{folder}/A1.fcs")
    Path("study.wsp").write_text(text)
    assert_array_equal(read_study(["day 1", "day 2"], gate="study.wsp").dropped, expected)
    with pytest.raises(ValueError, match=r"has 2 samples 'A1\.fcs'"):
        read_study(shutil.copy("day 1/A1.fcs", "A1.fcs"), gate="study.wsp")


@pytest.mark.usefixtures("gating_ml")
def test_faults_are_named(monkeypatch):
    save_workspace("study.wsp")
    Path(TUBE).rename("new.fcs")
    for gate, message in [
        ("gates.xml", "say which population to keep.*cells/polygon"),
        ("gates.xml:absent", "'absent' is not one population"),
        ("study.wsp", "the workspace has no sample 'new.fcs'"),
        ("tubes/panel.csv", "panel.csv: it cannot be read as Gating-ML"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_study("new.fcs", gate=gate)
    monkeypatch.setitem(sys.modules, "flowkit", None)
    with pytest.raises(ValueError, match="in the gating extra"):
        read_study("new.fcs", gate="study.wsp")
