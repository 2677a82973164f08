"""From endpoints to clusters: merge the modes into centres, and label rows with their nearest centre."""

import math
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from scipy.spatial import KDTree

from clcluster.core.types import Floats
from clcluster.estimator.fitted import row_labels
from clcluster.meanshift.climb import index_type
from clcluster.meanshift.heuristics import MeanShiftHeuristics
from clcluster.meanshift.index import RangeQuery
from clcluster.meanshift.kd_tree import KDTreeIndex
from clcluster.meanshift.workspace import Workspace
from clcluster.nearest import Centres, NearestSearch
from clcluster.runtime import SEGMENT
from clcluster.shards import CheckedTable, Shard, Shards

_ONE = int(np.float32(1).view(np.uint32))


def merge_modes(work: Workspace, points: Floats, intensities: Floats, bandwidth: float) -> Floats:
    """Non-maximum suppression: the most intense mode removes all within a bandwidth. Intensity 0 is left out.

    Returns the survivors, by intensity and then by coordinates, descending.
    """
    rows, weights = work.load("seeds", CheckedTable(points)).values, work.session.write("intensities", intensities)
    ends = work.iota("active 0", len(points))
    modes = work.unique_rows("active 1", rows, weights, ends, work.uints("parents", len(points)))
    if modes.n > work.heuristics.merge_max_host_modes:
        work.kd_sort(rows, modes)

    # From here on, modes are numbered by their index in that list.
    positions, keys = work.gather("read", rows, modes, work.tile), work.gather_values("keys", weights, modes)
    ascending = work.iota("active 0", modes.n)
    work.sort_by_key(keys, positions, ascending)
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
    ranks[ranked[::-1]] = _rank_weights(len(ranks))
    weights = work.session.write("intensities", ranks)

    def best_rank(among: NDArray[np.intp], near: NDArray[np.intp]) -> Floats:
        points, seeds = work.write_list("active 0", among), work.write_list("active 1", near)
        index = index_type(work)(work, positions, weights, points, RangeQuery("max", bandwidth))
        return index.best_weights(positions, seeds)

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


def nearest_labels(shards: Shards, centres: Floats, bandwidth: float, *, cluster_all: bool) -> NDArray[np.int64]:
    """Unless `cluster_all`, a row that is more than a bandwidth from every centre gets -1."""
    limits = MeanShiftHeuristics.current()
    by_tree = len(centres) >= limits.label_tree_min_centres and centres.shape[1] <= limits.kd_max_features
    search = _search_tree if by_tree else _search_all
    return row_labels(shards, search, centres.astype(shards.dtype), bandwidth, cluster_all)


def _search_all(shard: Shard, centres: Floats, bandwidth: float, cluster_all: bool, out: NDArray[np.int64]) -> None:
    work = Workspace(shard.session, shard.dtype, shard.n_features)
    session, search = shard.session, NearestSearch(shard, Centres.of(centres))
    for chunk in search.chunks():
        labels = search.labels(chunk)
        if not cluster_all:
            rows = (chunk.values, chunk.first_segment, chunk.n_rows, shard.n_features)
            work.run_each("mask_outliers", chunk.n_rows, *rows, search.values, min(bandwidth, work.largest), labels)
        session.download(labels, np.int32, out[chunk.rows])


def _search_tree(shard: Shard, centres: Floats, bandwidth: float, cluster_all: bool, out: NDArray[np.int64]) -> None:
    """Most rows have a centre close by, so a search within a short cutoff settles them cheaply."""
    work = Workspace(shard.session, shard.dtype, shard.n_features)
    positions, order = work.load("seeds", CheckedTable(centres[::-1])).values, work.iota("order", len(centres))
    work.kd_sort(positions, order)
    weights = work.session.write("intensities", _rank_weights(len(centres)).astype(work.dtype))  # the first wins ties
    for chunk in shard.chunks(work.profile.segments_per_launch(work.dtype, 1, 8)):
        labels = out[chunk.rows]
        labels[:] = -1
        for cutoff in (2 * bandwidth, 32 * bandwidth, math.inf) if cluster_all else (bandwidth,):
            if len(rows := np.flatnonzero(labels < 0)):
                index = KDTreeIndex(work, positions, weights, order, RangeQuery("nearest", cutoff))
                listed = work.write_list("active 0", rows + chunk.first_segment * SEGMENT)
                ranks = _ranks_of(index.best_weights(chunk.values, listed))
                labels[rows] = np.where(ranks < 0, -1, len(centres) - 1 - ranks)


def _rank_weights(n: int) -> NDArray[np.float32]:
    """Consecutive floats from 1 up, as weights that identify points. Whole numbers would run out at 2^24."""
    return np.arange(_ONE, _ONE + n, dtype=np.uint32).view(np.float32)


def _ranks_of(weights: NDArray[Any]) -> NDArray[np.int64]:
    """The indices of these weights in `_rank_weights`: negative for 0."""
    return weights.astype(np.float32).view(np.int32).astype(np.int64) - _ONE
