"""The top-k lists that one device keeps while it goes through its blocks."""

import threading
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.runtime import Session
from clcluster.similarity.correlation import CorrelationScorer
from clcluster.similarity.heuristics import SimilarityHeuristics
from clcluster.similarity.panels import panels
from clcluster.similarity.prefilter import Lists, PairFilter
from clcluster.similarity.scorer import BlockScorer, Pairs

Neighbors = tuple[NDArray[np.floating], NDArray[np.int64]]


def suits_filter(scorer: BlockScorer[Any]) -> bool:
    suits = isinstance(scorer, CorrelationScorer) and scorer.rows is scorer.columns and scorer.dtype.itemsize == 4
    return suits and scorer.session.profile.instruction("fp16") is not None


class TopK:
    """If the scorer has one table, a block serves the lists of both its panels, and no gene is its own neighbour."""

    def __init__(self, scorer: BlockScorer[Any], k: int, signed: bool) -> None:
        self._scorer, self._session, self._k, self._signed = scorer, scorer.session, k, signed
        self._symmetric, n_genes = scorer.rows is scorer.columns, scorer.rows.table.n_rows
        self._scores, self._genes = np.empty((n_genes, k), scorer.dtype), np.empty((n_genes, k), np.int64)
        # The first write to new memory is slow, so it is made while the device works.
        self._touching = threading.Thread(target=self._touch_results)
        self._touching.start()
        profile = scorer.session.profile
        capacity = min(profile.memory * SimilarityHeuristics.current().resident_top_k_fraction, profile.max_allocation)
        self.holds_all = n_genes * k * (scorer.dtype.itemsize + 4) <= capacity
        self._held: tuple[range, cl.Buffer, cl.Buffer] | None = None
        self._begun: set[range] = set()
        self._filter: PairFilter | None = None

    def use_filter(self, session: Session) -> None:
        """Unless the profile that a check has chosen for this session has no matrix units."""
        if unit := session.profile.instruction("fp16"):
            self._filter = PairFilter(session, unit, self._scorer.rows, self._k, self._signed)

    def add(self, pairs: Pairs) -> None:
        scorer = self._scorer
        # The filter needs the lists' last entries as its thresholds.
        if self._filter and not pairs.diagonal and {pairs.rows, pairs.columns} <= self._begun:
            assert isinstance(scorer, CorrelationScorer)
            if not scorer.n_gaps(pairs):
                self._filter.merge(pairs, self._lists(pairs.rows), self._lists(pairs.columns))
                return
        top_k = self._session.kernel("similarity/top_k", scorer.dtype, signed=self._signed)
        scored = (
            scorer.score_with_transpose(pairs, np.nan) if self._symmetric else [(pairs, scorer.score(pairs, np.nan))]
        )
        for (rows, columns, _), block in scored:
            places = (len(columns), rows.start if self._symmetric else -1, columns.start)
            top_k(self._session.queue, len(rows), block, *places, self._k, rows not in self._begun, *self._lists(rows))
            self._begun.add(rows)

    def result(self) -> Neighbors:
        self._touching.join()
        self._bring_back()
        for rows in set(panels(len(self._scores), self._scorer.rows.side)) - self._begun:
            self._scores[rows.start : rows.stop], self._genes[rows.start : rows.stop] = np.nan, -1
        return self._scores, self._genes

    def _touch_results(self) -> None:
        self._scores.fill(0)
        self._genes.fill(0)

    def _lists(self, rows: range) -> Lists:
        """If all the lists do not fit on the device, it holds one panel's at a time."""
        wanted = range(len(self._scores)) if self.holds_all else rows
        if self._held is None or self._held[0] != wanted:
            self._bring_back()
            session, own = self._session, slice(wanted.start, wanted.stop)
            if rows in self._begun:
                genes = self._genes[own].astype(np.int32)
                self._held = wanted, session.write("best scores", self._scores[own]), session.write("best genes", genes)
            else:
                sizes = self._scores[own].nbytes, len(wanted) * self._k * 4
                self._held = wanted, session.buffer("best scores", sizes[0]), session.buffer("best genes", sizes[1])
        return Lists(*self._held[1:], rows.start - wanted.start)

    def _bring_back(self) -> None:
        if self._held:
            (rows, scores, genes), self._held = self._held, None
            self._touching.join()
            self._session.download(scores, self._scores.dtype, self._scores[rows.start : rows.stop])
            self._session.download(genes, np.int32, self._genes[rows.start : rows.stop])
