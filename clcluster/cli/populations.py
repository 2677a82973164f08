"""What every clustering command reports: a label for each row, and a summary of each population."""

import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clcluster.cli.console import counted, fact, print_table
from clcluster.io.results import Column, Destination, csv_writer, with_row_names
from clcluster.io.table import Floats, Table

FILES = ("labels.csv", "summary.csv")
_MOST_PRINTED = 50
_ROWS_WORTH_A_THREAD = 1000

Integers = NDArray[np.integer[Any]]


@dataclass(frozen=True)
class Populations:
    """One entry for each label that some row has, in the order of the labels."""

    labels: Integers
    sizes: Integers
    medians: Floats  # populations x columns

    @classmethod
    def of(cls, values: Floats, labels: Integers) -> Self:
        present, sizes = np.unique(labels, return_counts=True)
        # NumPy sorts 8- and 16-bit integers in linear time.
        order = np.argsort((labels - present[0]).astype(np.min_scalar_type(np.ptp(present))), kind="stable")
        with ThreadPoolExecutor() as pool:
            each = pool.map if sizes.mean() >= _ROWS_WORTH_A_THREAD else map
            medians = list(each(partial(_medians, values), np.split(order, np.cumsum(sizes)[:-1])))
        return cls(present, sizes, np.array(medians))

    @property
    def shares(self) -> Floats:
        return np.asarray(self.sizes / self.sizes.sum())


def _medians(values: Floats, rows: Integers) -> Floats:
    """By a vectorised selection along contiguous columns, which is several times as quick as np.median."""
    columns = np.ascontiguousarray(values.take(rows, axis=0).T)
    if np.isnan(columns.sum()):
        present = (column[~np.isnan(column)] for column in columns)
        return np.array([np.median(column) if len(column) else np.nan for column in present], columns.dtype)
    middle = len(rows) // 2
    columns.partition(middle)
    upper = columns[:, middle].copy()
    return upper if len(rows) % 2 else np.asarray((columns[:, :middle].max(axis=1) + upper) / 2)


def report(
    destination: Destination,
    table: Table,
    titles: Sequence[str],
    labels: Integers,
    details: Mapping[str, NDArray[Any]],
    quiet: bool,
    others: Mapping[str, Sequence[Column]] | None = None,
) -> None:
    """Write the labels, with `details` as further columns, the summary, and `others`; then print the summary."""
    populations = Populations.of(table.values, labels)
    per_row = with_row_names(table, [("label", labels), *details.items()])
    per_population: list[Column] = [
        ("label", populations.labels),
        ("size", populations.sizes),
        ("share", populations.shares),
        *((f"median_{title}", column) for title, column in zip(titles, populations.medians.T, strict=True)),
    ]
    files = {**dict(zip(FILES, (per_row, per_population), strict=True)), **(others or {})}
    destination.write({name: csv_writer(columns) for name, columns in files.items()})
    if not quiet:
        print(fact("Wrote", ", ".join(str(destination.folder / name) for name in files)))
        print()
        print_populations(populations, titles)


def print_populations(populations: Populations, titles: Sequence[str]) -> None:
    """Print the largest populations first, with as many medians as the terminal has room for."""
    largest = np.argsort(-populations.sizes, kind="stable")[:_MOST_PRINTED]
    columns = [
        ["label", *map(str, populations.labels[largest])],
        ["size", *(f"{size:,}" for size in populations.sizes[largest])],
        ["share", *(f"{share:.1%}" for share in populations.shares[largest])],
    ]
    room = shutil.get_terminal_size((120, 24)).columns - sum(max(map(len, column)) + 2 for column in columns)
    for title, medians in zip(titles, populations.medians[largest].T, strict=True):
        column = [title, *_rounded(medians)]
        room -= max(map(len, column)) + 2
        if room < -2:
            break
        columns.append(column)

    print(f"{counted(len(populations.labels), 'population')}, with the median of each column:")
    headings, *rows = zip(*columns, strict=True)
    print_table(headings, rows)
    hidden = {"population": len(populations.labels) - len(rows), "column": len(titles) + 3 - len(columns)}
    if rest := [counted(count, f"more {noun}") for noun, count in hidden.items() if count]:
        print(f"summary.csv has {' and '.join(rest)}.")


def _rounded(column: Floats) -> list[str]:
    """With one number of decimals for the column: enough for three digits of its largest value."""
    largest = float(np.abs(np.nan_to_num(column)).max()) or 1
    if not 1e-4 <= largest < 1e9:
        return [f"{value:.2e}" for value in column]
    decimals = max(0, 2 - int(np.floor(np.log10(largest))))
    return [f"{value:z,.{decimals}f}" for value in column.tolist()]
