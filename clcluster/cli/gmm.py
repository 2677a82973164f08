"""`clcluster gmm`: a Gaussian mixture, from a file to labels."""

import math
import time
from enum import StrEnum
from typing import Annotated, Any

import typer

import clcluster
from clcluster.cli import options
from clcluster.cli.console import counted, fact, shows_progress
from clcluster.cli.devices import announce

EXAMPLE = "Example: clcluster gmm cells.fcs --compensate --arcsinh 150 -k 30 --metaclusters 10 -o results"
_MAX_COMPONENTS = 30


class Covariance(StrEnum):
    full = "full"
    tied = "tied"
    diag = "diag"
    spherical = "spherical"


class Criterion(StrEnum):
    mdl = "mdl"
    bic = "bic"
    aic = "aic"


def gmm(
    path: options.Input,
    components: Annotated[
        str,
        typer.Option("--components", "-k", metavar="N|auto", help="How many components, or auto to search."),
    ],
    output: options.Output,
    columns: options.Columns = None,
    compensate: options.Compensate = False,
    arcsinh: options.Arcsinh = None,
    metaclusters: options.Metaclusters = None,
    covariance_type: Annotated[Covariance, typer.Option(help="The shape of a component.")] = Covariance.full,
    max_components: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help=f"Where -k auto starts.  [default: {_MAX_COMPONENTS}]"),
    ] = None,
    criterion: Annotated[Criterion | None, typer.Option(help="What -k auto minimises.  [default: mdl]")] = None,
    max_iter: Annotated[int, typer.Option(metavar="N", min=1, help="The most iterations of a fit.")] = 100,
    tol: Annotated[
        float, typer.Option(metavar="X", min=0, help="Stop when the mean log-likelihood gains less.")
    ] = 1e-3,
    n_init: Annotated[int, typer.Option(metavar="N", min=1, help="Keep the best of N starts.")] = 1,
    seed: options.Seed = 0,
    device: options.Device = None,
    precision: options.PrecisionOption = options.Precision.single,
    quiet: options.Quiet = False,
    force: options.Force = False,
) -> None:
    """Fit a Gaussian mixture, and label each row.

    Writes DIR/labels.csv, with a label for each row in the input's order, and DIR/summary.csv, with each
    population's size, share and medians.
    """
    k = _parse_components(components)
    if k and (max_components or criterion):
        raise typer.BadParameter("--max-components and --criterion only go with -k auto.")
    most = k or max_components or _MAX_COMPONENTS
    if metaclusters and metaclusters > most:
        raise typer.BadParameter(f"--metaclusters {metaclusters} is more than the {counted(most, 'component')}.")
    if not math.isfinite(tol):
        raise typer.BadParameter(f"{tol} is not a finite number.", param_hint="'--tol'")

    from clcluster.cli import inputs, populations
    from clcluster.io.results import Destination

    destination = Destination(output, force, inputs=[path])
    destination.check(populations.FILES)
    table, titles = inputs.load(path, columns, compensate, arcsinh, quiet)
    n_rows = len(table.values)
    if not k and not max_components:
        most = _search_start(n_rows, len(titles), metaclusters or 1)
    if n_rows < max(most, 2):
        raise ValueError(f"{path} has {counted(n_rows, 'row')}, too few for {counted(most, 'component')}")
    announce(device, precision, quiet)

    from clcluster.columns import Named

    settings: dict[str, Any] = {
        "covariance_type": covariance_type.value,
        "max_iter": max_iter,
        "tol": tol,
        "n_init": n_init,
    }
    common: dict[str, Any] = {"random_state": seed, "device": device, "precision": precision.value}
    common["verbose"] = int(shows_progress(quiet))
    criterion = criterion or Criterion.mdl
    if k:
        model = clcluster.GaussianMixture(k, **settings, **common)
    else:
        template = clcluster.GaussianMixture(**settings)
        model = clcluster.MixtureSearch(most, metaclusters or 1, criterion.value, template, **common)
    started = time.perf_counter()
    labels = model.fit_predict(Named(table.values, titles))
    seconds = time.perf_counter() - started

    mixture = model if k else model.best_estimator_
    if not quiet:
        chosen = "" if k else f", the best of {metaclusters or 1} to {most} by {criterion.upper()}"
        grouped = f", in {counted(metaclusters, 'metacluster')}" if metaclusters else ""
        size = counted(mixture.n_components, "component")
        print(fact("Model", f"{size}{chosen}{grouped}; {covariance_type} covariance, seed {seed}"))
        outcome = "converged" if mixture.converged_ else "stopped"
        outcome += f" after {counted(mixture.n_iter_, 'iteration')}"
        print(fact("Fit", f"{outcome}, log-likelihood {mixture.lower_bound_ * n_rows:.3f}, {seconds:.2f} s"))
    details = {"component": labels} if metaclusters else {}
    if metaclusters:
        labels = mixture.metacluster(metaclusters)[labels]
    populations.report(destination, table, titles, labels, details, quiet)


def _parse_components(text: str) -> int | None:
    """None for "auto"."""
    if text.lower() == "auto":
        return None
    if not text.isdecimal() or int(text) < 1:
        raise typer.BadParameter(f"{text!r} is neither a whole number above 0 nor auto.", param_hint="'-k'")
    return int(text)


def _search_start(n_rows: int, n_columns: int, fewest: int) -> int:
    """Fewer components than usual for a small table, in which they would collapse onto a few rows or one value."""
    return max(fewest, min(_MAX_COMPONENTS, n_rows // (10 * (n_columns + 1))))
