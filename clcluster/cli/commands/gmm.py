"""`clcluster gmm`: a Gaussian mixture, from a file to labels."""

import math
from typing import Annotated, Any

import typer

import clcluster
from clcluster.cli import options, pictures
from clcluster.core.choices import CovarianceType, Criterion
from clcluster.core.phrases import counted

EXAMPLE = "Example: clcluster gmm cells.fcs -k 30 --metaclusters 10 -o results"
_MAX_COMPONENTS = 30


def gmm(
    *,
    components: Annotated[
        str, typer.Option("--components", "-k", metavar="N|auto", help="How many components, or auto to search.")
    ],
    metaclusters: options.Metaclusters = None,
    covariance_type: Annotated[CovarianceType, typer.Option(help="The shape of a component.")] = "full",
    max_components: Annotated[
        int | None, typer.Option(metavar="N", min=1, help=f"Where -k auto starts.  [default: {_MAX_COMPONENTS}]")
    ] = None,
    criterion: Annotated[Criterion | None, typer.Option(help="What -k auto minimises.  [default: mdl]")] = None,
    max_iter: Annotated[int, typer.Option(metavar="N", min=1, help="The most iterations of a fit.")] = 100,
    tol: Annotated[
        float, typer.Option(metavar="X", min=0, help="Stop when the mean log-likelihood gains less.")
    ] = 1e-3,
    reg_covar: Annotated[
        float, typer.Option(metavar="X", min=0, help="Added to each variance, so that no component collapses.")
    ] = 1e-6,
    n_init: Annotated[int, typer.Option(metavar="N", min=1, help="Keep the best of N starts.")] = 1,
    output: options.Output,
    source: options.Inputs,
    labels: options.Labels,
    compute: options.Compute,
    scheduler: options.Scheduler = None,
) -> None:
    """Fit a Gaussian mixture, and label each row.

    Writes DIR/labels.csv, with a label and its confidence for each row in the input's order; DIR/summary.csv, with
    each population's size, share and medians; DIR/model.clcluster, for predict; and DIR/run.json.
    """
    k = _parse_components(components)
    if k and (max_components or criterion):
        raise typer.BadParameter("--max-components and --criterion only go with -k auto.")
    most = k or max_components or _MAX_COMPONENTS
    options.check_metaclusters(metaclusters, most, "component")
    for name, value in (("--tol", tol), ("--reg-covar", reg_covar)):
        if not math.isfinite(value):
            raise typer.BadParameter(f"{value} is not a finite number.", param_hint=f"'{name}'")

    from clcluster.cli import clustering

    drawn = pictures.OF_CLUSTERS if k else pictures.OF_SEARCH
    job, study = clustering.start(source, labels, output, [], drawn, scheduler=scheduler)
    n_rows = len(study.values)
    if not k and not max_components:
        most = study.max_components(metaclusters or 1)
    if n_rows < max(most, 2):
        raise ValueError(f"{study.origin} has {counted(n_rows, 'row')}, too few for {counted(most, 'component')}")

    settings: dict[str, Any] = {
        "covariance_type": covariance_type,
        "max_iter": max_iter,
        "tol": tol,
        "reg_covar": reg_covar,
        "n_init": n_init,
    }
    common = {"random_state": compute.seed, **job.use_device(compute.device, compute.precision)}
    criterion = criterion or "mdl"
    if k:
        model = clcluster.GaussianMixture(k, **settings, **common)
    else:
        template = clcluster.GaussianMixture(**settings)
        model = clcluster.MixtureSearch(most, metaclusters or 1, criterion, template, **common)
    found = study.cluster(model, metaclusters)
    job.record_work(found)

    mixture = found.model if k else found.model.best_estimator_
    chosen = "" if k else f", the best of {metaclusters or 1} to {most} by {criterion.upper()}"
    grouped = "" if found.groups is None else f", in {counted(found.groups.max() + 1, 'metacluster')}"
    size, likelihood = counted(mixture.n_components, "component"), mixture.lower_bound_ * n_rows
    job.say("Model", f"{size}{chosen}{grouped}; {covariance_type} covariance, seed {compute.seed}")
    outcome = "converged" if mixture.converged_ else "stopped"
    job.report_fit(
        f"{outcome} after {counted(mixture.n_iter_, 'iteration')}, log-likelihood {likelihood:.3f}",
        components=mixture.n_components,
        converged=mixture.converged_,
        iterations=mixture.n_iter_,
        log_likelihood=likelihood,
    )
    clustering.report(job, found, labels)


def _parse_components(text: str) -> int | None:
    """None for "auto"."""
    if text.lower() == "auto":
        return None
    if not text.isdecimal() or int(text) < 1:
        raise typer.BadParameter(f"{text!r} is neither a whole number above 0 nor auto.", param_hint="'-k'")
    return int(text)
