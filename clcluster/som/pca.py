"""The first two principal components, without ever forming the covariance matrix."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh, qr

from clcluster.runtime import SEGMENT
from clcluster.runtime.profile import ceil_div
from clcluster.runtime.totals import Totals
from clcluster.shards import Shard, Shards
from clcluster.som.heuristics import SOMHeuristics

_DIRECTIONS = 4  # in one pass: see kernels_cl/som/project.cl
_MAX_PASSES = 12


def principal_components(shards: Shards, mean: NDArray[np.float64]) -> NDArray[np.float64]:
    """Up to two rows, each as long as the deviation along it, and with its largest entry positive.

    This is block Lanczos, so up to 48 features it is exact. With more, it mixes components of nearly equal variance.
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
    for chunk in shard.chunks(session.profile.segments_per_launch(16 * n_features, row_bytes)):
        n_partials = ceil_div(chunk.n_segments, per_group)
        scores = session.buffer("projections", chunk.n_segments * SEGMENT * row_bytes)
        partials = session.buffer("partials", n_partials * directions.nbytes)
        rows = (chunk.values, chunk.weights, chunk.first_segment, n_features)
        project(session.queue, chunk.n_segments, *rows, centre, axes, scores)
        runs = (chunk.values, chunk.first_segment, chunk.n_segments, per_group, n_features)
        project_back(session.queue, (ceil_div(n_features, 2), n_partials), *runs, centre, scores, partials)
        totals.add(partials, n_partials, directions.size)
    return totals.read().reshape(directions.shape)
