"""The options that `network` and `sssim` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from clcluster.cli import options

MIN_MODULE_SIZE = 10

MinModuleSize = Annotated[
    int | None, options.count(f"Genes of smaller modules are unassigned.  [default: {MIN_MODULE_SIZE}]", least=3)
]


@dataclass(frozen=True, kw_only=True)
class GeneTable:
    path: Annotated[
        Path,
        typer.Argument(metavar="INPUT", readable=False, help="A table of genes x samples, or - for standard input."),
    ]
    columns: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="The samples to use, in this order, which SSSim depends on.")
    ] = None
    exclude: options.Exclude = None
    transpose: Annotated[
        bool | None, typer.Option("--transpose/--no-transpose", help="Whether the genes are the file's columns.")
    ] = None
    counts: Annotated[
        bool | None,
        typer.Option(
            "--counts/--no-counts",
            help="Whether the values are raw counts, to be normalised and filtered. For modules, the values decide.",
        ),
    ] = None
    log_cpm: Annotated[bool, options.flag("--log-cpm", "Instead, score log2(1 + counts per million).")] = False
    reading: options.Reading


def check_threshold(threshold: float | None, lowest: int) -> None:
    if threshold is not None and not lowest <= threshold <= 1:
        raise typer.BadParameter(f"{threshold:g} is not a score from {lowest} to 1.", param_hint="'--threshold'")
