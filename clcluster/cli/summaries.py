"""What is printed after a clustering: the largest populations and, with --truth, their agreement with known labels."""

import shutil
from collections.abc import Mapping, Sequence

import numpy as np

from clcluster.cli.console import print_table
from clcluster.cli.job import Job
from clcluster.core.phrases import counted, listed
from clcluster.core.types import Floats
from clcluster.summaries import Populations
from clcluster.workflow import Agreement

_MOST_PRINTED = 50


def print_populations(populations: Populations, titles: Sequence[str], names: Mapping[int, str] | None = None) -> None:
    """Print the largest populations first, with as many medians as the terminal has room for."""
    largest = np.argsort(-populations.sizes, kind="stable")[:_MOST_PRINTED]
    columns = [
        ["label", *map(str, populations.labels[largest])],
        ["size", *(f"{size:,}" for size in populations.sizes[largest])],
        ["share", *(f"{share:.1%}" for share in populations.shares[largest])],
    ]
    if names:
        columns.insert(0, ["population", *(names.get(label, "") for label in populations.labels[largest].tolist())])
    n_first = len(columns)
    width = shutil.get_terminal_size((120, 24)).columns - sum(max(map(len, column)) + 2 for column in columns)
    for title, medians in zip(titles, populations.medians[largest].T, strict=True):
        column = [title, *_rounded(medians)]
        width -= max(map(len, column)) + 2
        if width < -2:
            break
        columns.append(column)

    print(f"{counted(len(populations.labels), 'population')}, with the median of each column:")
    headings, *rows = zip(*columns, strict=True)
    print_table(headings, rows, text_columns=bool(names))
    hidden = {"population": len(populations.labels) - len(rows), "column": len(titles) + n_first - len(columns)}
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


def report_agreement(job: Job, agreement: Agreement | None) -> None:
    if agreement is None:
        return
    rand, information = agreement.adjusted_rand_index, agreement.normalized_mutual_information
    text = f"adjusted Rand index {rand:.3f}, normalised mutual information {information:.3f}, "
    text += f"mean F1 {agreement.mean_f1:.3f}, "
    text += f"on {counted(agreement.n_rows, 'row')} with {counted(len(agreement.matches), 'known label')}"
    if agreement.ignored:
        n_ignored = agreement.confusion["size"].to_numpy().sum() - agreement.n_rows
        text += f"; {n_ignored:,} left out as {listed([name or 'empty' for name in agreement.ignored])}"
    job.say("Truth", text)
    job.record["truth"] = {
        "adjusted_rand_index": rand,
        "normalized_mutual_information": information,
        "mean_f1": agreement.mean_f1,
        "f1": {match.truth: match.f1 for match in agreement.matches},
        "matched_label": {match.truth: match.label for match in agreement.matches},
        "rows": agreement.n_rows,
        "ignored": agreement.ignored,
    }


def print_matches(agreement: Agreement | None) -> None:
    """The largest known populations, each with its cluster and their F1."""
    if agreement is None:
        return
    matches = agreement.matches
    print(f"\n{counted(len(matches), 'known population')}, each with the label that is matched to it:")
    rows = [[one.truth, f"{one.size:,}", str(one.label), f"{one.f1:.3f}"] for one in matches[:_MOST_PRINTED]]
    print_table(["truth", "size", "label", "F1"], rows, text_columns=1)
    if len(matches) > len(rows):
        print(f"run.json has {len(matches) - len(rows):,} more.")
