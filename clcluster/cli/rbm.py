"""`clcluster rbm`: a restricted Boltzmann machine, from a file to features."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

import clcluster
from clcluster.cli import options, pictures
from clcluster.cli.console import counted
from clcluster.errors import warn

if TYPE_CHECKING:
    from clcluster.cli.rows import Rows
    from clcluster.io.table import Floats

EXAMPLE = "Example: clcluster rbm digits.csv --hidden 64 --epochs 20 -o results"
_FAR = 10_000  # deviations from 0, where single precision rounds a value by a thousandth of one


class Units(StrEnum):
    binary = "binary"
    linear = "linear"
    gaussian = "gaussian"
    rectified = "rectified"
    softplus = "softplus"
    izhikevich = "izhikevich"


def _below_one(value: float) -> float:
    if not 0 <= value < 1:
        raise typer.BadParameter(f"{value:g} is not at least 0 and below 1.")
    return value


def rbm(
    *,
    hidden: Annotated[int, typer.Option(metavar="N", min=1, help="How many hidden units, and so features.")],
    visible_units: Annotated[
        Units | None,
        typer.Option(
            metavar="TYPE",
            help=f"One of {', '.join(Units)}. By default binary if all values lie from 0 to 1, and otherwise "
            "gaussian, with each column's own deviation.",
        ),
    ] = None,
    hidden_units: Annotated[Units, typer.Option(metavar="TYPE", help="One of the same.")] = Units.binary,
    epochs: Annotated[int, typer.Option(metavar="N", min=1, help="Passes over the rows.")] = 10,
    batch_size: Annotated[int, typer.Option(metavar="N", min=1, help="The rows of one update.")] = 32,
    learning_rate: Annotated[
        float | None, typer.Option(metavar="X", callback=options.positive, help="By default, to suit the units.")
    ] = None,
    cd_steps: Annotated[int, typer.Option(metavar="N", min=1, help="Gibbs steps for each update.")] = 1,
    persistent: Annotated[bool, options.flag("--persistent", "Keep the chains from update to update.")] = False,
    momentum: Annotated[float, typer.Option(metavar="X", callback=_below_one, help="The weights' momentum.")] = 0,
    decay: Annotated[float, typer.Option(metavar="X", callback=_below_one, help="The L2 penalty on weights.")] = 0,
    sparsity: Annotated[
        float, typer.Option(metavar="X", callback=_below_one, help="Push the features' means towards X, if above 0.")
    ] = 0,
    output: options.Output,
    source: options.Source,
    compute: options.Compute,
) -> None:
    """Train a restricted Boltzmann machine, and give each row's features.

    Writes DIR/features.csv, with the hidden units' activations for each row in the input's order;
    DIR/model.clcluster, for predict and clcluster.load; and DIR/run.json.
    """
    from clcluster.cli import features, inputs
    from clcluster.cli.job import Job
    from clcluster.io import models

    job = Job(output, source.files, [features.FILE, models.FILE], pictures.OF_TRAINING)
    rows = inputs.load(job, source, inputs.Needs())
    visible = visible_units or (Units.binary if rows.values.min() >= 0 and rows.values.max() <= 1 else Units.gaussian)
    model = clcluster.RBM(
        hidden,
        visible.value,
        hidden_units.value,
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
    layers = f"{counted(len(rows.titles), f'{visible} visible unit')}, {counted(hidden, f'{hidden_units} hidden unit')}"
    job.say("Model", f"{layers}; seed {compute.seed}")
    with job.timing("fit"):
        activations = _train(model, rows)

    first, last = model.history_[[0, -1]]
    errors = f"squared error {first:.4g} after the first and {last:.4g} after the last"
    job.report_fit(f"{counted(epochs, 'epoch')}, {errors}", squared_errors=model.history_)
    features.report(job, rows, model, activations, rows.model_file(model))


def _train(model: Any, rows: "Rows") -> "Floats":
    """Returns the features. Gaussian visible units are trained on standardised columns."""
    from clcluster.columns import Named, list_columns

    values, standardise = rows.values, model.visible == Units.gaussian
    if standardise:
        values, means, deviations = _standardised(values)
    features: Floats = model.fit_transform(Named(values, rows.titles))
    if not len(model.history_):
        raise ValueError("training diverged, so nothing was written; lower --learning-rate")
    if standardise:
        _take_raw_values(model, means, deviations)
        far = (abs(means) > _FAR * deviations).nonzero()[0]
        if len(far) and model.precision != options.Precision.double:
            warn(
                f"the values of {list_columns(far, rows.titles)} lie over {_FAR:,} deviations from 0, so in single "
                "precision the saved model will not give these features exactly; use --precision double"
            )
    return features


def _standardised(values: "Floats") -> tuple["Floats", "Floats", "Floats"]:
    """The values, their means and their deviations. A constant column's deviation counts as 1."""
    means, deviations = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
    deviations[values.min(axis=0) == values.max(axis=0)] = 1
    return ((values - means) / deviations).astype(values.dtype, copy=False), means, deviations


def _take_raw_values(model: Any, means: "Floats", deviations: "Floats") -> None:
    """Turn a machine for standardised columns into the same machine for the columns as they are."""
    model.visible = clcluster.units.Gaussian(deviations)
    model.intercept_visible_ = means + deviations * model.intercept_visible_
    model.intercept_hidden_ = model.intercept_hidden_ - model.components_ @ (means / deviations)
