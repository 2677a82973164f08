"""`clcluster sssim`: from a table of expression to a matrix of scores, or to a network and its modules."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from clcluster.cli import options

EXAMPLE = "Example: clcluster sssim counts.txt --log-cpm --reference rms --top 10 --modules -o results"
_TOP = 10
_MIN_MODULE_SIZE = 10


class Reference(StrEnum):
    first = "first"
    rms = "rms"


class Format(StrEnum):
    npy = "npy"
    csv = "csv"


def sssim(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT", help="Genes x conditions: CSV, TSV, GCT, GEO or featureCounts, gzipped or not."
        ),
    ],
    output: options.Output,
    threshold: Annotated[
        float | None, typer.Option(metavar="SCORE", help="List the pairs with at least this score, from 0 to 1.")
    ] = None,
    top: Annotated[int | None, typer.Option(metavar="K", min=1, help="List each gene's K best neighbours.")] = None,
    modules: Annotated[
        bool, typer.Option("--modules", help=f"Cluster the network. Alone, it implies --top {_TOP}.")
    ] = False,
    min_module_size: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=3, help=f"Genes of smaller modules are unassigned.  [default: {_MIN_MODULE_SIZE}]"
        ),
    ] = None,
    reference: Annotated[
        Reference,
        typer.Option(help="Scale each gene by its first step, as published, or by its rms step, which is steadier."),
    ] = Reference.first,
    matrix_format: Annotated[Format | None, typer.Option("--format", help="Of the matrix.  [default: npy]")] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="The conditions to use, in this order, which the score depends on."),
    ] = None,
    transpose: Annotated[bool, typer.Option("--transpose", help="The genes are the file's columns.")] = False,
    log_cpm: Annotated[bool, typer.Option("--log-cpm", help="Score log2(1 + counts per million).")] = False,
    seed: Annotated[
        int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="The seed of the shuffle and of the modules.")
    ] = 0,
    device: options.Device = None,
    precision: options.PrecisionOption = options.Precision.single,
    quiet: options.Quiet = False,
    force: options.Force = False,
) -> None:
    """Score how alike genes' profiles are, whatever their shift and scale.

    Writes the matrix of all scores, DIR/scores.npy or DIR/scores.csv; or, with --threshold, --top or --modules,
    the network DIR/edges.csv, and DIR/summary.csv with the edges that shuffled data give. DIR/genes.csv lists the
    genes in order, and which were skipped. --modules adds DIR/labels.csv.
    """
    is_network = threshold is not None or top is not None or modules
    if threshold is not None and not 0 <= threshold <= 1:
        raise typer.BadParameter(f"{threshold:g} is not a score from 0 to 1.", param_hint="'--threshold'")
    if is_network and matrix_format:
        raise typer.BadParameter("--format is for the matrix, which --threshold, --top and --modules do not write.")
    if min_module_size and not modules:
        raise typer.BadParameter("--min-module-size only goes with --modules.")

    from clcluster.cli import genes, inputs, networks, score_matrix
    from clcluster.io.results import Destination

    matrix_file = f"scores.{matrix_format or Format.npy}"
    destination = Destination(output, force, inputs=[path])
    destination.check([genes.FILE, *(networks.files(modules) if is_network else [matrix_file])])
    table = inputs.load_genes(path, columns, transpose, log_cpm, quiet)
    job = genes.prepare(path, table, reference.value, device, precision.value, quiet, transposed=transpose)
    if not is_network:
        score_matrix.write(job, destination, matrix_file)
        return
    if threshold is None and top is None:
        top = min(_TOP, len(job.names) - 1)
    networks.write(job, destination, threshold, top, (min_module_size or _MIN_MODULE_SIZE) if modules else None, seed)
