"""What every result of `clcluster sssim` starts from: the genes, their names, and which of them have scores."""

from collections import Counter
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clcluster.cli import pictures
from clcluster.cli.console import counted, listed
from clcluster.cli.job import Job
from clcluster.cli.options import Compute
from clcluster.cli.rows import Rows
from clcluster.errors import warn
from clcluster.io.results import Writer, csv_writer
from clcluster.populations import Floats, Integers
from clcluster.similarity.comparison import MIN_CONDITIONS, Comparison, Settings, check_genes, compare
from clcluster.similarity.network import Network
from clcluster.similarity.terms import State, describe_undefined

FILE = "genes.csv"
_STATUS = {
    State.SCORED: "scored",
    State.MISSING: "missing values",
    State.CONSTANT: "constant",
    State.LEVEL_START: "first two values equal",
}


@dataclass(frozen=True)
class Genes:
    job: Job
    rows: Rows
    names: list[str]
    settings: Settings

    def compare(self, values: Floats, k: int | None = None) -> AbstractContextManager[Comparison]:
        return compare(check_genes(values), self.settings, k=k or 0)

    def report_states(self, states: NDArray[np.uint8], consequence: str) -> None:
        if skipped := [self.names[gene] for gene in np.flatnonzero(states == State.MISSING)]:
            text = f"{counted(len(skipped), 'gene')} with missing values: {listed(skipped)}"
            self.job.say("Skipped", text, insist=True)
        if message := describe_undefined(states, consequence, "--reference rms"):
            warn(message)

    def write(
        self,
        files: Mapping[str, Writer],
        states: NDArray[np.uint8],
        modules: Integers | None = None,
        network: Network | None = None,
    ) -> None:
        """Write these files, the list of genes and any picture."""
        statuses = [_STATUS[state] for state in states.tolist()]
        self.job.record["genes"] = Counter(statuses)
        shown = self.rows.values, self.names, self.settings, modules, network
        drawn = pictures.of_genes(*shown) if self.job.pictures else {}
        self.job.finish({**files, FILE: csv_writer([("gene", self.names), ("status", statuses)]), **drawn})


def prepare(job: Job, rows: Rows, reference: str, compute: Compute) -> Genes:
    path, (n_genes, n_conditions) = rows.origin, rows.values.shape
    hint = "" if rows.preparation.transpose else "; if the genes are the columns, use --transpose"
    if n_conditions < MIN_CONDITIONS:
        raise ValueError(f"{path} has {counted(n_conditions, 'condition')}, and the score needs {MIN_CONDITIONS}{hint}")
    if n_genes < 2:
        raise ValueError(f"{path} has only one gene, so there is no pair to score")
    if np.isnan(rows.values).any(axis=1).all():
        worst = rows.titles[np.isnan(rows.values).sum(axis=0).argmax()]
        raise ValueError(
            f"{path}: every gene has missing values, most often in {worst!r}; choose others with --columns"
        )
    if hint and n_conditions > 10 * n_genes:
        warn(f"{path} is read as {n_genes:,} genes in {n_conditions:,} conditions{hint}")
    names = distinct_names(rows.files[0].index or [""] * n_genes)
    job.use_device(compute.device, compute.precision)
    return Genes(job, rows, names, Settings(reference, compute.device, compute.precision.value, job.shows_progress))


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
