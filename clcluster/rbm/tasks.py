"""What a fitted machine does with rows. Each task takes a shard, and fills in its rows of `out`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.core.types import Floats
from clcluster.core.validation import naming
from clcluster.rbm.engine import DeviceLayer, Engine, Turns
from clcluster.rbm.machine import Layer, Machine
from clcluster.runtime import SEGMENT, Session
from clcluster.runtime.totals import Totals
from clcluster.shards import Block, CheckedTable, Shard
from clcluster.shards.blocks import load_block


def _segments(engine: Engine) -> int:
    """How many segments of rows one pass may take."""
    visible, hidden = engine.visible.pitch, engine.hidden.pitch
    n_matrices = 1 + max(len(engine.machine.visible.unit.state), len(engine.machine.hidden.unit.state))
    scratch = n_matrices * (visible + hidden) * engine.dtype.itemsize
    return engine.session.profile.segments_per_launch(visible * hidden, scratch)


def _chunks(shard: Shard, machine: Machine) -> Iterator[tuple[Engine, Block]]:
    engine = Engine(shard.session, shard.dtype, machine)
    for chunk in shard.chunks(_segments(engine)):
        yield engine, chunk


def fill_hidden(shard: Shard, machine: Machine, out: Floats) -> None:
    for engine, chunk in _chunks(shard, machine):
        engine.hidden.download(engine.mean(engine.hidden, engine.visible.load(chunk), chunk.n_rows), out[chunk.rows])


def fill_visible(shard: Shard, machine: Machine, out: Floats) -> None:
    for engine, chunk in _chunks(shard, machine):
        engine.visible.download(engine.mean(engine.visible, engine.hidden.load(chunk), chunk.n_rows), out[chunk.rows])


@dataclass(frozen=True)
class Relaxation:
    """Steps that move entries a share `rate` of the way to their reconstruction."""

    n_steps: int
    rate: float
    starts: Floats | None = None
    """If given, only NaN entries move, from their column's value here."""
    raise_only: bool = False


def fill_relaxed(shard: Shard, machine: Machine, steps: Relaxation, out: Floats) -> None:
    session, queue = shard.session, shard.session.queue
    for engine, chunk in _chunks(shard, machine):
        visible, n_rows, moving = engine.visible, chunk.n_rows, None
        rows = visible.load(chunk)
        if steps.starts is None and steps.n_steps == steps.rate == 1:
            visible.download(engine.reconstruction(rows, n_rows), out[chunk.rows])
            continue
        relax = session.kernel("rbm/relax", shard.dtype)
        if steps.starts is not None:
            moving = visible.matrix("moving", n_rows)
            starts = visible.write("starts", (steps.starts - visible.layer.offset) / visible.layer.scale)
            relax(queue, n_rows, rows, None, moving, visible.pitch, 0, False, starts)
        for _ in range(steps.n_steps):
            reconstruction = engine.reconstruction(rows, n_rows)
            relax(queue, n_rows, rows, reconstruction, moving, visible.pitch, steps.rate, steps.raise_only, None)
            session.throttle()
        visible.download(rows, out[chunk.rows])


def fill_gibbs(shard: Shard, machine: Machine, n_steps: int, seed: int, out: Floats) -> None:
    for engine, chunk in _chunks(shard, machine):
        rows = engine.visible.load(chunk)
        _run_chains(engine, rows, range(chunk.first_row, chunk.rows.stop), n_steps, seed)
        engine.visible.download(rows, out[chunk.rows])


def fill_samples(
    session: Session, dtype: np.dtype[np.floating], machine: Machine, n_steps: int, seed: int, out: Floats
) -> None:
    """Each chain starts from a sample of the visible units, given hidden values of 0."""
    engine = Engine(session, dtype, machine)
    step = min(_segments(engine) * SEGMENT, len(out))
    resting = engine.hidden.write("resting", np.broadcast_to(0.0, (step, machine.hidden.n_units)))
    for first in range(0, len(out), step):
        chains = range(first, min(first + step, len(out)))
        rows = engine.visible.matrix("rows", len(chains))
        options: dict[str, Any] = {"sampled": True, "seed": seed - 1, "first_row": first}
        engine.activation(engine.visible, resting, rows, len(chains), **options).launch()(0)
        _run_chains(engine, rows, chains, n_steps, seed)
        engine.visible.download(rows, out[first : chains.stop])


