"""Check rows and weights as mean shift needs them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from clcluster.runtime.arrays import on_host
from clcluster.shards import Table, check_table


def check_weighted(estimator: Any, X: Any, sample_weight: Any) -> Table:
    """Weights are scaled by a power of two, so that whole ones add up exactly and ties between modes stay ties."""
    table = check_table(estimator, X, sample_weight, fitted=False)
    if table.weights is None:
        return table
    given = on_host(sample_weight)
    scale = math.ldexp(0.5, math.frexp(table.mean_weight)[1])
    return replace(table, weights=np.full(table.n_rows, np.asarray(given, np.float64)) / scale, mean_weight=scale)
