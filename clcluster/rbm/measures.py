"""Functions of any layer's values: the data, its features or its reconstruction."""

from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from clcluster.core.choices import Precision
from clcluster.core.columns import list_columns
from clcluster.core.errors import check_choice
from clcluster.core.types import Floats
from clcluster.estimator.fitted import row_values
from clcluster.estimator.tables import prepared_rows
from clcluster.rbm import inference
from clcluster.rbm.visible import outside_unit_interval
from clcluster.runtime import DeviceSelector
from clcluster.shards import check_table, open_shards
from clcluster.shards.moments import column_moments

Formula = Literal["binary", "p_log_p"]


def layer_entropy(
    X: Any, formula: Formula = "binary", *, device: DeviceSelector = None, precision: Precision = "auto"
) -> NDArray[np.float64]:
    """The entropy of each column, in nats, from its mean p.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_rows, n_units)
        Each column's mean must lie from 0 to 1.
    formula : {"binary", "p_log_p"}, default="binary"
        -p ln p - (1 - p) ln(1 - p); or p ln p alone, which is negative.
    device : str, Device, list or None, default=None
        See `clcluster.context`.
    precision : {"auto", "single", "double"}, default="auto"
        "auto" computes float64 input in double precision if the device has it, and anything else in single.
    """
    check_choice("formula", formula, get_args(Formula))
    table = check_table(None, prepared_rows(X, device), fitted=False)
    with open_shards(table, device, precision) as shards:
        means, _ = column_moments(shards)
    if outside := outside_unit_interval(means):
        raise ValueError(f"The mean of {list_columns(outside, table.columns)} is no probability: it is not in [0, 1].")
    p = means.clip(0, 1)
    return np.asarray(entr(p) + entr(1 - p) if formula == "binary" else -entr(p))


def normalize_columns(X: Any, *, device: DeviceSelector = None, precision: Precision = "auto") -> Floats:
    """X with each column divided by its sum. A column whose sum is 0, or is lost in rounding, stays as it is.

    The arguments are as for `layer_entropy`, but X may hold any finite values.
    """
    table = check_table(None, prepared_rows(X, device), fitted=False)
    with open_shards(table, device, precision) as shards:
        means, variances = column_moments(shards)
        divided = np.abs(means) > 4 * np.finfo(shards.dtype).eps * np.sqrt(variances)
        factors = 1 / np.where(divided, means * table.n_rows, 1)
        return row_values(shards, inference.fill_scaled, factors, width=table.n_features)
