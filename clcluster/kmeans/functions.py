"""scikit-learn's functions for k-means."""

from numbers import Integral
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar

from clcluster.core.choices import Precision
from clcluster.core.columns import FileTable
from clcluster.core.types import Floats
from clcluster.estimator.base import generator
from clcluster.estimator.tables import prepare_table
from clcluster.kmeans.estimator import KMeans
from clcluster.nearest.seeds import seed_rows
from clcluster.runtime import DeviceSelector
from clcluster.shards import Survey, check_table, open_shards
from clcluster.shards.moments import column_moments
from clcluster.shards.shards import LocalShards


def k_means(
    X: Any, n_clusters: int, *, sample_weight: ArrayLike | None = None, return_n_iter: bool = False, **settings: Any
) -> tuple[Any, ...]:
    """Fits `KMeans(n_clusters, **settings)`. Returns its centres, labels, inertia and, if asked for, `n_iter_`."""
    model = KMeans(n_clusters, **settings).fit(X, sample_weight=sample_weight)
    results = model.cluster_centers_, model.labels_, model.inertia_
    return (*results, model.n_iter_) if return_n_iter else results


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: ArrayLike | None = None,
    x_squared_norms: ArrayLike | None = None,
    random_state: int | np.random.RandomState | None = None,
    n_local_trials: int | None = None,
    device: DeviceSelector = None,
    precision: Precision = "auto",
) -> tuple[Floats, NDArray[np.int64]]:
    """The rows that `KMeans` starts from, and their indices in X.

    Parameters
    ----------
    X : array-like of shape (n_rows, n_features)
        The rows. If they exceed a device's memory, the choice is among a random sample.
    n_clusters : int
        How many to choose.
    sample_weight : array-like of shape (n_rows,), default=None
        A row of weight 2 counts as two rows.
    x_squared_norms : array-like of shape (n_rows,), default=None
        Accepted and unused.
    n_local_trials : int, default=None
        Each is the best of so many draws: by default, 2 + ln(n_clusters).
    random_state, device, precision
        As for `KMeans`.
    """
    n_clusters = int(check_scalar(n_clusters, "n_clusters", Integral, min_val=1))
    n_trials = (
        None if n_local_trials is None else int(check_scalar(n_local_trials, "n_local_trials", Integral, min_val=1))
    )
    kept = None
    if isinstance(X, FileTable):
        prepared, _ = prepare_table(X, device=device)
        X, kept = prepared.named, None if prepared.dropped is None else np.flatnonzero(~prepared.dropped)
    weights = sample_weight if kept is None or sample_weight is None else np.asarray(sample_weight)[kept]
    table, rng = check_table(None, X, weights, fitted=False), generator(random_state)
    if table.n_rows < n_clusters:
        raise ValueError(f"n_samples={table.n_rows} should be >= n_clusters={n_clusters}.")
    if x_squared_norms is not None and (n_norms := np.size(x_squared_norms)) != table.n_rows:
        raise ValueError(
            f"The length of x_squared_norms {n_norms} should be equal to the length of n_samples {table.n_rows}."
        )
    with open_shards(table, device, precision, frame=Survey()) as shards:
        shards.check_resolved()
        resident = cast(LocalShards, shards.in_one_block(rng))
        if resident is not shards:
            column_moments(shards)  # a pass over all rows, so that a bad one is refused even if it is not sampled
        indices = seed_rows(resident, n_clusters, rng, n_trials=n_trials).astype(np.int64)
        centres = resident.take_raw(indices).astype(shards.result_dtype)
    for places in resident.sampled, kept:
        indices = indices if places is None else places[indices].astype(np.int64)
    return centres, indices
