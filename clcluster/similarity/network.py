"""A list of edges between genes, and the signs that SSSim leaves out."""

from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from clcluster.core.types import Floats, Integers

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
    def of_neighbors(cls, scores: Floats, indices: Integers, kept: NDArray[np.bool_]) -> Self:
        """An edge wherever either gene is a neighbour of the other, in a place that is `kept`."""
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


def _standardised(values: Floats) -> Floats:
    """Rows of mean 0 and length 1. Constant rows, which have no edges, become NaN."""
    centred = values - values.mean(axis=1, keepdims=True, dtype=np.float64)
    with np.errstate(invalid="ignore"):
        centred /= np.abs(centred).max(axis=1, keepdims=True)
    return np.asarray(centred / np.linalg.norm(centred, axis=1, keepdims=True))
