"""Batch training: in each epoch, sum the rows that each unit wins, and smooth the sums over the lattice."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.core.progress import Report
from clcluster.nearest.centres import Centres, Metric, SearchFrame
from clcluster.runtime.launch_graph import LaunchGraph
from clcluster.runtime.totals import Totals
from clcluster.shards import CheckedTable, Shard, Shards
from clcluster.som import engine
from clcluster.som.engine import Maps
from clcluster.som.lattice import Lattice
from clcluster.som.smoothing import Kept, Smoother, Smoothing, smooth

_FRAME_ROWS = 64
_HEAVIEST_ROW = 1e100  # on average: sums of sizes stay finite

_MapsOf = Callable[[NDArray[np.floating] | cl.Buffer], Maps]


@dataclass(frozen=True)
class Trained:
    codebooks: NDArray[np.floating]
    errors: NDArray[np.float64]
    """Each map's quantisation error at the start and after each epoch: (epochs + 1, maps)."""
    best: int
    sizes: NDArray[np.float64]
    """The rows that each unit of the best map wins."""
    labels: NDArray[np.int64] | None
    """None for rows on a cluster, where their labels stay too."""


def train(
    shards: Shards,
    start: NDArray[np.floating],
    lattice: Lattice,
    neighborhood: str,
    metric: Metric,
    radii: NDArray[np.float64],
    report: Report,
) -> Trained:
    (n_maps, n_units, _), frame = start.shape, _frame(shards)
    rule = Smoothing.of(lattice, neighborhood, radii.max(initial=0), shards.has_missing, shards.dtype)

    def maps(codebooks: NDArray[np.floating] | cl.Buffer, n_sets: int = n_maps) -> Maps:
        return Maps(Centres(codebooks, n_sets, n_units, frame), metric)

    codebooks, lone = start.astype(shards.dtype), shards.only_shard
    epochs = (
        _OnDevice(lone, maps, codebooks, rule, len(radii))
        if lone and len(radii)
        else _ViaHost(shards, maps, codebooks, rule)
    )
    for epoch, radius in enumerate(radii.tolist()):
        report("Training", epoch, len(radii))
        epochs.step(epoch, radius)
    labels = None if shards.table.on_cluster else np.empty(shards.table.n_rows, np.int64)
    codebooks, errors, last = epochs.finish(labels if n_maps == 1 else None)
    report("Training", len(radii), len(radii))

    sums, last_errors = np.split(last, [-2 * n_maps])
    means = mean_of_sums(np.concatenate([errors, last_errors]).reshape(-1, 2 * n_maps))
    best = int(means[-1].argmin())
    if n_maps > 1 and labels is not None:
        shards.each(engine.fill_labels, maps(codebooks[best], 1), labels)
    return Trained(codebooks, means, best, _sizes(sums.reshape(n_maps, n_units, -1)[best], shards.table), labels)


class _Finished(NamedTuple):
    codebooks: NDArray[np.floating]
    errors: NDArray[np.float64]
    """The sums of `engine.survey` before each epoch, end to end."""
    last: NDArray[np.float64]
    """The sums of one more sweep, with the final codebooks."""


class _OnDevice:
    """With one shard, nothing is read back until the last epoch is queued."""

    def __init__(
        self, shard: Shard, maps: _MapsOf, codebooks: NDArray[np.floating], rule: Smoothing, n_epochs: int
    ) -> None:
        self._session, self._smoother = shard.session, Smoother(shard.session, codebooks, rule)
        self._epoch = engine.choose_epoch(shard, maps(self._smoother.codebooks), rule.missing)
        self._width = 2 * len(codebooks)
        self._history = Totals(shard.session, shard.dtype, n_epochs * self._width, "history")
        self._sweep = LaunchGraph(shard.session, self._epoch.enqueue)
        self._take_codebooks = LaunchGraph(shard.session, self._epoch.take_codebooks)

    def step(self, epoch: int, radius: float) -> None:
        self._sweep()
        kept = Kept(
            self._epoch.errors.buffer, self._epoch.first_error, self._width, self._history.buffer, epoch * self._width
        )
        self._smoother.step(self._epoch.sums.buffer, radius, kept)
        self._take_codebooks()
        if (epoch + 1) % self._epoch.per_wait == 0:
            self._session.throttle()

    def finish(self, labels_out: NDArray[np.int64] | None) -> _Finished:
        self._epoch.enqueue(labels_out)
        return _Finished(self._smoother.read(), self._history.read(), self._epoch.read())


class _ViaHost:
    """The host adds the shards' sums, and one device smooths them."""

    def __init__(self, shards: Shards, maps: _MapsOf, codebooks: NDArray[np.floating], rule: Smoothing) -> None:
        self._shards, self._maps, self._codebooks, self._rule = shards, maps, codebooks, rule
        self._errors: list[NDArray[np.float64]] = []

    def step(self, epoch: int, radius: float) -> None:
        added = self._shards.sum(engine.accumulate, self._maps(self._codebooks), self._rule.missing)
        sums, errors = np.split(added, [-2 * len(self._codebooks)])
        self._errors.append(errors.copy())
        self._codebooks = self._shards.once(smooth, self._codebooks, sums, self._rule, radius)

    def finish(self, labels_out: NDArray[np.int64] | None) -> _Finished:
        last = self._shards.sum(engine.accumulate, self._maps(self._codebooks), self._rule.missing, labels_out)
        return _Finished(self._codebooks, np.ravel(self._errors), last)


def mean_of_sums(sums: NDArray[np.float64]) -> NDArray[np.float64]:
    """From pairs of a weighted sum and its weight, along the last axis."""
    if not sums[..., 1::2].all():
        raise ValueError("X has no value in any row of non-zero weight: all are NaN.")
    return sums[..., ::2] / sums[..., 1::2]


def _sizes(sums: NDArray[np.float64], table: CheckedTable) -> NDArray[np.float64]:
    """Each unit's rows, from its sums. With missing values, those that have its commonest feature.

    A row of weight 2 counts as two. Weights that average under 1 are shares and not counts, and are scaled up to that.
    """
    weights: NDArray[np.float64] = sums[:, table.n_features :].max(axis=1)
    return weights * min(max(table.mean_weight, table.n_usable / table.n_rows), _HEAVIEST_ROW)


def _frame(shards: Shards) -> SearchFrame:
    """From the rows, since a start can lie anywhere."""
    rows = shards.take(shards.table.spaced_rows(_FRAME_ROWS))
    return SearchFrame(np.where(np.abs(rows) < np.finfo(np.float32).max, rows, 0))
