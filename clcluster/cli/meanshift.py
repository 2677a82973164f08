"""`clcluster meanshift`: the modes of a file's rows, and a label for each row."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

import clcluster
from clcluster.cli import options, pictures
from clcluster.cli.console import counted

if TYPE_CHECKING:
    from clcluster.io.results import Column, Writer

EXAMPLE = "Example: clcluster meanshift points.csv --bandwidth 1.5 -o results"


class Kernel(StrEnum):
    flat = "flat"
    gaussian = "gaussian"


class Assign(StrEnum):
    nearest = "nearest"
    basin = "basin"


def _distance(metavar: str, text: str) -> object:
    return typer.Option(metavar=metavar, callback=options.positive, help=text)


def meanshift(
    *,
    bandwidth: Annotated[
        float | None, _distance("H", "The kernel's radius or standard deviation. By default, estimated.")
    ] = None,
    quantile: Annotated[
        float | None,
        typer.Option(metavar="Q", help="Estimate a bandwidth that holds this share of the rows.  [default: 0.3]"),
    ] = None,
    kernel: Annotated[Kernel, typer.Option(help="How rows within the cutoff are weighted.")] = Kernel.flat,
    cutoff: Annotated[
        float | None, _distance("X", "Rows beyond this distance have no weight.  [default: H, or 3 H if gaussian]")
    ] = None,
    assign: Annotated[
        Assign, typer.Option(help="Label a row by the nearest mode, or by the one that it climbs to.")
    ] = Assign.nearest,
    cluster_all: Annotated[
        bool, typer.Option(help="Otherwise, a row more than H from every mode gets the label -1.")
    ] = True,
    bin_seeding: Annotated[
        bool, options.flag("--bin-seeding", "Start from a lattice of step H, not from every row.")
    ] = False,
    min_bin_freq: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Leave out lattice points with fewer rows.  [default: 1]")
    ] = None,
    max_iter: Annotated[int, typer.Option(metavar="N", min=0, help="A seed moves at most N + 1 times.")] = 300,
    tol: Annotated[float | None, _distance("X", "A seed stops when it moves no further.  [default: H / 1000]")] = None,
    write_points: Annotated[
        bool, options.flag("--write-points", "Also write DIR/points.csv: where each seed ended.")
    ] = False,
    output: options.Output,
    source: options.Source,
    labels: options.Labels,
    compute: options.Compute,
) -> None:
    """Find the modes of the rows by mean shift, and label each row.

    Writes DIR/labels.csv, with a label for each row in the input's order; DIR/summary.csv, with each
    population's size, share and medians; DIR/centres.csv, with each mode; DIR/model.clcluster, for predict; and
    DIR/run.json. Nothing is drawn at random, so --seed changes nothing.
    """
    if quantile is not None and bandwidth is not None:
        raise typer.BadParameter("give --bandwidth or --quantile, not both.")
    if quantile is not None and not 0 <= quantile <= 1:
        raise typer.BadParameter(f"{quantile:g} is not between 0 and 1.", param_hint="'--quantile'")
    if min_bin_freq and not bin_seeding:
        raise typer.BadParameter("--min-bin-freq only goes with --bin-seeding.")

    from clcluster.cli import clusters

    names = ["centres.csv", *["points.csv"] * write_points]
    job, rows = clusters.start(source, labels, output, names, pictures.OF_CLUSTERS)
    model = clcluster.MeanShift(
        bandwidth=bandwidth,
        bin_seeding=bin_seeding,
        min_bin_freq=min_bin_freq or 1,
        cluster_all=cluster_all,
        max_iter=max_iter,
        kernel=kernel.value,
        cutoff=cutoff,
        tol=tol,
        assign=assign.value,
        **job.use_device(compute.device, compute.precision),
    )
    with job.timing("fit"):
        if quantile is not None:
            where: dict[str, Any] = {"device": model.device, "precision": model.precision}
            model.bandwidth = float(clcluster.estimate_bandwidth(rows.named, quantile=quantile, **where))
            if not model.bandwidth:
                raise ValueError(f"--quantile {quantile:g} gives a bandwidth of 0; raise it, or give --bandwidth")
        model.fit(rows.named)

    width = f"bandwidth {model.bandwidth_:g}{' (estimated)' if bandwidth is None else ''}"
    job.say("Model", f"{counted(len(model.cluster_centers_), 'mode')}; {kernel} kernel, {width}")
    moves = f"up to {counted(model.n_iter_ + 1, 'move')}{' (the limit)' if model.n_iter_ == max_iter else ''}"
    job.report_fit(
        f"{counted(len(model.points_), 'seed')}, {moves}",
        modes=len(model.cluster_centers_),
        bandwidth=model.bandwidth_,
        moves=model.n_iter_ + 1,
    )
    own = _tables(model, rows.titles, write_points)
    own |= rows.model_file(model, training_rows=rows.values if assign is Assign.basin else None)
    clusters.report(job, rows, model, {"label": model.labels_}, own)


def _tables(model: Any, titles: list[str], with_points: bool) -> dict[str, "Writer"]:
    import numpy as np

    from clcluster.io.results import csv_writer

    def columns(points: Any, prefix: str) -> list["Column"]:
        digits = np.float32 if model.precision == "single" else np.float64
        return list(zip((prefix + title for title in titles), np.asarray(points.T, digits, order="C"), strict=True))

    centres = model.cluster_centers_
    tables = {"centres.csv": csv_writer([("label", np.arange(len(centres))), *columns(centres, "centre_")])}
    return tables | ({"points.csv": csv_writer(columns(model.points_, ""))} if with_points else {})
