"""Make a mixture one component smaller, by Bouman's method."""

import numpy as np

from clcluster.mixture.em import EM
from clcluster.mixture.model import Floats, Model, outer, per_component
from clcluster.mixture.update import EMPTY

_LEAST_ROWS = 0.5


def reduce_order(em: EM, model: Model, min_components: int) -> Model:
    """Drop the components that hold under half a row; if there are none, merge the closest pair."""
    sizes = np.maximum(model.weights * em.shards.table.total_weight, EMPTY)
    n_kept = max(np.count_nonzero(sizes >= _LEAST_ROWS), min_components)
    kept = np.sort(np.argsort(-sizes, kind="stable")[:n_kept])
    covariances = np.broadcast_to(model.covariances, (len(sizes), *model.factors.shape[1:]))
    sizes, means, covariances = sizes[kept], model.means[kept], covariances[kept]

    if n_kept == len(model.weights):
        first, second = closest_pair(sizes, means, covariances)
        merged = merge(sizes, means, covariances, first, slice(second, second + 1))
        sizes[first], means[first], covariances[first] = (values[0] for values in merged)
        sizes, means, covariances = (np.delete(values, second, axis=0) for values in (sizes, means, covariances))
    factors, _ = em.rule.floor.factors(em.rule.form.pool(covariances, sizes), means)
    return Model(sizes / sizes.sum(), means, factors)


def closest_pair(sizes: Floats, means: Floats, covariances: Floats) -> tuple[int, int]:
    """The pair with the least n ln|R| - n1 ln|R1| - n2 ln|R2|, where n and R are those of their union."""
    own = sizes * _log_determinants(covariances)
    costs = np.full((len(sizes), len(sizes)), np.inf)
    for first in range(len(sizes) - 1):
        later = slice(first + 1, None)
        size, _, covariance = merge(sizes, means, covariances, first, later)
        costs[first, later] = size * _log_determinants(covariance) - own[first] - own[later]
    return divmod(int(costs.argmin()), len(sizes))


def merge(
    sizes: Floats, means: Floats, covariances: Floats, first: int, others: slice
) -> tuple[Floats, Floats, Floats]:
    """The size, mean and covariance of component `first` joined with each of `others` in turn."""
    size = sizes[first] + sizes[others]
    gap, share = means[others] - means[first], sizes[others] / size
    part = per_component(share, covariances)
    between = part * (1 - part) * outer(gap, covariances.ndim == 3)
    covariance = (1 - part) * covariances[first] + part * covariances[others] + between
    return size, means[first] + share[:, None] * gap, covariance


def _log_determinants(covariances: Floats) -> Floats:
    values: Floats = np.linalg.slogdet(covariances)[1] if covariances.ndim == 3 else np.log(covariances).sum(axis=1)
    return values
