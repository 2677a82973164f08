"""`clcluster network`: from a table of expression to modules of co-expressed genes, and their traits."""

from typing import Annotated, Any

import typer

from clcluster.cli import gene_options, options
from clcluster.core.choices import Measure, Reference

EXAMPLE = "Example: clcluster network counts.txt --traits samples.csv --plot -o results"


def network(
    source: gene_options.GeneTable,
    *,
    measure: Annotated[
        Measure,
        typer.Option(
            help="A correlation, of which spearman and bicor resist outliers; or sssim, for ordered conditions."
        ),
    ] = "pearson",
    unsigned: Annotated[bool, options.flag("--unsigned", "Also link genes that mirror each other.")] = False,
    traits: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="A table with a row for each sample, whose columns the modules are tested against."
        ),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="SCORE", help="Link the pairs with at least this score.")
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(metavar="K", min=1, help="Link each gene to its K best.  [default: 10, without --threshold]"),
    ] = None,
    min_module_size: gene_options.MinModuleSize = None,
    reference: Annotated[
        Reference | None, typer.Option(help="With --measure sssim, as for 'clcluster sssim'.  [default: first]")
    ] = None,
    truth: options.Truth = None,
    output: options.Output,
    compute: options.Compute,
) -> None:
    """Find modules of co-expressed genes, with their eigengenes and hubs.

    Raw counts are normalised first, and a module is reported only if it stands out from shuffled data. Writes each
    gene's module to DIR/labels.csv, with DIR/modules.csv, DIR/hubs.csv and DIR/eigengenes.csv, and the network to
    DIR/edges.csv and, for Cytoscape, DIR/network.graphml. --traits adds DIR/traits.csv.
    """
    gene_options.check_threshold(threshold, 0 if unsigned or measure == "sssim" else -1)
    if reference and measure != "sssim":
        raise typer.BadParameter("--reference only goes with --measure sssim.")

    from clcluster.cli import gene_jobs

    job = gene_jobs.network_job(output, source, modules=True, traits=traits, truth=truth)
    genes = gene_jobs.read(job, source, truth, normalises=True)
    rule = {"threshold": threshold, "top": top, "min_module_size": min_module_size or gene_options.MIN_MODULE_SIZE}
    scoring: dict[str, Any] = {"measure": measure, "signed": not unsigned, "reference": reference or "first"}
    gene_jobs.run_network(job, genes, compute, traits=traits, **rule, **scoring)
