"""Scores of pairs of genes, however they are held, and which genes to show when there are too many."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from scipy import sparse

from clcluster.core.types import Floats, Integers
from clcluster.io.table import row_blocks
from clcluster.plot.heuristics import PlotHeuristics
from clcluster.plot.inputs import Clusters
from clcluster.similarity.comparison import check_genes, compare
from clcluster.similarity.matrix import fill_matrix
from clcluster.similarity.measures import ScoreSettings
from clcluster.similarity.neighbors import find_neighbors
from clcluster.similarity.network import Network
from clcluster.similarity.panels import GeneState

RANK = 5
"""The tightness of a gene's group is judged by its score with the neighbour of this rank."""


class Dense:
    """A symmetric matrix, which may be mapped from a file and is never copied whole."""

    def __init__(self, matrix: Floats) -> None:
        self.matrix = matrix.T if matrix.flags.f_contiguous else matrix

    def genes(self) -> Integers:
        """An undefined gene scores 0 or NaN throughout, and so with itself."""
        suspects = np.flatnonzero(np.nan_to_num(self.matrix.diagonal()) == 0)
        undefined = [gene for gene in suspects if not np.nan_to_num(self.matrix[gene]).any()]
        return np.setdiff1d(np.arange(len(self.matrix)), np.array(undefined, int))

    def kth_best(self) -> Floats:
        blocks = row_blocks(self.matrix)
        with ThreadPoolExecutor() as pool:  # a gene's best score is with itself
            return np.concatenate(list(pool.map(lambda rows: _ranked(self.matrix[rows], RANK + 1), blocks)))

    def block(self, rows: Integers, columns: Integers) -> Floats:
        return np.asarray(self.matrix[np.ix_(rows, columns)])


class Edges:
    """A sparse matrix that has each pair either way round, or both."""

    def __init__(self, edges: Any) -> None:
        listed = sparse.csr_array(edges)
        self.edges = listed.maximum(listed.T).tocsr()

    def genes(self) -> Integers:
        return np.flatnonzero(np.diff(self.edges.indptr))

    def kth_best(self, fewest: int = RANK) -> Floats:
        """A gene with `fewest` edges, but none of that rank, is judged by its weakest."""
        rows = np.split(self.edges.data, self.edges.indptr[1:-1])
        return np.array([np.sort(row)[-RANK:][0] if len(row) >= fewest else np.nan for row in rows])

    def block(self, rows: Integers, columns: Integers) -> Floats:
        block = self.edges[rows][:, columns].toarray()
        return np.where(block == 0, np.nan, block)


class OnDemand:
    """The scores of profiles, worked out on the device for the pairs that are asked for.

    Their `network` saves a pass over all pairs.
    """

    def __init__(self, values: Floats, settings: ScoreSettings, network: Network | None) -> None:
        self.values, self.settings, self.network = values, settings, network

    def genes(self) -> Integers:
        with compare(check_genes(self.values), self.settings) as comparison:
            return np.flatnonzero(comparison.states[0] == GeneState.SCORED)

    def kth_best(self) -> Floats:
        if self.network is not None and len(self.network.scores):
            sources, targets, scores = self.network._replace(scores=self.settings.strength(self.network.scores))
            return Edges(sparse.coo_array((scores, (sources, targets)), (len(self.values),) * 2)).kth_best(fewest=1)
        with compare(check_genes(self.values), self.settings, k=RANK) as comparison:
            return self.settings.strength(find_neighbors(comparison, RANK)[0][:, -1])

    def block(self, rows: Integers, columns: Integers) -> Floats:
        with compare(check_genes(self.values[rows], self.values[columns]), self.settings) as comparison:
            block = np.empty(comparison.shape, comparison.dtype)
            fill_matrix(comparison, block, np.nan)
        return self.settings.strength(block)


Scores = Dense | Edges | OnDemand
"""Each gives the `genes` that have scores, in ascending order; as `kth_best`, every gene's score with its neighbour of
`RANK`; and a `block` of scores. A score that does not exist is NaN."""


def _ranked(block: Floats, rank: int) -> Floats:
    """Each row's score of this rank from the top. A missing one counts as 0."""
    scores = np.fmax(block, 0, dtype=np.float32, order="C")
    scores.partition(-rank)
    return scores[:, -rank].copy()


def choose(scores: Scores, genes: Integers, clusters: Clusters | None) -> tuple[Integers, str]:
    """The genes to show, in ascending order, and by what rule if they are not all."""
    if len(genes) <= (n_shown := PlotHeuristics.current().max_genes):
        return genes, ""
    shuffled = np.random.default_rng(0).permutation(genes)
    if clusters:
        # Taking genes from the modules round-robin keeps small modules whole.
        codes = clusters.codes[shuffled]
        order = np.argsort(codes, kind="stable")
        ranks = np.arange(len(genes)) - np.searchsorted(codes[order], codes[order])
        return np.sort(shuffled[order[np.argsort(ranks, kind="stable")[:n_shown]]]), "large modules are sampled"
    # A gene of a small module has far better neighbours among all genes than among the random ones.
    random, others = np.sort(shuffled[: n_shown // 2]), np.sort(shuffled[n_shown // 2 :])
    missed = np.nan_to_num(scores.kth_best()[others]) - _ranked(scores.block(random, others).T, RANK)
    rare = others[np.argsort(-missed, kind="stable")[: n_shown - len(random)]]
    return np.union1d(random, rare), "half at random, half from tight groups that those miss"
