"""Contrastive divergence (CD-k, or persistent CD) on one device. Nothing is read back during an epoch."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pyopencl as cl

from clcluster import units
from clcluster.core.types import Floats
from clcluster.rbm.device import DeviceMachine, GemmPass, Launch, LaunchStride
from clcluster.rbm.heuristics import RBMHeuristics
from clcluster.rbm.machine import Machine
from clcluster.rbm.shuffling import shuffled
from clcluster.rbm.tiling import choose_tiling, row_multiple
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.shards import Shards

MONITORED_ROWS = 256
"""The most rows that the error of an epoch is measured on."""

Penalty = Literal["l2", "l1", "gradient"]  # in the order of their strengths in passes/update.mako
Sparsity = Literal["gradient", "input"]

Monitor = Callable[..., Callable[[], float]]
"""Queues a measurement, and gives a function that waits for it. Call that before the next is queued."""


class Schedule(NamedTuple):
    batch_size: int
    n_epochs: int = 1
    shuffle: bool = False
    verbose: bool = False
    uniforms: Floats | None = None


@dataclass(frozen=True)
class UpdateRule:
    """The settings of an update other than its rate, named as RBM's arguments are."""

    cd_steps: int = 1
    persistent: bool = False
    momentum: float = 0.0
    decay: float = 0.0
    penalty: Penalty = "l2"
    sparsity_target: float = 0.0
    sparsity_cost: float = 0.0
    sparsity_decay: float = 0.9
    sparsity: Sparsity = "gradient"


@dataclass(frozen=True)
class TrainingState:
    """All that training carries from one update to the next. What the rule does not need is None."""

    machine: Machine
    chains: Floats | None
    velocity: Floats | None
    activity: Floats | None

    def is_finite(self) -> bool:
        machine = self.machine
        return all(np.isfinite(a).all() for a in (machine.components, machine.visible_biases, machine.hidden_biases))


