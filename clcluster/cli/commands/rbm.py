"""`clcluster rbm`: a restricted Boltzmann machine, from a file to features."""

from typing import Annotated, Literal, get_args

import typer

import clcluster
from clcluster.cli import options
from clcluster.core.phrases import counted

EXAMPLE = "Example: clcluster rbm digits.csv --hidden 64 --epochs 20 -o results"

Units = Literal["binary", "linear", "gaussian", "rectified", "softplus", "izhikevich"]


def _fraction(text: str) -> object:
    return options.real(text, lambda value: 0 <= value < 1, "at least 0 and below 1")


def rbm(
    *,
    hidden: Annotated[int, options.count("How many hidden units, and so features.")],
    visible_units: Annotated[
        Units | None,
        typer.Option(
            metavar="TYPE",
            help=f"One of {', '.join(get_args(Units))}. By default binary if all values lie from 0 to 1, and otherwise "
            "gaussian, with each column's own deviation.",
        ),
    ] = None,
    hidden_units: Annotated[Units, typer.Option(metavar="TYPE", help="One of the same.")] = "binary",
    epochs: Annotated[int, options.count("Passes over the rows.")] = 10,
    batch_size: Annotated[int, options.count("The rows of one update.")] = 32,
    learning_rate: Annotated[float | None, options.positive("By default, to suit the units.")] = None,
    cd_steps: Annotated[int, options.count("Gibbs steps for each update.")] = 1,
    persistent: Annotated[bool, options.flag("--persistent", "Keep the chains from update to update.")] = False,
    momentum: Annotated[float, _fraction("The weights' momentum.")] = 0,
    decay: Annotated[float, _fraction("The L2 penalty on weights.")] = 0,
    sparsity: Annotated[float, _fraction("Push the features' means towards X, if above 0.")] = 0,
    allow_missing: options.AllowMissing = False,
    output: options.Output,
    source: options.Inputs,
    compute: options.Compute,
) -> None:
    """Train a restricted Boltzmann machine, and give each row's features.

    Writes DIR/features.csv, with the hidden units' activations for each row in the input's order;
    DIR/model.clcluster, for predict and clcluster.load; and DIR/run.json.
    """
    from clcluster.cli import inputs, pictures
    from clcluster.cli.job import Job
    from clcluster.workflow import models

    job = Job(output, source.files, ["features.csv", models.FILE], pictures.OF_TRAINING)
    study = inputs.load(job, source, allow_missing=allow_missing)
    model = clcluster.RBM(
        hidden,
        "standardized" if visible_units == "gaussian" else visible_units or "auto",
        hidden_units,
        learning_rate=learning_rate or "auto",
        batch_size=batch_size,
        n_iter=epochs,
        cd_steps=cd_steps,
        persistent=persistent,
        momentum=momentum,
        decay=decay,
        sparsity_target=sparsity,
        sparsity_cost=float(sparsity > 0),
        random_state=compute.seed,
        **job.use_device(compute.device, compute.precision),
    )
    found = study.learn_features(model)
    job.record_work(found)

    model = found.model
    visible = counted(len(study.titles), f"{model.visible_.name} visible unit")
    job.say("Model", f"{visible}, {counted(hidden, f'{hidden_units} hidden unit')}; seed {compute.seed}")
    first, last = model.history_[[0, -1]]
    errors = f"squared error {first:.4g} after the first and {last:.4g} after the last"
    job.report_fit(
        f"{counted(epochs, 'epoch')}, {errors}", squared_errors=model.history_, learning_rate=model.learning_rate_
    )
    job.finish(found.files() | pictures.of_machine(job.pictures, model, study.titles))
