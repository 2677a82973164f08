"""The default bandwidth: the mean distance from a row to its k-th nearest."""

import math
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import Interval, StrOptions, validate_parameter_constraints

from clcluster.core.choices import Precision
from clcluster.core.memory import require_memory
from clcluster.core.types import Floats
from clcluster.estimator.tables import prepared_rows
from clcluster.meanshift.density import check_weighted, with_frame
from clcluster.meanshift.workspace import Workspace, check_capacity
from clcluster.runtime import DeviceSelector, Session, open_sessions
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.shards import PRECISIONS, CheckedTable, Survey
from clcluster.shards.blocks import take_rows
from clcluster.shards.magnitudes import check_spread
from clcluster.shards.shard import Shard

QUANTILE = 0.3
_MAX_SAMPLE = 30_000  # rows, by default: the time grows with their square

_CONSTRAINTS = {
    "quantile": [Interval(Real, 0, 1, closed="both")],
    "n_samples": [Interval(Integral, 1, None, closed="left"), None],
    "random_state": ["random_state"],
    "n_jobs": [Integral, None],
    "precision": [StrOptions(PRECISIONS)],
}


def estimate_bandwidth(
    X: Any,
    *,
    quantile: float = QUANTILE,
    n_samples: int | None = None,
    random_state: int | np.random.RandomState | None = 0,
    n_jobs: int | None = None,
    sample_weight: ArrayLike | None = None,
    device: DeviceSelector = None,
    precision: Precision = "auto",
) -> np.float64:
    """Estimate a bandwidth for mean shift, as `sklearn.cluster.estimate_bandwidth` does.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
        The rows.
    quantile : float, default=0.3
        The share of the rows that count as neighbours: k = max(1, floor(n_rows x quantile)).
    n_samples : int, default=None
        Use a random sample of this many rows, the same one that scikit-learn draws. By default, all rows up to
        30,000, and otherwise a sample of 30,000. The time grows with its square.
    random_state : int, RandomState or None, default=0
        Seeds the sample.
    n_jobs : int, default=None
        Accepted and unused.
    sample_weight : array-like of shape (n_rows,), default=None
        A row of weight 2 counts as two rows. Unless all weights are whole numbers, k is not rounded.
    device : str, Device, list or None, default=None
        See `clcluster.context`. Of several devices, the first is used.
    precision : {"auto", "single", "double"}, default="auto"
        As for `MeanShift`.

    Returns
    -------
    float
        The mean distance from a row to its k-th nearest. A row counts as its own nearest.
    """
    validate_parameter_constraints(_CONSTRAINTS, locals(), "estimate_bandwidth")
    table = check_weighted(None, prepared_rows(X, device), sample_weight)
    with open_sessions(device, table.queue) as (session, *_):
        table, dtype = with_frame(table, precision, Survey(), [session])
        work = Workspace(session, dtype, table.n_features)
        n_sampled = min(table.n_usable, int(n_samples or _MAX_SAMPLE))
        check_capacity(session, n_sampled, table.n_features, work.dtype)
        if table.n_rows > n_sampled or n_samples:
            for _ in Shard.streaming(session, table, work.dtype).blocks():
                pass  # loading refuses NaN in any row, and names the right one
        return estimate(work, table, quantile, n_samples, random_state)


def estimate(
    work: Workspace,
    table: CheckedTable,
    quantile: float = QUANTILE,
    n_samples: int | None = None,
    random_state: Any = 0,
) -> np.float64:
    sample = _sample(work.session, table, n_samples, random_state)
    check_spread("X", sample, partial(take_rows, work.session, sample), work.dtype)
    counts, rank = _counts(sample, quantile)
    distances = np.sqrt(_kth_squared_distances(work, sample, counts, rank), dtype=np.float64)
    return np.float64(np.average(distances, weights=sample.weights))


def _sample(session: Session, table: CheckedTable, size: int | None, random_state: Any) -> CheckedTable:
    """Rows of non-zero weight: all, or as many as asked for. They are drawn as in scikit-learn, by shuffling all."""
    n_usable = table.n_usable
    if size is not None or n_usable > _MAX_SAMPLE:
        require_memory(8 * n_usable, f"The numbers of {n_usable:,} rows to draw from", "Pass a sample as X.")
        rows = table.usable_rows(check_random_state(random_state).permutation(n_usable)[: size or _MAX_SAMPLE])
    elif n_usable < table.n_rows:
        rows = table.usable_rows(np.arange(n_usable))
    else:
        return table
    weights = None if table.weights is None else table.weights[rows]
    return replace(table, values=take_rows(session, table, rows), weights=weights)


def _counts(table: CheckedTable, quantile: float) -> tuple[NDArray[np.uint32], int]:
    """The weights and k, in units so small that their total just fits in 31 bits."""
    weights = np.ones(table.n_rows) if table.weights is None else table.weights
    total, one_row = float(weights.sum()), 1 / table.mean_weight
    rank = total * quantile
    if total / one_row < 2**31 and not (weights % one_row).any():
        rank = max(1, int(rank / one_row)) * one_row
    units = math.ldexp(1, 31 - math.frexp(total)[1])
    counts = np.ceil(weights * units).astype(np.uint32)
    return counts, min(max(1, math.ceil(rank * units)), int(counts.sum()))


def _kth_squared_distances(work: Workspace, table: CheckedTable, counts: NDArray[np.uint32], rank: int) -> Floats:
    """The distances of a few rows at a time are written out, and each one's k-th is selected."""
    session, n, shape = work.session, table.n_rows, work.leaf_shape
    leaf, pitch = shape["leaf"], round_up(n, work.tile)
    rows = work.load("seeds", table).values
    points = work.gather("points", rows, work.iota("active 0", n), leaf)
    row_counts, found = session.write("parents", counts), work.reals("keys", n)
    work_per_row = pitch * (2 * work.n_features + 32)
    fitting = work.profile.scratch_bytes // (pitch * work.dtype.itemsize)
    limit = min(fitting, work.profile.work_per_launch(work.dtype) // work_per_row)
    step = min(max(1, limit // leaf), ceil_div(n, leaf)) * leaf
    squared = work.reals("sums", step * pitch)
    for first in range(0, n, step):
        size = min(step, n - first)
        arguments = (rows, pitch, work.n_features, points, first // leaf, squared)
        work.run("distances", pitch // shape["lanes"], *arguments, n_partitions=ceil_div(size, leaf), **shape)
        work.run_groups("radix_select", size, squared, pitch, row_counts, n, rank, first, found)
        session.throttle()
    return session.read(found, n, work.dtype)
