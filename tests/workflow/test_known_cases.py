"""Inputs on which plain defaults go wrong, from the file to the command's results."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import clcluster
from clcluster.io import compensate
from tests.cli.samples import cells, save_csv
from tests.io.fcs_files import fcs_bytes
from tests.processes import anywhere

CASES = Path(__file__).parents[1] / "data"


@pytest.fixture
def record(run):
    def record(*arguments):
        status, out, err = run(*arguments, "-o", "out", "--force", "--json")
        assert status == 0, err
        return json.loads(out)

    return record


@pytest.mark.parametrize(
    ("arguments", "n_populations"),
    [
        ("som five_blobs.csv --metaclusters 5", 5),
        ("gmm utm.csv -k 4", 4),
        ("gmm utm.csv -k 4 --precision single", 4),
        ("meanshift utm.csv --bandwidth 0.08", 4),
        ("gmm rounded.csv -k auto", 2),
    ],
)
def test_the_true_populations_are_found(record, arguments, n_populations):
    command, name, *options = arguments.split()
    found = record(command, CASES / name, *options, "--truth", "label")
    assert (len(found["populations"]), found["truth"]["adjusted_rand_index"]) == (n_populations, 1)


def test_modes_far_from_the_origin_are_written_with_their_digits(record):
    record("meanshift", CASES / "utm.csv", "--bandwidth", 0.08, "--truth", "label")
    centres, medians = pd.read_csv("out/centres.csv").values[:, 1:], pd.read_csv("out/summary.csv").values[:, 3:]
    assert np.abs(centres - medians).max() < 0.02


def test_a_total_takes_no_cluster_even_beside_a_file_without_one(run):
    _, X = cells()
    save_csv("a.csv", np.insert(X, 50, X.sum(axis=0), axis=0), name=[f"r{n}" for n in range(201)])
    status, _, err = run("som", "a.csv", save_csv("b.csv", X), "--metaclusters", 3, "-o", "out", "-q")
    assert (status, "Dropped:    r50 (total) of a.csv" in err) == (0, True)
    labels = pd.read_csv("out/labels.csv")
    assert labels.index[labels.label < 0].tolist() == labels.index[labels.dropped == 1].tolist() == [50]
    assert sorted(pd.read_csv("out/summary.csv")["size"]) == [40, 120, 240]


@pytest.mark.thorough
def test_commands_that_run_at_once_into_one_folder_leave_one_runs_results(run):
    save_csv("a.csv", cells()[1])
    start = [sys.executable, "-m", "clcluster", "gmm", "a.csv", "-o", "out", "-q", "-k"]
    commands = {k: subprocess.Popen([*start, str(k)], env=anywhere(), stderr=subprocess.DEVNULL) for k in (2, 3)}
    (winner,) = [k for k, command in commands.items() if command.wait() == 0]
    assert len(pd.read_csv("out/summary.csv")) == clcluster.load("out/model.clcluster").n_components == winner
    assert len(list(Path("out").iterdir())) == 4


@pytest.mark.shared
@pytest.mark.parametrize("command", ["som", "gmm -k 30"])
def test_the_raw_diva_file_and_a_compensated_copy(record, shared, command):
    raw, gates = (shared / f"data/cytometry/diva_mouse_{name}" for name in ("raw.fcs", "gates.csv"))
    assert record(*command.split(), raw, "--metaclusters", 10, "--truth", gates)["truth"]["mean_f1"] >= 0.9
    labels, table = pd.read_csv("out/labels.csv").label, compensate(clcluster.read_table(raw))
    keywords = {f"$P{n}S": marker or None for n, marker in enumerate(table.markers, 1)}
    Path("copy.fcs").write_bytes(fcs_bytes(table.values, table.columns, {**keywords, "SPILL": table.keywords["SPILL"]}))
    record(*command.split(), "copy.fcs", "--metaclusters", 10)
    assert pd.read_csv("out/labels.csv").label.equals(labels)


@pytest.mark.shared
@pytest.mark.parametrize("command", ["som", "gmm -k 30"])
def test_no_cluster_of_the_mass_cytometry_file_holds_half_its_cells(record, shared, command):
    found = record(*command.split(), shared / "data/cytometry/cytof_stim.fcs", "--metaclusters", 10)
    assert max(population["share"] for population in found["populations"]) < 0.5


@pytest.mark.shared
@pytest.mark.parametrize("name", ["R15", "D31", "s-set1", "hepta"])
def test_mean_shift_finds_the_point_sets_clusters(record, shared, name):
    found = record("meanshift", shared / f"data/points/{name}.arff", "--truth", "class")
    assert found["truth"]["adjusted_rand_index"] >= 0.9
