"""What a map needs of the host, of a device and of a precision."""

import numpy as np
from numpy.typing import NDArray

from clcluster.core.choices import Metric
from clcluster.core.memory import require_memory
from clcluster.runtime import SEGMENT
from clcluster.shards import CheckedTable, Shards
from clcluster.shards.magnitudes import LEAST_PLAIN, LEAST_SQUARED, check_centres, check_magnitude, check_row_sizes
from clcluster.shards.shard import RequiredBuffer
from clcluster.som.lattice import Lattice

_MAX_VALUES = 1 << 29  # kernels number the codebooks' sums, and the errors of all epochs, in 32 bits


def fit_needs(table: CheckedTable, lattice: Lattice, n_maps: int, n_epochs: int) -> list[RequiredBuffer]:
    """The buffers of a fit. Refuses one that is too large on any device."""
    n_values, n_errors = n_maps * lattice.n_units * table.n_features, n_maps * n_epochs
    for what, size in ("Maps x units x features", n_values), ("Maps x epochs", n_errors):
        if size > _MAX_VALUES:
            raise ValueError(f"{what} comes to {size:,}, and the limit is {_MAX_VALUES:,}.")
    maps, remedy = f"{n_maps:,} map(s) of {lattice.n_units:,} x {table.n_features:,}", "Use fewer maps or units."
    require_memory(16 * (n_values + n_errors), f"{maps} and their errors", remedy)
    if not table.on_cluster:
        require_memory(8 * table.n_rows, f"The labels of {table.n_rows:,} rows", "Fit a sample, or use a Dask cluster.")
    needs = [
        RequiredBuffer(2 * (n_values + n_maps * lattice.n_units), maps, remedy),
        RequiredBuffer(SEGMENT * n_maps // 2, maps, remedy),
    ]
    if n_epochs and lattice.distances is not None:
        needs.append(RequiredBuffer(lattice.distances.size, "unit_distances", "Use a regular lattice, or fewer units."))
    return needs


def check_directions(name: str, codebooks: NDArray[np.floating], dtype: np.dtype[np.floating]) -> None:
    check_row_sizes(name, codebooks.reshape(-1, codebooks.shape[-1]), LEAST_SQUARED[dtype.itemsize], dtype)


def check_codebook(codebook: NDArray[np.floating], metric: Metric, shards: Shards, labels: bool) -> None:
    """Refuse fitted vectors that the kernels cannot compare with these rows.

    Units that rounding makes equal still give right distances, but no right `labels`.
    """
    if metric == "cosine":
        check_magnitude("codebook_", codebook, shards.dtype)
        check_directions("codebook_", codebook, shards.dtype)
        return
    least = (LEAST_PLAIN if metric == "manhattan" else LEAST_SQUARED)[shards.dtype.itemsize]
    if labels or np.abs(codebook).max() < least / float(np.finfo(shards.dtype).eps):
        check_centres("codebook_", codebook, shards.dtype, least)
    else:
        check_magnitude("codebook_", codebook, shards.dtype)
