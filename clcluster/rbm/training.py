"""Contrastive divergence. Between the epochs' measurements, nothing comes back from the device."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import count
from typing import Any

import numpy as np
import pyopencl as cl

from clcluster import units
from clcluster.core.types import Floats
from clcluster.rbm.engine import Batches, Engine, Launch, Product, Turns
from clcluster.rbm.machine import Machine
from clcluster.rbm.shuffling import shuffled
from clcluster.rbm.tiling import choose_tiling, row_multiple
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.shards import Shards

WATCHED_ROWS = 256
"""The most rows that the error of an epoch is measured on."""
_STAGED_BYTES = 16 << 20  # a GPU's second cache still holds the batches when their turn comes
_MOST_STAGED_PASSES = 1024
# In multiply-adds times the bytes of a real. A launch takes the longer, the more cores wake.
_WORK_WORTH_A_CORE = 4 << 20


@dataclass(frozen=True)
class Rule:
    """The settings of an update but for its rate, named as RBM's."""

    cd_steps: int = 1
    persistent: bool = False
    momentum: float = 0.0
    decay: float = 0.0
    penalty: str = "l2"
    sparsity_target: float = 0.0
    sparsity_cost: float = 0.0
    sparsity_decay: float = 0.9
    sparsity: str = "gradient"


@dataclass(frozen=True)
class State:
    """All that training carries from one update to the next. What the rule does not need is None."""

    machine: Machine
    chains: Floats | None
    velocity: Floats | None
    activity: Floats | None

    def slowed(self, share: float) -> "State":
        """As if the updates so far had been made at this share of their rate."""
        return self if self.velocity is None else replace(self, velocity=share * self.velocity)

    def is_finite(self) -> bool:
        machine = self.machine
        return all(np.isfinite(a).all() for a in (machine.components, machine.visible_biases, machine.hidden_biases))


