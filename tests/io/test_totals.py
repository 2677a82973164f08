"""Rows and columns that sum up the rest of a table."""

import itertools

import numpy as np
import pandas as pd
import pytest

from clcluster import read_table
from clcluster.io import Table, default_columns
from clcluster.io.heuristics import IOHeuristics
from clcluster.io.selection.totals import summary_rows
from clcluster.io.table import numbered_columns

pytestmark = pytest.mark.filterwarnings("error")


def found(values, names=None):
    """`names` maps rows to their names."""
    values = np.asarray(values)
    values = values if values.dtype.kind == "f" else values.astype(float)
    index = names and [names.get(row, f"s{row}") for row in range(len(values))]
    return summary_rows(Table(values, numbered_columns(values.shape[1]), index), range(values.shape[1]))


def measured(n_rows=60, n_columns=3, seed=0):
    return np.random.default_rng(seed).gamma(4, 5, (n_rows, n_columns))


PRINTED = {
    "in full": lambda values: values,
    "two decimals": lambda values: values.round(2),
    "whole": np.round,
    "six digits": np.vectorize(lambda value: float(f"{value:.6g}")),
    "single precision": lambda values: values.astype(np.float32),
    "single precision, two decimals": lambda values: values.round(2).astype(np.float32),
}


@pytest.mark.parametrize("printed", PRINTED)
@pytest.mark.parametrize("n_rows", [30, 5000])
@pytest.mark.parametrize("place", [0, 0.1, 0.5, 1])
def test_a_total_is_found_anywhere_however_it_is_rounded(printed, n_rows, place):
    values, row = measured(n_rows, 4), int(place * n_rows)
    assert found(PRINTED[printed](np.insert(values, row, values.sum(axis=0), axis=0))) == {row: "total"}


@pytest.mark.parametrize("row", [0, 25, 60])
def test_a_total_with_missing_cells_negative_numbers_and_a_rate(row):
    values = (measured(n_columns=5) * [1, -1, 1, 1, 1] - [0, 0, 19, 0, 0]).round(2)
    values[::7, 0] = np.nan
    total = np.nansum(values, axis=0)
    total[3:] = np.nan, values[:, 4].mean()
    assert found(np.insert(values, row, total, axis=0)) == {row: "total"}


def test_the_total_of_sparse_counts_in_many_columns():
    counts = np.random.default_rng(0).poisson(np.geomspace(0.001, 1, 500), (200, 500))
    assert found(counts) == {}
    assert found(np.vstack([counts, counts.sum(axis=0)])) == {200: "total"}


@pytest.mark.parametrize("n_rows", [12, 300, 6000])
@pytest.mark.parametrize("above", [False, True])
def test_several_lines_of_statistics(n_rows, above):
    values = measured(n_rows)
    lines = pd.DataFrame(values).agg(["sum", "mean", "std", "median", "min", "max"]).to_numpy()
    table = np.vstack([lines, values] if above else [values, lines]).round(2)
    expected = enumerate(["total", "mean", "SD", "median", "min", "max"], 0 if above else n_rows)
    assert found(table) == dict(expected)


def test_what_pandas_describes_and_an_unknown_line_among_them():
    values = measured().round(2)
    lines = pd.DataFrame(values).describe().to_numpy()
    rows = found(np.vstack([values, lines[:3], 100 * lines[2] / lines[1], lines[3:]]))
    assert list(rows) == list(range(60, 69))
    assert list(rows.values())[:5] == ["count", "mean", "SD", "summary", "min"]


def test_summaries_at_both_ends():
    values = measured().round(2)
    assert found(np.vstack([values.sum(axis=0), values, values.mean(axis=0)])) == {0: "total", 61: "mean"}


@pytest.mark.parametrize(
    ("values", "name", "statistic"),
    [
        ([[1, 2], [3, 4], [4, 6]], "Grand Total", "total"),
        ([[1], [2], [9], [4]], "Average", "mean"),
        ([[1, 8], [5, 2], [3, 4], [5, 8]], "Maximum", "max"),
        ([[1, 8], [5, 2], [3, 4], [3, 4]], "median", "median"),
    ],
)
def test_a_name_supports_values_that_do_not_settle_it(values, name, statistic):
    last = len(values) - 1
    assert found(values) == {}
    assert found(values, {last: name}) == {last: statistic}


