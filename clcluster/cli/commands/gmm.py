"""`clcluster gmm`: a Gaussian mixture, from a file to labels."""

from typing import Annotated

import typer

import clcluster
from clcluster.cli import options
from clcluster.core.choices import CovarianceType, Criterion
from clcluster.core.phrases import counted

EXAMPLE = "Example: clcluster gmm cells.fcs -k 30 --metaclusters 10 -o results"
_MAX_COMPONENTS = 30
_MAX_ITER, _MAX_BAYESIAN_ITER = 100, 1000  # spare components fade slowly


def gmm(
    *,
    components: Annotated[
        str, typer.Option("--components", "-k", metavar="N|auto", help="How many components, or auto to search.")
    ],
    bayesian: Annotated[
        bool, typer.Option("--bayesian", help="Let priors switch off spare components, and drop those. -k is the most.")
    ] = False,
    metaclusters: options.Metaclusters = None,
    covariance_type: Annotated[CovarianceType, typer.Option(help="The shape of a component.")] = "full",
    max_components: Annotated[int | None, options.count(f"Where -k auto starts.  [default: {_MAX_COMPONENTS}]")] = None,
    criterion: Annotated[Criterion | None, typer.Option(help="What -k auto minimises.  [default: mdl]")] = None,
    max_iter: Annotated[
        int | None,
        options.count(f"The most iterations of a fit.  [default: {_MAX_ITER}; Bayesian {_MAX_BAYESIAN_ITER}]"),
    ] = None,
    tol: Annotated[float, options.finite("Stop when the mean log-likelihood, or Bayesian bound, gains less.")] = 1e-3,
    reg_covar: Annotated[float, options.finite("Added to each variance, so that no component collapses.")] = 1e-6,
    n_init: Annotated[int, options.count("Keep the best of N starts.")] = 1,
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
    asked = options.count_or_auto(components, "-k")
    k = None if asked == "auto" else asked
    if k and (max_components or criterion):
        raise typer.BadParameter("--max-components and --criterion only go with -k auto.")
    if bayesian and criterion:
        raise typer.BadParameter("--criterion does not go with --bayesian, whose priors choose the components.")
    most = k or max_components or _MAX_COMPONENTS
    n_groups = options.parse_metaclusters(metaclusters, most, "component")
    fewest = n_groups if isinstance(n_groups, int) else 1

    from clcluster.cli import clustering, pictures

    drawn = pictures.OF_CLUSTERS if k or bayesian else pictures.OF_SEARCH
    job, study = clustering.start(source, labels, output, [], drawn, scheduler=scheduler)
    n_rows = len(study.rows)
    if not k and not max_components:
        most = study.max_components(fewest)
    if n_rows < max(most, 2):
        raise ValueError(f"{study.origin} has {counted(n_rows, 'row')}, too few for {counted(most, 'component')}")

    max_iter = max_iter or (_MAX_BAYESIAN_ITER if bayesian else _MAX_ITER)
    template = (clcluster.BayesianGaussianMixture if bayesian else clcluster.GaussianMixture)(
        covariance_type=covariance_type, max_iter=max_iter, tol=tol, reg_covar=reg_covar, n_init=n_init
    )
    common = {"random_state": compute.seed, **job.use_device(compute.device, compute.precision)}
    criterion = criterion or "mdl"
    if k or bayesian:
        model = template.set_params(n_components=most, **common)
    else:
        model = clcluster.MixtureSearch(most, fewest, criterion, template, **common)
    found = study.cluster(model, n_groups)
    job.record_work(found)

    mixture = found.model if k or bayesian else found.model.best_estimator_
    chosen = "" if k else f", the best of {fewest} to {most} by {criterion.upper()}"
    chosen = f" of {most} left on by the priors" if bayesian else chosen
    size = counted(mixture.n_components, "component") + chosen + clustering.grouping(found.groups, found.curve)
    job.say("Model", f"{size}; {covariance_type} covariance, seed {compute.seed}")
    outcome, figure = (
        "converged" if mixture.converged_ else "stopped",
        mixture.lower_bound_ * (1 if bayesian else n_rows),
    )
    words, key = ("lower bound", "lower_bound") if bayesian else ("log-likelihood", "log_likelihood")
    job.report_fit(
        f"{outcome} after {counted(mixture.n_iter_, 'iteration')}, {words} {figure:.3f}",
        components=mixture.n_components,
        converged=mixture.converged_,
        iterations=mixture.n_iter_,
        **{key: figure},
    )
    clustering.write_and_report(job, found, labels)
