"""What needs only a codebook and no rows: the U-matrix, the metaclusters of the units, and checks of the vectors."""

import numpy as np
from numpy.typing import NDArray

from clcluster.core.choices import Metric
from clcluster.estimator import metaclusters
from clcluster.shards.magnitudes import LEAST_PLAIN, LEAST_SQUARED, check_centres, check_magnitude, check_row_sizes
from clcluster.som.lattice import Lattice


def umatrix(codebook: NDArray[np.float64], lattice: Lattice, metric: Metric) -> NDArray[np.float64]:
    neighbours = lattice.neighbours()
    vectors = _compared(codebook, metric)
    sums = np.zeros(len(codebook))
    for others in neighbours.T:
        if metric == "cosine":
            distances = np.maximum(1 - np.vecdot(vectors, vectors[others]), 0)
        else:
            distances = np.linalg.norm(vectors - vectors[others], 1 if metric == "manhattan" else 2, axis=1)
        sums += np.where(others >= 0, distances, 0)
    return np.asarray(sums / np.maximum((neighbours >= 0).sum(axis=1), 1)).reshape(lattice.shape)


def metacluster(
    codebook: NDArray[np.float64], n: int, metric: Metric, sizes: NDArray[np.float64] | None
) -> NDArray[np.int64]:
    return metaclusters.of_centres(_compared(codebook, metric), n, sizes)


def _compared(codebook: NDArray[np.float64], metric: Metric) -> NDArray[np.float64]:
    """The vectors, or for the cosine distance, their directions."""
    if metric != "cosine":
        return codebook
    lengths = np.linalg.norm(codebook, axis=1, keepdims=True)
    return codebook / np.where(lengths > 0, lengths, 1)


def check_directions(name: str, codebooks: NDArray[np.floating], dtype: np.dtype[np.floating]) -> None:
    check_row_sizes(name, codebooks.reshape(-1, codebooks.shape[-1]), LEAST_SQUARED[dtype.itemsize], dtype)


def check_codebook(codebook: NDArray[np.floating], metric: Metric, dtype: np.dtype[np.floating], labels: bool) -> None:
    """Refuse fitted vectors that the kernels cannot compare with rows of this type.

    Units that rounding makes equal still give right distances, but no right `labels`.
    """
    if metric == "cosine":
        check_magnitude("codebook_", codebook, dtype)
        check_directions("codebook_", codebook, dtype)
        return
    least = (LEAST_PLAIN if metric == "manhattan" else LEAST_SQUARED)[dtype.itemsize]
    if labels or np.abs(codebook).max() < least / float(np.finfo(dtype).eps):
        check_centres("codebook_", codebook, dtype, least)
    else:
        check_magnitude("codebook_", codebook, dtype)
