"""Each gene's top k neighbours, selected on the devices."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np

from clcluster.runtime.selfcheck import trusted
from clcluster.similarity.comparison import GeneComparison
from clcluster.similarity.heuristics import SimilarityHeuristics
from clcluster.similarity.scorer import BlockScorer, Pairs
from clcluster.similarity.selfcheck import FilterCase
from clcluster.similarity.top_k import Neighbors, TopK, suits_filter


def check_k(k: object, n_genes: int) -> None:
    if not isinstance(k, Integral) or not 1 <= int(k) < n_genes:
        raise ValueError(f"k must be a whole number from 1 to the {n_genes - 1:,} other genes, not {k!r}.")


def find_neighbors(comparison: GeneComparison, k: int) -> Neighbors:
    """Scores and indices, by falling strength and then rising index. An empty slot has NaN and -1."""
    signed, n_samples = comparison.settings.signed, comparison.scorers[0].rows.table.n_features
    n_pairs = sum(pairs.size for pairs in comparison.blocks if not pairs.diagonal)
    limits = SimilarityHeuristics.current()
    filter_pays = n_pairs * n_samples > limits.filter_min_work and any(map(suits_filter, comparison.scorers))

    def task(scorer: BlockScorer[Any], blocks: Iterator[Pairs]) -> Neighbors:
        lists = TopK(scorer, k, signed)
        if filter_pays and suits_filter(scorer) and lists.holds_all:
            with trusted(scorer.session, FilterCase(scorer.dtype, signed)) as checked:
                lists.use_filter(checked)
        for pairs in blocks:
            lists.add(pairs)
        return lists.result()

    # One panel after another joins in. Its block on the diagonal comes first, since that begins its lists.
    blocks = sorted(comparison.blocks, key=lambda pairs: (pairs.columns.start, not pairs.diagonal))
    found = comparison.each(task, blocks, limits.filtered_blocks_per_wait) if filter_pays else comparison.each(task)
    scores, indices = found[0]
    for other_scores, other_indices in found[1:]:
        scores, indices = np.hstack([scores, other_scores]), np.hstack([indices, other_indices])
        order = np.lexsort((indices, -comparison.settings.strength(scores)))[:, :k]  # NaN sorts last
        scores, indices = np.take_along_axis(scores, order, 1), np.take_along_axis(indices, order, 1)
    return scores, indices
