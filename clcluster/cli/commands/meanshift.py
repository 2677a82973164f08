"""`clcluster meanshift`: the modes of a file's rows, and a label for each row."""

from typing import Annotated

import typer

import clcluster
from clcluster.cli import options
from clcluster.core.choices import Assignment, KernelShape
from clcluster.core.phrases import counted

EXAMPLE = "Example: clcluster meanshift points.csv --bandwidth 1.5 -o results"


def meanshift(
    *,
    bandwidth: Annotated[
        float | None,
        options.positive("The kernel's radius or standard deviation. By default, one that parts clusters best.", "H"),
    ] = None,
    quantile: Annotated[
        float | None, typer.Option(metavar="Q", help="Estimate a bandwidth that holds this share of the rows.")
    ] = None,
    kernel: Annotated[KernelShape, typer.Option(help="How rows within the cutoff are weighted.")] = "flat",
    cutoff: Annotated[
        float | None, options.positive("Rows beyond this distance have no weight.  [default: H, or 3 H if gaussian]")
    ] = None,
    assign: Annotated[
        Assignment, typer.Option(help="Label a row by the nearest mode, or by the one that it climbs to.")
    ] = "nearest",
    cluster_all: Annotated[
        bool, typer.Option(help="Otherwise, a row more than H from every mode gets the label -1.")
    ] = True,
    bin_seeding: Annotated[
        bool, options.flag("--bin-seeding", "Start from a lattice of step H, not from every row.")
    ] = False,
    min_bin_freq: Annotated[
        int | None, options.count("Leave out lattice points with fewer rows.  [default: 1]")
    ] = None,
    max_iter: Annotated[int, options.count("A seed moves at most N + 1 times.", least=0)] = 300,
    tol: Annotated[
        float | None, options.positive("A seed stops when it moves no further.  [default: H / 1000]")
    ] = None,
    write_points: Annotated[
        bool, options.flag("--write-points", "Also write DIR/points.csv: where each seed ended.")
    ] = False,
    output: options.Output,
    source: options.Inputs,
    labels: options.Labels,
    compute: options.Compute,
) -> None:
    """Find the modes of the rows by mean shift, and label each row.

    Writes DIR/labels.csv, with a label for each row in the input's order; DIR/summary.csv, with each
    population's size, share and medians; DIR/centres.csv, with each mode; DIR/model.clcluster, for predict; and
    DIR/run.json. Nothing is drawn at random, so --seed changes only a UMAP.
    """
    if quantile is not None and bandwidth is not None:
        raise typer.BadParameter("give --bandwidth or --quantile, not both.")
    if quantile is not None and not 0 <= quantile <= 1:
        raise typer.BadParameter(f"{quantile:g} is not between 0 and 1.", param_hint="'--quantile'")
    if min_bin_freq and not bin_seeding:
        raise typer.BadParameter("--min-bin-freq only goes with --bin-seeding.")

    from clcluster.cli import clustering, pictures
    from clcluster.io.results import csv_writer

    names = ["centres.csv", *["points.csv"] * write_points]
    job, study = clustering.start(source, labels, output, names, pictures.OF_CLUSTERS)
    model = clcluster.MeanShift(
        bandwidth=bandwidth or "auto",
        bin_seeding=bin_seeding,
        min_bin_freq=min_bin_freq or 1,
        cluster_all=cluster_all,
        max_iter=max_iter,
        kernel=kernel,
        cutoff=cutoff,
        tol=tol,
        assign=assign,
        **job.use_device(compute.device, compute.precision),
    )
    if quantile is not None:
        with job.timing("fit"):
            estimate = clcluster.estimate_bandwidth(
                study.named, quantile=quantile, device=model.device, precision=model.precision
            )
        if not estimate:
            raise ValueError(f"--quantile {quantile:g} gives a bandwidth of 0; raise it, or give --bandwidth")
        model.set_params(bandwidth=float(estimate))
    found = study.cluster(model)
    job.record_work(found)

    model = found.model
    width = f"bandwidth {model.bandwidth_:g}{'' if bandwidth else ' (chosen)' if quantile is None else ' (estimated)'}"
    job.say("Model", f"{counted(len(model.cluster_centers_), 'mode')}; {kernel} kernel, {width}")
    moves = f"up to {counted(model.n_iter_ + 1, 'move')}{' (the limit)' if model.n_iter_ == max_iter else ''}"
    job.report_fit(
        f"{counted(len(model.points_), 'seed')}, {moves}",
        modes=len(model.cluster_centers_),
        bandwidth=model.bandwidth_,
        moves=model.n_iter_ + 1,
    )
    clustering.write_and_report(job, found, labels, {"points.csv": csv_writer(found.points())} if write_points else {})
