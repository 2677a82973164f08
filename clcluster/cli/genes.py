"""What every result of `clcluster sssim` starts from: the genes, their names, and which of them have scores."""

import sys
from collections import Counter
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from clcluster.cli.console import counted, fact, listed, shows_progress
from clcluster.cli.devices import announce
from clcluster.errors import warn
from clcluster.io.results import Destination, Writer, csv_writer
from clcluster.io.table import Floats, Table
from clcluster.similarity.comparison import MIN_CONDITIONS, Comparison, Settings, check_genes, compare
from clcluster.similarity.terms import State, describe_undefined

FILE = "genes.csv"
_STATUS = {
    State.SCORED: "scored",
    State.MISSING: "missing values",
    State.CONSTANT: "constant",
    State.LEVEL_START: "first two values equal",
}


@dataclass(frozen=True)
class Job:
    values: Floats
    names: list[str]
    settings: Settings
    quiet: bool

    def compare(self, values: Floats, k: int | None = None) -> AbstractContextManager[Comparison]:
        return compare(check_genes(values), self.settings, k=k or 0)

    def say(self, subject: str, text: str) -> None:
        if not self.quiet:
            print(fact(subject, text), flush=True)

    def report_states(self, states: NDArray[np.uint8], consequence: str) -> None:
        if skipped := [self.names[gene] for gene in np.flatnonzero(states == State.MISSING)]:
            line = fact("Skipped", f"{counted(len(skipped), 'gene')} with missing values: {listed(skipped)}")
            print(line, file=sys.stderr if self.quiet else sys.stdout, flush=True)
        if message := describe_undefined(states, consequence, "--reference rms"):
            warn(message)

    def write(self, destination: Destination, files: Mapping[str, Writer], states: NDArray[np.uint8]) -> None:
        """Write these files and the list of genes."""
        statuses = [_STATUS[state] for state in states.tolist()]
        files = {**files, FILE: csv_writer([("gene", self.names), ("status", statuses)])}
        destination.write(files)
        self.say("Wrote", ", ".join(str(destination.folder / name) for name in files))


def prepare(
    path: Path, table: Table, reference: str, device: str | None, precision: str, quiet: bool, transposed: bool
) -> Job:
    n_genes, n_conditions = table.values.shape
    hint = "" if transposed else "; if the genes are the columns, use --transpose"
    if n_conditions < MIN_CONDITIONS:
        raise ValueError(f"{path} has {counted(n_conditions, 'condition')}, and the score needs {MIN_CONDITIONS}{hint}")
    if n_genes < 2:
        raise ValueError(f"{path} has only one gene, so there is no pair to score")
    if np.isnan(table.values).any(axis=1).all():
        worst = table.columns[np.isnan(table.values).sum(axis=0).argmax()]
        raise ValueError(
            f"{path}: every gene has missing values, most often in {worst!r}; choose others with --columns"
        )
    if hint and n_conditions > 10 * n_genes:
        warn(f"{path} is read as {n_genes:,} genes in {n_conditions:,} conditions{hint}")
    settings = Settings(reference, device, precision, shows_progress(quiet))
    job = Job(table.values, distinct_names(table.index or [""] * n_genes), settings, quiet)
    announce(device, precision, quiet)
    return job


def distinct_names(given: list[str]) -> list[str]:
    """A gene without a name is called by its row. A repeated name gets .1, .2 and so on, as R would have it."""
    names = [name or f"row{row + 1}" for row, name in enumerate(given)]
    taken, suffixes = set(names), Counter[str]()
    for row, name in enumerate(names):
        if name not in suffixes:
            suffixes[name] = 0
            continue
        while names[row] in taken:
            suffixes[name] += 1
            names[row] = f"{name}.{suffixes[name]}"
        taken.add(names[row])
    if repeated := [name for name, suffix in suffixes.items() if suffix]:
        warn(f"gene names are duplicated; all rows are kept, the later ones as NAME.1, NAME.2, ...: {listed(repeated)}")
    return names
