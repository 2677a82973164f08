"""Inference with a fitted machine. Each task takes a shard, and fills in that shard's rows of `out`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.core.types import Floats
from clcluster.core.validation import naming
from clcluster.rbm.device import DeviceLayer, DeviceMachine, LaunchStride
from clcluster.rbm.machine import Layer, Machine
from clcluster.runtime import SEGMENT, Session
from clcluster.runtime.totals import Totals
from clcluster.shards import Block, CheckedTable, Shard
from clcluster.shards.blocks import load_block


def segments_per_pass(model: DeviceMachine) -> int:
    """How many segments of rows one pass may take."""
    visible, hidden = model.visible.pitch, model.hidden.pitch
    n_matrices = 1 + max(len(model.machine.visible.unit.state), len(model.machine.hidden.unit.state))
    scratch = n_matrices * (visible + hidden) * model.dtype.itemsize
    return model.session.profile.segments_per_launch(model.dtype, visible * hidden, scratch)


def _chunks(shard: Shard, machine: Machine) -> Iterator[tuple[DeviceMachine, Block]]:
    model = DeviceMachine(shard.session, shard.dtype, machine)
    for chunk in shard.chunks(segments_per_pass(model)):
        yield model, chunk


def fill_hidden(shard: Shard, machine: Machine, out: Floats) -> None:
    for model, chunk in _chunks(shard, machine):
        model.hidden.download(model.mean(model.hidden, model.load_observed(chunk), chunk.n_rows), out[chunk.rows])


def fill_visible(shard: Shard, machine: Machine, out: Floats) -> None:
    for model, chunk in _chunks(shard, machine):
        model.visible.download(model.mean(model.visible, model.hidden.load(chunk), chunk.n_rows), out[chunk.rows])


@dataclass(frozen=True)
class DampedSteps:
    """Steps of x += step_size (reconstruction(x) - x)."""

    n_steps: int
    step_size: float
    starts: Floats | None = None
    """If given, only NaN entries move, from their column's value here."""
    raise_only: bool = False


def fill_reconstruction(shard: Shard, machine: Machine, steps: DampedSteps, out: Floats) -> None:
    session, queue = shard.session, shard.session.queue
    for model, chunk in _chunks(shard, machine):
        visible, n_rows, moving = model.visible, chunk.n_rows, None
        rows = fed = model.load_observed(chunk) if steps.starts is None else visible.load(chunk)
        feed = None
        if steps.starts is None and steps.n_steps == steps.step_size == 1:
            visible.download(model.reconstruction(rows, n_rows), out[chunk.rows])
            continue
        step = session.kernel("rbm/damped_step", shard.dtype)
        if machine.observed_share < 1 and chunk.has_missing:
            # The hidden layer has never had the input of a whole row, so what is filled in reaches it weakened.
            fed, gains = visible.matrix("fed", n_rows), visible.matrix("gains", n_rows)
            weighing = partial(visible.without_missing, rows, gains, n_rows, target=fed, share=machine.observed_share)
            if steps.starts is not None:
                weighing(marks=True)(0)
            feed = weighing(marks=False)
        if steps.starts is not None:
            moving = visible.matrix("moving", n_rows)
            starts = visible.write("starts", (steps.starts - visible.layer.offset) / visible.layer.scale)
            step(queue, n_rows, rows, None, moving, visible.pitch, 0, False, starts)
        for _ in range(steps.n_steps):
            if feed:
                feed(0)
            reconstruction = model.reconstruction(fed, n_rows)
            step(queue, n_rows, rows, reconstruction, moving, visible.pitch, steps.step_size, steps.raise_only, None)
            session.throttle()
        visible.download(rows, out[chunk.rows])


def fill_gibbs(shard: Shard, machine: Machine, n_steps: int, seed: int, out: Floats) -> None:
    for model, chunk in _chunks(shard, machine):
        rows = model.visible.load(chunk)
        _run_chains(model, rows, range(chunk.first_row, chunk.rows.stop), n_steps, seed)
        model.visible.download(rows, out[chunk.rows])


def fill_samples(
    session: Session, dtype: np.dtype[np.floating], machine: Machine, n_steps: int, seed: int, out: Floats
) -> None:
    """Each chain starts from a sample of the visible units, given hidden values of 0."""
    model = DeviceMachine(session, dtype, machine)
    step = min(segments_per_pass(model) * SEGMENT, len(out))
    resting = model.hidden.write("resting", np.broadcast_to(0.0, (step, machine.hidden.n_units)))
    for first in range(0, len(out), step):
        chains = range(first, min(first + step, len(out)))
        rows = model.visible.matrix("rows", len(chains))
        options: dict[str, Any] = {"sampled": True, "seed": seed - 1, "first_row": first}
        model.activation(model.visible, resting, rows, len(chains), **options).launch()(0)
        _run_chains(model, rows, chains, n_steps, seed)
        model.visible.download(rows, out[first : chains.stop])


