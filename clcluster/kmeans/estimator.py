"""The KMeans estimator."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from clcluster.core.choices import KMeansInit, Precision
from clcluster.core.errors import warn
from clcluster.core.memory import require_memory
from clcluster.core.progress import progress_bar
from clcluster.estimator import metaclusters
from clcluster.estimator.base import DeviceEstimator, all_or_nothing
from clcluster.estimator.fitted import check_features, row_labels, row_values
from clcluster.estimator.tables import fits_table, group_rows, takes_table
from clcluster.kmeans import runs
from clcluster.nearest import Centres, passes
from clcluster.runtime import DeviceSelector
from clcluster.shards import (
    CheckedTable,
    Shards,
    Survey,
    centres_of,
    check_table,
    frame_of,
    open_shards,
    record_features,
    record_frame,
)
from clcluster.shards.dask.lazy import lazy_on_dask
from clcluster.shards.magnitudes import check_centres, check_magnitude
from clcluster.shards.moments import column_moments
from clcluster.shards.shard import RequiredBuffer

_MAX_VALUES = 1 << 29  # kernels number the centres' sums in 32 bits
_RANDOM_RUNS = 10


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, DeviceEstimator):  # type: ignore[misc]
    """k-means by Lloyd's algorithm, on an OpenCL device. It takes the place of scikit-learn's `KMeans`.

    Each row goes to its nearest centre, the first if there is a tie, and each centre then moves to the mean of its
    rows. A centre without rows takes the row that lies farthest from its own.

    X may be an array, a sparse matrix, a DataFrame, a `Table`, or a pyopencl or Dask array, of shape
    (n_samples, n_features). A row whose `sample_weight` is 2 counts as two rows.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of centres.
    init : {"k-means++", "random"}, array-like or callable, default="k-means++"
        The first centres: rows that greedy k-means++ chooses, random rows, an array of n_clusters x n_features, or
        what `init(X, n_clusters, random_state=)` returns.
    n_init : int or "auto", default="auto"
        The number of runs, of which the one with the least inertia is kept. "auto" is 10 for "random" or a callable,
        and otherwise 1.
    max_iter : int, default=300
        The most iterations of a run.
    tol : float, default=1e-4
        A run ends when the centres' squared moves add up to at most this many times the columns' mean variance, or
        when no label changes.
    verbose : int, default=0
        If true, show a progress bar on standard error. If that is no terminal, print scikit-learn's lines instead.
    random_state : int, RandomState or None, default=None
        Seeds the choice of the first centres. They are not those that scikit-learn draws from the same seed.
    copy_x : bool, default=True
        Has no effect: X is never changed.
    algorithm : {"lloyd", "elkan"}, default="lloyd"
        Has no effect: both give the same clusters, and Lloyd's suits these devices.
    device : str, Device, list or None, default=None
        Where to compute, such as "gpu" or "cpu". See `clcluster.context`.
    precision : {"auto", "single", "double"}, default="auto"
        "auto" is double for a float64 array on a device with fast doubles, and otherwise single unless the values need
        double.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres.
    labels_ : ndarray of shape (n_samples,)
        Each row's nearest centre. After a fit on a Dask cluster, it is a lazy Dask array, which is neither saved nor
        pickled.
    inertia_ : float
        The weighted sum of the squared distances from the rows to their centres.
    n_iter_ : int
        The iterations of the run that was kept.
    n_features_in_ : int
        The number of columns in the fit.
    feature_names_in_ : ndarray of str
        Their names, if X had any.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **DeviceEstimator._parameter_constraints,
        "n_clusters": [Interval(Integral, 1, None, closed="left")],
        "init": [StrOptions(set(get_args(KMeansInit))), callable, "array-like"],
        "n_init": [StrOptions({"auto"}), Interval(Integral, 1, None, closed="left")],
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "tol": [Interval(Real, 0, None, closed="left")],
        "copy_x": ["boolean"],
        "algorithm": [StrOptions({"lloyd", "elkan"})],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: KMeansInit | ArrayLike | Callable[..., ArrayLike] = "k-means++",
        n_init: int | Literal["auto"] = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: int | np.random.RandomState | None = None,
        copy_x: bool = True,
        algorithm: Literal["lloyd", "elkan"] = "lloyd",
        device: DeviceSelector = None,
        precision: Precision = "auto",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.device = device
        self.precision = precision

    @all_or_nothing
    @fits_table
    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the centres of the rows of X, and return the estimator. `y` is ignored."""
        self._validate_params()
        table = check_table(self, X, sample_weight, fitted=False, allow_dask=True)
        n_clusters, n_init = int(self.n_clusters), self._count_runs()
        shows_bar = bool(self.verbose) and sys.stderr.isatty()
        if self.algorithm == "elkan" and n_clusters == 1:
            warn("algorithm='elkan' doesn't make sense for a single cluster.", RuntimeWarning)
        with (
            open_shards(
                table, self.device, self.precision, required=_needs(table, n_clusters), frame=Survey()
            ) as shards,
            progress_bar(shows_bar) as report,
        ):
            shards.check_resolved()
            tolerance = self.tol and float(self.tol * column_moments(shards, weighted=False)[1].mean())
            starts = islice(runs.starts(shards, X, self.init, n_clusters, self.random_state, report), n_init)
            rules = (int(self.max_iter), tolerance, report, bool(self.verbose) and not shows_bar)
            best = runs.best_run((runs.run_from(shards, start, *rules) for start in starts), shards.dtype)
            if not best.weights.all():
                _warn_of_unused_centres(shards.sum(passes.count_labels, best.searched))

        record_features(self, X, table)
        record_frame(self, shards.table, best.centres)
        self.cluster_centers_ = shards.table.unshift(best.centres).astype(shards.result_dtype)
        self.inertia_, self.n_iter_, self._n_init = best.inertia, best.n_iter, n_init
        self._cluster_sizes = metaclusters.sizes_in_rows(best.weights, table)
        self.labels_: NDArray[np.int64] = self.predict(X) if best.labels is None else best.labels
        return self

    def fit_predict(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> NDArray[np.int64]:
        """`fit`, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    @all_or_nothing
    def fit_transform(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> NDArray[np.floating]:
        """`fit`, and then `transform`."""
        return self.fit(X, sample_weight=sample_weight).transform(X)

    @takes_table("labels")
    @lazy_on_dask(labels=True)
    def predict(self, X: Any) -> NDArray[np.int64]:
        """Each row's nearest centre.

        For a `Table`, a model that was fitted with metaclusters gives those, as `clcluster predict` does.
        """
        with self._open(X, check=check_centres) as (shards, centres):
            return row_labels(shards, passes.fill_labels, centres)

    @takes_table("rows")
    @lazy_on_dask(width=lambda kmeans: kmeans._n_features_out)
    def transform(self, X: Any) -> NDArray[np.floating]:
        """The distance from each row to each centre, of shape (n_samples, n_clusters)."""
        with self._open(X) as (shards, centres):
            return row_values(shards, passes.fill_distances, centres, width=centres.n_centres)

    @takes_table("summary")
    def score(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The negative of the rows' inertia, so that higher is better."""
        with self._open(X, sample_weight) as (shards, centres):
            return -runs.inertia(shards, centres)

    def metacluster(self, n: int, labels: ArrayLike | None = None) -> NDArray[np.int64]:
        """Group the clusters by average linkage over the training rows, each standing at its centre.

        Parameters
        ----------
        n : int
            The number of groups.
        labels : array-like of int, optional
            Clusters, from `labels_` or `predict`.

        Returns
        -------
        groups : ndarray of int
            From 0 to n - 1, for each cluster; or, given `labels`, for each of those rows.
        """
        check_is_fitted(self)
        centres, sizes = np.asarray(self.cluster_centers_, np.float64), getattr(self, "_cluster_sizes", None)
        groups = metaclusters.of_centres(centres, n, sizes)
        return groups if labels is None else group_rows(self, labels, groups)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _count_runs(self) -> int:
        if not isinstance(self.init, str) and not callable(self.init):
            if self.n_init not in ("auto", 1):
                warn(
                    "Explicit initial center position passed: performing only one init in KMeans instead of "
                    f"n_init={self.n_init}.",
                    RuntimeWarning,
                )
            return 1
        if self.n_init == "auto":
            return 1 if self.init == "k-means++" else _RANDOM_RUNS
        return int(self.n_init)

    @contextmanager
    def _open(
        self, X: Any, sample_weight: ArrayLike | None = None, check: Callable[..., None] = check_magnitude
    ) -> Iterator[tuple[Shards, Centres]]:
        """Put X on the devices, beside centres that have passed the `check`."""
        check_is_fitted(self)
        self._validate_params()
        table = check_table(self, X, sample_weight, fitted=True, allow_dask=True)
        check_features(table, "cluster_centers_", self.cluster_centers_)
        with open_shards(table, self.device, self.precision, one_pass=True, frame=frame_of(self)) as shards:
            centres = centres_of(self, shards.table, np.asarray(self.cluster_centers_))
            check("cluster_centers_", centres, shards.dtype)
            yield shards, Centres.of(centres)


def _needs(table: CheckedTable, n_clusters: int) -> list[RequiredBuffer]:
    """The largest buffer of a fit. Refuses one that is too large on any device."""
    if table.n_rows < n_clusters:
        raise ValueError(f"n_samples={table.n_rows} should be >= n_clusters={n_clusters}.")
    if (n_values := n_clusters * table.n_features) > _MAX_VALUES:
        raise ValueError(f"Clusters x features comes to {n_values:,}, and the limit is {_MAX_VALUES:,}.")
    centres, remedy = f"{n_clusters:,} centres of {table.n_features:,} features", "Use fewer clusters."
    require_memory(24 * n_values, centres, remedy)
    if not table.on_dask:
        require_memory(8 * table.n_rows, f"The labels of {table.n_rows:,} rows", "Fit a sample, or use a Dask cluster.")
    return [RequiredBuffer(2 * (n_values + n_clusters), centres, remedy)]


def _warn_of_unused_centres(counts: NDArray[np.int64]) -> None:
    if not counts.all():
        warn(
            f"Number of distinct clusters ({np.count_nonzero(counts)}) found smaller than n_clusters ({len(counts)}). "
            "Possibly due to duplicate points in X.",
            ConvergenceWarning,
        )
