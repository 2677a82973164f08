"""The codebooks that training starts from: the plane of two principal components, random rows, or the caller's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh, qr

from clcluster.core.columns import list_columns
from clcluster.runtime import SEGMENT
from clcluster.runtime.profile import ceil_div
from clcluster.runtime.totals import Totals
from clcluster.shards import Shard, Shards
from clcluster.shards.magnitudes import check_magnitude
from clcluster.shards.moments import column_moments
from clcluster.shards.table import check_numbers
from clcluster.som.heuristics import SOMHeuristics
from clcluster.som.lattice import Lattice

_DIRECTIONS = 4  # in one pass: see kernels_cl/som/project.cl
_MAX_PASSES = 12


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
    components = _principal_components(shards, mean)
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


def _principal_components(shards: Shards, mean: NDArray[np.float64]) -> NDArray[np.float64]:
    """Up to two rows, each as long as the deviation along it, and with its largest entry positive.

    This is block Lanczos, which never forms the covariance matrix. Up to 48 features it is exact. With more, it mixes
    components of nearly equal variance.
    """
    n_features, eps = len(mean), np.finfo(shards.dtype).eps
    basis = images = np.empty((n_features, 0))
    block = np.random.default_rng(0).standard_normal((n_features, _DIRECTIONS))
    for _ in range(min(_MAX_PASSES, ceil_div(n_features, _DIRECTIONS))):
        fresh = qr(np.hstack([basis, block]), mode="economic", check_finite=False)[0][:, basis.shape[1] :]
        directions = np.pad(fresh, [(0, 0), (0, _DIRECTIONS - fresh.shape[1])]).astype(shards.dtype)
        block = shards.sum(_scatter_times, mean.astype(shards.dtype), directions)[:, : fresh.shape[1]]
        basis, images = np.hstack([basis, fresh]), np.hstack([images, block / shards.table.n_rows])
        variances, mixing = (found[..., :-3:-1] for found in eigh(basis.T @ images))
        axes = basis @ mixing
        if (np.abs(images @ mixing - axes * variances) <= 100 * eps * variances).all():
            break
    signs = np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=0)[None], axis=0))
    return np.asarray((axes * signs * np.sqrt(np.maximum(variances, 0))).T)


def _scatter_times(shard: Shard, mean: NDArray[np.floating], directions: NDArray[np.floating]) -> NDArray[np.float64]:
    """The scatter matrix of the rows about `mean`, times `directions`."""
    session, dtype, n_features = shard.session, shard.dtype, shard.n_features
    project, project_back = (session.kernel(f"som/{name}", dtype) for name in ("project", "project_back"))
    centre, axes = session.write("centre", mean), session.write("directions", directions)
    totals, row_bytes = Totals(session, dtype, directions.size), _DIRECTIONS * dtype.itemsize
    per_group = SOMHeuristics.current().pca_segments_per_group
    for chunk in shard.chunks(session.profile.segments_per_launch(shard.dtype, 16 * n_features, row_bytes)):
        n_partials = ceil_div(chunk.n_segments, per_group)
        scores = session.buffer("projections", chunk.n_segments * SEGMENT * row_bytes)
        partials = session.buffer("partials", n_partials * directions.nbytes)
        rows = (chunk.values, chunk.weights, chunk.first_segment, n_features)
        project(session.queue, chunk.n_segments, *rows, centre, axes, scores)
        runs = (chunk.values, chunk.first_segment, chunk.n_segments, per_group, n_features)
        project_back(session.queue, (ceil_div(n_features, 2), n_partials), *runs, centre, scores, partials)
        totals.add(partials, n_partials, directions.size)
    return totals.read().reshape(directions.shape)
