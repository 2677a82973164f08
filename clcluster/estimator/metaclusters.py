"""Group a model's components or units into metaclusters, and give each row its group."""

from numbers import Integral
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from clcluster.core.memory import require_memory
from clcluster.estimator.heuristics import MetaclusterHeuristics
from clcluster.shards import CheckedTable
from clcluster.shards.dask.inputs import is_dask

# The mean of a few rows lies far from its neighbours by chance alone, and would take a group for that. Distances from
# the centre of this many rows count 1 / sqrt(2) times. Values from 3 to 6 do equally well on gated cytometry data.
_FEW_ROWS = 4
_MAX_MEAN_WEIGHT = 1e100  # so that sums of sizes stay finite


def metacluster(
    centres: NDArray[np.floating],
    n: int,
    used: NDArray[np.bool_] | None = None,
    sizes: NDArray[np.float64] | None = None,
) -> NDArray[np.int64]:
    """A group from 0 to n - 1 for each centre, by average linkage, numbered in order of first appearance.

    Centres that are not `used` join the nearest that is. If fewer than n are used, there are only that many groups.
    With `sizes`, the number of rows of each centre, the average is over rows and not over centres.
    """
    if not isinstance(n, Integral) or not 1 <= n <= len(centres):
        raise ValueError(f"The number of metaclusters must be a whole number from 1 to {len(centres)}, not {n!r}.")
    used = np.ones(len(centres), bool) if used is None else used
    linked, nearest = centres[used], np.cumsum(used) - 1
    if not used.all():
        nearest[~used] = nearest_among(centres[~used], linked)[0]
    groups = _link(linked, int(n), None if sizes is None else np.bincount(nearest, sizes))[nearest]
    _, firsts, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[inverse]


def of_centres(centres: NDArray[np.float64], n: int, sizes: NDArray[np.float64] | None) -> NDArray[np.int64]:
    """Link the centres that have rows, or a sample of them if they are many. The others join the nearest of those.

    Without `sizes`, every centre counts once.
    """
    n_linked = max(MetaclusterHeuristics.current().max_linked_centres, int(n) if isinstance(n, Integral) else 0)
    used = np.ones(len(centres), bool) if sizes is None else sizes > 0
    if used.sum() > n_linked:
        used[used] = _sample(centres[used], n_linked)
    return metacluster(centres, n, used, sizes)


def _sample(centres: NDArray[np.float64], n_linked: int) -> NDArray[np.bool_]:
    """Half is drawn at random, and half is the centres farthest from those: rare populations."""
    linked = np.random.default_rng(0).permutation(len(centres)) < n_linked // 2
    _, distances = nearest_among(centres[~linked], centres[linked])
    linked[np.flatnonzero(~linked)[np.argsort(-distances, kind="stable")[: n_linked - n_linked // 2]]] = True
    return linked


def sizes_in_rows(weights: NDArray[np.float64], table: CheckedTable) -> NDArray[np.float64]:
    """Each centre's number of rows, from the sum of their weights as the kernels have them.

    A row of weight 2 counts as two. Weights that average under 1 are proportions, and are scaled to average 1.
    """
    return weights * min(max(table.mean_weight, table.n_usable / table.n_rows), _MAX_MEAN_WEIGHT)


def regroup(labels: Any, groups: ArrayLike) -> NDArray[np.int64]:
    """Each row's group, from its unit or component. A row that has none, with the label -1, keeps that.

    `groups[labels]` would give such a row the last unit's group. Lazy Dask labels give a lazy result.
    """
    groups = np.asarray(groups, np.int64)
    if is_dask(labels):
        lazy: NDArray[np.int64] = labels.map_blocks(regroup, groups=groups, meta=groups[:0])
        return lazy
    labels = np.asarray(labels)
    if labels.size and (labels.dtype.kind not in "iu" or labels.min() < -1 or labels.max() >= len(groups)):
        raise ValueError(f"labels must be whole numbers from -1 to {len(groups) - 1}, as predict gives them.")
    return np.asarray(np.append(groups, -1)[labels.astype(np.intp, copy=False)])


def nearest_among(
    points: NDArray[np.floating], others: NDArray[np.floating]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Each point's nearest among the others, and its distance, without holding all pairs."""
    from sklearn.metrics import pairwise_distances_argmin_min  # slow to import, and seldom needed

    origin = np.median(others, axis=0).astype(np.float64)
    places, distances = pairwise_distances_argmin_min(points - origin, others - origin)
    return places, distances


def _link(centres: NDArray[np.floating], n: int, sizes: NDArray[np.float64] | None) -> NDArray[np.intp]:
    groups = np.arange(len(centres))
    if n >= len(centres):
        return groups
    n_bytes = (8 if sizes is None else 12) * len(centres) ** 2
    require_memory(n_bytes, f"The distances between {len(centres):,} centres", "Use a smaller model.")
    # Replaying the merges gives exactly n groups, where cutting the tree at a height fails on ties.
    if sizes is None:
        for step, pair in enumerate(scipy.cluster.hierarchy.linkage(centres, "average")[: len(centres) - n, :2]):
            groups[np.isin(groups, pair)] = len(centres) + step
    else:
        sizes = np.maximum(sizes, np.finfo(np.float64).eps)  # keeps their inverses and ratios finite
        merges = sorted(_weighted_merges(_discounted_distances(centres, sizes), sizes), key=lambda merge: merge[0])
        for _, first, second in merges[: len(centres) - n]:
            groups[groups == groups[second]] = groups[first]
    return groups


def _discounted_distances(centres: NDArray[np.floating], sizes: NDArray[np.float64]) -> NDArray[np.float64]:
    """The distance between each two centres, of a and b rows, divided by sqrt(1 + _FEW_ROWS (1 / a + 1 / b))."""
    distances: NDArray[np.float64] = scipy.spatial.distance.squareform(scipy.spatial.distance.pdist(centres))
    noises = _FEW_ROWS / sizes
    for row, noise in zip(distances, noises, strict=True):
        row /= np.sqrt(1 + (noise + noises))
    return distances


def _weighted_merges(distances: NDArray[np.float64], sizes: NDArray[np.float64]) -> list[tuple[float, int, int]]:
    """Average linkage with weights, which SciPy lacks: each merge's distance, and a centre from each of its sides.

    This is the nearest-neighbour chain: go from each group to its nearest until two are each other's, and merge those.
    It overwrites `distances`.
    """
    sizes, merges, chain = sizes.copy(), list[tuple[float, int, int]](), list[int]()
    np.fill_diagonal(distances, np.inf)
    while len(merges) < len(sizes) - 1:
        chain = chain or [0]  # a merged group keeps the lower number, so 0 is always one
        row = distances[chain[-1]]
        nearest = int(row.argmin())
        if len(chain) == 1 or row[nearest] < row[chain[-2]]:
            chain.append(nearest)
            continue
        kept, gone = sorted((chain.pop(), chain.pop()))
        merges.append((float(distances[kept, gone]), kept, gone))
        total = sizes[kept] + sizes[gone]
        merged = sizes[kept] / total * distances[kept] + sizes[gone] / total * distances[gone]
        merged = np.maximum(merged, np.minimum(distances[kept], distances[gone]))  # rounding must not loop the chain
        distances[kept], distances[:, kept], sizes[kept] = merged, merged, total
        distances[:, gone] = np.inf
    return merges
