"""`clcluster kmeans`: k-means, from a file to labels."""

from typing import Annotated

import typer

import clcluster
from clcluster.cli import options
from clcluster.core.choices import KMeansInit
from clcluster.core.phrases import counted

EXAMPLE = "Example: clcluster kmeans cells.fcs -k 100 --metaclusters 20 --umap --plot -o results"


def kmeans(
    *,
    clusters: Annotated[int, typer.Option("--clusters", "-k", metavar="N", min=1, help="How many clusters.")],
    metaclusters: options.Metaclusters = None,
    init: Annotated[KMeansInit, typer.Option(help="How the first centres are drawn from the rows.")] = "k-means++",
    n_init: Annotated[
        int | None, options.count("Keep the best of N starts.  [default: 1, or 10 with --init random]")
    ] = None,
    max_iter: Annotated[int, options.count("The most iterations from a start.")] = 300,
    tol: Annotated[float, options.finite("Stop when the centres move less, relative to the variance.")] = 1e-4,
    output: options.Output,
    source: options.Inputs,
    labels: options.Labels,
    compute: options.Compute,
    scheduler: options.Scheduler = None,
) -> None:
    """Find k-means clusters, and label each row.

    Writes DIR/labels.csv, with a label for each row in the input's order; DIR/summary.csv, with each population's
    size, share and medians; DIR/centres.csv, with each cluster's mean; DIR/model.clcluster, for predict; and
    DIR/run.json.
    """
    n_groups = options.parse_metaclusters(metaclusters, clusters, "cluster")

    from clcluster.cli import clustering, pictures

    job, study = clustering.start(source, labels, output, ["centres.csv"], pictures.OF_CLUSTERS, scheduler=scheduler)
    if (n_rows := len(study.rows)) < clusters:
        raise ValueError(f"{study.origin} has {counted(n_rows, 'row')}, too few for {counted(clusters, 'cluster')}")
    model = clcluster.KMeans(
        clusters,
        init=init,
        n_init=n_init or "auto",
        max_iter=max_iter,
        tol=tol,
        random_state=compute.seed,
        **job.use_device(compute.device, compute.precision),
    )
    found = study.cluster(model, n_groups)
    job.record_work(found)

    model = found.model
    job.say(
        "Model", f"{counted(clusters, 'cluster')}{clustering.grouping(found.groups, found.curve)}; seed {compute.seed}"
    )
    limit = " (the limit)" if model.n_iter_ == max_iter else ""
    job.report_fit(
        f"{counted(model.n_iter_, 'iteration')}{limit}, inertia {model.inertia_:.6g}",
        clusters=clusters,
        iterations=model.n_iter_,
        inertia=model.inertia_,
    )
    clustering.write_and_report(job, found, labels)
