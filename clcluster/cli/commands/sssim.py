"""`clcluster sssim`: from a table of expression to a matrix of scores, or to a network and its modules."""

from typing import Annotated, Literal

import typer

from clcluster.cli import gene_options, options
from clcluster.core.choices import Reference

EXAMPLE = "Example: clcluster sssim timecourse.txt --reference rms --top 10 --modules -o results"
_TOP = 10


def sssim(
    source: gene_options.GeneTable,
    *,
    threshold: Annotated[
        float | None, typer.Option(metavar="SCORE", help="List the pairs with at least this score, from 0 to 1.")
    ] = None,
    top: Annotated[int | None, typer.Option(metavar="K", min=1, help="List each gene's K best neighbours.")] = None,
    modules: Annotated[
        bool, options.flag("--modules", f"Cluster the network. Alone, it implies --top {_TOP}.")
    ] = False,
    min_module_size: gene_options.MinModuleSize = None,
    reference: Annotated[
        Reference, typer.Option(help="Scale each gene by its first step that is not zero, or by its steadier rms step.")
    ] = "first",
    matrix_format: Annotated[
        Literal["npy", "csv"] | None, typer.Option("--format", help="Of the matrix.  [default: npy]")
    ] = None,
    truth: options.Truth = None,
    output: options.Output,
    compute: options.Compute,
) -> None:
    """Score how alike genes' profiles over ordered conditions are, whatever their shift and scale.

    Writes the matrix of all scores, DIR/scores.npy or DIR/scores.csv; or, with --threshold, --top or --modules,
    the network DIR/edges.csv, and DIR/summary.csv with the edges that shuffled data give. DIR/genes.csv lists the
    genes in order, and which were skipped. --modules adds the files of 'clcluster network', which is also the
    command for samples in no order. DIR/run.json records the run.
    """
    is_network = threshold is not None or top is not None or modules
    gene_options.check_threshold(threshold, 0)
    if is_network and matrix_format:
        raise typer.BadParameter("--format is for the matrix, which --threshold, --top and --modules do not write.")
    for name, value in (("--min-module-size", min_module_size), ("--truth", truth)):
        if value and not modules:
            raise typer.BadParameter(f"{name} only goes with --modules.")

    from clcluster.cli import gene_jobs

    if not is_network:
        job = gene_jobs.matrix_job(output, source, name := f"scores.{matrix_format or 'npy'}")
        gene_jobs.run_matrix(job, gene_jobs.read(job, source, None, normalises=False), compute, reference, name)
        return
    job = gene_jobs.network_job(output, source, modules, traits=None, truth=truth)
    genes = gene_jobs.read(job, source, truth, normalises=modules)
    rule = {"threshold": threshold, "top": top, "min_module_size": min_module_size or gene_options.MIN_MODULE_SIZE}
    gene_jobs.run_network(job, genes, compute, measure="sssim", reference=reference, modules=modules, **rule)
