"""Where the points start. Each way takes a fixed number of passes, however many rows there are."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from clcluster.core.types import Doubles
from clcluster.manifold.graph import Graph, GraphWork
from clcluster.manifold.points import Points
from clcluster.neighbors.fitted_rows import FittedRows
from clcluster.runtime.profile import ceil_div

_PCA_ROWS, _PCA_VALUES = 4096, 1 << 21
_DEVIATION, _BOUND = 2.5, 7.5  # so that the points fill about the ten units that the learning rate suits
_NOISE = 1e-3  # parts equal rows, and gives a component without variance something to grow from
# Momentum speeds up the slowest modes but no longer tells the quicker ones apart, so it falls from round to round.
_MOMENTA, _STEPS = (0.9, 0.9, 0.9, 0.9, 0.8, 0.7, 0.5, 0), 24
_KEPT = 0.25  # a lazy walk damps the modes that alternate in sign
_MOMENT_RUN = 1024


def random_start(work: GraphWork, points: Points, rng: np.random.Generator) -> None:
    """Uniform within 5 of 0."""
    _map(work, points, np.zeros((work.n_features, work.n_features + 1)), np.inf, 5, rng)


def given_start(work: GraphWork, given: Doubles, points: Points, rng: np.random.Generator) -> None:
    """As in umap-learn, each component is stretched from 0 to 10."""
    scaled = given / (np.abs(given).max() or 1)
    ranges = np.ptp(scaled, axis=0)
    points.write(10 * (scaled - scaled.min(axis=0)) / np.where(ranges > 0, ranges, 1))
    _map(work, points, np.eye(work.n_features, work.n_features + 1), np.inf, _NOISE, rng)


def principal_start(work: GraphWork, rows: FittedRows, points: Points, rng: np.random.Generator) -> None:
    """The rows' principal components, whose axes are found from a sample."""
    space, n_components = rows.space, work.n_features
    n_sampled = max(4 * n_components, min(_PCA_ROWS, _PCA_VALUES // space.n_features))
    sample = space.sample(rows.block, n_sampled).astype(np.float64)
    sample -= (mean := sample.mean(axis=0))
    sample /= (size := np.abs(sample).max() or 1)
    _, lengths, found = randomized_svd(sample, min(n_components, *sample.shape), n_iter=3, random_state=0)
    axes = np.zeros((n_components, space.n_features))
    axes[: len(found)] = found * (len(sample) ** 0.5 / (size * (lengths[0] or 1)))
    model = [space.session.write(name, values.astype(space.dtype)) for name, values in (("mean", mean), ("axes", axes))]
    given = (rows.block.values, points.n, space.n_features, *model, points.pitch, points.now)
    space.run_each("manifold/project_rows", points.n, *given, n_partitions=n_components)
    _map(work, points, _DEVIATION * np.eye(n_components, n_components + 1), _BOUND, _NOISE, rng)


def smooth_start(work: GraphWork, graph: Graph, points: Points, rng: np.random.Generator) -> None:
    """Subspace iteration on the graph's random walk, which leads the points towards its spectral embedding.

    The steps are too few to reach that on a large graph. Parts that no edge joins keep the order that they had.
    """
    for momentum in _MOMENTA:
        for step in range(_STEPS):
            moved = (points.now, points.pitch, _KEPT, momentum if step else 0, points.pitch, points.spare)
            work.run_each("diffuse", points.n, *graph, points.n, *moved, n_components=work.n_features)
            points.swap()
        _map(work, points, _DEVIATION * _whitening(work, points), np.inf if momentum else _BOUND, _NOISE, rng)


def _whitening(work: GraphWork, points: Points) -> Doubles:
    """The affine map that leaves the components uncorrelated, with mean 0 and variance 1, as Gram-Schmidt would."""
    n, n_runs = work.n_features, ceil_div(points.n, _MOMENT_RUN)
    kernel = work.session.kernel("manifold/point_moments", work.dtype)
    partials = work.reals("partials", n_runs * n * (n + 1))
    kernel(work.session.queue, (n_runs, n * (n + 1)), points.now, points.n, points.pitch, n, _MOMENT_RUN, partials)
    moments = work.session.read(partials, (n_runs, n, n + 1), work.dtype).sum(axis=0, dtype=np.float64) / points.n
    mean = moments[:, -1]
    # The ridge exceeds the sums' rounding, so a component that has collapsed stays small and is not blown up.
    ridge = 1e-4 * np.trace(moments) + _NOISE**2
    inverse = np.linalg.inv(np.linalg.cholesky(moments[:, :-1] - np.outer(mean, mean) + ridge * np.eye(n)))
    return np.column_stack([inverse, -inverse @ mean])


def _map(
    work: GraphWork, points: Points, matrix: Doubles, bound: float, noise: float, rng: np.random.Generator
) -> None:
    affine, seed = work.session.write("affine map", matrix.astype(work.dtype)), int(rng.integers(2**63))
    given = (points.now, points.n, points.pitch, affine, bound, noise, seed, points.spare)
    work.run_each("map_points", points.n, *given, n_partitions=work.n_features)
    points.swap()
