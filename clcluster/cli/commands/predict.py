"""`clcluster predict`: a saved model, applied to new files that are prepared as its own were."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from clcluster.cli import options
from clcluster.cli.recorded import as_flags
from clcluster.core.choices import Precision

EXAMPLE = "Example: clcluster predict results/model.clcluster day2.fcs -o day2"


@dataclass(frozen=True)
class Skipped:
    """The model's steps that are not repeated."""

    no_transpose: Annotated[bool, options.flag("--no-transpose", "Skip the model's transposing.")] = False
    no_drop_margins: Annotated[bool, options.flag("--no-drop-margins", "Label saturated events too.")] = False
    no_arcsinh: Annotated[bool, options.flag("--no-arcsinh", "INPUT is transformed already.")] = False

    def options(self, source: options.Inputs) -> dict[str, Any]:
        """As arguments of `read_study`."""
        skipped = {"transpose": False, "drop_margins": False, "arcsinh": None}
        skipped = {step: value for step, value in skipped.items() if getattr(self, f"no_{step}")}
        for step in skipped:
            if getattr(source, step):
                raise typer.BadParameter(f"--{step} and --no-{step} contradict each other.".replace("_", "-"))
        return skipped


def predict(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="MODEL", readable=False, help="A model from a command or clcluster.save, or a folder of results."
        ),
    ],
    output: options.Output,
    source: options.Inputs,
    labels: options.Labels,
    skipped: Skipped,
    allow_missing: options.AllowMissing = False,
    device: options.Device = None,
    precision: Annotated[Precision | None, typer.Option(help="By default, the model's.")] = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Label new rows by a saved model, or give an RBM's features for them.

    Columns are found by name, and are compensated, gated and transformed as the model's own were. --columns gives
    their names in INPUT, in the model's order, if they differ. Writes DIR/labels.csv and DIR/summary.csv, or
    DIR/features.csv, as the command that made the model does.
    """
    from clcluster.cli import clustering, pictures
    from clcluster.cli.job import Job
    from clcluster.estimator.fitted import best_of
    from clcluster.workflow import Features, models

    model = models.open_model(path := models.model_file(path))
    kind, gives_features = type(model).__name__, hasattr(model, "components_")
    if gives_features and (given := next((flag for flag, value in as_flags(labels).items() if value), None)):
        raise typer.BadParameter(f"{given} needs labels, and {path} gives an RBM's features.")
    if allow_missing and kind not in ("SOM", "RBM"):
        raise typer.BadParameter(f"--allow-missing is for a SOM or an RBM, and {path} holds a {kind}.")

    names = ["features.csv"] if gives_features else clustering.files(source, labels)
    drawn = pictures.OF_WEIGHTS if gives_features else clustering.drawn_files(labels, pictures.OF_CLUSTERS)
    job = Job(output, [path, *source.files, *labels.files], names, drawn, scheduler)
    study = clustering.load(job, source, labels, like=model, allow_missing=allow_missing, **skipped.options(source))
    fitted = best_of(model)
    fitted.set_params(**job.use_device(device, precision or fitted.precision))
    job.say("Model", f"the {kind} of {path}{clustering.grouping(study.preparation.metaclusters)}")

    found = study.apply(model)
    job.record_work(found)
    if isinstance(found, Features):
        job.finish(found.files() | pictures.of_machine(job.pictures, model, study.titles))
    else:
        clustering.write_and_report(job, found, labels)
