"""Group a model's components or units into metaclusters."""

from numbers import Integral

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import linkage
from sklearn.metrics import pairwise_distances_argmin_min

from clcluster.memory import require_room


def metacluster(centres: NDArray[np.floating], n: int, used: NDArray[np.bool_] | None = None) -> NDArray[np.int64]:
    """A group from 0 to n - 1 for each centre, by average linkage, numbered in order of first appearance.

    Centres that are not `used` join the nearest that is, so that no group is spent on them while n allows.
    """
    if not isinstance(n, Integral) or not 1 <= n <= len(centres):
        raise ValueError(f"The number of metaclusters must be a whole number from 1 to {len(centres)}, not {n!r}.")
    if used is None or used.all() or used.sum() < n:
        groups = _link(centres, int(n))
    else:
        groups = np.empty(len(centres), np.intp)
        groups[used] = _link(centres[used], int(n))
        groups[~used] = groups[used][nearest_among(centres[~used], centres[used])[0]]
    _, firsts, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[inverse]


def nearest_among(
    points: NDArray[np.floating], others: NDArray[np.floating]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Each point's nearest among the others, and its distance, without holding all pairs."""
    origin = np.median(others, axis=0).astype(np.float64)
    places, distances = pairwise_distances_argmin_min(points - origin, others - origin)
    return places, distances


def _link(centres: NDArray[np.floating], n: int) -> NDArray[np.intp]:
    groups = np.arange(len(centres))
    if n < len(centres):
        require_room(8 * len(centres) ** 2, f"The distances between {len(centres):,} centres", "Use a smaller model.")
        # Replaying the merges gives exactly n groups, where cutting the tree at a height fails on ties.
        for step, pair in enumerate(linkage(centres, "average")[: len(centres) - n, :2]):
            groups[np.isin(groups, pair)] = len(centres) + step
    return groups
