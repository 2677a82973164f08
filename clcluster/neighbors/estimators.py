"""NearestNeighbors and KNeighborsTransformer."""

from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from clcluster.core.choices import NeighborMetric, Precision
from clcluster.core.errors import check_choice
from clcluster.core.memory import new_result
from clcluster.core.progress import progress_bar
from clcluster.core.types import Floats
from clcluster.estimator.base import DeviceEstimator, all_or_nothing
from clcluster.estimator.fitted import check_features, with_dropped
from clcluster.estimator.tables import fits_table, takes_table
from clcluster.neighbors.fitted_rows import kept_copy, kept_table, open_rows
from clcluster.runtime import DeviceSelector
from clcluster.shards import check_table, frame_of, record_features, record_frame

Mode = Literal["distance", "connectivity"]

METRICS: dict[str, NeighborMetric] = {
    **{name: name for name in get_args(NeighborMetric)},
    "l2": "euclidean",
    "l1": "manhattan",
    "cityblock": "manhattan",
}
_BY_POWER: dict[float, NeighborMetric] = {1: "manhattan", 2: "euclidean"}


class NeighborsBase(DeviceEstimator):
    n_neighbors: int
    metric: str
    p: float
    metric_params: dict[str, Any] | None
    verbose: int

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **{name: rule for name, rule in DeviceEstimator._parameter_constraints.items() if name != "random_state"},
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
        "algorithm": [StrOptions({"auto", "ball_tree", "kd_tree", "brute"})],
        "leaf_size": [Interval(Integral, 1, None, closed="left")],
        "metric": [StrOptions({"minkowski", *METRICS})],
        "p": [Interval(Real, 0, None, closed="right"), None],
        "metric_params": [dict, None],
        "n_jobs": [Integral, None],
    }

    @all_or_nothing
    @fits_table
    def fit(self, X: Any, y: object = None) -> Self:
        """Check the rows of X and keep a copy of them, and return the estimator. `y` is ignored."""
        self._validate_params()
        metric, table = self._metric(), check_table(self, X, fitted=False)
        with open_rows(table, metric, self.device, self.precision) as rows:
            rows.check_resolved()
        record_features(self, X, table)
        record_frame(self, rows.table)
        self._fit_X, self.n_samples_fit_, self.effective_metric_ = kept_copy(table), table.n_rows, metric
        self.effective_metric_params_: dict[str, Any] = {}
        self._dropped_rows: NDArray[np.bool_] | None = None
        return self

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The nearest fitted rows to each row of X, nearest first. Of equally far rows, the lower index comes first.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features), optional
            By default the fitted rows, none of which is then its own neighbour.
        n_neighbors : int, optional
            By default the estimator's.
        return_distance : bool, default=True
            Whether to return the distances too.

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Only if `return_distance`.
        indices : ndarray of shape (n_queries, n_neighbors)
            The neighbours' places among the fitted rows.
        """
        check_is_fitted(self)
        self._validate_params()
        distances, indices = self._search(X, self.n_neighbors if n_neighbors is None else n_neighbors)
        if (dropped := self._dropped_rows) is not None:
            indices = np.append(np.flatnonzero(~dropped), -1)[indices]
            if X is None:
                distances, indices = with_dropped(distances, dropped), with_dropped(indices, dropped)
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(self, X: Any = None, n_neighbors: int | None = None, mode: Mode = "connectivity") -> Any:
        """`kneighbors` as a CSR matrix of shape (n_queries, n_samples_fit), of ones or, by `mode`, of distances."""
        check_choice("mode", mode, get_args(Mode))
        distances, indices = self.kneighbors(X, n_neighbors)
        values, found = distances if mode == "distance" else np.ones(indices.shape), indices[:, 0] >= 0
        starts = indices.shape[1] * np.cumsum(np.append(0, found))
        if not found.all():
            values, indices = values[found], indices[found]
        return csr_matrix((values.ravel(), indices.ravel(), starts), shape=(len(found), self.n_samples_fit_))

    def _keep_places(self, dropped: NDArray[np.bool_]) -> None:
        self._dropped_rows, self.n_samples_fit_ = dropped, len(dropped)

    def _metric(self) -> NeighborMetric:
        others = dict(self.metric_params or {})
        power = others.pop("p", self.p)
        if others:
            raise ValueError(f"metric_params takes only 'p', not {', '.join(map(repr, others))}.")
        if self.metric == "minkowski" and power not in _BY_POWER:
            raise ValueError(f"The Minkowski metric needs p=1 or p=2, not p={power!r}.")
        return _BY_POWER[power] if self.metric == "minkowski" else METRICS[self.metric]

    @takes_table("rows")
    def _search(self, X: Any, k: int) -> tuple[Floats, NDArray[np.int64]]:
        fitted = kept_table(self._fit_X)
        queries = None if X is None else check_table(self, X, fitted=True)
        _check_count(k, fitted.n_rows, among_others=queries is None)
        check_features(queries or fitted, "The model's copy of its rows", self._fit_X)
        with (
            open_rows(fitted, self.effective_metric_, self.device, self.precision, frame_of(self), queries) as rows,
            progress_bar(bool(self.verbose)) as report,
        ):
            shape, session = ((queries or fitted).n_rows, int(k)), rows.space.session
            distances, indices = new_result(shape, rows.result_dtype), new_result(shape, np.int64)
            for part, found in rows.neighbors(queries, int(k), report):
                session.download(found.distances, rows.space.dtype, distances[part])
                session.download(found.indices, np.int32, indices[part])
        return distances, indices


def _check_count(k: object, n_rows: int, among_others: bool) -> None:
    if not isinstance(k, Integral):
        raise TypeError(f"n_neighbors does not take {type(k)} value, enter integer value")
    if int(k) <= 0:
        raise ValueError(f"Expected n_neighbors > 0. Got {k}")
    if int(k) > n_rows - among_others:
        raise ValueError(
            f"Expected n_neighbors {'<' if among_others else '<='} n_samples_fit, but n_neighbors = {k}, "
            f"n_samples_fit = {n_rows}"
        )


class NearestNeighbors(NeighborsBase):
    """The exact k nearest rows, found on an OpenCL device. It takes the place of scikit-learn's `NearestNeighbors`.

    X may be an array, a sparse matrix, a DataFrame, a `Table` or a pyopencl array, of shape (n_samples, n_features).
    The fitted rows must fit on one device. The queries need not.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many to find.
    metric : {"minkowski", "euclidean", "manhattan", "cosine", "correlation"}, default="minkowski"
        Also "l1", "l2" and "cityblock". A row of zeros, or for "correlation" a constant row, has no direction: it is at
        distance 0 from others of its kind, and 1 from the rest.
    p : {1, 2}, default=2
        Makes "minkowski" Manhattan or Euclidean.
    metric_params : dict, default=None
        May give `p`.
    algorithm, leaf_size, n_jobs
        Have no effect: there is one method, and it is exact.
    verbose : int, default=0
        If true, show a progress bar on standard error.
    device : str, Device or None, default=None
        Where to compute, such as "gpu" or "cpu". See `clcluster.context`.
    precision : {"auto", "single", "double"}, default="auto"
        "auto" is double for a float64 array on a device with fast doubles, and otherwise single unless the values need
        double. Queries are searched in the precision of the fit.

    Attributes
    ----------
    effective_metric_ : str
        The metric, without its aliases.
    n_samples_fit_ : int
        The number of rows in the fit.
    n_features_in_ : int
        The number of columns in the fit.
    feature_names_in_ : ndarray of str
        Their names, if X had any.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        device: DeviceSelector = None,
        precision: Precision = "auto",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.device = device
        self.precision = precision


class KNeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NeighborsBase):  # type: ignore[misc]
    """Turns rows into the sparse graph of their nearest fitted rows, for scanpy and for `metric="precomputed"`.

    The other parameters, and the attributes, are those of `NearestNeighbors`.

    Parameters
    ----------
    n_neighbors : int, default=5
        How many to find. Each fitted row is its own neighbour, so as in scikit-learn, "distance" gives one more.
    mode : {"distance", "connectivity"}, default="distance"
        Whether the graph holds distances or ones.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **NeighborsBase._parameter_constraints,
        "mode": [StrOptions(set(get_args(Mode)))],
    }

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        mode: Mode = "distance",
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        device: DeviceSelector = None,
        precision: Precision = "auto",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.mode = mode
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.device = device
        self.precision = precision

    def transform(self, X: Any) -> Any:
        """The graph of the neighbours of the rows of X: a CSR matrix of shape (n_queries, n_samples_fit)."""
        check_is_fitted(self)
        return self.kneighbors_graph(X, self.n_neighbors + (self.mode == "distance"), self.mode)

    fit_transform = all_or_nothing(TransformerMixin.fit_transform)

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_
