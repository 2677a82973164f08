"""The loop over epochs: it monitors the reconstruction error, detects divergence, and backs off the rate."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from clcluster.core.memory import require_memory
from clcluster.core.progress import progress_bar
from clcluster.core.types import Floats
from clcluster.rbm.contrastive_divergence import MONITORED_ROWS, CDTrainer, Monitor, Schedule, TrainingState, UpdateRule
from clcluster.rbm.device import DeviceMachine
from clcluster.rbm.machine import Layer, Machine
from clcluster.rbm.selfcheck_step import checked_trainer
from clcluster.shards import CheckedTable, Shards
from clcluster.shards.shard import RequiredBuffer

_RISE, _SLACK = 2, 0.05  # noisy updates and persistent chains can raise a sound error e to _RISE e + _SLACK
_STEADY = 1.01  # an error that has grown by no more than this factor has not grown
_SATURATED = 0.1  # features that keep under this share of their range at the start count as constant
_BACKOFF = 4  # what the automatic rate is divided by after each divergence
_MAX_BACKOFFS = 25  # by then, the rate has fallen by as much as double precision resolves
_MAX_SHUFFLED_ROWS = (1 << 32) - 1
_BYTES_PER_STEP = 2000  # the arguments of a Gibbs step's two launches, which are set once


class TrainingRun(NamedTuple):
    """Training at one rate, with the mean squared reconstruction errors that tell whether it diverged."""

    rate: float
    end: TrainingState
    errors: list[float]
    """After each epoch."""
    untrained: float
    """The error of a machine that has learnt nothing."""
    before: float
    after: float
    """Infinite if a weight has overflowed."""
    saturated: bool = False
    """Whether the error has worsened, and the features do not tell rows apart. Bounded units diverge in this way."""

    @property
    def overflowed(self) -> bool:
        return not math.isfinite(self.after)

    @property
    def diverged(self) -> bool:
        return self.saturated or self._exceeds(_RISE * self.untrained + _SLACK)

    @property
    def worsened(self) -> bool:
        """A stricter test, for a rate just under one that diverged: it may be unstable too, only more slowly."""
        return self._exceeds(self.untrained)

    def _exceeds(self, limit: float) -> bool:
        """An update has not diverged if the error of its rows was as high before it."""
        return self.overflowed or self.after > max(limit, _STEADY * self.before)

    def divergence_message(self) -> str:
        """How the run diverged, and the remedy."""
        first, visible = min(self.untrained, self.before), self.end.machine.visible
        rise = f"the mean squared reconstruction error rose from {first:.3g} to {self.after:.3g}"
        if self.saturated:
            rise += ", and the features became constant"
        remedy = f"Lower learning_rate, which is {self.rate:g}"
        if not visible.unit.bounded and not visible.offset.any():
            remedy += "; and standardise the columns, or give their deviations as clcluster.units.Gaussian(sigma)"
        return f"Training diverged: {'the weights overflowed' if self.overflowed else rise}. {remedy}."


@dataclass(frozen=True)
class TrainingLoop:
    """One call of `fit` or `partial_fit`, which may train several times from the same start."""

    shards: Shards
    schedule: Schedule
    rule: UpdateRule
    history: Floats
    """The errors of earlier calls."""
    standardised: bool = False
    """Whether the visible units have the columns' own means and deviations."""
    fades: bool = False
    """Whether the rate falls towards 0 in the second half of the epochs, which takes the noise out of a high one."""
    log: Callable[[int, TrainingState], None] | None = None
    """What a verbose fit calls after each epoch, with its number. It takes the place of the progress bar."""

    def run(self, start: TrainingState, rate: float, seed: int) -> TrainingRun:
        """Train from `start`. It stops early at an error that is not finite."""
        schedule, visible, n_rows = self.schedule, start.machine.visible, self.shards.table.n_rows
        trainer = checked_trainer(self.shards, start, self.rule, schedule, rate, seed)
        spaced = np.linspace(0, n_rows - 1, min(n_rows, MONITORED_ROWS)).astype(np.intp)
        rows = (self.shards.take(spaced) - visible.shift) / visible.scale
        measure = trainer.error_monitor(rows)
        errors = [measure()()]
        untrained = self._untrained_error(visible, rows, measure) if len(self.history) else errors[0]
        with progress_bar(schedule.verbose and not self.log) as report:
            report("training", 0, schedule.n_epochs)
            for epoch, error in enumerate(self._epochs(trainer, measure, rate)):
                errors.append(error)
                report(f"reconstruction error {error:.4g}", epoch + 1, schedule.n_epochs)
                if not math.isfinite(error):
                    break
                if self.log:
                    self.log(epoch + 1, trainer.state())
        end = trainer.state()
        if self.standardised:  # the error of all rows is then 1, though unmonitored outliers may hold most of it
            untrained = max(untrained, 1)
        run = TrainingRun(rate, end, errors[1:], untrained, errors[0], errors[-1] if end.is_finite() else math.inf)
        if run.worsened and not run.diverged:
            spreads = [self._spread(state.machine, rows) for state in (start, end)]
            run = run._replace(saturated=spreads[1] < _SATURATED * spreads[0])
        return run

    def _epochs(self, trainer: CDTrainer, measure: Monitor, rate: float) -> Iterator[float]:
        """Each epoch's error. Unless someone is watching, it is read an epoch late, so that the device never waits."""
        unread, n_epochs = None, self.schedule.n_epochs
        for epoch in range(n_epochs):
            trainer.run_epoch(self.schedule.shuffle, rate * min(1, 2 - 2 * epoch / n_epochs) if self.fades else None)
            if unread:
                yield unread()
            unread = measure()
            if self.schedule.verbose:
                yield unread()
                unread = None
        if unread:
            yield unread()

    def run_with_backoff(self, start: TrainingState, rate: float, n_earlier: int, seed: int) -> tuple[TrainingRun, int]:
        """Train at ever lower rates until one is stable. Returns that run, and how often `rate` was lowered.

        Earlier calls have lowered it `n_earlier` times already.
        """

        def lowered(n_more: int) -> TrainingRun:
            # As if the updates so far had been made at the lower rate too.
            velocity = None if start.velocity is None else _BACKOFF**-n_more * start.velocity
            return self.run(replace(start, velocity=velocity), rate / _BACKOFF ** (n_earlier + n_more), seed)

        for n_more in range(_MAX_BACKOFFS + 1):
            run = lowered(n_more)
            if not n_more and not run.diverged:
                return run, n_earlier
            if n_more and not run.worsened:
                # The first stable rate may be only just so, and its error then swings far above the next one's.
                steadier = lowered(n_more + 1)
                if _RISE * steadier.after < run.after:
                    return steadier, n_earlier + n_more + 1
                return run, n_earlier + n_more
        raise ValueError(
            f"Training diverged at every learning_rate down to {run.rate:g}. "
            "Standardise the columns, as visible='standardized' does."
        )

    def _spread(self, machine: Machine, rows: Floats) -> float:
        """The widest range of any feature over these rows."""
        assert self.shards.only_shard is not None
        model = DeviceMachine(self.shards.only_shard.session, self.shards.dtype, machine)
        features = model.mean(model.hidden, model.visible.write("monitored", np.nan_to_num(rows)), len(rows))
        return float(np.ptp(model.hidden.read(features, len(rows)), axis=0).max())

    def _untrained_error(self, visible: Layer, rows: Floats, measure: Monitor) -> float:
        """For a later batch, whose rows may be far harder than the first's: the error of the visible biases alone.

        Biases without bounds can diverge too, so they count as no worse than biases of 0, plus a sigma of noise.
        """
        error = measure(biases_alone=True)()
        if not visible.unit.bounded:
            observed = ~np.isnan(rows)
            with np.errstate(over="ignore", under="ignore"):
                error = min(error, 1 + float(np.sum(rows**2, where=observed) / max(1, np.sum(observed))))
        return max(float(self.history[0]), error)


