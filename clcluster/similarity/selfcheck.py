"""Plain references for the scores of genes, which are checked before their first use on a device."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcluster.core.choices import Correlation
from clcluster.core.types import Doubles
from clcluster.runtime import Session
from clcluster.runtime.selfcheck import StageCase
from clcluster.shards import CheckedTable
from clcluster.similarity.correlation import CorrelationScorer
from clcluster.similarity.profiles import Profiles
from clcluster.similarity.scorer import BlockScorer, Pairs
from clcluster.similarity.sssim_scorer import SSSimScorer, Terms
from clcluster.similarity.top_k import TopK

MAX_CHECKED_STEPS = 40
"""More would choose no other kernel."""

_N_GENES, _SIDE = 115, 80  # two panels, so that one block is on the diagonal and one is not
_BLOCKS = Pairs(range(_SIDE), range(_SIDE), diagonal=True), Pairs(range(_SIDE), range(_SIDE, _N_GENES))
_N_SAMPLES, _K = 71, 7  # two runs of samples, which end within a vector
_TIMED_SIDE, _TIMED_SAMPLES = 4096, 256


@dataclass(frozen=True)
class SSSimCase(StageCase):
    stage, folder = "SSSim score", "similarity"

    n_steps: int
    by_rms: bool

    def check(self, session: Session) -> None:
        genes = np.random.default_rng(0).normal(8, 2, (_N_GENES, self.n_steps + 1)).astype(self.dtype)
        terms = Terms(session, "X", CheckedTable(genes), self.dtype, _SIDE, True, self.by_rms)

        steps = np.diff(genes.astype(np.float64))
        slopes = steps / (np.sqrt(np.square(steps).mean(axis=1, keepdims=True)) if self.by_rms else steps[:, :1])
        wanted = np.max([_scores(slopes, sign * slopes) for sign in (1, -1)[: 1 + self.by_rms]], axis=0)
        _check_blocks(self, SSSimScorer(terms, terms), wanted)


@dataclass(frozen=True)
class CorrelationCase(StageCase):
    stage, folder = "correlation", "similarity"

    measure: Correlation
    wide: bool
    """Whether the values have more digits than float32."""

    def check(self, session: Session) -> None:
        genes = np.random.default_rng(0).normal(8, 2, (_N_GENES, _N_SAMPLES)).astype(np.float32).round(1)
        genes[::3, 5::9] = genes[1::3, :40:2] = np.nan  # so that the reference has few kinds of pair
        table = CheckedTable(genes.astype(np.float64) if self.wide else genes, allow_nan=True)
        profiles = Profiles(session, "X", table, self.dtype, _SIDE, True, self.measure)
        wanted = np.empty((_N_GENES, _N_GENES))
        for a, b in np.ndindex(3, 3):
            shared = genes[:, ~np.isnan(genes[a] + genes[b])].astype(np.float64)
            wanted[a::3, b::3] = (
                plain_profiles(shared[a::3], self.measure) @ plain_profiles(shared[b::3], self.measure).T
            )
        _check_blocks(self, CorrelationScorer(profiles, profiles), wanted)


@dataclass(frozen=True)
class FilterCase(StageCase):
    stage, folder = "prefilter of correlations", "similarity"

    signed: bool

    def _lists(self, session: Session, genes: NDArray[np.float32], side: int) -> TopK:
        """With the diagonal of two panels done."""
        profiles = Profiles(session, "X", CheckedTable(genes), self.dtype, side, True, "pearson")
        lists = TopK(CorrelationScorer(profiles, profiles), _K, self.signed)
        lists.use_filter(session)
        for panel in range(side), range(side, len(genes)):
            lists.add(Pairs(panel, panel, diagonal=True))
        return lists

    def check(self, session: Session) -> None:
        genes = np.random.default_rng(0).standard_normal((_N_GENES, _N_SAMPLES), np.float32)
        lists = self._lists(session, genes, _SIDE)
        lists.add(_BLOCKS[1])
        (scores, indices), matrix = lists.result(), np.corrcoef(genes)
        strengths = np.where(np.eye(_N_GENES), -1, matrix if self.signed else np.abs(matrix))
        self.expect("strengths", scores if self.signed else np.abs(scores), -np.sort(-strengths)[:, :_K], 1)
        self.expect("neighbours' scores", scores, np.take_along_axis(matrix, indices % _N_GENES, 1), 1)

    def workload(self, session: Session) -> Callable[[], object]:
        side = min(_TIMED_SIDE, int((session.profile.scratch_bytes / self.dtype.itemsize) ** 0.5))
        genes = np.random.default_rng(0).standard_normal((2 * side, _TIMED_SAMPLES), np.float32)
        lists = self._lists(session, genes, side)
        return lambda: lists.add(Pairs(range(side), range(side, 2 * side)))


def _check_blocks(case: StageCase, scorer: BlockScorer[Any], wanted: Doubles) -> None:
    for pairs in _BLOCKS:
        for (rows, columns, _), buffer in scorer.score_with_transpose(pairs, undefined=0):
            found = scorer.session.read(buffer, (len(rows), len(columns)), case.dtype)
            case.expect("scores", found, wanted[np.ix_(rows, columns)], 1)


def plain_profiles(genes: Doubles, measure: Correlation) -> Doubles:
    """Of complete genes whose MAD is not 0, as docs/reference/methods.md defines them."""
    if measure == "spearman":
        found = np.sign(genes[:, :, None] - genes[:, None]).sum(axis=2)
    elif measure == "bicor":
        found = genes - np.median(genes, axis=1, keepdims=True)
        found *= np.maximum(1 - (found / (9 * np.median(np.abs(found), axis=1, keepdims=True))) ** 2, 0) ** 2
    else:
        found = genes - genes.mean(axis=1, keepdims=True)
    return np.asarray(found / np.linalg.norm(found, axis=1, keepdims=True))


def _scores(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of each pair of genes, from their slopes, as docs/reference/methods.md defines them."""
    a, b = first[:, None], second[None]
    sums = np.pad(a + b, [(0, 0), (0, 0), (1, 1)])
    means = (sums[..., :-2] + sums[..., 1:-1] + sums[..., 2:]) / np.r_[4, [6] * (a.shape[-1] - 2), 4]
    spans = 2 * np.maximum(np.abs(means - a), np.abs(means - b))
    counted = spans >= 1e-5
    scores: NDArray[np.float64] = 1 - np.where(counted, np.abs(a - b) / spans, 0).sum(-1) / counted.sum(-1).clip(1)
    return scores
