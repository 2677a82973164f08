"""The codebooks that training starts from."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcluster.core.columns import list_columns
from clcluster.shards import Shards
from clcluster.shards.magnitudes import check_magnitude
from clcluster.shards.moments import column_moments
from clcluster.shards.table import check_numbers
from clcluster.som.lattice import Lattice
from clcluster.som.pca import principal_components


def starting_codebooks(
    init: Any, n_maps: int, lattice: Lattice, shards: Shards, rng: np.random.Generator
) -> NDArray[np.float64]:
    """Maps x units x features, relative to the table's origin.

    A PCA start, or one given codebook, is the first map's; the others are random rows.
    """
    if not isinstance(init, str):
        first = _check_given(init, n_maps, lattice.n_units, shards)
    elif init == "pca":
        first = _on_principal_plane(lattice, shards)[None]
    else:
        first = np.empty((0, lattice.n_units, shards.table.n_features))
    if len(first) == n_maps:
        return first
    return np.concatenate([first, _random_rows(n_maps - len(first), lattice.n_units, shards, rng)])


def _on_principal_plane(lattice: Lattice, shards: Shards) -> NDArray[np.float64]:
    """About the mean, to one deviation each way, with the longer side along the first component."""
    mean = _column_means(shards)
    components = principal_components(shards, mean)
    positions = lattice.positions()[:: 1 if lattice.n_columns >= lattice.n_rows else -1][: len(components)]
    extents = np.ptp(positions, axis=1, keepdims=True)
    spread = 2 * (positions - positions.mean(axis=1, keepdims=True)) / np.where(extents > 0, extents, 1)
    return np.asarray(mean + spread.T @ components)


def _random_rows(n_maps: int, n_units: int, shards: Shards, rng: np.random.Generator) -> NDArray[np.float64]:
    """A map repeats rows only if there are too few. Missing values are filled with their column's mean."""
    table = shards.table
    odds, repeat = table.probabilities(), table.n_usable < n_units
    rows = shards.take(np.concatenate([rng.choice(table.n_rows, n_units, repeat, odds) for _ in range(n_maps)]))
    if shards.has_missing:
        rows = np.where(np.isnan(rows), _column_means(shards), rows)
    return rows.reshape(n_maps, n_units, -1)


def _column_means(shards: Shards) -> NDArray[np.float64]:
    mean, _ = column_moments(shards)
    if empty := np.flatnonzero(np.isnan(mean)).tolist():
        raise ValueError(f"X holds nothing but NaN in {list_columns(empty, shards.table.columns)}. Leave that out.")
    return mean


def _check_given(init: Any, n_maps: int, n_units: int, shards: Shards) -> NDArray[np.float64]:
    given: NDArray[np.float64] = check_numbers(init, "init", dtype=np.float64, allow_nd=True)
    shape = (n_units, shards.table.n_features)
    if given.shape not in (shape, (n_maps, *shape)):
        raise ValueError(
            f"init has the shape {given.shape}, but must be units x features, {shape}, "
            f"or with n_maps={n_maps}, {(n_maps, *shape)}."
        )
    given = shards.table.shift(given)
    check_magnitude("init", given, shards.dtype)
    return given.reshape(-1, *shape)
