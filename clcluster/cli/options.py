"""The arguments and options that commands share, so that each is spelt and explained once."""

import math
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Precision(StrEnum):
    single = "single"
    double = "double"


def positive(value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise typer.BadParameter(f"{value:g} is not a positive number.")
    return value


Input = Annotated[Path, typer.Argument(metavar="INPUT", help="A text table or FCS file, gzipped or not.")]
Output = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the results.")]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--columns",
        metavar="A,B",
        help="The columns to use, by column, channel or marker name. By default, those that hold "
        "measurements: no identifiers, labels, time or scatter.",
    ),
]
Compensate = Annotated[bool, typer.Option("--compensate", help="Apply the FCS file's spillover matrix.")]
Arcsinh = Annotated[
    float | None,
    typer.Option(
        "--arcsinh",
        metavar="COFACTOR",
        callback=positive,
        help="Cluster arcsinh(x / COFACTOR). 150 is usual for flow cytometry, and 5 for mass cytometry.",
    ),
]
Metaclusters = Annotated[
    int | None,
    typer.Option("--metaclusters", metavar="N", min=1, help="Label the rows by N groups of clusters."),
]
Seed = Annotated[int, typer.Option("--seed", metavar="N", min=0, max=2**32 - 1, help="The seed of the random start.")]
Device = Annotated[
    str | None,
    typer.Option(
        "--device",
        metavar="DEVICE",
        help="gpu, cpu, a vendor, part of a name, or an id from 'clcluster devices'. By default, "
        "CLCLUSTER_DEVICE or else the best one.",
    ),
]
PrecisionOption = Annotated[Precision, typer.Option("--precision", help="The arithmetic on the device.")]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print no progress and no summary.")]
Force = Annotated[bool, typer.Option("--force", help="Replace results that are already in DIR.")]
