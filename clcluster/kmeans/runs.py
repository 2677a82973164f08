"""The runs of one fit: where each starts, what it reports, and which is kept."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from clcluster.core.progress import Report
from clcluster.core.types import Doubles, Floats
from clcluster.estimator.base import generator
from clcluster.nearest import Centres, Lloyd, kmeans_plus_plus, passes
from clcluster.shards import Shards
from clcluster.shards.magnitudes import check_magnitude
from clcluster.shards.table import check_numbers

_SAME_INERTIA = 8  # rounding steps: a later run that gains less has found the same clusters in another order


@dataclass(frozen=True)
class KMeansRun:
    centres: Doubles
    searched: Centres
    weights: Doubles
    inertia: float
    n_iter: int
    labels: NDArray[np.int64] | None
    """None for rows on a cluster, where their labels stay too."""


def starts(shards: Shards, X: Any, init: Any, n_clusters: int, random_state: Any, report: Report) -> Iterator[Floats]:
    """The first centres of one run after another, in the kernels' coordinates."""
    table, rng = shards.table, generator(random_state)
    state = check_random_state(random_state) if callable(init) else None
    while True:
        if callable(init):
            rows = table.values if isinstance(table.values, np.ndarray) else X
            yield _given(shards, init(rows, n_clusters, random_state=state), n_clusters)
        elif not isinstance(init, str):
            yield _given(shards, init, n_clusters)
        elif init == "random":
            drawn = rng.choice(table.n_rows, min(n_clusters, table.n_usable), replace=False, p=table.probabilities())
            yield shards.take(np.resize(drawn, n_clusters))
        else:
            yield kmeans_plus_plus(shards, n_clusters, rng, report)


def _given(shards: Shards, given: Any, n_clusters: int) -> Floats:
    given = given.toarray() if hasattr(given, "toarray") else given
    centres = check_numbers(given, "init", dtype=(np.float64, np.float32, np.int64))
    mismatch = f"The shape of the initial centers {centres.shape} does not match the number of"
    if len(centres) != n_clusters:
        raise ValueError(f"{mismatch} clusters {n_clusters}.")
    if centres.shape[1] != shards.table.n_features:
        raise ValueError(f"{mismatch} features of the data {shards.table.n_features}.")
    check_magnitude("init", centres := shards.table.shift(centres), shards.dtype)
    return centres


def run_from(shards: Shards, start: Floats, max_iter: int, tolerance: float, report: Report, logs: bool) -> KMeansRun:
    """With `logs`, print scikit-learn's lines. Their inertia takes one more pass in each iteration."""
    if logs:
        print("Initialization complete")
    before_each: Callable[[Lloyd], None] = partial(_log, shards) if logs else partial(_show, report, max_iter)
    lloyd = Lloyd(shards, start).run(max_iter, tolerance, before_each)
    report("Iterating", lloyd.n_iter, lloyd.n_iter)
    if logs and (lloyd.labels_settled or lloyd.shift <= tolerance):
        shift = f"center shift {lloyd.shift} within tolerance {tolerance}"
        print(f"Converged at iteration {lloyd.n_iter - 1}: {'strict convergence' if lloyd.labels_settled else shift}.")
    labels, searched = None if shards.table.on_dask else np.empty(shards.table.n_rows, np.int64), lloyd.searched()
    return KMeansRun(lloyd.centres, searched, lloyd.weights, inertia(shards, searched, labels), lloyd.n_iter, labels)


def best_run(runs: Iterator[KMeansRun], dtype: np.dtype[np.floating]) -> KMeansRun:
    best = next(runs)
    for run in runs:
        if run.inertia < best.inertia * (1 - _SAME_INERTIA * float(np.finfo(dtype).eps)):
            best = run
    return best


def inertia(shards: Shards, centres: Centres, labels_out: NDArray[np.int64] | None = None) -> float:
    return shards.sum(passes.sum_inertia, centres, labels_out) * shards.table.mean_weight


def _show(report: Report, max_iter: int, lloyd: Lloyd) -> None:
    report("Iterating", lloyd.n_iter, max_iter)


def _log(shards: Shards, lloyd: Lloyd) -> None:
    print(f"Iteration {lloyd.n_iter}, inertia {inertia(shards, lloyd.searched())}.")
