"""Lloyd's k-means, with the stopping rule of scikit-learn's KMeans, and its seeds.

Those are by greedy k-means++ (Arthur and Vassilvitskii, 2007): each is the best of a few drawn in proportion to w d^2.
"""

import numpy as np
from numpy.typing import NDArray

from clcluster.nearest.centres import Centres
from clcluster.nearest.fused import FusedAssign
from clcluster.nearest.search import NearestSearch
from clcluster.nearest.sums import LabelSums
from clcluster.runtime import SEGMENT
from clcluster.shards import Shard, Shards

_MAX_ITER = 300
_TOLERANCE = 1e-4


def kmeans(shards: Shards, centres: NDArray[np.float64], mean_variance: float) -> NDArray[np.float64]:
    """Move the centres until their squared moves add up to little. A centre without rows stays."""
    for _ in range(_MAX_ITER):
        rounded = centres.astype(shards.dtype)
        sums = shards.sum(_sum_by_nearest, Centres.of(rounded)).reshape(len(centres), -1)
        offsets, counts = sums[:, :-1], sums[:, -1:]
        previous, centres = centres, rounded + offsets / np.where(counts > 0, counts, 1)
        if ((centres - previous) ** 2).sum() <= _TOLERANCE * mean_variance:
            break
    return centres


def _sum_by_nearest(shard: Shard, centres: Centres) -> NDArray[np.float64]:
    """For each centre, the sum of w (x - centre, 1) over the rows nearest to it."""
    if FusedAssign.suits(shard, centres):
        return FusedAssign(shard, centres).sums()
    search = NearestSearch(shard, centres)
    sums = LabelSums(shard, search)
    for chunk in sums.chunks():
        sums.add(chunk, search.labels(chunk))
    return sums.totals.read()


def kmeans_plus_plus(shards: Shards, n_seeds: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Rows to start from. They repeat only if there are fewer distinct rows than seeds."""
    # Every seed takes a pass, and a distance is kept for every row: both call for resident rows.
    resident = shards.in_one_block(rng)
    first = rng.choice(resident.table.n_rows, p=resident.table.probabilities())
    ((indices, advanced),) = resident.each(_choose_rows, int(first), n_seeds, rng)
    rng.bit_generator.state = advanced.bit_generator.state
    return resident.take(indices)


def _choose_rows(
    shard: Shard, first: int, n_seeds: int, rng: np.random.Generator
) -> tuple[NDArray[np.uint32], np.random.Generator]:
    """Returns the generator too, which may be another process's copy."""
    session, dtype = shard.session, shard.dtype
    (block,) = shard.blocks()
    try_seeds, draw_seeds = (session.kernel(f"nearest/{name}", dtype) for name in ("try_seeds", "draw_seeds"))
    n_trials = 2 + int(np.log(n_seeds))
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

    indices = session.read(picks, n_seeds * n_trials, np.uint32)[chosen]
    session.release("closest")
    return np.resize(indices, n_seeds), rng
