"""Prints the largest populations."""

import shutil
from collections.abc import Sequence

import numpy as np

from clcluster.cli.console import print_table
from clcluster.core.phrases import counted
from clcluster.core.types import Floats
from clcluster.estimator.populations import Populations

_MOST_PRINTED = 50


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
    """With the same decimals throughout: enough for three digits of the largest value, and two of the range."""
    largest = float(np.abs(np.nan_to_num(column)).max()) or 1
    if not 1e-4 <= largest < 1e9:
        return [f"{value:.2e}" for value in column]
    extent = float(np.ptp(np.nan_to_num(column))) or largest  # small beside an offset, as in map coordinates
    decimals = max(0, 2 - int(np.floor(np.log10(max(min(largest, 10 * extent), 1e-4)))))
    return [f"{value:z,.{decimals}f}" for value in column.tolist()]
