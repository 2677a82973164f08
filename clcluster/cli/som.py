"""`clcluster som`: a self-organising map, from a file to labels."""

import math
import re
import time
from enum import StrEnum
from typing import Annotated

import typer

import clcluster
from clcluster.cli import options
from clcluster.cli.console import counted, fact, shows_progress
from clcluster.cli.devices import announce

EXAMPLE = "Example: clcluster som cells.fcs --compensate --arcsinh 150 --shape 10x10 --metaclusters 10 -o results"
_UNITS_FILE = "units.csv"


class Lattice(StrEnum):
    rectangular = "rectangular"
    hexagonal = "hexagonal"


class Neighborhood(StrEnum):
    gaussian = "gaussian"
    cut_gaussian = "cut_gaussian"
    bubble = "bubble"
    epanechnikov = "epanechnikov"


class Metric(StrEnum):
    euclidean = "euclidean"
    cosine = "cosine"
    manhattan = "manhattan"


class Start(StrEnum):
    pca = "pca"
    random = "random"


def som(
    path: options.Input,
    output: options.Output,
    shape: Annotated[str, typer.Option(metavar="ROWSxCOLUMNS", help="The map's units.")] = "10x10",
    columns: options.Columns = None,
    compensate: options.Compensate = False,
    arcsinh: options.Arcsinh = None,
    metaclusters: options.Metaclusters = None,
    lattice: Annotated[Lattice, typer.Option(help="How the units are arranged.")] = Lattice.rectangular,
    toroid: Annotated[bool, typer.Option("--toroid", help="Join the map's opposite edges.")] = False,
    neighborhood: Annotated[Neighborhood, typer.Option(help="How a row's pull fades.")] = Neighborhood.gaussian,
    radius: Annotated[
        str | None,
        typer.Option(metavar="FIRST,LAST", help="In the first and last epoch.  [default: half the longer side, 0.5]"),
    ] = None,
    epochs: Annotated[int, typer.Option(metavar="N", min=0, help="Passes over the rows.")] = 20,
    init: Annotated[Start, typer.Option(help="Start from the principal plane, or from random rows.")] = Start.pca,
    maps: Annotated[int, typer.Option(metavar="N", min=1, help="Train N maps, and keep the best.")] = 1,
    metric: Annotated[Metric, typer.Option(help="The distance from a row to a unit.")] = Metric.euclidean,
    allow_missing: Annotated[
        bool, typer.Option("--allow-missing", help="Leave missing values out, where they would be refused.")
    ] = False,
    seed: options.Seed = 0,
    device: options.Device = None,
    precision: options.PrecisionOption = options.Precision.single,
    quiet: options.Quiet = False,
    force: options.Force = False,
) -> None:
    """Train a self-organising map, and label each row by its unit or its unit's metacluster.

    Writes DIR/labels.csv, with a label for each row in the input's order; DIR/summary.csv, with each population's
    size, share and medians; and DIR/units.csv, with each unit's place, label, size, U-matrix value and vector.
    """
    sides, radii = _parse_shape(shape), _parse_radius(radius) if radius is not None else None
    n_units = math.prod(sides)
    if metaclusters and metaclusters > n_units:
        raise typer.BadParameter(f"--metaclusters {metaclusters} is more than the {counted(n_units, 'unit')}.")

    import numpy as np

    from clcluster.cli import inputs, populations
    from clcluster.columns import Named
    from clcluster.io.results import Column, Destination

    destination = Destination(output, force, inputs=[path])
    destination.check([*populations.FILES, _UNITS_FILE])
    table, titles = inputs.load(path, columns, compensate, arcsinh, quiet, allow_missing=allow_missing)
    announce(device, precision, quiet)

    model = clcluster.SOM(
        sides,
        lattice=lattice.value,
        toroid=toroid,
        neighborhood=neighborhood.value,
        radius=radii,
        n_epochs=epochs,
        init=init.value,
        n_maps=maps,
        metric=metric.value,
        random_state=seed,
        verbose=int(shows_progress(quiet)),
        device=device,
        precision=precision.value,
    )
    rows, started = Named(table.values, titles), time.perf_counter()
    winners = model.fit_predict(rows)
    seconds = time.perf_counter() - started

    if not quiet:
        chosen = f", the best of {maps}" if maps > 1 else ""
        grouped = f", in {counted(metaclusters, 'metacluster')}" if metaclusters else ""
        print(fact("Model", f"a {lattice} map of {sides[0]} x {sides[1]} units{chosen}{grouped}"))
        errors = f"quantisation error {model.quantization_errors_.min():.4g}"
        errors += f", topographic error {model.topographic_error(rows):.3f}"
        print(fact("Fit", f"{counted(epochs, 'epoch')}, {errors}, {seconds:.2f} s"))
    unit = np.arange(n_units)
    groups = model.metacluster(metaclusters) if metaclusters else unit
    per_unit: list[Column] = [
        ("unit", unit),
        ("row", unit // sides[1]),
        ("column", unit % sides[1]),
        ("label", groups),
        ("size", np.bincount(winners + 1, minlength=n_units + 1)[1:]),
        ("umatrix", model.umatrix().ravel()),
        *((f"code_{title}", column) for title, column in zip(titles, model.codebook_.T, strict=True)),
    ]
    labels, details = np.where(winners < 0, -1, groups[winners]), {"unit": winners} if metaclusters else {}
    populations.report(destination, table, titles, labels, details, quiet, {_UNITS_FILE: per_unit})


def _parse_shape(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*([1-9]\d*)\s*[x,]\s*([1-9]\d*)\s*", text, re.IGNORECASE)
    if not found:
        raise typer.BadParameter(f"{text!r} is not rows x columns, as in 10x10.", param_hint="'--shape'")
    return int(found[1]), int(found[2])


def _parse_radius(text: str) -> tuple[float, float]:
    try:
        first, last = map(float, text.split(","))
    except ValueError:
        first = last = math.nan
    if not (0 <= first < math.inf and 0 <= last < math.inf):
        raise typer.BadParameter(f"{text!r} is not two numbers of 0 or more, as in 5,0.5.", param_hint="'--radius'")
    return first, last
