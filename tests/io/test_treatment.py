"""Telling raw cytometry files from those that were compensated or transformed."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from clcluster import read_table
from clcluster.io import Spillover, Table, arcsinh, compensate, default_columns
from clcluster.io.fcs.spillover import place_spillover
from clcluster.io.fcs.treatment import Compensation, Transform, compensation_of, transform_of
from tests.io.fcs_files import fcs_bytes

pytestmark = pytest.mark.filterwarnings("error")

CHANNELS = ["FITC-A", "PE-A", "PerCP-A", "APC-A"]
MATRIX = np.array([[1, 0.2, 0.03, 0], [0.02, 1, 0.3, 0], [0, 0.01, 1, 0.15], [0, 0, 0.04, 1]])
KEYWORDS = {"SPILL": ",".join(["4", *CHANNELS, *map(str, MATRIX.flat)])}


def recorded(stained=range(4), n=3000, seed=0):
    """Raw events, with photon noise. Each stain is on a third of the cells, whatever else they carry."""
    rng = np.random.default_rng(seed)
    dyes = np.zeros((n, 4))
    for dye in stained:
        dyes[:, dye] = (rng.random(n) < 1 / 3) * rng.lognormal(9.5, 0.6, n)
    light = dyes @ MATRIX
    return light + rng.normal(size=light.shape) * np.sqrt(30**2 + 10 * light)


def table(values, channels=CHANNELS, keywords=KEYWORDS):
    return Table(values, list(channels), markers=[""] * len(channels), keywords=keywords)


@pytest.mark.parametrize("stained", [[0, 1, 2, 3], [0], [1], [2], [0, 3]], ids=str)
@pytest.mark.parametrize("n", [1000, 50_000])
def test_the_spill_that_is_left_tells_raw_from_compensated(stained, n):
    raw = recorded(stained, n)
    assert compensation_of(table(raw)) is Compensation.RAW
    assert compensation_of(table(raw @ np.linalg.inv(MATRIX))) is Compensation.DONE


@pytest.mark.parametrize("events", [recorded([]), recorded(n=20)], ids=["unstained", "few"])
def test_without_evidence_a_file_counts_as_raw(events):
    assert compensation_of(table(events)) is Compensation.NO_EVIDENCE
    assert_allclose(compensate(table(events)).values, events @ np.linalg.inv(MATRIX))


def test_a_file_of_which_only_some_channels_are_compensated_is_unclear():
    events = recorded([0, 2])
    events[:, 1] -= MATRIX[0, 1] * events[:, 0]
    assert compensation_of(table(events)) is Compensation.UNCLEAR


@pytest.mark.parametrize("pattern", ["FJComp-{}", "Comp-{}", "<{}>"])
def test_names_tell_that_even_four_events_are_compensated(read, pattern):
    events, keywords = [[100, 200, 300], [410, 520, 630]], {"SPILL": "3,FITC-A,PE-A,APC-A,1,0.2,0,0.05,1,0.1,0,0.02,1"}
    stored = read(fcs_bytes(events, [pattern.format(name) for name in ("FITC-A", "PE-A", "APC-A")], keywords))
    with pytest.warns(UserWarning, match="compensated already"):
        assert compensate(stored).values.tolist() == events


@pytest.mark.parametrize("n", [4, 3000])
@pytest.mark.parametrize("matrix", [None, Spillover(CHANNELS, MATRIX)], ids=["own", "outside"])
def test_no_step_is_taken_twice(n, matrix):
    once = compensate(table(recorded(n=n)), matrix)
    with pytest.warns(UserWarning, match="compensated already"):
        assert_array_equal(compensate(once.take_rows(range(n)), matrix).values, once.values)
    transformed = arcsinh(once, 150)
    with pytest.warns(UserWarning, match="transformed already"):
        assert_array_equal(arcsinh(transformed.take([2, 1]), 5).values, transformed.values[:, [2, 1]])


def test_a_transformed_file_is_not_compensated_and_only_its_linear_channels_are_transformed():
    stored = table(np.c_[np.arcsinh(recorded() / 150), np.arange(3000.0) * 70], [*CHANNELS, "FSC-A"])
    with pytest.warns(UserWarning, match="transformed already"):
        assert compensate(stored) is stored
    with pytest.warns(UserWarning, match="FITC-A, PE-A, PerCP-A, APC-A: the values are transformed already"):
        assert_array_equal(
            arcsinh(stored, 150).values, np.c_[stored.values[:, :4], np.arcsinh(stored.values[:, 4] / 150)]
        )


def test_some_of_the_matrixs_channels_are_enough_to_judge_by():
    raw = recorded()
    assert compensation_of(table(raw).take([0, 1])) is Compensation.RAW
    assert compensation_of(table(raw @ np.linalg.inv(MATRIX)).take([0, 1])) is Compensation.DONE


def test_a_stray_value_does_not_make_a_transformed_file_linear():
    values = np.arcsinh(recorded(n=20_000) / 150)
    values[7, 1] = -25
    assert transform_of(table(values)) is Transform.DONE


def test_columns_may_be_transformed_one_after_another():
    raw = table(recorded())
    stepwise = arcsinh(arcsinh(raw, [150, 150, None, None]), [None, None, 5, 5])
    assert_array_equal(stepwise.values, arcsinh(raw, [150, 150, 5, 5]).values)
    assert stepwise.curves == [150, 150, 5, 5]


def test_small_values_in_any_other_table_are_transformed_as_asked():
    values = np.random.default_rng(0).random((100, 2))
    assert_allclose(arcsinh(Table(values, ["x", "y"]), 2).values, np.arcsinh(values / 2))


def test_kinds_of_scale():
    raw = recorded()
    transformed = np.arcsinh(raw @ np.linalg.inv(MATRIX) / 150)
    on_axis = np.random.default_rng(0).normal(800, 200, raw.shape) + 2000 * (raw > 5000)[:, ::-1] * [1, 0, 0, 1]
    assert transform_of(table(raw)) is Transform.LINEAR
    assert transform_of(table(recorded([]))) is Transform.LINEAR
    assert transform_of(table(transformed)) is Transform.DONE
    assert transform_of(table(np.c_[raw[:, :3], transformed[:, 3:]])) is Transform.PARTLY
    assert transform_of(table(np.c_[raw[:, :3], recorded([])[:, 3] / 10])) is Transform.LINEAR
    assert transform_of(table(np.c_[raw[:, :2], transformed[:, 2:]]), [2, 3]) is Transform.DONE
    assert transform_of(table(on_axis[:, [1, 2, 1, 2]] + (raw > 1000) * 1000, keywords={})) is Transform.LIKELY


def test_dim_metals_are_raw_beside_bright_ones():
    rng = np.random.default_rng(0)
    counts = rng.poisson([0.5, 1, 50, 80, 100, 300], (500, 6)) - rng.random((500, 6))
    metals = table(counts, [f"Nd{mass}Di" for mass in (142, 143, 144, 145, 146, 148)], {})
    assert transform_of(metals) is transform_of(metals, [0, 1]) is Transform.LINEAR


@pytest.mark.shared
@pytest.mark.parametrize("steps", [256, 1024, 4096])
def test_logicle_values_on_a_plots_axis(shared, steps):
    stored = read_table(shared / "data/cytometry/diva_mouse_logicle.fcs")
    markers = stored.take(default_columns(stored)[0])
    assert transform_of(replace(markers, values=markers.values * steps / 4.5)) is Transform.LIKELY


@pytest.mark.shared
def test_real_files(shared):
    paths = sorted((shared / "data").rglob("*.fcs"))
    found = {path.name: transform_of(read_table(path)) for path in paths}
    assert {name for name, kind in found.items() if kind is not Transform.LINEAR} == {"diva_mouse_logicle.fcs"}
    for path in (path for path in paths if path.name.startswith(("diva_mouse_raw", "Activation"))):
        raw = read_table(path)
        positions, matrix = place_spillover(raw, None)
        values = np.array(raw.values)
        values[:, positions] = values[:, positions] @ np.linalg.inv(matrix)
        assert compensation_of(raw) is Compensation.RAW
        assert compensation_of(replace(raw, values=values)) is Compensation.DONE
