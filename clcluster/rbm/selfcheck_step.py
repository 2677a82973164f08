"""A plain reference for one step of contrastive divergence, which is checked before its first use on a device."""

import math
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace

import numpy as np

from clcluster import units
from clcluster.core.types import Doubles
from clcluster.rbm.contrastive_divergence import CDTrainer, Schedule, TrainingState, UpdateRule
from clcluster.rbm.heuristics import RBMHeuristics
from clcluster.rbm.machine import Machine
from clcluster.rbm.selfcheck import Sizes, activation, possible_tilings, random_job, stand_in
from clcluster.runtime import Session
from clcluster.runtime.selfcheck import StageCase, trusted
from clcluster.shards import CheckedTable, Shard, Shards
from clcluster.shards.blocks import Span
from clcluster.shards.shards import LocalShards

_TIMED_STEPS = 4


def checked_trainer(
    shards: Shards, start: TrainingState, rule: UpdateRule, schedule: Schedule, rate: float, seed: int
) -> CDTrainer:
    shard, visible, hidden = shards.only_shard, start.machine.visible, start.machine.hidden
    assert shard is not None
    trainer, batch = CDTrainer(shards, start, rule, schedule, rate, seed), min(schedule.batch_size, shard.n_rows)
    n_chains = batch if start.chains is None else len(start.chains)
    # A short last batch, or the chains, may have tiles of their own.
    every = (Sizes(n, visible.n_units, hidden.n_units) for n in (shard.n_rows % batch, n_chains, batch) if n)
    tilings = {possible_tilings(sizes, shard.session.profile, shard.dtype): sizes for sizes in every}
    kinds = (stand_in(visible.unit), stand_in(hidden.unit), trainer.fused)
    with trusted(shard.session, StepCase(shard.dtype, *kinds, tuple(tilings), tuple(tilings.values()))) as session:
        if session is shard.session:
            return trainer
        shards = LocalShards(shards.table, [replace(shard, session=session)])
        return CDTrainer(shards, start, rule, schedule, rate, seed)


@dataclass(frozen=True)
class StepCase(StageCase):
    """Any rule runs the kernels of CD-1. The twin launches each GEMM by itself, in small tiles."""

    stage, folder = "RBM's training step", "rbm"

    visible: units.Unit
    hidden: units.Unit
    fused: bool
    tilings: tuple[Hashable, ...]
    sizes: tuple[Sizes, ...] = field(compare=False, repr=False)
    """Those of the first job that has these tilings."""

    def pinned(self) -> AbstractContextManager[None]:
        return RBMHeuristics.force(fused_max_work_per_core=math.inf if self.fused else 0)

    def twin(self) -> AbstractContextManager[None]:
        return RBMHeuristics.force(fused_max_work_per_core=0)

    def _trainer(self, session: Session, machine: Machine, rows: Doubles) -> CDTrainer:
        table = CheckedTable(rows.astype(self.dtype))
        shards = LocalShards(table, [Shard.of(session, [Span.whole(table)], self.dtype)])
        return CDTrainer(shards, TrainingState(machine, None, None, None), UpdateRule(), Schedule(len(rows)), 1.0, 1)

    def check(self, session: Session) -> None:
        for sizes in self.sizes:
            small = sizes.shrunk(lambda sizes: sizes.tilings(session.profile, self.dtype))
            start, v0 = random_job(small, self.visible, self.hidden)
            trainer = self._trainer(session, start, v0)
            trainer.run_epoch(shuffle=False)
            end, samples = trainer.state().machine, trainer.hidden_samples(len(v0)).astype(np.float64)

            # The samples are random, so the reference goes on from the device's own.
            h0 = activation(self.hidden, v0 @ start.components.T + start.hidden_biases)
            v1 = activation(self.visible, samples @ start.components + start.visible_biases)
            h1 = activation(self.hidden, v1 @ start.components.T + start.hidden_biases)
            if isinstance(self.hidden, units.Binary):
                self.expect("samples", samples, samples > 0.5, 0)
                excess = abs(((samples - h0) * h0).sum()) - 3 * np.sqrt(np.square(h0).sum())  # six deviations or more
                self.expect("shares of active samples", max(0, excess), 0, 0)
            scale = (1 + np.abs(v1).max()) * (1 + np.abs(h1).max()) / 8
            self.expect("weights", end.components, start.components + (h0.T @ v0 - h1.T @ v1) / len(v0), scale)
            self.expect("visible biases", end.visible_biases, start.visible_biases + (v0 - v1).mean(axis=0), scale)
            self.expect("hidden biases", end.hidden_biases, start.hidden_biases + (h0 - h1).mean(axis=0), scale)

    def workload(self, session: Session) -> Callable[[], object]:
        trainer = self._trainer(session, *random_job(self.sizes[-1], self.visible, self.hidden))

        def steps() -> None:
            for _ in range(_TIMED_STEPS):
                trainer.run_epoch(shuffle=False)

        return steps
