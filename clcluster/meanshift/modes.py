"""From endpoints to centres, by non-maximum suppression: the most intense mode removes all within a bandwidth."""

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from scipy.spatial import KDTree

from clcluster.core.types import Floats
from clcluster.meanshift.climb import index_type
from clcluster.meanshift.index import RangeQuery, rank_weights
from clcluster.meanshift.sorting import kd_sort, sort_by_key
from clcluster.meanshift.unique import unique_rows
from clcluster.meanshift.workspace import Workspace
from clcluster.shards import CheckedTable


def merge_modes(work: Workspace, points: Floats, intensities: Floats, bandwidth: float) -> Floats:
    """The surviving points, by intensity and then by coordinates, descending. Intensity 0 is left out."""
    rows, weights = work.load("seeds", CheckedTable(points)).values, work.session.write("intensities", intensities)
    ends = work.iota("active 0", len(points))
    modes = unique_rows(work, "active 1", rows, weights, ends, work.uints("parents", len(points)))
    if modes.n > work.heuristics.merge_max_host_modes:
        kd_sort(work, rows, modes)

    # From here on, modes are numbered by their index in that list.
    positions, keys = work.gather("read", rows, modes, work.tile), work.gather_values("keys", weights, modes)
    ascending = work.iota("active 0", modes.n)
    sort_by_key(work, keys, positions, ascending)
    ranked, seeds = work.read_list(ascending)[::-1], work.read_list(modes)

    kept, undecided = _suppress_on_device(work, positions, ranked, bandwidth)
    rest = ranked[np.isin(ranked, undecided)]
    kept[rest] = _suppress_on_host(points[seeds[rest]], bandwidth)
    return points[seeds[ranked[kept[ranked]]]]


def _suppress_on_device(
    work: Workspace, positions: cl.Buffer, ranked: NDArray[np.intp], bandwidth: float
) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    """A mode that outranks every undecided one near it survives. A round keeps all such, and removes their rivals.

    Returns which modes are kept, and the indices of those still undecided.
    """
    ranks = np.empty(len(ranked), work.dtype)
    ranks[ranked[::-1]] = rank_weights(len(ranks))
    weights = work.session.write("intensities", ranks)

    def best_rank(among: NDArray[np.intp], near: NDArray[np.intp]) -> Floats:
        points, seeds = work.write_list("active 0", among), work.write_list("active 1", near)
        return index_type(work)(work, positions, weights, points, RangeQuery("max", bandwidth)).best_weights(
            positions, seeds
        )

    kept, undecided = np.zeros(len(ranks), bool), np.arange(len(ranks))
    for _ in range(work.heuristics.merge_max_rounds):
        if len(undecided) <= work.heuristics.merge_max_host_modes:
            break
        winners = undecided[best_rank(undecided, undecided) == ranks[undecided]]
        kept[winners] = True
        undecided = undecided[best_rank(winners, undecided) == 0]
    return kept, undecided


def _suppress_on_host(ranked: Floats, bandwidth: float) -> NDArray[np.bool_]:
    """Which of these modes survive, by the sequential rule. It is for the few, or the long chains, that are left."""
    tree, kept = KDTree(ranked), np.ones(len(ranked), bool)
    for rank, mode in enumerate(ranked):
        if kept[rank]:
            kept[tree.query_ball_point(mode, bandwidth)] = False
            kept[rank] = True
    return kept
