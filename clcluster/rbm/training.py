"""Contrastive divergence. Between the epochs' measurements, nothing comes back from the device."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import pyopencl as cl

from clcluster.rbm.engine import Activation, Batches, Engine
from clcluster.rbm.machine import Floats, Machine
from clcluster.rbm.tiling import row_multiple
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.shards import Block, Shard

WATCHED_ROWS = 256
"""The most rows that the error of an epoch is measured on."""
_STAGED_BYTES = 16 << 20  # a GPU's second cache still holds the batches when their turn comes
_MOST_STAGED_PASSES = 1024


@dataclass(frozen=True)
class Rule:
    """The settings of an update, named as RBM's."""

    learning_rate: float
    cd_steps: int = 1
    persistent: bool = False
    shuffle: bool = False
    momentum: float = 0.0
    decay: float = 0.0
    penalty: str = "l2"
    sparsity_target: float = 0.0
    sparsity_cost: float = 0.0
    sparsity_decay: float = 0.9
    sparsity: str = "gradient"


@dataclass(frozen=True)
class Progress:
    """All that training carries from one update to the next. What the rule does not need is None."""

    machine: Machine
    chains: Floats | None
    velocity: Floats | None
    activity: Floats | None

    def is_finite(self) -> bool:
        machine = self.machine
        return all(np.isfinite(a).all() for a in (machine.components, machine.visible_biases, machine.hidden_biases))


