"""`clcluster meanshift`: the modes of a file's rows, and a label for each row."""

import time
from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

import clcluster
from clcluster.cli import options
from clcluster.cli.console import counted, fact, shows_progress
from clcluster.cli.devices import announce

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
    path: options.Input,
    output: options.Output,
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
        bool, typer.Option("--bin-seeding", help="Start from a lattice of step H, not from every row.")
    ] = False,
    min_bin_freq: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Leave out lattice points with fewer rows.  [default: 1]")
    ] = None,
    max_iter: Annotated[int, typer.Option(metavar="N", min=0, help="A seed moves at most N + 1 times.")] = 300,
    tol: Annotated[float | None, _distance("X", "A seed stops when it moves no further.  [default: H / 1000]")] = None,
    write_points: Annotated[
        bool, typer.Option("--write-points", help="Also write DIR/points.csv: where each seed ended.")
    ] = False,
    raw_columns: Annotated[
        int | None, typer.Option(metavar="D", min=1, help="INPUT is raw little-endian doubles, D to a row.")
    ] = None,
    columns: options.Columns = None,
    compensate: options.Compensate = False,
    arcsinh: options.Arcsinh = None,
    device: options.Device = None,
    precision: options.PrecisionOption = options.Precision.single,
    quiet: options.Quiet = False,
    force: options.Force = False,
) -> None:
    """Find the modes of the rows by mean shift, and label each row.

    Writes DIR/labels.csv, with a label for each row in the input's order; DIR/summary.csv, with each
    population's size, share and medians; and DIR/centres.csv, with each mode.
    """
    if quantile is not None and bandwidth is not None:
        raise typer.BadParameter("give --bandwidth or --quantile, not both.")
    if quantile is not None and not 0 <= quantile <= 1:
        raise typer.BadParameter(f"{quantile:g} is not between 0 and 1.", param_hint="'--quantile'")
    if min_bin_freq and not bin_seeding:
        raise typer.BadParameter("--min-bin-freq only goes with --bin-seeding.")

    from clcluster.cli import inputs, populations
    from clcluster.io.raw import read_raw
    from clcluster.io.reader import read_with_strays
    from clcluster.io.results import Column, Destination

    destination, names = Destination(output, force, inputs=[path]), ["centres.csv", *["points.csv"] * write_points]
    destination.check([*populations.FILES, *names])
    read = partial(read_raw, n_columns=raw_columns) if raw_columns else read_with_strays
    table, titles = inputs.load(path, columns, compensate, arcsinh, quiet, read)
    announce(device, precision, quiet)

    import numpy as np

    from clcluster.columns import Named

    X, started, estimated = Named(table.values, titles), time.perf_counter(), bandwidth is None
    if quantile is not None:
        bandwidth = float(clcluster.estimate_bandwidth(X, quantile=quantile, device=device, precision=precision.value))
        if not bandwidth:
            raise ValueError(f"--quantile {quantile:g} gives a bandwidth of 0; raise it, or give --bandwidth")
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
        verbose=int(shows_progress(quiet)),
        device=device,
        precision=precision.value,
    ).fit(X)
    seconds = time.perf_counter() - started

    if not quiet:
        width = f"bandwidth {model.bandwidth_:g}{' (estimated)' if estimated else ''}"
        print(fact("Model", f"{counted(len(model.cluster_centers_), 'mode')}; {kernel} kernel, {width}"))
        limit = " (the limit)" if model.n_iter_ == max_iter else ""
        moves = f"up to {counted(model.n_iter_ + 1, 'move')}{limit}"
        print(fact("Fit", f"{counted(len(model.points_), 'seed')}, {moves}, {seconds:.2f} s"))
    digits = np.float32 if precision == options.Precision.single else np.float64
    centres, points = (np.asarray(rows.T, digits, order="C") for rows in (model.cluster_centers_, model.points_))
    tables: dict[str, list[Column]] = {
        "centres.csv": [("label", np.arange(len(model.cluster_centers_)))],
        "points.csv": list(zip(titles, points, strict=True)),
    }
    tables["centres.csv"] += [(f"centre_{title}", column) for title, column in zip(titles, centres, strict=True)]
    populations.report(destination, table, titles, model.labels_, {}, quiet, {name: tables[name] for name in names})