def _run_chains(engine: Engine, rows: cl.Buffer, chains: range, n_steps: int, seed: int) -> None:
    hidden = engine.hidden.matrix("samples", len(chains))
    options: dict[str, Any] = {"sampled": True, "first_row": chains.start, "turns": Turns(seed_step=2)}
    for step in range(n_steps):
        if step < 2:  # units start from rest, and from then on keep their state
            options["fresh"] = not step
            up = engine.activation(engine.hidden, rows, hidden, len(chains), seed=seed, **options).launch()
            down = engine.activation(engine.visible, hidden, rows, len(chains), seed=seed + 1, **options).launch()
        up(step)
        down(step)
        engine.session.throttle()


def fill_free_energy(shard: Shard, machine: Machine, flips: NDArray[np.uint32] | None, out: Floats) -> None:
    """With `flips`, of the rows in which that column's x has become 1 - x."""
    session, dtype = shard.session, shard.dtype
    hidden = DeviceLayer(session, dtype, machine.hidden, "summed")
    # Linear units hand on the inputs that the hidden layer's part is a function of.
    inputs = Layer("linear", hidden.n_units)
    linear = replace(machine, hidden=inputs, hidden_biases=machine.hidden_biases / machine.hidden.scale)
    for engine, chunk in _chunks(shard, linear):
        rows = engine.visible.load(chunk, flips=None if flips is None else session.write("flips", flips[chunk.rows]))
        energies = session.buffer("energies", chunk.n_rows * dtype.itemsize)
        for layer, matrix, biases in (
            (engine.visible, rows, machine.visible_biases),
            (hidden, engine.mean(engine.hidden, rows, chunk.n_rows), machine.hidden_biases),
        ):
            kernel = session.kernel("rbm/energy_of_rows", dtype, unit=layer.layer.code)
            columns = (layer.n_units, layer.pitch, layer.write("biases", biases / layer.layer.scale), layer.parameters)
            kernel(session.queue, chunk.n_rows, matrix, *columns, layer is hidden, energies)
        session.download(energies, dtype, out[chunk.rows])


def sum_errors(shard: Shard, machine: Machine, given: CheckedTable | None, out: Floats) -> NDArray[np.float64]:
    """Fills in each row's mean absolute error, and returns each column's total. `given` is the reconstruction."""
    totals = Totals(shard.session, shard.dtype, machine.visible.pitch)
    for engine, chunk in _chunks(shard, machine):
        visible, rows = engine.visible, engine.visible.load(chunk)
        if given is None:
            other = engine.reconstruction(rows, chunk.n_rows)
        else:
            with naming("reconstruction"):
                block = load_block(shard.session, "given", given, range(chunk.first_row, chunk.rows.stop), shard.dtype)
            other = DeviceLayer(shard.session, shard.dtype, visible.layer.about(given.origin), "given").load(block)
        out[chunk.rows] = visible.compare(rows, other, chunk.n_rows, squared=False)
        totals.add(other, chunk.n_rows, visible.pitch)
    return totals.read()[: machine.visible.n_units]


def fill_scaled(shard: Shard, factors: Floats, out: Floats) -> None:
    layer = DeviceLayer(shard.session, shard.dtype, Layer("linear", shard.n_features), "scaled")
    scale = layer.write("factors", factors)
    for chunk in shard.chunks(
        shard.session.profile.segments_per_launch(layer.pitch, layer.pitch * shard.dtype.itemsize)
    ):
        layer.download(layer.load(chunk), out[chunk.rows], scale)
