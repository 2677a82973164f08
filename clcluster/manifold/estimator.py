"""The UMAP estimator."""

from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_matrix
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from clcluster.core.choices import Precision
from clcluster.core.errors import warn
from clcluster.core.memory import new_result
from clcluster.core.progress import progress_bar
from clcluster.estimator.base import DeviceEstimator, all_or_nothing, generator
from clcluster.estimator.fitted import check_features, with_dropped
from clcluster.estimator.tables import fits_table, takes_table
from clcluster.manifold import embedding
from clcluster.manifold.layout import Descent, fit_curve
from clcluster.neighbors.estimators import METRICS
from clcluster.neighbors.fitted_rows import kept_copy, kept_table, open_rows
from clcluster.runtime import DeviceSelector
from clcluster.shards import check_table, frame_of, record_features, record_frame
from clcluster.shards.dask.lazy import lazy_on_dask
from clcluster.shards.table import check_numbers

_FEW_ROWS, _EPOCHS_FOR_FEW, _EPOCHS_FOR_MANY = 10_000, 500, 200
_PLACING_EPOCHS, _PLACING_RATE = 30, 1 / 4
_MAX_COMPONENTS = 256  # a work-item holds several points' worth of them


class UMAP(ClassNamePrefixFeaturesOutMixin, TransformerMixin, DeviceEstimator):  # type: ignore[misc]
    """Uniform manifold approximation and projection (McInnes, Healy and Melville, 2018), on an OpenCL device.

    It finds each row's exact nearest neighbours, weights the edges to them, and lays that graph out in a few
    dimensions. One seed on one device gives the same bits.

    X may be an array, a sparse matrix, a DataFrame, a `Table` or a pyopencl array, of shape (n_samples, n_features).
    The fitted rows must fit on one device, and the model keeps a copy of them for `transform`.

    Parameters
    ----------
    n_neighbors : int, default=15
        The size of a neighbourhood, the row itself included. More give a more global picture.
    n_components : int, default=2
        The dimensions of the embedding, up to 256.
    metric : {"euclidean", "manhattan", "cosine", "correlation"}, default="euclidean"
        The distance between rows, as in `NearestNeighbors`.
    min_dist : float, default=0.1
        About how close points may lie. It may not exceed `spread`.
    spread : float, default=1.0
        The scale of the distances between points.
    n_epochs : int or None, default=None
        By default 500 for up to 10,000 rows, and 200 for more. With 0, the embedding is the start.
    init : {"spectral", "auto", "pca", "random"} or array-like, default="spectral"
        The start: the principal components after a fixed number of steps towards the graph's spectral embedding
        ("auto" is the same), the principal components, random places, or an array of n_samples x n_components.
    learning_rate : float, default=1.0
        That of the first epoch. It falls linearly to 0.
    repulsion_strength : float, default=1.0
        The weight of the push from a random point.
    negative_sample_rate : int, default=5
        How many random points push for each edge that pulls.
    random_state : int, RandomState or None, default=None
        Seeds the start and the random points. It does not slow the fit.
    verbose : int, default=0
        If true, show a progress bar on standard error.
    device : str, Device or None, default=None
        Where to compute, such as "gpu" or "cpu". See `clcluster.context`.
    precision : {"auto", "single", "double"}, default="auto"
        That of the search for neighbours, as in `NearestNeighbors`. The layout is in single precision.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        Each fitted row's place, in float32.
    graph_ : CSR matrix of shape (n_samples, n_samples)
        The symmetric weights of the edges.
    n_features_in_ : int
        The number of columns in the fit.
    feature_names_in_ : ndarray of str
        Their names, if X had any.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **DeviceEstimator._parameter_constraints,
        "n_neighbors": [Interval(Integral, 2, None, closed="left")],
        "n_components": [Interval(Integral, 1, _MAX_COMPONENTS, closed="both")],
        "metric": [StrOptions(set(METRICS))],
        "min_dist": [Interval(Real, 0, None, closed="left")],
        "spread": [Interval(Real, 1e-3, 1e3, closed="both")],
        "n_epochs": [Interval(Integral, 0, None, closed="left"), None],
        "init": [StrOptions({"spectral", "auto", "pca", "random"}), "array-like"],
        "learning_rate": [Interval(Real, 0, 1e3, closed="right")],
        "repulsion_strength": [Interval(Real, 0, 1e6, closed="both")],
        "negative_sample_rate": [Interval(Integral, 0, 1000, closed="both")],
    }

    def __init__(
        self,
        n_neighbors: int = 15,
        n_components: int = 2,
        metric: str = "euclidean",
        *,
        min_dist: float = 0.1,
        spread: float = 1.0,
        n_epochs: int | None = None,
        init: Literal["spectral", "auto", "pca", "random"] | ArrayLike = "spectral",
        learning_rate: float = 1.0,
        repulsion_strength: float = 1.0,
        negative_sample_rate: int = 5,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
        device: DeviceSelector = None,
        precision: Precision = "auto",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_components = n_components
        self.metric = metric
        self.min_dist = min_dist
        self.spread = spread
        self.n_epochs = n_epochs
        self.init = init
        self.learning_rate = learning_rate
        self.repulsion_strength = repulsion_strength
        self.negative_sample_rate = negative_sample_rate
        self.random_state = random_state
        self.verbose = verbose
        self.device = device
        self.precision = precision

    @all_or_nothing
    @fits_table
    def fit(self, X: Any, y: object = None) -> Self:
        """Embed the rows of X, and return the estimator. `y` is ignored."""
        self._validate_params()
        if self.min_dist > self.spread:
            raise ValueError(f"min_dist, {self.min_dist:g}, must not exceed spread, {self.spread:g}.")
        table = check_table(self, X, fitted=False, min_rows=2)
        if (n_neighbors := min(int(self.n_neighbors), table.n_rows)) < self.n_neighbors:
            warn(f"X has only {table.n_rows} rows, so n_neighbors is {n_neighbors} and not {self.n_neighbors}.")
        start, rng, metric = self._start(table.n_rows), generator(self.random_state), METRICS[self.metric]
        n_epochs = _EPOCHS_FOR_FEW if table.n_rows <= _FEW_ROWS else _EPOCHS_FOR_MANY
        n_epochs = n_epochs if self.n_epochs is None else int(self.n_epochs)
        (a, b), seed = fit_curve(float(self.min_dist), float(self.spread)), int(rng.integers(2**63))
        forces = (a, b, float(self.repulsion_strength), int(self.negative_sample_rate), n_neighbors)
        descent = Descent(*forces, n_epochs, float(self.learning_rate), seed)
        with (
            open_rows(table, metric, self.device, self.precision) as rows,
            progress_bar(bool(self.verbose)) as report,
        ):
            rows.check_resolved()
            places, graph = embedding.embed(rows, int(self.n_components), start, descent, rng, report)

        record_features(self, X, table)
        record_frame(self, rows.table)
        self.embedding_: NDArray[np.float32] = places
        self.graph_, self._fit_X, self._metric = graph, kept_copy(table), metric
        self._placing = (*forces, min(n_epochs, _PLACING_EPOCHS), _PLACING_RATE * descent.learning_rate, seed)
        self._dropped_rows: NDArray[np.bool_] | None = None
        return self

    def fit_transform(self, X: Any, y: object = None) -> NDArray[np.float32]:
        """`fit`, and return a copy of `embedding_`."""
        return self.fit(X).embedding_.copy()

    @takes_table("rows")
    @lazy_on_dask(width=lambda umap: umap._n_features_out, dtype=np.float32)
    def transform(self, X: Any) -> NDArray[np.float32]:
        """Place new rows among the fitted ones, which stay where they are.

        A row's place does not depend on the other new rows. One that equals a fitted row takes its place.
        """
        check_is_fitted(self)
        self._validate_params()
        queries, fitted = check_table(self, X, fitted=True), kept_table(self._fit_X)
        check_features(queries, "The model's copy of its rows", self._fit_X)
        fixed = self.embedding_ if self._dropped_rows is None else self.embedding_[~self._dropped_rows]
        if np.ndim(fixed) != 2 or len(fixed) != fitted.n_rows:
            raise ValueError(f"embedding_ must have a row for each of the {fitted.n_rows:,} fitted rows.")
        places = new_result((queries.n_rows, fixed.shape[1]), np.float32)
        with (
            open_rows(fitted, self._metric, self.device, self.precision, frame_of(self), queries) as rows,
            progress_bar(bool(self.verbose)) as report,
        ):
            embedding.place(rows, fixed, queries, Descent(*self._placing), places, report)
        return places

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return int(self.embedding_.shape[1])

    def _keep_places(self, dropped: NDArray[np.bool_]) -> None:
        edges, kept = self.graph_.tocoo(), np.flatnonzero(~dropped)
        self.graph_ = csr_matrix((edges.data, (kept[edges.row], kept[edges.col])), shape=(len(dropped),) * 2)
        self.embedding_, self._dropped_rows = with_dropped(self.embedding_, dropped), dropped

    def _start(self, n_rows: int) -> str | NDArray[np.float64]:
        if isinstance(self.init, str):
            return self.init
        start = check_numbers(self.init, "init", dtype=np.float64)
        if start.shape != (n_rows, self.n_components):
            raise ValueError(f"init should have the shape {(n_rows, self.n_components)}, not {start.shape}.")
        return start