@pytest.mark.parametrize("name", ["Total", "SD", "Max", "mean"])
def test_a_name_alone_decides_nothing(name):
    assert found(measured().round(2), {59: name}) == {}


def centred(rng, shape):
    values = rng.normal(size=shape)
    return values - values.mean(axis=0)


ORDINARY = {
    "centred": lambda rng, shape: centred(rng, shape).round(2),
    "centred, with a row of zeros": lambda rng, shape: np.vstack([centred(rng, shape).round(2), np.zeros(shape[1])]),
    "small whole numbers": lambda rng, shape: rng.integers(1, 6, shape),
    "sparse counts": lambda rng, shape: rng.poisson(0.2, shape),
    "heavy tails": lambda rng, shape: rng.lognormal(0, 3, shape).round(),
    "constant": lambda rng, shape: np.full(shape, rng.integers(3)),
    "rising": lambda rng, shape: rng.poisson(1, shape).cumsum(axis=0),
    "copies of one column": lambda rng, shape: rng.normal(5, 1, (shape[0], 1)).round(1) * np.arange(1, shape[1] + 1),
    "far from zero": lambda rng, shape: rng.normal(1.7e9, 100, shape).astype(np.float32),
    "empty and infinite": lambda rng, shape: rng.choice([np.nan, np.inf, 1e300, 1], shape),
}


@pytest.mark.parametrize("kind", ORDINARY)
@pytest.mark.thorough
def test_no_ordinary_row_or_column_is_taken(kind):
    rng = np.random.default_rng(0)
    for shape in itertools.product([3, 5, 9, 40, 400], [1, 2, 4, 12]):
        values = ORDINARY[kind](rng, shape)
        assert found(values) == {}, shape
        left_out = default_columns(Table(values.astype(float), numbered_columns(shape[1])))[1]
        assert "total" not in dict(left_out).values(), shape


@pytest.mark.parametrize("levels", [[-1, 0, 1], [100, 150, 200], [0.125, 0.375, 0.625]])
def test_the_centre_of_a_grid_is_no_mean(levels):
    assert found(list(itertools.product(levels, repeat=4))) == {}
    assert found([*itertools.product(levels[::2], repeat=5), [levels[1]] * 5]) == {}


def test_a_mapped_table_is_gone_through_in_blocks(tmp_path, force):
    force(IOHeuristics, row_block_cells=3000)
    values = measured(20_000).astype(np.float32)
    np.save(tmp_path / "rows.npy", np.insert(values, 12_345, values.sum(axis=0, dtype=float), axis=0))
    assert summary_rows(read_table(tmp_path / "rows.npy"), [0, 2]) == {12_345: "total"}


def test_a_total_is_read_like_any_row_and_judged_in_the_columns_used(read):
    values = measured().round(2)
    frame = pd.DataFrame(np.vstack([values, values.sum(axis=0)]), [*(f"s{n}" for n in range(60)), "All"], [*"abc"])
    table = read(frame.assign(year=2024, dose=0.5).to_csv(float_format="%.2f"))
    assert (len(table.values), summary_rows(table, [0, 1, 2])) == (61, {60: "total"})


@pytest.mark.parametrize("printed", PRINTED)
@pytest.mark.parametrize("position", [0, 2, 4])
def test_a_column_of_totals_is_left_out(printed, position):
    values = measured(n_columns=4)
    values[::9, 1] = np.nan
    table = Table(PRINTED[printed](np.insert(values, position, np.nansum(values, axis=1), axis=1)), [*"abcde"])
    assert default_columns(table)[1] == [("abcde"[position], "total")]


def test_the_sum_of_just_two_columns_needs_its_name():
    values = measured(n_columns=2).round(1)
    values = np.column_stack([values, values.sum(axis=1)])
    assert default_columns(Table(values, ["in", "out", "flow"]))[1] == []
    assert default_columns(Table(values, ["in", "out", "Total flow"]))[1] == [("Total flow", "total")]
