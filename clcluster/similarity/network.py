"""A list of edges between genes, their correlations, and the modules that they form."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform
from scipy.special import betaincinv

from clcluster.core.types import Floats, Integers

UNASSIGNED = -1
_FINEST_RESOLUTION = 4
_SAME_MODULE = 0.9  # the correlation of two eigengenes
_MAX_CHANCE = 0.01  # that an unrelated gene passes for a member
_CELLS_AT_ONCE = 1 << 18


class Network(NamedTuple):
    """Each edge once, with source < target, sorted by source and then by target."""

    sources: Integers
    targets: Integers
    scores: Floats

    @classmethod
    def of_edges(cls, edges: csr_array) -> Self:
        listed = edges.tocoo(copy=False)
        return cls(listed.row, listed.col, listed.data)

    @classmethod
    def of_neighbors(cls, scores: Floats, indices: Integers, threshold: float) -> Self:
        """An edge wherever either gene is a neighbour of the other, with at least this score."""
        kept = scores >= threshold
        genes, others = np.nonzero(kept)[0], indices[kept]
        keys, firsts = np.unique(np.minimum(genes, others) * len(scores) + np.maximum(genes, others), return_index=True)
        return cls(keys // len(scores), keys % len(scores), scores[kept][firsts])


def correlations(network: Network, values: Floats) -> NDArray[np.float32]:
    """Pearson's r along each edge."""
    scaled, found = _standardised(values), np.empty(len(network.scores), np.float32)
    step = max(1, _CELLS_AT_ONCE // values.shape[1])

    def fill(start: int) -> None:
        edges = slice(start, start + step)
        found[edges] = np.einsum("ij,ij->i", scaled[network.sources[edges]], scaled[network.targets[edges]])

    with ThreadPoolExecutor() as threads:
        list(threads.map(fill, range(0, len(found), step)))
    return found


def find_modules(network: Network, values: Floats, min_size: int, seed: int) -> NDArray[np.int64]:
    """A label for each gene: 0 for the largest module, 1 for the next, or UNASSIGNED.

    Louvain's method alone cuts a large module into parts, and finds a place for every unrelated gene. So, as is
    usual for co-expression, communities of nearly the same profile are joined, and weak members are dropped.
    """
    scaled = _standardised(values)

    # For unrelated normal values, 1 - r^2 follows a beta distribution.
    chance = min(_MAX_CHANCE, 1 / len(values))
    weakest = np.sqrt(1 - betaincinv((values.shape[1] - 2) / 2, 0.5, chance))
    communities = _merge_similar(_communities(network, seed), scaled)
    modules = [genes[_memberships(scaled[genes]) >= weakest] for genes in communities]
    labels = np.full(len(values), UNASSIGNED)
    large = [genes for genes in modules if len(genes) >= min_size]
    for label, genes in enumerate(sorted(large, key=lambda genes: (-len(genes), genes.min()))):
        labels[genes] = label
    return labels


def _communities(network: Network, seed: int) -> list[Integers]:
    """Louvain's communities. Small ones can be merged later, but too fine a resolution shatters a dense graph."""
    import networkx  # slow to load

    if not network.scores.any():
        return []
    graph = networkx.Graph()
    graph.add_weighted_edges_from(zip(*(column.tolist() for column in network), strict=True))
    n_neighbourhoods = len(graph) ** 2 / (2 * len(network.scores))
    resolution = min(max(n_neighbourhoods / 4, 1), _FINEST_RESOLUTION)
    found = networkx.community.louvain_communities(graph, resolution=resolution, seed=seed)
    return [np.array(sorted(genes)) for genes in found if len(genes) > 2]


def _merge_similar(communities: list[Integers], scaled: Floats) -> list[Integers]:
    if len(communities) < 2:
        return communities
    eigengenes = np.array([_eigengene(scaled[genes]) for genes in communities])
    distances = squareform(np.maximum(1 - np.abs(eigengenes @ eigengenes.T), 0), checks=False)
    groups = fcluster(linkage(distances, "average"), 1 - _SAME_MODULE, "distance")
    merged: dict[int, list[Integers]] = {}
    for group, genes in zip(groups, communities, strict=True):
        merged.setdefault(group, []).append(genes)
    return [np.concatenate(parts) for parts in merged.values()]


def _memberships(scaled: Floats) -> Floats:
    """Each gene's correlation with the sum of the others, after those that run opposite to the module are negated."""
    aligned = scaled * np.where(scaled @ _eigengene(scaled) < 0, -1, 1)[:, None]
    return np.asarray(np.einsum("ij,ij->i", aligned, _standardised(aligned.sum(axis=0) - aligned)))


def _eigengene(scaled: Floats) -> Floats:
    """The direction that these genes share, whatever their signs: their first principal axis."""
    axis: Floats = np.linalg.svd(scaled, full_matrices=False)[2][0]
    return axis


def _standardised(values: Floats) -> Floats:
    """Rows of mean 0 and length 1. Constant rows, which have no edges, become NaN."""
    centred = values - values.mean(axis=1, keepdims=True, dtype=np.float64)
    with np.errstate(invalid="ignore"):
        centred /= np.abs(centred).max(axis=1, keepdims=True)
    return np.asarray(centred / np.linalg.norm(centred, axis=1, keepdims=True))
