"""From the seeds' ends to centres: the strongest mode survives and removes all within a bandwidth, and so on."""

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from scipy.spatial import KDTree

from clcluster.meanshift.climb import index_for
from clcluster.meanshift.distinct import distinct
from clcluster.meanshift.index import Window, rank_weights
from clcluster.meanshift.ordering import sort_by_key, sort_by_place
from clcluster.meanshift.workspace import Workspace
from clcluster.shards import CheckedTable

_FEW = 256
_MOST_ROUNDS = 16


def merge_modes(
    work: Workspace, points: NDArray[np.floating], strengths: NDArray[np.floating], bandwidth: float
) -> NDArray[np.floating]:
    """The surviving points, by strength and then by coordinates, descending. Those of strength 0 take no part."""
    rows, weights = work.load("seeds", CheckedTable(points)).values, work.session.write("strengths", strengths)
    ends = work.all_rows("active 0", len(points))
    modes = distinct(work, "active 1", rows, weights, ends, work.uints("leaders", len(points)))
    if modes.n > _FEW:
        sort_by_place(work, rows, modes, index_for(work).leaf_size(work))

    # From here on, modes are numbered by their place in that list.
    places, keys = work.take("read", rows, modes, work.tile), work.take_values("keys", weights, modes)
    ascending = work.all_rows("active 0", modes.n)
    sort_by_key(work, keys, places, ascending)
    ranked, seeds = work.read_list(ascending)[::-1], work.read_list(modes)

    kept, undecided = _settle_in_parallel(work, places, ranked, bandwidth)
    rest = ranked[np.isin(ranked, undecided)]
    kept[rest] = _settle_in_turn(points[seeds[rest]], bandwidth)
    return points[seeds[ranked[kept[ranked]]]]


def _settle_in_parallel(
    work: Workspace, places: cl.Buffer, ranked: NDArray[np.intp], bandwidth: float
) -> tuple[NDArray[np.bool_], NDArray[np.intp]]:
    """A mode that outranks every undecided one near it survives. A round keeps all such, and removes their rivals.

    A long chain of modes, each outranking the next, loses one link a round. So the rounds are limited.
    Returns which modes are kept, and the numbers of those still undecided.
    """
    ranks = np.empty(len(ranked), work.dtype)
    ranks[ranked[::-1]] = rank_weights(len(ranks))
    weights = work.session.write("strengths", ranks)

    def best_rank(among: NDArray[np.intp], near: NDArray[np.intp]) -> NDArray[np.floating]:
        points, seeds = work.write_list("active 0", among), work.write_list("active 1", near)
        return index_for(work)(work, places, weights, points, Window("top", bandwidth)).pick(places, seeds)

    kept, undecided = np.zeros(len(ranks), bool), np.arange(len(ranks))
    for _ in range(_MOST_ROUNDS):
        if len(undecided) <= _FEW:
            break
        winners = undecided[best_rank(undecided, undecided) == ranks[undecided]]
        kept[winners] = True
        undecided = undecided[best_rank(winners, undecided) == 0]
    return kept, undecided


def _settle_in_turn(ranked: NDArray[np.floating], bandwidth: float) -> NDArray[np.bool_]:
    """Which of these modes survive: the rule itself, for the few or the chains that are left."""
    tree, kept = KDTree(ranked), np.ones(len(ranked), bool)
    for place, mode in enumerate(ranked):
        if kept[place]:
            kept[tree.query_ball_point(mode, bandwidth)] = False
            kept[place] = True
    return kept
