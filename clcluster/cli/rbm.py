"""`clcluster rbm`: a restricted Boltzmann machine, from a file to features."""

import time
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

import clcluster
from clcluster.cli import options
from clcluster.cli.console import counted, fact, shows_progress
from clcluster.cli.devices import announce

if TYPE_CHECKING:
    from clcluster.io.table import Floats

EXAMPLE = "Example: clcluster rbm digits.csv --hidden 64 --epochs 20 -o results"
FEATURES = "features.csv"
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
    path: options.Input,
    hidden: Annotated[int, typer.Option(metavar="N", min=1, help="How many hidden units, and so features.")],
    output: options.Output,
    columns: options.Columns = None,
    compensate: options.Compensate = False,
    arcsinh: options.Arcsinh = None,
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
    persistent: Annotated[bool, typer.Option("--persistent", help="Keep the chains from update to update.")] = False,
    momentum: Annotated[float, typer.Option(metavar="X", callback=_below_one, help="The weights' momentum.")] = 0,
    decay: Annotated[float, typer.Option(metavar="X", callback=_below_one, help="The L2 penalty on weights.")] = 0,
    sparsity: Annotated[
        float, typer.Option(metavar="X", callback=_below_one, help="Push the features' means towards X, if above 0.")
    ] = 0,
    seed: options.Seed = 0,
    device: options.Device = None,
    precision: options.PrecisionOption = options.Precision.single,
    quiet: options.Quiet = False,
    force: options.Force = False,
) -> None:
    """Train a restricted Boltzmann machine, and give each row's features.

    Writes DIR/features.csv, with the hidden units' activations for each row in the input's order, and
    DIR/model.clcluster, which clcluster.load reads.
    """
    from clcluster.cli import inputs
    from clcluster.columns import Named, list_columns
    from clcluster.errors import warn
    from clcluster.io import models
    from clcluster.io.results import Destination, csv_writer, with_row_names

    destination = Destination(output, force, inputs=[path])
    destination.check([FEATURES, models.FILE])
    table, titles = inputs.load(path, columns, compensate, arcsinh, quiet)
    values = table.values
    visible = visible_units or (Units.binary if values.min() >= 0 and values.max() <= 1 else Units.gaussian)
    announce(device, precision, quiet)
    if not quiet:
        layers = f"{counted(len(titles), f'{visible} visible unit')}, {counted(hidden, f'{hidden_units} hidden unit')}"
        print(fact("Model", f"{layers}; seed {seed}"), flush=True)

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
        random_state=seed,
        verbose=int(shows_progress(quiet)),
        device=device,
        precision=precision.value,
    )
    started = time.perf_counter()
    if visible is Units.gaussian:
        values, means, deviations = _standardised(values)
    features = model.fit_transform(Named(values, titles))
    if not len(model.history_):
        raise ValueError("training diverged, so nothing was written; lower --learning-rate")
    if visible is Units.gaussian:
        _take_raw_values(model, means, deviations)
        far = (abs(means) > _FAR * deviations).nonzero()[0]
        if len(far) and precision is not options.Precision.double:
            warn(
                f"the values of {list_columns(far, titles)} lie over {_FAR:,} deviations from 0, so in single "
                "precision the saved model will not give these features exactly; use --precision double"
            )
    seconds = time.perf_counter() - started

    per_row = with_row_names(table, [(f"hidden{unit}", column) for unit, column in enumerate(features.T)])
    preparation = {"columns": table.columns, "markers": table.markers, "compensate": compensate, "arcsinh": arcsinh}
    files = {FEATURES: csv_writer(per_row), models.FILE: models.model_writer(model.set_params(verbose=0), preparation)}
    destination.write(files)
    if not quiet:
        errors = f"squared error {model.history_[0]:.4g} after the first and {model.history_[-1]:.4g} after the last"
        print(fact("Fit", f"{counted(epochs, 'epoch')}, {errors}, {seconds:.2f} s"))
        print(fact("Wrote", ", ".join(str(output / name) for name in files)))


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