def _run_chains(model: DeviceMachine, rows: cl.Buffer, chains: range, n_steps: int, seed: int) -> None:
    hidden = model.hidden.matrix("samples", len(chains))
    options: dict[str, Any] = {"sampled": True, "first_row": chains.start, "stride": LaunchStride(seed_step=2)}
    for step in range(n_steps):
        if step < 2:  # units start from rest, and from then on keep their state
            options["fresh"] = not step
            up = model.activation(model.hidden, rows, hidden, len(chains), seed=seed, **options).launch()
            down = model.activation(model.visible, hidden, rows, len(chains), seed=seed + 1, **options).launch()
        up(step)
        down(step)
        model.session.throttle()


class DeviceEnergy:
    """Finds the free energies of visible rows."""

    def __init__(self, session: Session, dtype: np.dtype[np.floating], machine: Machine) -> None:
        self._machine, self._hidden = machine, DeviceLayer(session, dtype, machine.hidden, "summed")
        # The hidden layer's term is a function of its inputs, which linear units pass on unchanged.
        inputs, biases = Layer("linear", machine.hidden.n_units), machine.hidden_biases / machine.hidden.scale
        self.model = DeviceMachine(session, dtype, replace(machine, hidden=inputs, hidden_biases=biases))

    def fill(self, rows: cl.Buffer, out: Floats) -> None:
        model, session, n_rows = self.model, self.model.session, len(out)
        energies = session.buffer("energies", n_rows * model.dtype.itemsize)
        for layer, matrix, biases in (
            (model.visible, rows, self._machine.visible_biases),
            (self._hidden, model.mean(model.hidden, rows, n_rows), self._machine.hidden_biases),
        ):
            kernel = session.kernel("rbm/energy_of_rows", model.dtype, unit_type=layer.layer.code)
            columns = (layer.n_units, layer.pitch, layer.write("biases", biases / layer.layer.scale), layer.parameters)
            kernel(session.queue, n_rows, matrix, *columns, layer is self._hidden, energies)
        session.download(energies, model.dtype, out)


def fill_free_energy(shard: Shard, machine: Machine, flips: NDArray[np.uint32] | None, out: Floats) -> None:
    """With `flips`, of the rows in which that column's x has become 1 - x."""
    energy = DeviceEnergy(shard.session, shard.dtype, machine)
    for chunk in shard.chunks(segments_per_pass(energy.model)):
        flipped = None if flips is None else shard.session.write("flips", flips[chunk.rows])
        energy.fill(energy.model.visible.load(chunk, flips=flipped), out[chunk.rows])


def sum_errors(shard: Shard, machine: Machine, given: CheckedTable | None, out: Floats) -> NDArray[np.float64]:
    """Fills in each row's mean absolute error, and returns each column's total. `given` is the reconstruction."""
    totals = Totals(shard.session, shard.dtype, machine.visible.pitch)
    for model, chunk in _chunks(shard, machine):
        visible, rows = model.visible, model.visible.load(chunk)
        if given is None:
            other = model.reconstruction(rows, chunk.n_rows)
        else:
            with naming("reconstruction"):
                block = load_block(shard.session, "given", given, range(chunk.first_row, chunk.rows.stop), shard.dtype)
            other = DeviceLayer(shard.session, shard.dtype, visible.layer.about(given.origin), "given").load(block)
        out[chunk.rows] = visible.row_errors(rows, other, chunk.n_rows, squared=False)()
        totals.add(other, chunk.n_rows, visible.pitch)
    return totals.read()[: machine.visible.n_units]


def fill_scaled(shard: Shard, factors: Floats, out: Floats) -> None:
    layer = DeviceLayer(shard.session, shard.dtype, Layer("linear", shard.n_features), "scaled")
    scale = layer.write("factors", factors)
    n_segments = shard.session.profile.segments_per_launch(shard.dtype, layer.pitch, layer.pitch * shard.dtype.itemsize)
    for chunk in shard.chunks(n_segments):
        layer.download(layer.load(chunk), out[chunk.rows], scale)


def check_finite(result: Floats) -> Floats:
    """Units without bounds can grow from pass to pass, and so can their energies."""
    if not np.isfinite(result).all():
        row = np.isfinite(result).reshape(len(result), -1).all(axis=1).argmin()
        raise ValueError(
            f"The result overflows, first in row {row}: the weights are too large for these values and units. "
            "Standardise the data, or train with a lower learning_rate."
        )
    return result
