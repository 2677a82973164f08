"""Batch training: in each epoch, sum the rows that each unit wins, and smooth the sums over the lattice."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clcluster.nearest import Centres, Frame
from clcluster.progress import Report
from clcluster.runtime.totals import Totals, write_totals
from clcluster.shards import Shards
from clcluster.som import engine
from clcluster.som.engine import Maps
from clcluster.som.lattice import Lattice
from clcluster.som.smoothing import Smoother

_FRAME_ROWS = 64


@dataclass(frozen=True)
class Trained:
    codebooks: NDArray[np.floating]
    errors: NDArray[np.float64]
    """Each map's quantisation error at the start and after each epoch: (epochs + 1, maps)."""
    best: int
    labels: NDArray[np.int64]


def train(
    shards: Shards,
    start: NDArray[np.floating],
    lattice: Lattice,
    neighborhood: str,
    metric: str,
    radii: NDArray[np.float64],
    report: Report,
) -> Trained:
    session, missing, (n_maps, n_units, _) = shards.session, shards.has_missing, start.shape
    smoother, frame = Smoother(session, start.astype(shards.dtype), lattice, neighborhood, missing), _frame(shards)
    errors = np.empty((len(radii) + 1, 2 * n_maps))
    # With one shard, nothing is read back until the last epoch is queued.
    held_errors = Totals(session, shards.dtype, errors[:-1].size, "history") if shards.lone and len(radii) else None
    for epoch, radius in enumerate(radii):
        report("Training", epoch, len(radii))
        if shards.lone and held_errors:
            maps = Maps(Centres(smoother.codebooks, n_maps, n_units, frame), metric)
            sums = engine.enqueue_epoch(shards.lone, maps, missing, held_errors, 2 * n_maps * epoch).buffer
        else:
            maps = Maps(Centres(smoother.read(), n_maps, n_units, frame), metric)
            errors[epoch], added = np.split(shards.sum(engine.accumulate, maps, missing), [2 * n_maps])
            sums = write_totals(session, shards.dtype, added)
        smoother.step(sums, radius)
        session.pace()
    report("Training", len(radii), len(radii))
    if held_errors:
        errors[:-1].flat = held_errors.read()

    codebooks, labels = smoother.read(), np.empty(shards.table.n_rows, np.int64)
    maps = Maps(Centres(codebooks, n_maps, n_units, frame), metric)
    errors[-1] = shards.sum(engine.survey, maps, labels if n_maps == 1 else None)
    means = mean_of_sums(errors)
    best = int(means[-1].argmin())
    if n_maps > 1:
        shards.each(engine.fill_labels, Maps(Centres(codebooks[best], 1, n_units, frame), metric), labels)
    return Trained(codebooks, means, best, labels)


def mean_of_sums(sums: NDArray[np.float64]) -> NDArray[np.float64]:
    """From pairs of a weighted sum and its weight, along the last axis."""
    if not sums[..., 1::2].all():
        raise ValueError("X has no value in any row of non-zero weight: all are NaN.")
    return sums[..., ::2] / sums[..., 1::2]


def _frame(shards: Shards) -> Frame:
    """From the rows, since a start can lie anywhere."""
    rows = shards.take(np.linspace(0, shards.table.n_rows - 1, min(shards.table.n_rows, _FRAME_ROWS), dtype=np.int64))
    return Frame.of(np.where(np.abs(rows) < np.finfo(np.float32).max, rows, 0))
