"""`clcluster predict`: a saved model, applied to new files that are prepared as its own were."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from clcluster.cli import options, pictures
from clcluster.cli.console import counted
from clcluster.errors import warn

if TYPE_CHECKING:
    from clcluster.cli.preparation import Preparation

EXAMPLE = "Example: clcluster predict results/model.clcluster day2.fcs -o day2"


@dataclass(frozen=True)
class Skipped:
    """The model's steps that are not repeated."""

    no_transpose: Annotated[bool, options.flag("--no-transpose", "Skip the model's transposing.")] = False
    no_compensate: Annotated[bool, options.flag("--no-compensate", "INPUT is compensated already.")] = False
    no_drop_margins: Annotated[bool, options.flag("--no-drop-margins", "Label saturated events too.")] = False
    no_arcsinh: Annotated[bool, options.flag("--no-arcsinh", "INPUT is transformed already.")] = False

    def rest_of(self, steps: "Preparation", source: options.Source) -> "Preparation":
        for step in ("transpose", "compensate", "spillover", "drop_margins", "arcsinh"):
            name = "no_compensate" if step == "spillover" else f"no_{step}"
            if getattr(self, name):
                if getattr(source, step):
                    raise typer.BadParameter(f"--{step} and --{name} contradict each other.".replace("_", "-"))
                not_taken: dict[str, Any] = {step: getattr(type(steps)(), step)}
                steps = replace(steps, **not_taken)
        return steps


def predict(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="MODEL", readable=False, help="A model from a command or clcluster.save, or a folder of results."
        ),
    ],
    output: options.Output,
    source: options.Source,
    labels: options.Labels,
    skipped: Skipped,
    allow_missing: options.AllowMissing = False,
    device: options.Device = None,
    precision: Annotated[options.Precision | None, typer.Option(help="By default, the model's.")] = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Label new rows by a saved model, or give an RBM's features for them.

    Columns are found by name, and are compensated and transformed as the model's own were. --columns gives their
    names in INPUT, in the model's order, if they differ. Writes DIR/labels.csv and DIR/summary.csv, or
    DIR/features.csv, as the command that made the model does.
    """
    import numpy as np

    from clcluster.cli import clusters, features, inputs, labelling
    from clcluster.cli.job import Job
    from clcluster.fitted import best_of
    from clcluster.io import models

    path = path / models.FILE if path.is_dir() else path
    model, steps = _open(path, source)
    kind, gives_features = type(model).__name__, hasattr(model, "components_")
    if gives_features and labels != options.Labels():
        raise typer.BadParameter(f"--truth and --write-fcs need labels, and {path} gives an RBM's features.")
    if allow_missing and kind != "SOM":
        raise typer.BadParameter(f"--allow-missing is for a SOM, and {path} holds a {kind}.")

    names = [features.FILE] if gives_features else clusters.files(source, labels)
    drawn = pictures.OF_WEIGHTS if gives_features else pictures.OF_CLUSTERS
    job = Job(output, [path, *source.files, *labels.files], names, drawn, scheduler)
    steps = replace(skipped.rest_of(steps, source), allow_missing=steps.allow_missing or allow_missing)
    rows = inputs.load(job, source, inputs.Needs(steps, labels))
    if len(rows.titles) != model.n_features_in_:
        raise ValueError(
            f"the model takes {counted(model.n_features_in_, 'column')}, not {len(rows.titles):,}; "
            "name them, in its order, with --columns"
        )
    fitted = best_of(model)
    fitted.set_params(**job.use_device(device, precision or fitted.precision))
    grouped = "" if steps.metaclusters is None else f", in {counted(steps.metaclusters.max() + 1, 'metacluster')}"
    job.say("Model", f"the {kind} of {path}{grouped}")

    if gives_features:
        with job.timing("label"):
            hidden = np.asarray(model.transform(rows.named))
        features.report(job, rows, model, hidden, {})
    else:
        with job.timing("label"):
            found = labelling.of_new_rows(model, rows)
        clusters.report(job, rows, model, found, {})


def _open(path: Path, source: options.Source) -> tuple[Any, "Preparation"]:
    """A model from Python has no preparation, but may know its columns' names."""
    from clcluster.cli.preparation import Preparation
    from clcluster.fitted import best_of
    from clcluster.io.models import read_model
    from clcluster.io.source import naming

    model, stored = read_model(path)
    if not hasattr(model, "n_features_in_"):  # `load` allows that, for a model whose attributes were set by hand
        raise ValueError(f"{path} is damaged or was never fitted: the {type(model).__name__} lacks n_features_in_")
    if stored and source.arcsinh:
        raise typer.BadParameter(f"{path} says how its columns are transformed, so leave out --arcsinh.")
    with naming(path):
        steps = Preparation.from_stored(stored, model.n_features_in_)
    if stored and not steps.compensate and (source.compensate or source.spillover):
        warn(
            f"{path} was fitted without compensation, so {'--spillover' if source.spillover else '--compensate'} "
            "is right only if its own input had been compensated beforehand"
        )
    # The columns are matched by name here, so the estimator need not ask for a DataFrame.
    for estimator in (model, best_of(model)):
        names = vars(estimator).pop("feature_names_in_", None)
        if names is not None and steps.columns is None:
            steps = replace(steps, columns=list(names))
    return model, steps
