"""Tests whether a module is more than chance: its hub must have more close neighbours than scrambled copies of it have.

There are two kinds of copy, and a module must stand out from both.

- A shuffled copy keeps the hub's outliers, ties and gaps. It shows how close unrelated genes come to such a gene.
- A flipped copy has each value on a random side of the hub's median, and so is extreme in the same samples. It shows
  how close unrelated genes come because those samples are noisy, or have failed, for all of them.

If all genes are unrelated, then of the close pairs that the hub and B copies have together, each is the hub's own with
a chance of 1 / (B + 1): a binomial test. Any gene could have become a hub, so the p-value is multiplied by the number
of genes, and by the tests that each hub gets.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc, pdtrc

from clcluster.core.types import Doubles, Floats, Integers
from clcluster.modules.eigengenes import UNASSIGNED, own_scores
from clcluster.modules.heuristics import ModuleHeuristics
from clcluster.similarity.comparison import GeneComparison
from clcluster.similarity.profiles import Profiles
from clcluster.similarity.scorer import BlockScorer, Pairs

_ROUNDING = 1e-5  # a copy's score that ties with a real one counts as reaching it


class _Null(NamedTuple):
    scramble: Callable[[Floats], Floats]
    signed: bool
    """Whether the copies' neighbours go by their scores, or by the size of those."""
    margin: float
    """A hub needs over so many times the neighbours of a copy."""


def chance_p_values(
    comparison: GeneComparison, values: Floats, members: list[Integers], min_size: int, seed: int
) -> Doubles:
    """For each module, a bound on the chance that unrelated genes give one like it. Its first members are its hubs."""
    limits, rng = ModuleHeuristics.current(), np.random.default_rng(seed)
    shuffling = _Null(partial(rng.permuted, axis=1), comparison.settings.signed, 1)
    flipping = _Null(partial(_flipped, rng), False, limits.flipped_margin)
    members = [_without_repeats(values, genes) for genes in members]
    p_values, left = np.ones(len(members)), np.flatnonzero([len(genes) >= min_size for genes in members])
    # A hub may owe its place to a few extreme samples, and so fail beside its flipped copies. Then the next is tried.
    for place in range(min(limits.n_hubs, min_size)):
        if not len(left):
            break
        hubs = _Hubs.of(comparison, values, [members[module] for module in left.tolist()], place, min_size - 1)
        shuffled = _test(comparison, hubs, shuffling)
        left, hubs = left[passes := shuffled < limits.significance], hubs.take(passes)
        if len(left):
            p_values[left] = np.maximum(shuffled[passes], _test(comparison, hubs, flipping))
        left = left[p_values[left] >= limits.significance]
    return p_values


def _without_repeats(values: Floats, genes: Integers) -> Integers:
    """A row that the table has twice is no further evidence."""
    return np.array(list({values[gene].tobytes(): gene for gene in genes}.values()))


class _Hubs(NamedTuple):
    values: Floats
    ranks: Integers
    """For each hub, some ranks among its neighbours in its module, up to the last."""
    levels: Doubles
    """The strengths of those neighbours."""

    @classmethod
    def of(
        cls, comparison: GeneComparison, values: Floats, members: list[Integers], place: int, first_rank: int
    ) -> Self:
        """The member at this `place` of each module."""
        labels, hubs = np.full(len(values), UNASSIGNED), values[[genes[place] for genes in members]]
        for label, genes in enumerate(members):
            labels[genes] = label
        strengths = np.nan_to_num(comparison.settings.strength(own_scores(comparison, hubs, labels)), nan=-1)
        ranks, levels, n_levels = [], [], ModuleHeuristics.current().n_levels
        for genes in members:
            best = -np.sort(-strengths[np.delete(genes, place)])
            ranks.append(np.rint(np.geomspace(first_rank, len(best), n_levels)).astype(np.int64))
            levels.append(best[ranks[-1] - 1] - _ROUNDING)
        return cls(hubs, np.array(ranks), np.array(levels))

    def take(self, chosen: NDArray[Any]) -> "_Hubs":
        return _Hubs(self.values[chosen], self.ranks[chosen], self.levels[chosen])


def _flipped(rng: np.random.Generator, genes: Floats) -> Floats:
    return np.asarray((genes - np.nanmedian(genes, axis=1, keepdims=True)) * rng.choice([-0.5, 0.5], genes.shape))


def _test(comparison: GeneComparison, hubs: _Hubs, null: _Null) -> Doubles:
    """For each hub, the p-value of its best level."""
    limits, n_genes = ModuleHeuristics.current(), comparison.shape[0]
    n_tests, most_copies = n_genes * limits.n_levels * len(limits.copies), max(n_genes, limits.most_pairs // n_genes)
    p_values, undecided, n_copies = np.ones(len(hubs.values)), np.arange(len(hubs.values)), 0
    for wanted in limits.copies:
        affordable = max(limits.copies[0], min(wanted, most_copies // len(undecided)))
        if affordable < 2 * n_copies:
            break
        own, n_copies = hubs.ranks[undecided], affordable
        counts = _count_copies(comparison, hubs.take(undecided), n_copies, null)
        tails = bdtrc(own - 1, own + counts, null.margin / (n_copies + null.margin))
        p_values[undecided] = np.minimum(n_tests * tails.min(axis=1), 1)
        # More copies can help only a module that would pass if they went on at the same rate.
        has_hope = n_tests * pdtrc(own - 1, null.margin * counts / n_copies).min(axis=1) < limits.significance
        if not len(undecided := undecided[has_hope & (p_values[undecided] >= limits.significance)]):
            break
    return p_values


def _count_copies(comparison: GeneComparison, hubs: _Hubs, n_copies: int, null: _Null) -> Integers:
    """For each hub and level, how many pairs of a scrambled copy and a gene reach it."""
    values, _, levels = hubs
    totals, n_rows = np.zeros(levels.shape, np.int64), len(values) * n_copies
    step = max(1, ModuleHeuristics.current().max_copied_values // max(values.shape[1], levels.shape[1]))
    for first in range(0, n_rows, step):
        owners = np.arange(first, min(first + step, n_rows)) // n_copies
        copies = comparison.against(null.scramble(values[owners]), as_rows=True)
        np.add.at(totals, owners, _count_reaching(copies, levels[owners], null.signed))
    return totals


def _count_reaching(comparison: GeneComparison, levels: Doubles, signed: bool) -> Integers:
    """For each row of the comparison, how many of its scores reach each of its levels."""
    variant = {"n_levels": levels.shape[1], "signed": signed}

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
