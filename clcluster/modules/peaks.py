"""The dense places of a network, and the genes that lead up to each: quick shift on a graph."""

import numpy as np

from clcluster.core.types import Floats, Integers
from clcluster.similarity.network import Network


def climb(network: Network, strengths: Floats, n_genes: int, n_neighbors: int) -> Integers:
    """The peak that each gene reaches, by stepping to the best of its `n_neighbors` that is denser than itself.

    A gene's density is the summed strength of its edges to those. A gene without edges is its own peak.
    """
    genes, others = np.r_[network.sources, network.targets], np.r_[network.targets, network.sources]
    weights = np.tile(strengths, 2)
    order = np.lexsort((-weights, genes))
    genes = genes[order]
    best = np.arange(len(genes)) - np.searchsorted(genes, genes) < n_neighbors
    best &= weights[order] > 0
    genes, others, weights = genes[best], others[order[best]], weights[order[best]]

    heights = np.bincount(genes, weights, n_genes).argsort(kind="stable").argsort()  # ranks, so that none are equal
    uphill = heights[others] > heights[genes]
    climbers, firsts = np.unique(genes[uphill], return_index=True)
    peaks = np.arange(n_genes)
    peaks[climbers] = others[uphill][firsts]
    while not np.array_equal(further := peaks[peaks], peaks):
        peaks = further
    return peaks
