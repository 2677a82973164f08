"""Real instruments' files, against the facts recorded beside them and against flowio."""

import re
from collections import Counter

import flowio
import numpy as np
import pytest
from scipy.io.arff import loadarff
from scipy.stats import spearmanr

from clcluster import read_table
from clcluster.io import compensate, default_columns, find_columns, margin_events
from clcluster.io.labels import read_labels
from tests.io.fcs_files import copy_of

pytestmark = pytest.mark.shared

CALIBUR = ["FL1-H", "FL2-H", "FL3-H", "FL1-A", "FL4-H"]
DIVA = ["GFP", "CD8", "TCRyd", "CD45", "TCRb", "NK1/1", "CD4", "CD19", "CD3"]


@pytest.fixture
def real(shared):
    return lambda name: read_table(shared / "data/cytometry" / name)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("diva_mouse_raw.fcs", (19225, 18)),
        ("diva_mouse_logicle.fcs", (19225, 18)),
        ("calibur_B08.fcs", (10000, 8)),
        ("calibur_E07.fcs", (10000, 8)),
        ("cytof_stim.fcs", (15942, 53)),
        ("accuri_c6.fcs", (1589, 14)),
        ("macsquant_offset.fcs", (8129, 9)),
    ],
)
@pytest.mark.filterwarnings("ignore:::flowio")
def test_values_agree_with_flowio(shared, real, name, shape):
    table = real(name)
    oracle = flowio.FlowData(str(shared / "data/cytometry" / name), ignore_offset_error=True)
    clock = np.array([column == "Time" for column in table.columns])
    assert table.values.shape == shape
    np.testing.assert_allclose(table.values[:, ~clock], oracle.as_array()[:, ~clock], rtol=1e-12)
    np.testing.assert_array_equal(table.values[:, clock], oracle.as_array(preprocess=False)[:, clock])
    if not name.startswith("calibur"):
        assert table.columns == oracle.pnn_labels


def test_calibur_names_and_log_channels(real):
    table = real("calibur_B08.fcs")
    assert table.columns == real("calibur_E07.fcs").columns == ["FSC-H", "SSC-H", *CALIBUR, "Time"]
    expected = [382, 77, 259.455, 1, 10 ** (225 / 256), 55, 10 ** (286 / 256), 1]
    assert table.values[0] == pytest.approx(expected, rel=1e-5)


def test_cytek_24_bit(real):
    stored = real("cytek_24bit.fcs").values
    stored[:, 3:] = np.round(256 * np.log10(stored[:, 3:]))
    assert stored.shape == (23126, 8)
    assert stored[0].tolist() == [0, 286, 164, 154, 54, 470, 1023, 770]
    sums = [210494488, 10661373, 5706801, 2853743, 4425607, 2848196, 4227662, 2245788]
    assert stored.sum(axis=0).tolist() == sums


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("diva_mouse_raw.fcs", DIVA),
        ("diva_mouse_logicle.fcs", DIVA),
        ("calibur_B08.fcs", ["FL1-H", "FL2-H", "FL3-H", "FL4-H"]),
        ("cytek_24bit.fcs", ["FL1", "FL2", "FL3", "FL4 red", "FL5 red"]),
        ("macsquant_offset.fcs", ["GFP/FITC-A"]),
        ("accuri_c6.fcs", ["FITC-A", "PE-A", "PerCP-A", "APC-A"]),
    ],
)
def test_default_channels(real, name, expected):
    table = real(name)
    assert table.take(default_columns(table)[0]).titles == expected


def test_cytof_markers(real):
    table = real("cytof_stim.fcs")
    with pytest.warns(UserWarning, match="ambiguous.*CD14"):
        assert default_columns(table)[0] == [8, *range(10, 50)]
    with pytest.raises(ValueError, match=r"\(Cd112\)Di, \(Cd114\)Di"):
        find_columns(table, ["CD14"])


def test_samusik_event_and_gate_are_left_out(real):
    positions, left_out = default_columns(real("samusik_2000.csv"))
    assert (len(positions), left_out) == (36, [("event", "identifier"), ("gate", "labels")])


def test_compensation_agrees_with_the_preprocessed_copy(real):
    ours, theirs = compensate(real("diva_mouse_raw.fcs")), real("diva_mouse_logicle.fcs")
    for channel in range(7, 18):
        assert spearmanr(ours.values[:, channel], theirs.values[:, channel]).statistic > 0.99999999
    with pytest.warns(UserWarning, match="transformed already"):
        compensate(theirs)


@pytest.mark.parametrize(
    ("name", "shape", "n_classes"),
    [
        ("R15.arff", (600, 2), 15),
        ("D31.arff", (3100, 2), 31),
        ("aggregation.arff", (788, 2), 7),
        ("s-set1.arff", (5000, 2), 15),
        ("flame.arff", (240, 2), 2),
        ("hepta.arff", (212, 3), 7),
    ],
)
def test_point_sets_agree_with_scipy(shared, name, shape, n_classes):
    table, (oracle, _) = read_table(path := shared / "data/points" / name), loadarff(path)
    assert (table.values.shape, len(set(table.text("class")))) == (shape, n_classes)
    assert table.values.tolist() == [list(row[:-1]) for row in oracle.tolist()]


def test_digits_eruptions_and_gates(shared):
    digits = read_table(path := shared / "data/points/mnist_5k.npz")
    assert np.array_equal(digits.values, np.load(path)["X"])
    assert digits.text("y") == [str(digit) for digit in range(10) for _ in range(500)]
    assert read_table(shared / "data/points/faithful.csv").values.shape == (272, 2)
    gates = Counter(read_labels(shared / "data/cytometry/diva_mouse_gates.csv", 19225).labels)
    assert sorted(gates.values()) == [312, 535, 1407, 1470, 2460, 5554, 7487]


def test_saturated_events(real):
    assert margin_events(real("calibur_B08.fcs"), [0]).sum() == 655  # 6.6%
    table = real("diva_mouse_raw.fcs")
    assert np.array_equal(margin_events(table), (table.values[:, 1:] == 262143).any(axis=1))


@pytest.mark.parametrize("lowest", [0, -1])
def test_copies_are_read_back(shared, tmp_path, lowest):
    paths = sorted(shared.glob("data/cytometry/*.fcs"))
    assert len(paths) == 8
    for path in paths:
        table = read_table(path)
        labels = np.arange(len(table.values)) % 7 + lowest
        copy = copy_of(path, tmp_path, {"cluster": labels})
        ours, theirs = read_table(copy), flowio.FlowData(str(copy))
        assert ours.columns == theirs.pnn_labels == [*table.columns, "cluster"]
        assert ours.markers[:-1] == table.markers
        np.testing.assert_allclose(ours.values, np.column_stack([table.values, labels]), rtol=1e-7 if lowest else 0)
        timeless = [column.lower() != "time" for column in ours.columns]
        np.testing.assert_allclose(theirs.as_array()[:, timeless], ours.values[:, timeless], rtol=1e-6)
        changed = {key for key, value in table.keywords.items() if ours.keywords[key] != value}
        layout = r"\$(P\d+[BERG]|PAR|TOT|DATATYPE|BYTEORD|NEXTDATA|ORIGINALITY|(BEGIN|END)\w+)"
        assert not [key for key in changed if not re.fullmatch(layout, key)]


def test_a_matrix_for_some_channels_leaves_the_others(real):
    table = real("accuri_c6.fcs")
    changed = (compensate(table).values != table.values).any(axis=0)
    assert changed.tolist() == [column.startswith("FL") for column in table.columns]