class Trainer:
    """Batches are staged in one matrix, and the model's rows of a step overwrite the batch before.

    So both phases lie together, the model's first, and one product gives the whole gradient.
    """

    def __init__(
        self, shard: Shard, start: Progress, rule: Rule, batch_size: int, seed: int, uniforms: Floats | None = None
    ) -> None:
        self._shard, self._session, self._rule, self._start = shard, shard.session, rule, start
        self._batch_size = min(batch_size, len(shard.rows))
        self._seeds, self._shuffle_seeds = count(seed), count(seed - 1, -1)
        self._engine = engine = Engine(shard.session, shard.dtype, start.machine)
        visible, hidden = engine.visible, engine.hidden

        self._n_chains = None if start.chains is None else len(start.chains)
        self._stride, self._first = self._padded(self._batch_size), self._padded(self._n_chains or self._batch_size)
        self._capacity = self._staged_batches() * self._batch_size
        self._staged = visible.matrix("batches", self._first + self._capacity // self._batch_size * self._stride)
        self._statistics = hidden.matrix("statistics", self._first + self._stride)
        self._samples = hidden.matrix("samples", self._first)
        for layer in (visible, hidden):
            layer.state(max(self._first, self._stride, WATCHED_ROWS))  # no later pass may make it grow

        self._uniforms = None if uniforms is None else hidden.write("uniforms", uniforms)
        self._velocity = self._activity = self._shift = None
        if start.chains is not None:
            hidden.write("samples", start.chains / hidden.layer.scale)
        if start.velocity is not None:
            velocity = np.zeros((visible.n_units, hidden.pitch), shard.dtype)
            velocity[:, : hidden.n_units] = start.velocity.T
            self._velocity = self._session.write("velocity", velocity)
        if start.activity is not None:
            self._activity = hidden.write("activity", start.activity)
            if rule.sparsity == "input":
                self._shift = hidden.write("shift", rule.sparsity_cost * (rule.sparsity_target - start.activity))
        self._full_step = self._step(self._batch_size)

    def _padded(self, n_rows: int) -> int:
        return round_up(n_rows, row_multiple(self._session.profile))

    def _staged_batches(self) -> int:
        """Few enough that their steps end well within a second."""
        profile, visible, n_passes = self._session.profile, self._engine.visible, 2 * self._rule.cd_steps + 3
        room = min(_STAGED_BYTES, profile.scratch_bytes) // (visible.pitch * self._shard.dtype.itemsize)
        quick = profile.compute_units * 10**9 // (n_passes * visible.pitch * self._engine.hidden.pitch)
        needed = ceil_div(len(self._shard.rows), self._batch_size)
        return max(1, min(min(room, quick) // self._stride, _MOST_STAGED_PASSES // n_passes, needed))

    def run_epoch(self, shuffle: bool) -> None:
        """Update once for each batch. A batch may span two blocks, and the last may be short."""
        filled, seed = 0, next(self._shuffle_seeds)
        for block in self._shard.blocks():
            order, done = self._order(block, seed) if shuffle else None, 0
            while done < block.n_rows:
                rows = range(done, min(block.n_rows, done + self._capacity - filled))
                batches = Batches(self._batch_size, self._first, filled)
                self._engine.visible.stage(block, rows, self._staged, batches, order)
                done, filled = rows.stop, filled + len(rows)
                if filled == self._capacity:
                    self._run_staged(filled)
                    filled = 0
        if filled:
            self._run_staged(filled)

    def _order(self, block: Block, seed: int) -> cl.Buffer:
        session, n_rows = self._session, block.n_rows
        kernel, order = session.kernel("rbm/permute", self._shard.dtype), session.buffer("order", 4 * n_rows)
        per_item, half_bits = 1 if session.profile.gpu else 256, max(2, ceil_div((n_rows - 1).bit_length(), 2))
        groups = ceil_div(n_rows, per_item * kernel.group_size)
        kernel(session.queue, groups, seed, block.first_row, n_rows, half_bits, per_item, order)
        return order

    def _run_staged(self, n_rows: int) -> None:
        n_full, n_left = divmod(n_rows, self._batch_size)
        end = self._first + n_full * self._stride
        for first in range(self._first, end, self._stride):
            self._full_step(first)
        if n_left:
            self._step(n_left)(end)
        self._session.pace()

    def _step(self, n_rows: int) -> Callable[[int], None]:
        """The update for a batch of `n_rows`, as a function of the row where that batch is staged."""
        n_model = self._n_chains or n_rows
        ahead, seeds = self._padded(n_model), self._seeds
        samples = None if self._n_chains else self._samples
        options = {"samples": samples, "uniforms": self._uniforms}
        positive = self._up(self._statistics, n_rows, factor=1 / n_rows, **options)
        chain = list(self._chain(n_model))
        encourage = self._sparsity(n_rows, n_model)
        learn = self._learning(n_rows, ahead + self._padded(n_rows))

        def step(first: int) -> None:
            model = first - ahead
            positive(next(seeds), first, ahead)
            for down, up in chain:
                down(next(seeds), 0, model)
                up(next(seeds), model, 0)
            if encourage:
                encourage()
            learn(model)

        return step

    def _up(self, target: cl.Buffer, n_rows: int, **options: Any) -> Activation:
        return self._engine.activation(self._engine.hidden, self._staged, target, n_rows, shift=self._shift, **options)

    def _chain(self, n_rows: int) -> Iterator[tuple[Activation, Activation]]:
        """The passes down and up. Plain CD ends on the visible means.

        The last pass up starts from rest, like the data's, so that both phases measure the same function.
        """
        engine, persistent, last = self._engine, self._n_chains is not None, self._rule.cd_steps - 1
        for turn in range(last + 1):
            sampled = persistent or turn < last
            down = engine.activation(
                engine.visible, self._samples, self._staged, n_rows, sampled=sampled, fresh=turn == 0
            )
            if turn < last:
                yield down, self._up(self._samples, n_rows, sampled=True, fresh=persistent and turn == 0)
            else:
                samples = self._samples if persistent else None
                yield down, self._up(self._statistics, n_rows, factor=-1 / n_rows, samples=samples)

    def _sparsity(self, n_rows: int, n_model: int) -> Callable[[], object] | None:
        if self._activity is None:
            return None
        rule, hidden, kernel = self._rule, self._engine.hidden, self._session.kernel("rbm/sparsity", self._shard.dtype)
        first, size, sign = (0, n_model, -1) if rule.sparsity == "input" else (self._padded(n_model), n_rows, 1)
        phase = (self._statistics, first, size, hidden.pitch, sign)
        settings = (rule.sparsity_decay, rule.sparsity_target, rule.sparsity_cost)
        return partial(kernel, self._session.queue, hidden.n_units, *phase, *settings, self._activity, self._shift)

    def _learning(self, n_rows: int, depth: int) -> Callable[[int], object]:
        rule, engine, visible, hidden = self._rule, self._engine, self._engine.visible, self._engine.hidden
        strengths = {"l2": 0.0, "l1": 0.0, "gradient": 0.0}
        strengths[rule.penalty] = rule.decay / n_rows if rule.penalty == "gradient" else rule.decay
        matrices = (self._staged, self._statistics, engine.weights, self._velocity)
        sizes = (visible.pitch, hidden.pitch, visible.n_units, hidden.n_units, depth)
        rates = (rule.learning_rate, rule.momentum, *strengths.values())
        return engine.product("rbm/learn", visible.pitch, hidden.pitch, *matrices, *sizes, *rates)

    def watch(self, rows: Floats) -> Callable[[], float]:
        """A function that measures the mean squared error of these rows' reconstruction."""
        visible = self._engine.visible
        watched = visible.write("watched", rows / visible.layer.scale)

        def measure() -> float:
            reconstruction = self._engine.reconstruction(watched, len(rows))
            errors = visible.compare(watched, reconstruction, len(rows), squared=True)
            return float((errors / len(rows)).sum(dtype=np.float64))  # a diverging fit's plain sum can overflow

        return measure

    def progress(self) -> Progress:
        engine, visible, hidden = self._engine, self._engine.visible, self._engine.hidden
        weights = np.empty((visible.pitch, hidden.pitch), engine.dtype)
        self._session.download(engine.weights, engine.dtype, weights)
        return Progress(
            engine.machine.unpacked(weights),
            hidden.read(self._samples, self._n_chains) * hidden.layer.scale if self._n_chains else None,
            None if self._velocity is None else hidden.read(self._velocity, visible.n_units).T,
            None if self._activity is None else hidden.read(self._activity, 1)[0],
        )
