"""`clcluster som`: a self-organising map, from a file to labels."""

import math
import re
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

import clcluster
from clcluster.cli import options, pictures
from clcluster.cli.console import counted

if TYPE_CHECKING:
    from clcluster.io.results import Column, Writer
    from clcluster.populations import Integers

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
    *,
    shape: Annotated[str, typer.Option(metavar="ROWSxCOLUMNS", help="The map's units.")] = "10x10",
    metaclusters: options.Metaclusters = None,
    lattice: Annotated[Lattice, typer.Option(help="How the units are arranged.")] = Lattice.rectangular,
    toroid: Annotated[bool, options.flag("--toroid", "Join the map's opposite edges.")] = False,
    neighborhood: Annotated[Neighborhood, typer.Option(help="How a row's pull fades.")] = Neighborhood.gaussian,
    radius: Annotated[
        str | None,
        typer.Option(metavar="FIRST,LAST", help="In the first and last epoch.  [default: half the longer side, 0.5]"),
    ] = None,
    epochs: Annotated[int, typer.Option(metavar="N", min=0, help="Passes over the rows.")] = 20,
    init: Annotated[Start, typer.Option(help="Start from the principal plane, or from random rows.")] = Start.pca,
    maps: Annotated[int, typer.Option(metavar="N", min=1, help="Train N maps, and keep the best.")] = 1,
    metric: Annotated[Metric, typer.Option(help="The distance from a row to a unit.")] = Metric.euclidean,
    allow_missing: options.AllowMissing = False,
    output: options.Output,
    source: options.Source,
    labels: options.Labels,
    compute: options.Compute,
    scheduler: options.Scheduler = None,
) -> None:
    """Train a self-organising map, and label each row by its unit or its unit's metacluster.

    Writes DIR/labels.csv, with a label for each row in the input's order; DIR/summary.csv, with each population's
    size, share and medians; DIR/units.csv, with each unit's place, label, size, U-matrix value and vector;
    DIR/model.clcluster, for predict; and DIR/run.json.
    """
    sides, radii = _parse_shape(shape), _parse_radius(radius) if radius is not None else None
    options.check_metaclusters(metaclusters, math.prod(sides), "unit")

    from clcluster.cli import clusters, labelling

    job, rows = clusters.start(source, labels, output, [_UNITS_FILE], pictures.OF_MAP, allow_missing, scheduler)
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
        random_state=compute.seed,
        **job.use_device(compute.device, compute.precision),
    )
    with job.timing("fit"):
        winners = model.labels_ = labelling.fit(model, rows)

    chosen = f", the best of {maps}" if maps > 1 else ""
    grouped = f", in {counted(metaclusters, 'metacluster')}" if metaclusters else ""
    job.say("Model", f"a {lattice} map of {sides[0]} x {sides[1]} units{chosen}{grouped}")
    distance, tears = model.quantization_errors_.min(), model.topographic_error(rows.named)
    job.report_fit(
        f"{counted(epochs, 'epoch')}, quantisation error {distance:.4g}, topographic error {tears:.3f}",
        quantization_error=distance,
        topographic_error=tears,
    )
    groups = model.metacluster(metaclusters) if metaclusters else None
    own = {_UNITS_FILE: _units(model, rows.titles, winners, groups), **rows.model_file(model, metaclusters=groups)}
    clusters.report(job, rows, model, labelling.of_map(winners, groups), own, groups)


def _units(model: Any, titles: list[str], winners: "Integers", groups: "Integers | None") -> "Writer":
    import numpy as np

    from clcluster.io.results import csv_writer

    unit = np.arange(len(model.codebook_))
    columns: list[Column] = [
        ("unit", unit),
        ("row", unit // model.shape[1]),
        ("column", unit % model.shape[1]),
        ("label", unit if groups is None else groups),
        ("size", np.bincount(winners + 1, minlength=len(unit) + 1)[1:]),
        ("umatrix", model.umatrix().ravel()),
        *((f"code_{title}", column) for title, column in zip(titles, model.codebook_.T, strict=True)),
    ]
    return csv_writer(columns)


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
