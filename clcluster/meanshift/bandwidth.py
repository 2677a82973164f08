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

from clcluster.core.memory import require_memory
from clcluster.core.types import Precision
from clcluster.estimator.tables import prepared_rows
from clcluster.meanshift.balls import leaf_shape
from clcluster.meanshift.tables import check_weighted, framed
from clcluster.meanshift.workspace import Workspace, check_room
from clcluster.runtime import DeviceSelector, open_sessions
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.shards import PRECISIONS, CheckedTable, Survey
from clcluster.shards.blocks import take_rows
from clcluster.shards.magnitudes import check_spread
from clcluster.shards.shard import Shard

MOST_ROWS = 30_000
"""The size of the sample that stands for a larger table."""
QUANTILE = 0.3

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
    """The mean, over rows, of the distance to the k-th nearest row, where k = max(1, floor(rows x quantile)).

    A row counts as its own nearest. This takes the place of `sklearn.cluster.estimate_bandwidth`.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
    quantile : float, default=0.3
    n_samples : int, default=None
        Use a random sample of this many rows, the same one that scikit-learn draws. By default, all rows up to
        30,000, and otherwise a sample of 30,000. The time grows with its square.
    random_state : int, RandomState or None, default=0
    n_jobs : int, default=None
        Accepted and unused.
    sample_weight : array-like of shape (n_rows,), default=None
        A row of weight 2 counts as two rows. Unless all weights are whole numbers, k is not rounded.
    device, precision
        As for `MeanShift`. Of several devices, the first is used.
    """
    validate_parameter_constraints(_CONSTRAINTS, locals(), "estimate_bandwidth")
    table = check_weighted(None, prepared_rows(X), sample_weight)
    with open_sessions(device, table.queue) as (session, *_):
        table, dtype = framed(table, precision, Survey(), [session])
        work = Workspace(session, dtype, table.n_features)
        check_room(session, min(table.n_usable, int(n_samples or MOST_ROWS)), table.n_features, work.dtype)
        if table.n_rows > min(table.n_usable, n_samples or MOST_ROWS) or n_samples:
            for _ in Shard.streaming(session, table, work.dtype).blocks():
                pass  # loading refuses NaN in any row, and names the right one
        return estimate(work, table, quantile, n_samples, random_state)


def estimate(
    work: Workspace,
    table: CheckedTable,
    quantile: float = QUANTILE,
    n_samples: int | None = None,
    random_state: int | np.random.RandomState | None = 0,
) -> np.float64:
    sample = _sample(work, table, n_samples, random_state)
    check_spread("X", sample, partial(take_rows, work.session, sample), work.dtype)
    counts, wanted = _counts(sample, quantile)
    distances = np.sqrt(_nth_squared_distances(work, sample, counts, wanted), dtype=np.float64)
    return np.float64(np.average(distances, weights=sample.weights))


def _sample(work: Workspace, table: CheckedTable, size: int | None, random_state: Any) -> CheckedTable:
    """Rows of non-zero weight: all, or as many as asked for."""
    n_usable = table.n_usable
    if size is not None or n_usable > MOST_ROWS:
        rows = table.usable_rows(_draw(n_usable, size or MOST_ROWS, random_state))
    elif n_usable < table.n_rows:
        rows = table.usable_rows(np.arange(n_usable))
    else:
        return table
    weights = None if table.weights is None else table.weights[rows]
    return replace(table, values=take_rows(work.session, table, rows), weights=weights)


def _draw(n: int, size: int, random_state: Any) -> NDArray[np.integer]:
    """Draws as scikit-learn does, by shuffling all."""
    require_memory(8 * n, f"The numbers of {n:,} rows to draw from", "Pass a sample as X.")
    drawn: NDArray[np.integer] = check_random_state(random_state).permutation(n)[:size]
    return drawn


def _counts(table: CheckedTable, quantile: float) -> tuple[NDArray[np.uint32], int]:
    """The weights and k, in units so small that their total just fits in 31 bits."""
    weights = np.ones(table.n_rows) if table.weights is None else table.weights
    total, one_row = float(weights.sum()), 1 / table.mean_weight
    wanted = total * quantile
    if total / one_row < 2**31 and not (weights % one_row).any():
        wanted = max(1, int(wanted / one_row)) * one_row
    units = math.ldexp(1, 31 - math.frexp(total)[1])
    counts = np.ceil(weights * units).astype(np.uint32)
    return counts, min(max(1, math.ceil(wanted * units)), int(counts.sum()))


def _nth_squared_distances(
    work: Workspace, table: CheckedTable, counts: NDArray[np.uint32], wanted: int
) -> NDArray[np.floating]:
    """The distances of a few rows at a time are written out, and each one's k-th is selected."""
    session, n, shape = work.session, table.n_rows, leaf_shape(work)
    leaf, pitch = shape["leaf"], round_up(n, work.tile)
    rows = work.load("seeds", table).values
    points = work.take("points", rows, work.all_rows("active 0", n), leaf)
    row_counts, found = session.write("leaders", counts), work.reals("keys", n)
    work_per_row = pitch * (2 * work.n_features + 32)
    most = min(
        work.profile.scratch_bytes // (pitch * work.dtype.itemsize), work.profile.work_per_launch // work_per_row
    )
    step = min(max(1, most // leaf), ceil_div(n, leaf)) * leaf
    squared = work.reals("sums", step * pitch)
    for first in range(0, n, step):
        size = min(step, n - first)
        arguments = (rows, pitch, work.n_features, points, first // leaf, squared)
        work.run("distances", pitch // shape["lanes"], *arguments, n_parts=ceil_div(size, leaf), **shape)
        work.run_groups("select_nth", size, squared, pitch, row_counts, n, wanted, first, found)
        session.throttle()
    return session.read(found, n, work.dtype)
