"""What `clcluster sssim` prints and writes: for a matrix of scores, or for a network."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from clcluster.cli import pictures, summaries
from clcluster.cli.job import Job
from clcluster.core.phrases import counted, listed
from clcluster.io.results import csv_writer
from clcluster.similarity.comparison import SSSimSettings
from clcluster.similarity.network import UNASSIGNED
from clcluster.similarity.scorer import GeneState
from clcluster.workflow import GeneNetwork, Genes
from clcluster.workflow.networks import comparing
from clcluster.workflow.score_matrix import matrix_writer


def write_matrix(job: Job, genes: Genes, settings: SSSimSettings, name: str) -> None:
    with comparing(genes.values, settings, undefined="Their scores are 0.") as comparison:
        (states,) = comparison.states
        matrix = matrix_writer(comparison, name.endswith(".csv"), job.destination, job.seconds)
        _report_states(job, genes, states)
        drawn = pictures.of_genes(genes.values, genes.names, settings) if job.pictures else {}
        job.finish({name: matrix, "genes.csv": csv_writer(genes.status_table(states)), **drawn})


def write_network(job: Job, network: GeneNetwork, settings: SSSimSettings, threshold: float | None) -> None:
    genes, summary = network.genes, network.summary
    job.seconds.add(network.seconds)
    _report_states(job, genes, network.states)
    rule = [f"each gene's best {network.top}"] * bool(network.top)
    rule += [] if threshold is None else [f"scores of at least {threshold:g}"]
    job.say("Edges", f"{summary['edges']:,}, from {' with '.join(rule)}")
    median = (
        f" at or above the median score of {summary['threshold']:.3f}" if threshold is None and summary["edges"] else ""
    )
    by_chance = counted(int(summary["shuffled_edges_at_threshold"]), "edge")
    job.say("Shuffled", f"{by_chance}{median}, against {summary['edges_at_threshold']:,}")
    job.record["network"] = summary
    if network.labels is not None:
        job.record["modules"] = sizes = np.bincount(network.labels[network.labels != UNASSIGNED])
        found = f"{len(sizes):,}, of {listed([str(size) for size in sizes])} genes" if len(sizes) else "none"
        job.say("Modules", f"{found}; {counted(len(network.labels) - int(sizes.sum()), 'gene')} unassigned")
    summaries.report_agreement(job, network.agreement)
    drawn = (
        pictures.of_genes(genes.values, genes.names, settings, network.labels, network.edges) if job.pictures else {}
    )
    job.finish({**network.files(), **drawn})
    if job.talks:
        summaries.print_matches(network.agreement)


def _report_states(job: Job, genes: Genes, states: NDArray[np.uint8]) -> None:
    job.record["genes"] = Counter(genes.status_table(states)["status"].to_pylist())
    if skipped := [genes.names[gene] for gene in np.flatnonzero(states == GeneState.MISSING)]:
        job.say("Skipped", f"{counted(len(skipped), 'gene')} with missing values: {listed(skipped)}", insist=True)
