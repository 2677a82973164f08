"""`clcluster sssim`: from a table of expression to a matrix of scores, or to a network and its modules."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from clcluster.cli import options
from clcluster.core.choices import Reference
from clcluster.core.phrases import counted

EXAMPLE = "Example: clcluster sssim counts.txt --log-cpm --reference rms --top 10 --modules -o results"
_TOP = 10
_MIN_MODULE_SIZE = 10


def sssim(
    path: Annotated[
        Path,
        typer.Argument(metavar="INPUT", readable=False, help="A table of genes x conditions, or - for standard input."),
    ],
    *,
    threshold: Annotated[
        float | None, typer.Option(metavar="SCORE", help="List the pairs with at least this score, from 0 to 1.")
    ] = None,
    top: Annotated[int | None, typer.Option(metavar="K", min=1, help="List each gene's K best neighbours.")] = None,
    modules: Annotated[
        bool, options.flag("--modules", f"Cluster the network. Alone, it implies --top {_TOP}.")
    ] = False,
    min_module_size: Annotated[
        int | None, options.count(f"Genes of smaller modules are unassigned.  [default: {_MIN_MODULE_SIZE}]", least=3)
    ] = None,
    reference: Annotated[
        Reference, typer.Option(help="Scale each gene by its first step that is not zero, or by its steadier rms step.")
    ] = "first",
    matrix_format: Annotated[
        Literal["npy", "csv"] | None, typer.Option("--format", help="Of the matrix.  [default: npy]")
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="The conditions to use, in this order, which the score depends on."),
    ] = None,
    exclude: options.Exclude = None,
    transpose: Annotated[bool, options.flag("--transpose", "The genes are the file's columns.")] = False,
    log_cpm: Annotated[bool, options.flag("--log-cpm", "Score log2(1 + counts per million).")] = False,
    truth: options.Truth = None,
    output: options.Output,
    reading: options.Reading,
    compute: options.Compute,
) -> None:
    """Score how alike genes' profiles are, whatever their shift and scale.

    Writes the matrix of all scores, DIR/scores.npy or DIR/scores.csv; or, with --threshold, --top or --modules,
    the network DIR/edges.csv, and DIR/summary.csv with the edges that shuffled data give. DIR/genes.csv lists the
    genes in order, and which were skipped. --modules adds DIR/labels.csv. DIR/run.json records the run.
    """
    is_network = threshold is not None or top is not None or modules
    if threshold is not None and not 0 <= threshold <= 1:
        raise typer.BadParameter(f"{threshold:g} is not a score from 0 to 1.", param_hint="'--threshold'")
    if is_network and matrix_format:
        raise typer.BadParameter("--format is for the matrix, which --threshold, --top and --modules do not write.")
    for name, value in (("--min-module-size", min_module_size), ("--truth", truth)):
        if value and not modules:
            raise typer.BadParameter(f"{name} only goes with --modules.")

    from clcluster import workflow
    from clcluster.cli import gene_results, inputs, pictures
    from clcluster.cli.job import Job
    from clcluster.similarity.comparison import SSSimSettings

    matrix_file = f"scores.{matrix_format or 'npy'}"
    network_files = ["edges.csv", "summary.csv", *["labels.csv"] * modules, *["confusion.csv"] * bool(truth)]
    names = ["genes.csv", *(network_files if is_network else [matrix_file])]
    job = Job(output, [path, *options.Labels(truth).files], names, pictures.OF_GENES)
    with job.timing("read"):
        table = workflow.read_genes(
            path,
            columns=columns or None,
            exclude=exclude or (),
            transpose=transpose,
            log_cpm=log_cpm,
            truth=truth,
            **inputs.hints(reading),
        )
    extent = [counted(len(table.names), "gene"), counted(len(table.study.titles), "condition")]
    inputs.report_study(job, table.study, extent, bool(columns), ["log2(1 + CPM)"] * log_cpm)
    where = job.use_device(compute.device, "single" if compute.precision == "auto" else compute.precision)
    settings = SSSimSettings(reference, where["device"], where["precision"], job.shows_progress)
    if not is_network:
        gene_results.write_matrix(job, table, settings, matrix_file)
        return
    network = table.network(
        threshold=threshold,
        top=top,
        modules=modules,
        min_module_size=min_module_size or _MIN_MODULE_SIZE,
        reference=reference,
        seed=compute.seed,
        **where,
    )
    gene_results.write_network(job, network, settings, threshold)
