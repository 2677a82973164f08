"""Columns of numbers that name, count or group the rows."""

import numpy as np
import pytest

from clcluster import read_table
from clcluster.io import Table, default_columns
from clcluster.io.selection.totals import summary_rows
from clcluster.io.table import numbered_columns

pytestmark = pytest.mark.filterwarnings("error")

N = 300


def reasons(name, make):
    """Why the column is left out, or None: at each place among others, and in several draws."""
    found = set()
    for seed in range(6):
        rng, names = np.random.default_rng(seed), ["a", "b"]
        column = make(rng)
        names.insert(seed % 3, name)
        values = np.insert(rng.normal(size=(len(column), 2)), seed % 3, column, axis=1)
        found.add(dict(default_columns(Table(values, names))[1]).get(name))
    return found


@pytest.mark.parametrize(
    ("name", "make", "reason"),
    [
        ("mouse", lambda rng: rng.permutation(N) + 100, "identifier"),
        ("mouse", lambda rng: rng.permutation(25), "identifier"),
        ("mouse", lambda rng: rng.choice(3 * N, N, replace=False) + 10**6, "identifier"),
        ("mouse", lambda rng: np.r_[rng.permutation(N), 7, np.nan], "identifier"),
        ("mouse", lambda rng: rng.permutation(200_000), "identifier"),
        ("x", lambda rng: np.arange(20), "row counter"),
        ("x", lambda rng: np.arange(N, 0, -1), "row counter"),
        ("x", lambda rng: 1000 + 7 * np.arange(30), "row counter"),
        ("id", lambda rng: rng.choice(10**7, N, replace=False), "identifier"),
        ("event", lambda rng: np.r_[np.arange(200), np.arange(100)] * 3, "identifier"),
        ("subject", lambda rng: np.repeat(np.arange(1001, 1101), 3), "identifier"),
        ("patient_id", lambda rng: rng.integers(1001, 1100, N), "identifier"),
        ("gate", lambda rng: rng.integers(-1, 25, 10), "labels"),
        ("cluster", lambda rng: rng.integers(0, 100, 10 * N), "labels"),
        ("batch", lambda rng: rng.choice([20240105, 20240106, 20240312], N), "labels"),
    ],
)
def test_numbers_that_measure_nothing(name, make, reason):
    assert reasons(name, make) == {reason}


MEASURED = {
    "population": lambda rng: rng.integers(10**4, 10**7, 30),
    "Population": lambda rng: rng.integers(40, 400, 10 * N),
    "NO": lambda rng: rng.choice(900, 30, replace=False),
    "index": lambda rng: rng.poisson(80, N),
    "target": lambda rng: rng.integers(25, 350, N),
    "id": lambda rng: rng.normal(20, 1, N),
    "class": lambda rng: np.r_[np.zeros(70_000), 0.5],
    "reads": lambda rng: rng.lognormal(7, 2, N).round(),
    "sorted reads": lambda rng: np.sort(rng.lognormal(7, 2, 10 * N).round()),
    "ratings": lambda rng: rng.integers(1, 6, N),
    "x of a raster": lambda rng: np.tile(np.arange(N), 3),
    "y of a raster": lambda rng: np.repeat(np.arange(N), 3),
    "time": lambda rng: 40 + 10 * np.arange(23),
    "arrival": lambda rng: 1_700_000_000 + rng.integers(1, 5, N).cumsum(),
    "depth": lambda rng: 400 + 5 * np.arange(N),
    "few": lambda rng: np.arange(10),
}


@pytest.mark.parametrize("name", MEASURED)
def test_measurements_are_used_whatever_their_name(name):
    assert reasons(name, MEASURED[name]) == {None}


def test_no_column_of_many_counts_is_distinct_by_chance():
    counts = np.random.default_rng(0).integers(0, np.geomspace(30, 30_000, 5000), (100, 5000))
    assert default_columns(Table(counts.astype(float), numbered_columns(5000)))[1] == []


def test_a_table_of_ranks_is_used():
    ranks = np.random.default_rng(0).random((N, 3)).argsort(axis=0).astype(float)
    assert default_columns(Table(ranks, ["id", "a", "b"])) == ([1, 2], [("id", "identifier")])


def test_no_is_a_number_only_where_it_leads_and_rises(read):
    numbered, gas = read("No.,x\n3,1.5\n4,2.5\n9,1\n"), read("NO,station\n35,a\n23,b\n68,c\n")
    assert (numbered.index, default_columns(numbered)[0]) == (["3", "4", "9"], [1])
    assert (gas.index, default_columns(gas)[0]) == (["a", "b", "c"], [0])


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "columns", "n_rows", "summaries"),
    [
        ("total_all.csv", "a b c", 301, {300: "total"}),
        ("id_last.csv", "a b", 300, {}),
        ("population.csv", "population area", 30, {}),
        ("NO_gas.csv", "NO NO2 O3", 30, {}),
        ("german.csv", "a b c", 300, {}),
        ("hash_space_names.csv", "a b", 30, {}),
        ("expression.bed", "S0 S1 S2 S3 S4 S5 S6 S7", 40, {}),
    ],
)
def test_reported_tables(shared, name, columns, n_rows, summaries):
    table = read_table(shared / "cases/defaults" / name)
    positions, _ = default_columns(table, expression=name.endswith("bed"))
    assert (table.take(positions).columns, len(table.values)) == (columns.split(), n_rows)
    assert summary_rows(table, positions) == summaries


@pytest.mark.shared
def test_real_tables_lose_no_measurement_and_no_row(shared):
    paths = [*shared.glob("data/expression/*"), *shared.glob("data/points/*"), *shared.glob("data/cytometry/hipc*")]
    paths = [path for path in paths if path.suffix not in (".md", ".json")]
    assert len(paths) == 17
    for path in paths:
        table = read_table(path)
        positions, left_out = default_columns(table, expression=path.parent.name == "expression")
        assert (left_out, summary_rows(table, positions)) == ([], {}), path.name
