"""The runs of `network` and `sssim`: reading the table, and writing a matrix of scores or a network."""

from typing import Any

from clcluster.cli import gene_report, inputs, options, summaries
from clcluster.cli.gene_options import GeneTable
from clcluster.cli.job import Job
from clcluster.core.choices import Reference
from clcluster.core.phrases import counted
from clcluster.io.results import csv_writer
from clcluster.similarity.comparison import check_file_genes, compare
from clcluster.similarity.measures import ScoreSettings
from clcluster.workflow import Genes, read_genes
from clcluster.workflow.expression import pictures
from clcluster.workflow.expression.counts import are_raw
from clcluster.workflow.expression.networks import GRAPHML
from clcluster.workflow.expression.score_matrix import matrix_writer
from clcluster.workflow.paths import files_named

_MODULE_FILES = ["labels.csv", "modules.csv", "hubs.csv", "eigengenes.csv", GRAPHML]


def matrix_job(output: options.Output, source: GeneTable, name: str) -> Job:
    return Job(output, [source.path], ["genes.csv", name], [pictures.SIMILARITY])


def network_job(output: options.Output, source: GeneTable, modules: bool, traits: str | None, truth: str | None) -> Job:
    names = ["genes.csv", "edges.csv", "summary.csv", *_MODULE_FILES * modules]
    names += ["traits.csv"] * bool(traits) + ["confusion.csv"] * bool(truth)
    drawn = [pictures.SIMILARITY, *[pictures.PROFILES] * modules, *[pictures.TRAITS] * bool(traits)]
    return Job(output, [source.path, *files_named([traits, truth])], names, drawn)


def read(job: Job, source: GeneTable, truth: str | None, normalises: bool) -> Genes:
    """Raw counts stay as they are, unless the job `normalises` them by default or the options say so."""
    with job.timing("read"):
        genes = read_genes(
            source.path,
            columns=source.columns or None,
            exclude=source.exclude or (),
            transpose=source.transpose,
            counts=source.counts if source.counts is not None else "auto" if normalises else False,
            log_cpm=source.log_cpm,
            truth=truth,
            **inputs.hints(source.reading),
        )
    extent = [counted(len(genes.names), "gene"), counted(len(genes.samples), "condition")]
    inputs.report_study(job, genes.study, extent, bool(source.columns), ["log2(1 + CPM)"] * source.log_cpm)
    if source.counts is None and not normalises and are_raw(genes.values):
        job.say("Counts", "the values look like raw counts, and are scored as they are; --counts normalises them")
    return genes


def run_matrix(job: Job, genes: Genes, compute: options.Compute, reference: Reference, name: str) -> None:
    genes.require_complete_gene()
    where = _use_device(job, compute)
    settings = ScoreSettings("sssim", where["device"], where["precision"], reference, shows_progress=job.shows_progress)
    gene_report.report_measure(job, settings)
    with compare(check_file_genes(genes.values), settings) as comparison:
        comparison.warn_of_undefined("Their scores are 0.")
        states = genes.with_unexpressed(comparison.states[0])
        matrix = matrix_writer(comparison, name.endswith(".csv"), job.destination, job.seconds)
        gene_report.report_states(job, genes, states)
        drawn = pictures.of_scores(genes.values, genes.names, settings) if job.pictures else {}
        job.finish({name: matrix, "genes.csv": csv_writer(genes.status_table(states)), **drawn})


def run_network(job: Job, genes: Genes, compute: options.Compute, threshold: float | None, **more: Any) -> None:
    """`more` are further arguments of `Genes.network`."""
    network = genes.network(threshold=threshold, seed=compute.seed, **more, **_use_device(job, compute))
    job.seconds.add(network.seconds)
    gene_report.report_network(job, network, threshold)
    summaries.report_agreement(job, network.agreement)
    job.finish(network.files(plot=bool(job.pictures)))
    if job.talks:
        summaries.print_matches(network.agreement)


def _use_device(job: Job, compute: options.Compute) -> dict[str, Any]:
    return job.use_device(compute.device, "single" if compute.precision == "auto" else compute.precision)
