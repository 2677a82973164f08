"""Group a model's components or units into metaclusters."""

from numbers import Integral

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist


def metacluster(centres: NDArray[np.floating], n: int, used: NDArray[np.bool_] | None = None) -> NDArray[np.int64]:
    """A group from 0 to n - 1 for each centre, by average linkage, numbered in order of first appearance.

    Centres that are not `used` join the nearest that is, so that no group is spent on them while n allows.
    """
    if not isinstance(n, Integral) or not 1 <= n <= len(centres):
        raise ValueError(f"The number of metaclusters must be a whole number from 1 to {len(centres)}, not {n!r}.")
    if used is None or used.all() or used.sum() < n:
        groups = _link(centres, n)
    else:
        groups = _link(centres[used], n)[cdist(centres, centres[used]).argmin(axis=1)]
    _, firsts, inverse = np.unique(groups, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[inverse]


def _link(centres: NDArray[np.floating], n: int) -> NDArray[np.intp]:
    groups = np.arange(len(centres))
    if n < len(centres):
        # Replaying the merges gives exactly n groups, where cutting the tree at a height fails on ties.
        for step, pair in enumerate(linkage(centres, "average")[: len(centres) - n, :2]):
            groups[np.isin(groups, pair)] = len(centres) + step
    return groups
