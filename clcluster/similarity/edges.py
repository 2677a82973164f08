"""The pairs that reach a threshold, selected on the devices."""

import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from clcluster.core.memory import available_memory
from clcluster.similarity.comparison import GeneComparison
from clcluster.similarity.heuristics import SimilarityHeuristics
from clcluster.similarity.scorer import BlockScorer, Pairs


def count_edges(comparison: GeneComparison, threshold: float) -> int:
    threshold = _as_compared(comparison, threshold)

    def task(scorer: BlockScorer[Any], blocks: Iterator[Pairs]) -> int:
        return sum(int(_count(scorer, pairs, threshold, comparison.settings.signed)[1].sum()) for pairs in blocks)

    return sum(comparison.each(task))


def find_edges(comparison: GeneComparison, threshold: float, further_bytes: int = 0) -> csr_array:
    """The upper triangle's edges. The caller will need `further_bytes` of memory for each."""
    threshold = _as_compared(comparison, threshold)
    # An edge is held twice while the blocks are joined, and then its index can take 8 bytes.
    finder = _EdgeFinder(comparison, threshold, 2 * comparison.result_dtype.itemsize + 12 + further_bytes)
    comparison.each(finder.count)
    comparison.each(finder.fetch, [pairs for pairs in finder.counts if pairs not in finder.fetched])
    return finder.join()


class _EdgeFinder:
    """Counts every block's edges, fetches them if they fit in memory, and joins them into one matrix."""

    def __init__(self, comparison: GeneComparison, threshold: float, edge_bytes: int) -> None:
        self._comparison, self._threshold, self._edge_bytes = comparison, threshold, edge_bytes
        self._signed = comparison.settings.signed
        self._capacity = available_memory() // edge_bytes
        self._eager_capacity = self._capacity * SimilarityHeuristics.current().eager_edges_fraction
        self._lock = threading.Lock()
        self._n_edges = self._n_pairs = 0
        self.counts: dict[Pairs, NDArray[np.uint32]] = {}
        """The edges in each row, of the blocks that have any."""
        self.fetched: dict[Pairs, tuple[NDArray[np.int32], NDArray[np.floating]]] = {}

    def count(self, scorer: BlockScorer[Any], blocks: Iterator[Pairs]) -> None:
        for pairs in blocks:
            scores, counts = _count(scorer, pairs, self._threshold, self._signed)
            with self._lock:
                self._n_edges += int(counts.sum())
                self._n_pairs += pairs.n_distinct
                if self._n_edges > self._capacity:
                    raise self._refusal()
            if counts.any():
                self.counts[pairs] = counts
                if self._n_edges <= self._eager_capacity:
                    self._list(scorer, pairs, scores)

    def fetch(self, scorer: BlockScorer[Any], blocks: Iterator[Pairs]) -> None:
        for pairs in blocks:
            # Counted again, since another device may round a score to the other side of the threshold.
            scores, self.counts[pairs] = _count(scorer, pairs, self._threshold, self._signed)
            if self.counts[pairs].any():
                self._list(scorer, pairs, scores)

    def _list(self, scorer: BlockScorer[Any], pairs: Pairs, scores: cl.Buffer) -> None:
        session, dtype = scorer.session, scorer.dtype
        starts = np.r_[0, self.counts[pairs].cumsum()].astype(np.uint32)
        found = np.empty(starts[-1], np.int32), np.empty(starts[-1], dtype)
        capacity = min(1 << int(starts[-1]).bit_length(), pairs.size)  # so that the buffers seldom grow
        buffers = session.buffer("edge columns", capacity * 4), session.buffer("edge scores", capacity * dtype.itemsize)
        block = scores, len(pairs.columns), pairs.diagonal, _rounded(self._threshold, dtype)
        session.kernel("similarity/list_edges", dtype, signed=self._signed)(
            session.queue, len(pairs.rows), *block, session.write("edge starts", starts), pairs.columns.start, *buffers
        )
        for buffer, array in zip(buffers, found, strict=True):
            session.download(buffer, array.dtype, array)
        self.fetched[pairs] = found

    def _refusal(self) -> MemoryError:
        n_pairs = sum(pairs.n_distinct for pairs in self._comparison.blocks)
        expected = self._n_edges * n_pairs // self._n_pairs
        count = f"{expected:,} edges"
        if self._n_pairs < n_pairs:
            count = f"about {count} ({self._n_edges:,} among the first {self._n_pairs:,} pairs)"
        return MemoryError(
            f"A threshold of {self._threshold:g} keeps {count}, or {expected * self._edge_bytes / 1e9:,.1f} GB. "
            f"There is memory for {self._capacity:,}. Raise the threshold, or take each gene's best neighbours instead."
        )

    def join(self) -> csr_array:
        n_genes = self._comparison.shape[0]
        starts = np.zeros(n_genes + 1, np.int64)
        for pairs, counts in self.counts.items():
            starts[1:][pairs.rows.start : pairs.rows.stop] += counts
        starts = starts.cumsum().astype(np.int32 if starts.sum() < 2**31 else np.int64)
        columns, scores = np.empty(starts[-1], starts.dtype), np.empty(starts[-1], self._comparison.result_dtype)
        ends = starts[:-1].copy()
        for pairs in sorted(self.fetched, key=lambda pairs: pairs.columns.start):
            counts, filled = self.counts[pairs].astype(starts.dtype), ends[pairs.rows.start : pairs.rows.stop]
            positions = np.repeat(filled - (counts.cumsum(dtype=starts.dtype) - counts), counts)
            positions += np.arange(len(positions), dtype=starts.dtype)
            columns[positions], scores[positions] = self.fetched.pop(pairs)
            filled += counts
        return csr_array((scores, columns, starts), shape=self._comparison.shape)


def _count(
    scorer: BlockScorer[Any], pairs: Pairs, threshold: float, signed: bool
) -> tuple[cl.Buffer, NDArray[np.uint32]]:
    """The block's scores, and how many edges each of its rows has."""
    session, n_rows = scorer.session, len(pairs.rows)
    scores, counts = scorer.score(pairs, np.nan), session.buffer("edge counts", n_rows * 4)
    block = scores, len(pairs.columns), pairs.diagonal, _rounded(threshold, scorer.dtype)
    session.kernel("similarity/count_edges", scorer.dtype, signed=signed)(session.queue, n_rows, *block, counts)
    return scores, session.read(counts, n_rows, np.uint32)


def _as_compared(comparison: GeneComparison, threshold: float) -> float:
    """Beside float64 results, NumPy does not round a threshold, even if they were computed in single precision."""
    return np.float64(threshold) if comparison.result_dtype == np.float64 else threshold


def _rounded(threshold: float, dtype: np.dtype[np.floating]) -> Any:
    """The least score that passes NumPy's `score >= threshold`, which rounds a Python float but not a float64."""
    nearest = dtype.type(threshold)
    return np.nextafter(nearest, dtype.type(np.inf)) if nearest < threshold else nearest
