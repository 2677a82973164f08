"""Tests whether a module is more than chance: its hub must have more close neighbours than when it is shuffled.

Shuffling a hub's values breaks its tie to every other gene, and keeps its outliers, ties and gaps. So it shows how
close unrelated genes come to a gene of this very kind. If all genes are unrelated, then of the close pairs that the hub
and B shuffled copies have together, each is the hub's own with a chance of 1 / (B + 1): a binomial test. Any gene could
have become a hub, so the p-value is multiplied by the number of genes, and by the tests that each hub gets.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import bdtrc, pdtrc

from clcluster.core.types import Doubles, Floats, Integers
from clcluster.modules.eigengenes import own_scores
from clcluster.modules.heuristics import ModuleHeuristics
from clcluster.similarity.comparison import GeneComparison
from clcluster.similarity.profiles import Profiles
from clcluster.similarity.scorer import BlockScorer, Pairs

_ROUNDING = 1e-5  # a shuffled score that ties with a real one counts as reaching it


def chance_p_values(
    comparison: GeneComparison, values: Floats, labels: Integers, hubs: Integers, rng: np.random.Generator
) -> Doubles:
    """For each module, an upper bound on the chance that unrelated genes would give any hub such neighbours."""
    limits = ModuleHeuristics.current()
    ranks, levels = _levels(comparison.settings.strength(own_scores(comparison, values[hubs], labels)), labels, hubs)
    n_tests = len(values) * limits.n_levels * len(limits.shuffles)
    p_values, undecided = np.ones(len(hubs)), np.arange(len(hubs))
    for n_shuffles in limits.shuffles:
        counts = _count_shuffled(comparison, values[hubs[undecided]], levels[undecided], n_shuffles, rng)
        own = ranks[undecided]
        p_values[undecided] = np.minimum(n_tests * bdtrc(own - 1, own + counts, 1 / (n_shuffles + 1)).min(axis=1), 1)
        # More shuffles can help only a module that would pass if they went on at the same rate.
        has_hope = n_tests * pdtrc(own - 1, counts / n_shuffles).min(axis=1) < limits.significance
        if not len(undecided := undecided[has_hope & (p_values[undecided] >= limits.significance)]):
            break
    return p_values


def _levels(strengths: Floats, labels: Integers, hubs: Integers) -> tuple[Integers, Doubles]:
    """For each hub, some ranks among its neighbours in its module, from the second to the last; and their strengths."""
    ranks, levels = [], []
    for module, hub in enumerate(hubs):
        members = np.flatnonzero(labels == module)
        best = -np.sort(-np.nan_to_num(strengths[members[members != hub]], nan=-1))
        ranks.append(np.rint(np.geomspace(2, len(best), ModuleHeuristics.current().n_levels)).astype(np.int64))
        levels.append(best[ranks[-1] - 1] - _ROUNDING)
    return np.array(ranks), np.array(levels)


def _count_shuffled(
    comparison: GeneComparison, hubs: Floats, levels: Doubles, n_shuffles: int, rng: np.random.Generator
) -> Integers:
    """For each hub and level, how many pairs of a shuffled copy and a gene reach it."""
    totals, n_copies = np.zeros(levels.shape, np.int64), len(hubs) * n_shuffles
    step = max(1, ModuleHeuristics.current().max_shuffled_values // max(hubs.shape[1], levels.shape[1]))
    for first in range(0, n_copies, step):
        owners = np.arange(first, min(first + step, n_copies)) // n_shuffles
        shuffled = comparison.against(rng.permuted(hubs[owners], axis=1), as_rows=True)
        np.add.at(totals, owners, _count_reaching(shuffled, levels[owners]))
    return totals


def _count_reaching(comparison: GeneComparison, levels: Doubles) -> Integers:
    """For each row of the comparison, how many of its scores reach each of its levels."""
    variant = {"n_levels": levels.shape[1], "signed": comparison.settings.signed}

    def task(scorer: BlockScorer[Profiles], blocks: Iterator[Pairs]) -> Integers:
        session, totals = scorer.session, np.zeros(levels.shape, np.int64)
        kernel = session.kernel("modules/count_reaching", scorer.dtype, **variant)
        for pairs in blocks:
            rows, scores = slice(pairs.rows.start, pairs.rows.stop), scorer.score(pairs, np.nan)
            own = session.write("levels", levels[rows].astype(scorer.dtype))
            counts = session.buffer("levels' counts", 4 * levels[rows].size)
            kernel(session.queue, len(pairs.rows), scores, len(pairs.columns), own, counts)
            totals[rows] += session.read(counts, levels[rows].shape, np.uint32)
        return totals

    return np.asarray(np.sum(comparison.each(task), axis=0))