def check_training(
    table: CheckedTable, n_hidden: int, rule: UpdateRule, schedule: Schedule, n_chains: int
) -> list[RequiredBuffer]:
    """Refuse a fit that is too large for the host, and return the buffers that it needs on the device."""
    n_rows, n_visible, batch = table.n_rows, table.n_features, min(schedule.batch_size, table.n_rows)
    if schedule.shuffle and schedule.n_epochs and n_rows > _MAX_SHUFFLED_ROWS:
        raise ValueError(f"At most {_MAX_SHUFFLED_ROWS:,} rows can be shuffled, not {n_rows:,}. Use shuffle=False.")
    visible, hidden = Layer("binary", n_visible), Layer("binary", n_hidden)  # any type of unit has the same sizes
    weights = f"The weights of {n_visible:,} x {hidden.n_units:,} units", "Use fewer features or components."
    batches = f"Batches of {max(batch, n_chains):,} rows", "Use a smaller batch."
    require_memory(16 * n_visible * hidden.n_units, *weights)
    require_memory(8 * n_chains * hidden.n_units, *batches)
    require_memory(_BYTES_PER_STEP * rule.cd_steps, f"The launches of cd_steps={rule.cd_steps:,}", "Use fewer.")
    n_staged = (batch + (n_chains or batch)) * max(visible.pitch, hidden.pitch)
    return [RequiredBuffer(visible.pitch * hidden.pitch, *weights), RequiredBuffer(n_staged, *batches)]