class CDTrainer:
    """Runs the updates of an epoch.

    Batches are staged in one matrix, and the negative phase of an update overwrites the batch before. So both phases
    are adjacent, the negative first, and one GEMM gives the whole gradient.

    A missing entry is set to 0 in both phases, so each row trains a machine of its observed units alone
    (Salakhutdinov, Mnih and Hinton 2007).
    """

    def __init__(
        self, shards: Shards, start: TrainingState, rule: UpdateRule, schedule: Schedule, rate: float, seed: int
    ) -> None:
        shard = shards.only_shard
        assert shard is not None
        self._shard, self._table, self._session, self._rule = shard, shards.table, shard.session, rule
        self._heuristics = RBMHeuristics.current()
        self._rate, self._batch_size = rate, min(schedule.batch_size, shard.n_rows)
        self._seed, self._shuffle_seeds = seed, count(seed - 1, -1)
        self._model = model = DeviceMachine(shard.session, shard.dtype, start.machine)
        visible, hidden = model.visible, model.hidden

        self._n_chains = None if start.chains is None else len(start.chains)
        slot_rows, self._first = self._padded(self._batch_size), self._padded(self._n_chains or self._batch_size)
        self._stride = LaunchStride(2 * rule.cd_steps + 1, self._count_slots(slot_rows), slot_rows)
        self._staged = visible.matrix("batches", self._first + self._stride.n_slots * slot_rows)
        self._statistics = hidden.matrix("statistics", self._first + slot_rows)
        self._samples = hidden.matrix("samples", self._first)
        self._gains = visible.matrix("gains", slot_rows) if shards.has_missing else None
        for layer in (visible, hidden):
            layer.state(max(self._first, slot_rows, MONITORED_ROWS))  # at its largest, so that it is never reallocated

        self._uniforms = None if schedule.uniforms is None else hidden.write("uniforms", schedule.uniforms)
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

    def _count_slots(self, slot_rows: int) -> int:
        """How many batches to stage at once: few enough that their updates end well within a second."""
        profile, visible, n_passes = self._session.profile, self._model.visible, 2 * self._rule.cd_steps + 3
        n_bytes = min(self._heuristics.max_staged_bytes, profile.scratch_bytes)
        fitting = n_bytes // (visible.pitch * self._shard.dtype.itemsize) - self._first
        quick = profile.work_per_launch(self._shard.dtype) // (n_passes * visible.pitch * self._model.hidden.pitch)
        needed = ceil_div(self._shard.n_rows, self._batch_size)
        return max(1, min(min(fitting, quick) // slot_rows, self._heuristics.max_staged_passes // n_passes, needed))

    def run_epoch(self, shuffle: bool, rate: float | None = None) -> None:
        """Update once for each batch, perhaps at a new rate. A batch may span two blocks, and the last may be short."""
        self._rate = rate or self._rate
        n_full, n_left = divmod(self._shard.n_rows, self._batch_size)
        full, short = self._updater(self._batch_size), self._updater(n_left) if n_left else None
        for batches in self._stage(shuffle):
            full(range(batches.start, min(batches.stop, n_full)))
            if short and n_full in batches:
                short(range(n_full, n_full + 1))
            self._session.throttle()
        self._seed += (n_full + bool(n_left)) * self._stride.seed_step

    def _stage(self, shuffle: bool) -> Iterator[range]:
        """Fills the slots with the next batches, and yields their numbers, until the rows are used up."""
        size, n_slots, seed = self._batch_size, self._stride.n_slots, next(self._shuffle_seeds)
        filled = first_batch = 0
        in_order = ((block, None) for block in self._shard.blocks())
        for block, order in shuffled(self._shard, self._table, seed) if shuffle else in_order:
            done = 0
            while done < block.n_rows:
                rows = range(done, min(block.n_rows, done + n_slots * size - filled))
                self._model.visible.stage(block, rows, self._staged, size, self._first, filled, order)
                done, filled = rows.stop, filled + len(rows)
                if filled == n_slots * size:
                    yield range(first_batch, first_batch + n_slots)
                    filled, first_batch = 0, first_batch + n_slots
        if filled:
            yield range(first_batch, first_batch + ceil_div(filled, size))

    def _updater(self, n_rows: int) -> Callable[[range], object]:
        """A function that queues the updates for batches of `n_rows`, given their numbers in the epoch."""
        session, passes = self._session, self._passes(n_rows)
        if self.fused:
            values = {"tiling": passes[0].tiling, "unit_type": self._model.hidden.layer.code}
            kernel = session.kernel("rbm/fused_steps", self._shard.dtype, **values)
            arguments = [argument for each in passes for argument in (each.n_tiles, *each.arguments)]
            return lambda batches: kernel(session.queue, 1, *arguments, batches.start, len(batches))

        launches = [each.launch() for each in passes]
        if self._gains is not None:
            launches = self._leaving_out_missing(launches, self._gains, n_rows)
        if self._activity is not None:
            launches.insert(-1, self._sparsity(n_rows, self._n_chains or n_rows))

        def launch_each(batches: range) -> None:
            for batch in batches:
                for launch in launches:
                    launch(batch)

        return launch_each

    def _leaving_out_missing(self, launches: list[Launch], gains: cl.Buffer, n_rows: int) -> list[Launch]:
        """The passes go up and down in turn, and the last is the update. Each pass up gets its rows cleared first."""
        clear = partial(self._model.visible.without_missing, self._staged, gains, n_rows, stride=self._stride)
        data, chain = clear(marks=True, first=self._first), clear(marks=False, first=self._first - self._padded(n_rows))
        rounds = zip(launches[1:-1:2], launches[2::2], strict=True)
        return [data, launches[0], *(launch for down, up in rounds for launch in (down, chain, up)), launches[-1]]

    @cached_property
    def fused(self) -> bool:
        """Whether rbm/fused_steps.cl can run the updates on one core, and is the quicker. The results are the same."""
        profile, visible, hidden = self._session.profile, self._model.visible, self._model.hidden
        if profile.gpu or self._rule.cd_steps > 1 or self._activity is not None or self._gains is not None:
            return False
        if type(hidden.layer.unit).__module__ != units.__name__:  # a user's names may clash with the kernel's
            return False
        work = visible.pitch * hidden.pitch * (2 * self._batch_size + 3 * self._first) * self._shard.dtype.itemsize
        n_cores = min(profile.compute_units, self._heuristics.fused_max_cores)
        return work <= self._heuristics.fused_max_work_per_core * n_cores and visible.layer.code == hidden.layer.code

    def _passes(self, n_rows: int) -> list[GemmPass]:
        """The GEMMs of an update: the positive phase, the Gibbs chain, the negative phase and the weights.

        Plain CD ends on the visible means. The last pass up resets the units' state, as the first does, so that both
        phases measure the same function.
        """
        model, staged, statistics, chains = self._model, self._staged, self._statistics, self._samples
        persistent, n_negative, seeds = self._n_chains is not None, self._n_chains or n_rows, count(self._seed)
        ahead = self._padded(n_negative)
        negative = self._first - ahead  # the first row of the negative phase

        def up(first: int, target: cl.Buffer, size: int, **options: Any) -> GemmPass:
            options |= {"first_source": first, "stride": self._stride, "seed": next(seeds), "shift": self._shift}
            return model.activation(model.hidden, staged, target, size, check=False, **options)

        def down(**options: Any) -> GemmPass:
            options |= {"first_target": negative, "stride": self._stride, "seed": next(seeds)}
            return model.activation(model.visible, chains, staged, n_negative, check=False, **options)

        sampling = {} if persistent else {"samples": chains, "uniforms": self._uniforms}
        step = [up(self._first, statistics, n_rows, first_target=ahead, factor=1 / n_rows, role="positive", **sampling)]
        for earlier in range(self._rule.cd_steps - 1):
            step.append(down(sampled=True, fresh=not earlier))
            step.append(up(negative, chains, n_negative, sampled=True, fresh=persistent and not earlier))
        step.append(down(sampled=persistent, fresh=self._rule.cd_steps == 1))
        samples = chains if persistent else None
        step.append(up(negative, statistics, n_negative, factor=-1 / n_negative, samples=samples))
        return [*step, self._weight_update(n_rows, negative, ahead + self._padded(n_rows))]

    def _sparsity(self, n_rows: int, n_negative: int) -> Launch:
        rule, hidden, kernel = self._rule, self._model.hidden, self._session.kernel("rbm/sparsity", self._shard.dtype)
        first, size, sign = (0, n_negative, -1) if rule.sparsity == "input" else (self._padded(n_negative), n_rows, 1)
        phase = (self._statistics, first, size, hidden.pitch, sign)
        settings = (rule.sparsity_decay, rule.sparsity_target, rule.sparsity_cost)
        arguments = (*phase, *settings, self._activity, self._shift)
        return partial(kernel.repeat, self._session.queue, hidden.n_units, arguments)

    def _weight_update(self, n_rows: int, first: int, depth: int) -> GemmPass:
        rule, model, visible, hidden = self._rule, self._model, self._model.visible, self._model.hidden
        strengths = dict.fromkeys(get_args(Penalty), 0.0)
        strengths[rule.penalty] = rule.decay / n_rows if rule.penalty == "gradient" else rule.decay
        tiling = choose_tiling(self._session.profile, model.dtype, visible.pitch, hidden.pitch, update=True)
        arguments = (
            *(self._staged, self._statistics, model.weights, self._velocity),
            *(first, self._stride.n_slots, self._stride.slot_rows),
            *(visible.pitch, hidden.pitch, visible.n_units, hidden.n_units, depth),
            *(self._rate, rule.momentum, *strengths.values()),
        )
        return model.gemm("rbm/update_weights", tiling, tiling.n_tiles(visible.pitch, hidden.pitch), *arguments)

    def error_monitor(self, rows: Floats) -> Monitor:
        """For the mean squared error of these rows' reconstruction, or of the biases alone.

        The rows are as the units see them: less their offset, and in sigmas. Missing entries do not count.
        """
        model, visible, hidden = self._model, self._model.visible, self._model.hidden
        monitored, n_observed = visible.write("monitored", np.nan_to_num(rows)), np.count_nonzero(~np.isnan(rows))
        up, features = model.planned_mean(hidden, monitored, len(rows))
        down, reconstruction = model.planned_mean(visible, features, len(rows))
        gains = visible.write("monitored gains", ~np.isnan(rows)) if n_observed < rows.size else None
        n_full_rows = max(int(n_observed), 1) / visible.n_units

        def measure(biases_alone: bool = False) -> Callable[[], float]:
            if biases_alone:
                hidden.write("means", np.zeros((len(rows), hidden.n_units)))  # which is the buffer `features`
            else:
                up(0)
            down(0)
            if gains is not None:
                visible.without_missing(reconstruction, gains, len(rows), marks=False)(0)
            errors = visible.row_errors(monitored, reconstruction, len(rows), squared=True)
            return lambda: float((errors() / n_full_rows).sum(dtype=np.float64))  # a plain sum can overflow

        return measure

    def hidden_samples(self, n_rows: int) -> Floats:
        """After CD-1, those that the last batch drew."""
        return self._model.hidden.read(self._samples, n_rows)

    def state(self) -> TrainingState:
        model, visible, hidden = self._model, self._model.visible, self._model.hidden
        weights = np.empty((visible.pitch, hidden.pitch), model.dtype)
        self._session.download(model.weights, model.dtype, weights)
        chains = hidden.read(self._samples, self._n_chains) if self._n_chains else None
        return TrainingState(
            model.machine.unpacked(weights),
            None if chains is None else chains * hidden.layer.scale + hidden.layer.offset,
            None if self._velocity is None else hidden.read(self._velocity, visible.n_units).T,
            None if self._activity is None else hidden.read(self._activity, 1)[0],
        )
