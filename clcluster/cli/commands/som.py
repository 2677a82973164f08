"""`clcluster som`: a self-organising map, from a file to labels."""

import math
import re
from typing import Annotated

import typer

import clcluster
from clcluster.cli import options
from clcluster.core.choices import Init, LatticeKind, Metric, Neighborhood
from clcluster.core.phrases import counted

EXAMPLE = "Example: clcluster som cells.fcs --shape 10x10 --metaclusters 10 -o results"


def som(
    *,
    shape: Annotated[str, typer.Option(metavar="ROWSxCOLUMNS", help="The map's units.")] = "10x10",
    metaclusters: options.Metaclusters = None,
    lattice: Annotated[LatticeKind, typer.Option(help="How the units are arranged.")] = "rectangular",
    toroid: Annotated[bool, options.flag("--toroid", "Join the map's opposite edges.")] = False,
    neighborhood: Annotated[Neighborhood, typer.Option(help="How a row's pull fades.")] = "gaussian",
    radius: Annotated[
        str | None, typer.Option(metavar="FIRST,LAST", help="In the first and last epoch. By default it falls to 0.")
    ] = None,
    epochs: Annotated[
        int | None, options.count("Passes over the rows.  [default: 30, or 20 with --radius]", least=0)
    ] = None,
    init: Annotated[Init, typer.Option(help="Start from the principal plane, or from random rows.")] = "pca",
    maps: Annotated[int, options.count("Train N maps, and keep the best.")] = 1,
    metric: Annotated[Metric, typer.Option(help="The distance from a row to a unit.")] = "euclidean",
    allow_missing: options.AllowMissing = False,
    output: options.Output,
    source: options.Inputs,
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
    n_groups = options.parse_metaclusters(metaclusters, math.prod(sides), "unit")

    from clcluster.cli import clustering, pictures

    job, study = clustering.start(source, labels, output, ["units.csv"], pictures.OF_MAP, allow_missing, scheduler)
    model = clcluster.SOM(
        sides,
        lattice=lattice,
        toroid=toroid,
        neighborhood=neighborhood,
        radius=radii,
        n_epochs=epochs,
        init=init,
        n_maps=maps,
        metric=metric,
        random_state=compute.seed,
        **job.use_device(compute.device, compute.precision),
    )
    found = study.cluster(model, n_groups)
    job.record_work(found)

    model = found.model
    chosen = f", the best of {maps}" if maps > 1 else ""
    job.say(
        "Model",
        f"a {lattice} map of {sides[0]} x {sides[1]} units{chosen}{clustering.grouping(found.groups, found.curve)}",
    )
    with job.timing("summary"):
        quantisation, topographic = model.quantization_errors_.min(), model.topographic_error(study.named)
    errors = f"quantisation error {quantisation:.4g}, topographic error {topographic:.3f}"
    job.report_fit(
        f"{counted(len(model.history_), 'epoch')}, {errors}",
        quantization_error=quantisation,
        topographic_error=topographic,
    )
    clustering.write_and_report(job, found, labels)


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
