"""Find the step to which each column was rounded, so that a search does not take single values for clusters.

A component that sits on one value of a rounded or counted column has a huge density there, and every criterion
would buy one for each value. So a search holds every component about as wide as the steps: see `Floor.rounding`.
"""

import numpy as np

from clcluster.mixture.model import Floats
from clcluster.shards import Shards

LEAST_VARIANCE = 1 / 2
"""In squared steps. A Gaussian's densities at all multiples of the step then add up to 1.0001 / step at most, so
there is no likelihood to gain from sitting on them. With 1 / 12, the variance of rounding, they reach 1.39 / step."""

_MOST_ROWS, _FEWEST_ROWS, _MOST_VALUES = 4096, 256, 1 << 20  # of the sample
_LEAST_REPEATED = 0.1  # the share of rows whose value occurs again, below which a column is as good as continuous
_WHOLE = 0.01  # a gap this near a whole number of steps is one, and the rest is the precision's rounding
_FEW_VALUES = 8  # more than these show their spacing even if it is uneven, as in the logarithms of counts
_NOISE = 1e-12  # of a column's typical size: values this close differ only by arithmetic, as 0.1 + 0.2 and 0.3 do


def column_steps(shards: Shards) -> Floats:
    """Judged from a sample of rows. A continuous or constant column has the step 0."""
    table = shards.table
    rows = table.scattered_rows(max(_FEWEST_ROWS, min(_MOST_ROWS, _MOST_VALUES // table.n_features)))
    counts = np.ones(len(rows)) if table.weights is None else table.weights[rows] * table.mean_weight
    sample, epsilon = shards.take(rows), float(np.finfo(shards.dtype).eps)
    return np.array([_step(column, counts, epsilon) for column in sample.T])


def _step(column: Floats, counts: Floats, epsilon: float) -> float:
    """The lower quartile of the gaps between neighbouring values, where a gap counts as often as its rarer end occurs.

    So neither a sentinel far from the rest nor a few imputed values between the steps decide it.
    """
    order = np.argsort(column)
    values, counts = column[order], counts[order]
    noise = np.maximum(epsilon / 2 * np.abs(values), _NOISE * np.median(np.abs(values)))
    firsts = np.flatnonzero(np.diff(values, prepend=-np.inf) > noise)
    values, counts = values[firsts], np.add.reduceat(counts, firsts)
    if len(values) == 1 or counts[counts >= 2].sum() < _LEAST_REPEATED * counts.sum():
        return 0.0
    gaps = np.diff(values)
    step = float(np.quantile(gaps, 0.25, weights=np.minimum(counts[:-1], counts[1:]), method="inverted_cdf"))
    n_whole = np.count_nonzero(np.abs(gaps / step - np.maximum(1, np.rint(gaps / step))) < _WHOLE)
    if n_whole >= max(2, len(gaps) / 2) or len(values) > _FEW_VALUES:
        return step
    # A few values on no grid, such as 0 and 100 or 0, 7 and 30, are likelier tight groups than steps.
    return min(float(gaps.min()), 1.0)
