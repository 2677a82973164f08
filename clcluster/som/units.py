"""What a codebook says by itself: distances between neighbouring units, and groups of units."""

from numbers import Integral

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import normalize

from clcluster import grouping
from clcluster.som.lattice import Lattice

_MAX_LINKED_UNITS = 4096  # linkage holds the distance of every pair


def umatrix(codebook: NDArray[np.float64], lattice: Lattice, metric: str) -> NDArray[np.float64]:
    neighbours = lattice.neighbours()
    vectors = normalize(codebook) if metric == "cosine" else codebook
    sums = np.zeros(len(codebook))
    for others in neighbours.T:
        if metric == "cosine":
            distances = np.maximum(1 - np.vecdot(vectors, vectors[others]), 0)
        else:
            distances = np.linalg.norm(vectors - vectors[others], 1 if metric == "manhattan" else 2, axis=1)
        sums += np.where(others >= 0, distances, 0)
    return np.asarray(sums / np.maximum((neighbours >= 0).sum(axis=1), 1)).reshape(lattice.shape)


def metacluster(codebook: NDArray[np.float64], n: int, metric: str) -> NDArray[np.int64]:
    """On a large map, a fixed random sample of the units is linked, and the others join the nearest of those."""
    n_linked = max(_MAX_LINKED_UNITS, int(n) if isinstance(n, Integral) else 0)
    linked = np.random.default_rng(0).permutation(len(codebook)) < n_linked
    return grouping.metacluster(normalize(codebook) if metric == "cosine" else codebook, n, linked)
