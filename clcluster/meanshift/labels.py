"""Label rows with their nearest centre."""

import math

import numpy as np
from numpy.typing import NDArray

from clcluster.core.types import Floats
from clcluster.estimator.fitted import row_labels
from clcluster.meanshift.heuristics import MeanShiftHeuristics
from clcluster.meanshift.index import RangeQuery, rank_weights, ranks_of
from clcluster.meanshift.kd_tree import KDTreeIndex
from clcluster.meanshift.sorting import kd_sort
from clcluster.meanshift.workspace import Workspace
from clcluster.nearest import Centres, NearestSearch
from clcluster.runtime import SEGMENT
from clcluster.shards import CheckedTable, Shard, Shards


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
    kd_sort(work, positions, order)
    weights = work.session.write("intensities", rank_weights(len(centres)).astype(work.dtype))  # the first wins ties
    for chunk in shard.chunks(work.profile.segments_per_launch(1, 8)):
        labels = out[chunk.rows]
        labels[:] = -1
        for cutoff in (2 * bandwidth, 32 * bandwidth, math.inf) if cluster_all else (bandwidth,):
            if len(rows := np.flatnonzero(labels < 0)):
                index = KDTreeIndex(work, positions, weights, order, RangeQuery("nearest", cutoff))
                listed = work.write_list("active 0", rows + chunk.first_segment * SEGMENT)
                ranks = ranks_of(index.best_weights(chunk.values, listed))
                labels[rows] = np.where(ranks < 0, -1, len(centres) - 1 - ranks)
