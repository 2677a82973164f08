"""Each gene's top k neighbours, selected on the devices."""

from collections.abc import Iterator

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.similarity.comparison import GeneComparison
from clcluster.similarity.heuristics import SimilarityHeuristics
from clcluster.similarity.scorer import BlockScorer, Pairs

Neighbors = tuple[NDArray[np.floating], NDArray[np.int64]]


def find_neighbors(comparison: GeneComparison, k: int) -> Neighbors:
    """Scores and indices, by falling score and then rising index. An empty slot has NaN and -1."""
    found = comparison.each(lambda scorer, blocks: _top_k_on_device(scorer, blocks, comparison.shape[0], k))
    scores, indices = found[0]
    for other_scores, other_indices in found[1:]:
        scores, indices = np.hstack([scores, other_scores]), np.hstack([indices, other_indices])
        order = np.lexsort((indices, -scores))[:, :k]
        scores, indices = np.take_along_axis(scores, order, 1), np.take_along_axis(indices, order, 1)
    scores[indices < 0] = np.nan
    return scores, indices


def _top_k_on_device(scorer: BlockScorer, blocks: Iterator[Pairs], n_genes: int, k: int) -> Neighbors:
    session, dtype = scorer.session, scorer.dtype
    scores, indices = np.full((n_genes, k), -1, dtype), np.full((n_genes, k), -1, np.int64)
    top_k = session.kernel("similarity/top_k", dtype)
    capacity = session.profile.memory * SimilarityHeuristics.current().resident_top_k_fraction
    hold_all = n_genes * k * (dtype.itemsize + 4) <= capacity
    held: dict[range, tuple[cl.Buffer, cl.Buffer]] = {}
    begun: set[range] = set()

    def bring_back() -> None:
        while held:
            rows, (best_scores, best_genes) = held.popitem()
            session.download(best_scores, dtype, scores[rows.start : rows.stop])
            session.download(best_genes, np.int32, indices[rows.start : rows.stop])

    def lists_of(rows: range) -> tuple[cl.Buffer, cl.Buffer]:
        """The panel's top-k lists on the device. If all the lists do not fit, it holds one panel's at a time."""
        if rows not in held:
            if not hold_all:
                bring_back()
            names = [f"best {what} {rows.start if hold_all else 0}" for what in ("scores", "genes")]
            if rows in begun:
                genes = indices[rows.start : rows.stop].astype(np.int32)
                held[rows] = session.write(names[0], scores[rows.start : rows.stop]), session.write(names[1], genes)
            else:
                size = len(rows) * k
                held[rows] = session.buffer(names[0], size * dtype.itemsize), session.buffer(names[1], size * 4)
        return held[rows]

    for pairs in blocks:
        for (rows, columns, _), block in scorer.score_with_transpose(pairs, np.nan):
            arguments = (len(columns), rows.start, columns.start, k, rows not in begun)
            top_k(session.queue, len(rows), block, *arguments, *lists_of(rows))
            begun.add(rows)
    bring_back()
    return scores, indices
