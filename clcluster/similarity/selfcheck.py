"""A plain reference for SSSim's scores, which are checked before their first use on a device."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clcluster.runtime import Session
from clcluster.runtime.selfcheck import StageCase
from clcluster.shards import CheckedTable
from clcluster.similarity.scorer import BlockScorer, Pairs, Terms

MAX_CHECKED_STEPS = 40
"""More would choose no other kernel."""

_N_GENES, _SIDE = 115, 80  # two panels, so that one block is on the diagonal and one is not


@dataclass(frozen=True)
class ScoreCase(StageCase):
    stage, folder = "SSSim score", "similarity"

    n_steps: int
    by_rms: bool

    def check(self, session: Session) -> None:
        genes = np.random.default_rng(0).normal(8, 2, (_N_GENES, self.n_steps + 1)).astype(self.dtype)
        terms = Terms(session, "X", CheckedTable(genes), self.dtype, self.by_rms, _SIDE, resident=True)
        scorer = BlockScorer(session, self.dtype, self.n_steps, self.by_rms, terms, terms)

        steps = np.diff(genes.astype(np.float64))
        slopes = steps / (np.sqrt(np.square(steps).mean(axis=1, keepdims=True)) if self.by_rms else steps[:, :1])
        wanted = np.max([_scores(slopes, sign * slopes) for sign in (1, -1)[: 1 + self.by_rms]], axis=0)
        for pairs in Pairs(range(_SIDE), range(_SIDE), diagonal=True), Pairs(range(_SIDE), range(_SIDE, _N_GENES)):
            for (rows, columns, _), buffer in scorer.score_with_transpose(pairs, undefined=0):
                found = session.read(buffer, (len(rows), len(columns)), self.dtype)
                self.expect("scores", found, wanted[np.ix_(rows, columns)], 1)


def _scores(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of each pair of genes, from their slopes, as docs/reference/methods.md defines them."""
    a, b = first[:, None], second[None]
    sums = np.pad(a + b, [(0, 0), (0, 0), (1, 1)])
    means = (sums[..., :-2] + sums[..., 1:-1] + sums[..., 2:]) / np.r_[4, [6] * (a.shape[-1] - 2), 4]
    spans = 2 * np.maximum(np.abs(means - a), np.abs(means - b))
    counted = spans >= 1e-5
    scores: NDArray[np.float64] = 1 - np.where(counted, np.abs(a - b) / spans, 0).sum(-1) / counted.sum(-1).clip(1)
    return scores