class Trainer:
    """Batches are staged in one matrix, and the model's rows of a step overwrite the batch before.

    So both phases lie together, the model's first, and one product gives the whole gradient.
    """

    def __init__(
        self, shards: Shards, start: State, rule: Rule, rate: float, batch_size: int, seed: int, uniforms: Floats | None
    ) -> None:
        shard = shards.only_shard
        assert shard is not None
        self._shard, self._table, self._session, self._rule = shard, shards.table, shard.session, rule
        self._rate, self._batch_size = rate, min(batch_size, shard.n_rows)
        self._seed, self._shuffle_seeds = seed, count(seed - 1, -1)
        self._engine = engine = Engine(shard.session, shard.dtype, start.machine)
        visible, hidden = engine.visible, engine.hidden

        self._n_chains = None if start.chains is None else len(start.chains)
        stride, self._first = self._padded(self._batch_size), self._padded(self._n_chains or self._batch_size)
        self._turns = Turns(2 * rule.cd_steps + 1, self._count_slots(stride), stride)
        self._staged = visible.matrix("batches", self._first + self._turns.n_slots * stride)
        self._statistics = hidden.matrix("statistics", self._first + stride)
        self._samples = hidden.matrix("samples", self._first)
        for layer in (visible, hidden):
            layer.state(max(self._first, stride, WATCHED_ROWS))  # no later pass may make it grow

        self._uniforms = None if uniforms is None else hidden.write("uniforms", uniforms)
        self._velocity = self._activity = self._shift = None
        if start.chains is not None:
            hidden.write("samples", (start.chains - hidden.layer.offset) / hidden.layer.scale)
        if start.velocity is not None:
            velocity = np.zeros((visible.n_units, hidden.pitch), shard.dtype)
            velocity[:, : hidden.n_units] = start.velocity.T
            self._velocity = self._session.write("velocity", velocity)
        if start.activity is not None:
            self._activity = hidden.write("activity", start.activity)
            if rule.sparsity == "input":
                self._shift = hidden.write("shift", rule.sparsity_cost * (rule.sparsity_target - start.activity))

    def _padded(self, n_rows: int) -> int:
        return round_up(n_rows, row_multiple(self._session.profile))

    def _count_slots(self, stride: int) -> int:
        """Few enough that their steps end well within a second."""
        profile, visible, n_passes = self._session.profile, self._engine.visible, 2 * self._rule.cd_steps + 3
        room = min(_STAGED_BYTES, profile.scratch_bytes) // (visible.pitch * self._shard.dtype.itemsize) - self._first
        quick = profile.work_per_launch // (n_passes * visible.pitch * self._engine.hidden.pitch)
        needed = ceil_div(self._shard.n_rows, self._batch_size)
        return max(1, min(min(room, quick) // stride, _MOST_STAGED_PASSES // n_passes, needed))

    def run_epoch(self, shuffle: bool) -> None:
        """Update once for each batch. A batch may span two blocks, and the last may be short."""
        n_full, n_left = divmod(self._shard.n_rows, self._batch_size)
        full, short = self._steps(self._batch_size), self._steps(n_left) if n_left else None
        for turns in self._stage(shuffle):
            full(range(turns.start, min(turns.stop, n_full)))
            if short and n_full in turns:
                short(range(n_full, n_full + 1))
            self._session.throttle()
        self._seed += (n_full + bool(n_left)) * self._turns.seed_step

    def _stage(self, shuffle: bool) -> Iterator[range]:
        """Fills the slots again and again, and yields the numbers of the batches that are in them."""
        size, n_slots, seed = self._batch_size, self._turns.n_slots, next(self._shuffle_seeds)
        filled = first_batch = 0
        in_order = ((block, None) for block in self._shard.blocks())
        for block, order in shuffled(self._shard, self._table, seed) if shuffle else in_order:
            done = 0
            while done < block.n_rows:
                rows = range(done, min(block.n_rows, done + n_slots * size - filled))
                self._engine.visible.stage(block, rows, self._staged, Batches(size, self._first, filled), order)
                done, filled = rows.stop, filled + len(rows)
                if filled == n_slots * size:
                    yield range(first_batch, first_batch + n_slots)
                    filled, first_batch = 0, first_batch + n_slots
        yield range(first_batch, first_batch + ceil_div(filled, size))

    def _steps(self, n_rows: int) -> Callable[[range], None]:
        """Queues the updates for batches of `n_rows`, whose turns are their numbers in the epoch."""
        session, passes = self._session, self._passes(n_rows)
        if self._on_one_core:
            shape = {"tiling": passes[0].tiling, "unit": self._engine.hidden.layer.code}
            kernel = session.kernel("rbm/steps", self._shard.dtype, **shape)
            arguments = [argument for each in passes for argument in (each.n_tiles, *each.arguments)]
        else:
            launches = [each.launch() for each in passes]
            if self._activity is not None:
                launches.insert(-1, self._sparsity(n_rows, self._n_chains or n_rows))

        def at_once(turns: range) -> None:
            kernel(session.queue, 1, *arguments, turns.start, len(turns))

        def one_by_one(turns: range) -> None:
            for turn in turns:
                for launch in launches:
                    launch(turn)

        return at_once if self._on_one_core else one_by_one

    @cached_property
    def _on_one_core(self) -> bool:
        """Whether rbm/steps.cl can take the updates, and would be the quicker. The results are the same."""
        profile, visible, hidden = self._session.profile, self._engine.visible, self._engine.hidden
        if profile.gpu or self._rule.cd_steps > 1 or self._activity is not None:
            return False
        if type(hidden.layer.unit).__module__ != units.__name__:  # a user's code may take the names in steps.cl
            return False
        work = visible.pitch * hidden.pitch * (2 * self._batch_size + 3 * self._first) * self._shard.dtype.itemsize
        return work <= _WORK_WORTH_A_CORE * min(profile.compute_units, 12) and visible.layer.code == hidden.layer.code

    def _passes(self, n_rows: int) -> list[Product]:
        """The products of an update.

        Plain CD ends on the visible means. The last pass up starts from rest, like the data's, so that both phases
        measure the same function.
        """
        engine, staged, statistics, chains = self._engine, self._staged, self._statistics, self._samples
        persistent, n_model, seeds = self._n_chains is not None, self._n_chains or n_rows, count(self._seed)
        ahead = self._padded(n_model)
        model = self._first - ahead

        def up(first: int, target: cl.Buffer, size: int, **options: Any) -> Product:
            options |= {"first_source": first, "turns": self._turns, "seed": next(seeds), "shift": self._shift}
            return engine.activation(engine.hidden, staged, target, size, **options)

        def down(**options: Any) -> Product:
            options |= {"first_target": model, "turns": self._turns, "seed": next(seeds)}
            return engine.activation(engine.visible, chains, staged, n_model, **options)

        sampling = {} if persistent else {"samples": chains, "uniforms": self._uniforms}
        step = [up(self._first, statistics, n_rows, first_target=ahead, factor=1 / n_rows, role="data", **sampling)]
        for earlier in range(self._rule.cd_steps - 1):
            step.append(down(sampled=True, fresh=not earlier))
            step.append(up(model, chains, n_model, sampled=True, fresh=persistent and not earlier))
        step.append(down(sampled=persistent, fresh=self._rule.cd_steps == 1))
        step.append(up(model, statistics, n_model, factor=-1 / n_model, samples=chains if persistent else None))
        return [*step, self._learning(n_rows, model, ahead + self._padded(n_rows))]

    def _sparsity(self, n_rows: int, n_model: int) -> Launch:
        rule, hidden, kernel = self._rule, self._engine.hidden, self._session.kernel("rbm/sparsity", self._shard.dtype)
        first, size, sign = (0, n_model, -1) if rule.sparsity == "input" else (self._padded(n_model), n_rows, 1)
        phase = (self._statistics, first, size, hidden.pitch, sign)
        settings = (rule.sparsity_decay, rule.sparsity_target, rule.sparsity_cost)
        arguments = (*phase, *settings, self._activity, self._shift)
        return partial(kernel.repeat, self._session.queue, hidden.n_units, arguments)

    def _learning(self, n_rows: int, first: int, depth: int) -> Product:
        rule, engine, visible, hidden = self._rule, self._engine, self._engine.visible, self._engine.hidden
        strengths = {"l2": 0.0, "l1": 0.0, "gradient": 0.0}
        strengths[rule.penalty] = rule.decay / n_rows if rule.penalty == "gradient" else rule.decay
        tiling = choose_tiling(self._session.profile, engine.dtype, visible.pitch, hidden.pitch, update=True)
        arguments = (
            *(self._staged, self._statistics, engine.weights, self._velocity),
            *(first, self._turns.n_slots, self._turns.stride),
            *(visible.pitch, hidden.pitch, visible.n_units, hidden.n_units, depth),
            *(self._rate, rule.momentum, *strengths.values()),
        )
        return engine.product("rbm/learn", tiling, tiling.n_tiles(visible.pitch, hidden.pitch), *arguments)

    def watch(self, rows: Floats) -> Callable[..., float]:
        """A function that measures the mean squared error of these rows' reconstruction, or of the biases alone.

        The rows are as the units see them: less their offset, and in sigmas.
        """
        engine, visible, hidden = self._engine, self._engine.visible, self._engine.hidden
        watched = visible.write("watched", rows)

        def measure(biases_alone: bool = False) -> float:
            if biases_alone:
                resting = hidden.write("resting", np.zeros((len(rows), hidden.n_units)))
                reconstruction = engine.mean(visible, resting, len(rows))
            else:
                reconstruction = engine.reconstruction(watched, len(rows))
            errors = visible.compare(watched, reconstruction, len(rows), squared=True)
            return float((errors / len(rows)).sum(dtype=np.float64))  # a diverging fit's plain sum can overflow

        return measure

    def state(self) -> State:
        engine, visible, hidden = self._engine, self._engine.visible, self._engine.hidden
        weights = np.empty((visible.pitch, hidden.pitch), engine.dtype)
        self._session.download(engine.weights, engine.dtype, weights)
        chains = hidden.read(self._samples, self._n_chains) if self._n_chains else None
        return State(
            engine.machine.unpacked(weights),
            None if chains is None else chains * hidden.layer.scale + hidden.layer.offset,
            None if self._velocity is None else hidden.read(self._velocity, visible.n_units).T,
            None if self._activity is None else hidden.read(self._activity, 1)[0],
        )
