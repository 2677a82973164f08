"""scikit-learn's functions for mean shift."""

from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_scalar

from clcluster.core.choices import Precision
from clcluster.core.types import Floats
from clcluster.estimator.tables import prepared_rows
from clcluster.meanshift.density import Density, check_weighted, with_frame
from clcluster.meanshift.estimator import MeanShift
from clcluster.runtime import DeviceSelector, open_sessions
from clcluster.shards import Survey
from clcluster.shards.blocks import take_rows
from clcluster.shards.framing import result_dtype


def mean_shift(X: Any, **settings: Any) -> tuple[Floats, NDArray[np.int64]]:
    """The `cluster_centers_` and `labels_` of `MeanShift(**settings).fit(X)`."""
    model = MeanShift(**settings).fit(X)
    return model.cluster_centers_, model.labels_


def get_bin_seeds(
    X: Any, bin_size: float, min_bin_freq: int = 1, *, device: DeviceSelector = None, precision: Precision = "auto"
) -> Floats:
    """Seeds for mean shift: the points of a grid that rows are nearest to, in order of appearance.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
        The rows. They are the seeds themselves if `bin_size` is 0 or, with a warning, if no two share a point.
    bin_size : float
        The spacing of the grid, which passes through 0.
    min_bin_freq : int, default=1
        Keep only the points that so many rows are nearest to.
    device, precision
        As for `MeanShift`.
    """
    check_scalar(bin_size, "bin_size", Real, min_val=0, max_val=np.inf, include_boundaries="left")
    check_scalar(min_bin_freq, "min_bin_freq", Integral, min_val=1)
    table = check_weighted(None, prepared_rows(X, device), None)
    with open_sessions(device, table.queue) as (session, *_):
        table, dtype = with_frame(table, precision, Survey(), [session])
        seeds = Density([session], table, dtype).bin_seeds(bin_size, min_bin_freq, allow_empty=True)
        if seeds is None and isinstance(X, np.ndarray):
            return X
        points = take_rows(session, table, np.arange(table.n_rows)) if seeds is None else table.unshift(seeds.values)
    return points.astype(result_dtype(table.values.dtype, single=dtype == np.float32))
