"""Greedy k-means++ (Arthur and Vassilvitskii, 2007): each seed is the best of a few drawn in proportion to w d^2."""

import numpy as np
from numpy.typing import NDArray

from clcluster.core.progress import Report, silent
from clcluster.runtime import SEGMENT
from clcluster.shards import Shard, Shards


def kmeans_plus_plus(
    shards: Shards, n_seeds: int, rng: np.random.Generator, report: Report = silent
) -> NDArray[np.float64]:
    """Rows to start from. They repeat only if there are fewer distinct rows than seeds."""
    # Every seed takes a pass, and a distance is kept for every row: both call for resident rows.
    resident = shards.in_one_block(rng)
    return resident.take(seed_rows(resident, n_seeds, rng, report))


def seed_rows(
    resident: Shards, n_seeds: int, rng: np.random.Generator, report: Report = silent, n_trials: int | None = None
) -> NDArray[np.uint32]:
    """The seeds' indices among rows that are in one block. Each is the best of `n_trials`."""
    n_trials = n_trials or 2 + int(np.log(n_seeds))
    first = rng.choice(resident.table.n_rows, p=resident.table.probabilities())
    report("Seeding", 0, n_seeds)
    here = report if resident.only_shard else silent  # a Dask worker cannot reach the progress bar
    ((indices, advanced),) = resident.each(_choose_rows, int(first), n_seeds, n_trials, rng, here)
    rng.bit_generator.state = advanced.bit_generator.state
    return indices


def _choose_rows(
    shard: Shard, first: int, n_seeds: int, n_trials: int, rng: np.random.Generator, report: Report
) -> tuple[NDArray[np.uint32], np.random.Generator]:
    """Returns the generator too, which may be another process's copy."""
    session, dtype = shard.session, shard.dtype
    (block,) = shard.blocks()
    try_seeds, draw_seeds = (session.kernel(f"nearest/{name}", dtype) for name in ("try_seeds", "draw_seeds"))
    rows = (block.values, block.weights, shard.n_features)
    picks = session.write("picks", np.full((n_seeds, n_trials), first, np.uint32))
    closest = session.buffer("closest", block.n_segments * SEGMENT * dtype.itemsize)
    potentials = session.buffer("partials", n_trials * block.n_segments * dtype.itemsize)

    chosen = [0]  # indices into picks, which stay on the device

    def try_trials(first_trial: int, count: int) -> NDArray[np.float64]:
        try_seeds(session.queue, block.n_segments, *rows, picks, chosen[-1], first_trial, count, closest, potentials)
        return session.read(potentials, (count, block.n_segments), dtype).astype(np.float64)

    (potential,) = try_trials(0, 1)
    while len(chosen) < n_seeds and potential.any():
        first_trial = len(chosen) * n_trials
        # The host draws each trial's segment, and the device draws a row within it.
        drawn = rng.choice(len(potential), n_trials, p=potential / potential.sum())
        segments = session.write("segments", drawn.astype(np.uint32))
        fractions = session.write("fractions", rng.random(n_trials).astype(dtype))
        draw_seeds(session.queue, n_trials, *rows, closest, segments, fractions, picks, chosen[-1], first_trial)
        trials = try_trials(first_trial, n_trials)
        best = int(trials.sum(axis=1).argmin())
        chosen.append(first_trial + best)
        potential = trials[best]
        report("Seeding", len(chosen), n_seeds)

    indices = session.read(picks, n_seeds * n_trials, np.uint32)[chosen]
    session.release("closest")
    return np.resize(indices, n_seeds), rng
