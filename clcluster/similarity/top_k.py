"""The top-k lists that one device keeps while it goes through its blocks."""

import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcluster.runtime import Session
from clcluster.similarity.correlation import CorrelationScorer
from clcluster.similarity.heuristics import SimilarityHeuristics
from clcluster.similarity.prefilter import Lists, PairFilter
from clcluster.similarity.scorer import BlockScorer, Pairs

Neighbors = tuple[NDArray[np.floating], NDArray[np.int64]]


class TopK:
    """If the scorer has one table, a block serves the lists of both its panels, and no gene is its own neighbour."""

    def __init__(self, scorer: BlockScorer[Any], k: int, signed: bool) -> None:
        self._scorer, self._session, self._k, self._signed = scorer, scorer.session, k, signed
        self._symmetric, n_genes = scorer.rows is scorer.columns, scorer.rows.table.n_rows
        self._scores, self._genes = np.empty((n_genes, k), scorer.dtype), np.empty((n_genes, k), np.int64)
        # The first write to new memory is slow, so it is made while the device works.
        self._emptying = threading.Thread(target=self._empty_lists)
        self._emptying.start()
        capacity = scorer.session.profile.memory * SimilarityHeuristics.current().resident_top_k_fraction
        self._holds_all = n_genes * k * (scorer.dtype.itemsize + 4) <= capacity
        self._held: dict[range, Lists] = {}
        self._begun: set[range] = set()
        self._filter: PairFilter | None = None

    @property
    def can_filter(self) -> bool:
        suits = isinstance(self._scorer, CorrelationScorer) and self._scorer.dtype.itemsize == 4
        return suits and self._symmetric and self._holds_all and bool(self._session.profile.instruction("fp16"))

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
        self._bring_back()
        return self._scores, self._genes

    def _empty_lists(self) -> None:
        self._scores.fill(np.nan)
        self._genes.fill(-1)

    def _lists(self, rows: range) -> Lists:
        """If all the lists do not fit on the device, it holds one panel's at a time."""
        if rows not in self._held:
            if not self._holds_all:
                self._bring_back()
            session, own = self._session, slice(rows.start, rows.stop)
            scores, genes = (f"best {what} {rows.start if self._holds_all else 0}" for what in ("scores", "genes"))
            if rows in self._begun:
                lists = (
                    session.write(scores, self._scores[own]),
                    session.write(genes, self._genes[own].astype(np.int32)),
                )
            else:
                lists = session.buffer(scores, self._scores[own].nbytes), session.buffer(genes, len(rows) * self._k * 4)
            self._held[rows] = lists
        return self._held[rows]

    def _bring_back(self) -> None:
        self._emptying.join()
        while self._held:
            rows, (scores, genes) = self._held.popitem()
            self._session.download(scores, self._scores.dtype, self._scores[rows.start : rows.stop])
            self._session.download(genes, np.int32, self._genes[rows.start : rows.stop])
