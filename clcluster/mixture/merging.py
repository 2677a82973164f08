"""Make a mixture one component smaller, by Bouman's method."""

import numpy as np
from scipy.special import entr

from clcluster.mixture.em import EM
from clcluster.mixture.m_step import EMPTY_COUNT
from clcluster.mixture.model import Floats, Model, outer, per_component
from clcluster.mixture.rounding import RoundingCells

MIN_ROWS = 0.5
"""A component that holds less responsibility than this many rows can be dropped."""


def reduce_order(em: EM, model: Model, min_components: int, cells: RoundingCells) -> Model:
    """Drop the components that hold under half a row; if there are none, merge the closest pair."""
    sizes = np.maximum(model.weights * em.shards.table.total_weight, EMPTY_COUNT)
    n_kept = max(int(np.count_nonzero(sizes >= MIN_ROWS)), min_components)
    kept = np.sort(np.argsort(-sizes, kind="stable")[:n_kept])
    covariances = np.broadcast_to(model.covariances, (len(sizes), *model.factors.shape[1:]))
    sizes, means, covariances = sizes[kept], model.means[kept], covariances[kept]

    if n_kept < len(model.weights):
        return _model(em, sizes, means, covariances)

    def merged(first: int, second: int) -> Model:
        arrays = [values.copy() for values in (sizes, means, covariances)]
        unions = merge(sizes, means, covariances, first, slice(second, second + 1))
        for values, union in zip(arrays, unions, strict=True):
            values[first] = union[0]
        return _model(em, *(np.delete(values, second, axis=0) for values in arrays))

    costs = merging_costs(sizes, means, covariances)
    if not cells.matter_to(model):
        return merged(*_cheapest_pair(costs))
    # The parts of one group that sit on neighbouring values look far apart, so a rare group would be merged before
    # them. Crediting a merge with the entropy of the labels that it saves finds such parts, and the cells decide.
    unions = sizes[:, None] + sizes
    entropies = unions * (entr(sizes[:, None] / unions) + entr(sizes / unions))
    first, second = _cheapest_pair(costs), _cheapest_pair(costs - 2 * entropies)
    return merged(*first) if first == second else max(merged(*first), merged(*second), key=cells.score)


def _model(em: EM, sizes: Floats, means: Floats, covariances: Floats) -> Model:
    factors, _ = em.floor.factors(em.form.pool(covariances, sizes), means, sizes)
    return Model(sizes / sizes.sum(), means, factors)


def _cheapest_pair(costs: Floats) -> tuple[int, int]:
    return divmod(int(costs.argmin()), len(costs))


def merging_costs(sizes: Floats, means: Floats, covariances: Floats) -> Floats:
    """Above the diagonal, each pair's n ln|R| - n1 ln|R1| - n2 ln|R2|, where n and R are those of their union."""
    own = sizes * _log_determinants(covariances)
    costs = np.full((len(sizes), len(sizes)), np.inf)
    for first in range(len(sizes) - 1):
        later = slice(first + 1, None)
        size, _, covariance = merge(sizes, means, covariances, first, later)
        costs[first, later] = size * _log_determinants(covariance) - own[first] - own[later]
    return costs


def merge(
    sizes: Floats, means: Floats, covariances: Floats, first: int, others: slice
) -> tuple[Floats, Floats, Floats]:
    """The size, mean and covariance of component `first` joined with each of `others` in turn."""
    size = sizes[first] + sizes[others]
    gap, fraction = means[others] - means[first], sizes[others] / size
    p = per_component(fraction, covariances)
    between = p * (1 - p) * outer(gap, covariances.ndim == 3)
    covariance = (1 - p) * covariances[first] + p * covariances[others] + between
    return size, means[first] + fraction[:, None] * gap, covariance


def _log_determinants(covariances: Floats) -> Floats:
    values: Floats = np.linalg.slogdet(covariances)[1] if covariances.ndim == 3 else np.log(covariances).sum(axis=1)
    return values
