"""The SOM estimator."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from clcluster.core.choices import Init, LatticeKind, Metric, Neighborhood, Precision
from clcluster.core.errors import warn
from clcluster.core.progress import progress_bar
from clcluster.estimator.base import DeviceEstimator, all_or_nothing, generator
from clcluster.estimator.fitted import check_features, row_labels, row_values
from clcluster.estimator.tables import fits_table, group_rows, takes_table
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
from clcluster.shards.magnitudes import LEAST_SQUARED
from clcluster.shards.origin import Frame
from clcluster.som import engine
from clcluster.som.codebook import check_codebook, check_directions, metacluster, umatrix
from clcluster.som.lattice import Lattice
from clcluster.som.starts import starting_codebooks
from clcluster.som.training import count_epochs, fit_needs, mean_of_sums, radius_schedule, train


class SOM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, DeviceEstimator):  # type: ignore[misc]
    """A self-organising map (Kohonen's batch algorithm), trained on an OpenCL device.

    The map is a lattice of units, numbered row by row, and each has a vector in the codebook. In each epoch every row
    finds its nearest vector: its best-matching unit (BMU), the last if there is a tie. Each vector then becomes the
    mean of the rows, weighted by how near their BMUs are on the lattice; one with no weight stays as it is.
    Missing values (NaN) are left out of both steps.

    X may be an array, a DataFrame, a `Table`, or a pyopencl or Dask array, of shape (n_samples, n_features).
    A row whose `sample_weight` is 2 counts as two rows.

    Parameters
    ----------
    shape : (int, int), default=(10, 10)
        The lattice's rows and columns.
    lattice : {"rectangular", "hexagonal"}, default="rectangular"
        Neighbours are one step apart. On a hexagonal lattice, odd rows are shifted right.
    toroid : bool, default=False
        Join opposite edges. A hexagonal toroid needs an even number of rows.
    neighborhood : {"gaussian", "cut_gaussian", "bubble", "epanechnikov"}, default="gaussian"
        The weight at lattice distance d and radius r. In that order: exp(-d^2 / 2r^2); the same, up to d = r;
        1, up to d = r; and 1 - d^2 / r^2, up to d = r.
    radius : (float, float) or None, default=None
        r in the first and the last epoch; it falls linearly, and may be 0. By default, the first half of the epochs
        orders the map, as r falls geometrically from half the longer side to a quarter of a step. The second half is
        k-means, with r = 0, which gives rare populations units of their own.
    n_epochs : int or None, default=None
        The number of epochs: by default 30, or 20 with a `radius`. With 0, the codebook is the initial one.
    init : {"pca", "random"} or array-like, default="pca"
        The initial codebook: the plane of the first two principal components, random rows, or an array of
        units x features or maps x units x features. PCA or a single codebook starts the first map only, and random
        rows start the others.
    n_maps : int, default=1
        How many maps to train together. All are kept, and the methods use the best.
    unit_distances : array-like of shape (units, units), default=None
        Distances between the units (not squared), in place of the lattice's. For units on no grid, use shape=(1, N).
    metric : {"euclidean", "cosine", "manhattan"}, default="euclidean"
        The distance that chooses a row's BMU. The update is always a mean.
    random_state : int, RandomState or None, default=None
        Seeds the choice of random rows. A single map with the PCA start needs none.
    verbose : int, default=0
        If true, show a progress bar on standard error.
    device : str, Device, list or None, default=None
        Where to compute, such as "gpu" or "cpu". See `clcluster.context`.
    precision : {"auto", "single", "double"}, default="auto"
        "auto" is double for a float64 array on a device with fast doubles, and otherwise single unless the values need
        double.

    Attributes
    ----------
    codebook_ : ndarray of shape (units, n_features)
        The map with the least quantisation error.
    codebooks_ : ndarray of shape (n_maps, units, n_features)
        Every map.
    quantization_errors_ : ndarray of shape (n_maps,)
        Each map's mean distance from a training row to its BMU.
    history_ : ndarray of shape (n_epochs,)
        The best map's quantisation error after each epoch. Its length is the number of epochs that ran.
    labels_ : ndarray of shape (n_samples,)
        Each row's BMU in `codebook_`; -1 for a row that holds nothing but NaN. After a fit on a Dask cluster, it is a
        lazy Dask array, which is neither saved nor pickled.
    n_features_in_ : int
        The number of columns in the fit.
    feature_names_in_ : ndarray of str
        Their names, if X had any.
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **DeviceEstimator._parameter_constraints,
        "shape": ["array-like"],
        "lattice": [StrOptions(set(get_args(LatticeKind)))],
        "toroid": ["boolean"],
        "neighborhood": [StrOptions(set(get_args(Neighborhood)))],
        "radius": ["array-like", None],
        "n_epochs": [Interval(Integral, 0, None, closed="left"), None],
        "init": [StrOptions(set(get_args(Init))), "array-like"],
        "n_maps": [Interval(Integral, 1, None, closed="left")],
        "unit_distances": ["array-like", None],
        "metric": [StrOptions(set(get_args(Metric)))],
    }

    def __init__(
        self,
        shape: tuple[int, int] = (10, 10),
        *,
        lattice: LatticeKind = "rectangular",
        toroid: bool = False,
        neighborhood: Neighborhood = "gaussian",
        radius: tuple[float, float] | None = None,
        n_epochs: int | None = None,
        init: Init | ArrayLike = "pca",
        n_maps: int = 1,
        unit_distances: ArrayLike | None = None,
        metric: Metric = "euclidean",
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
        device: DeviceSelector = None,
        precision: Precision = "auto",
    ) -> None:
        self.shape = shape
        self.lattice = lattice
        self.toroid = toroid
        self.neighborhood = neighborhood
        self.radius = radius
        self.n_epochs = n_epochs
        self.init = init
        self.n_maps = n_maps
        self.unit_distances = unit_distances
        self.metric = metric
        self.random_state = random_state
        self.verbose = verbose
        self.device = device
        self.precision = precision

    @all_or_nothing
    @fits_table
    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Train the maps on the rows of X, and return the estimator. `y` is ignored."""
        self._validate_params()
        lattice, n_maps = Lattice.of(self.shape, self.lattice, self.toroid, self.unit_distances), int(self.n_maps)
        table = self._table(X, sample_weight, fitted=False)
        n_epochs = count_epochs(self.n_epochs, self.radius)
        needs = fit_needs(table, lattice, n_maps, n_epochs)
        radii = radius_schedule(self.radius, lattice, n_epochs)
        survey = Survey(shift=self.metric != "cosine")  # a shift would change the rows' directions
        with (
            open_shards(table, self.device, self.precision, required=needs, frame=survey) as shards,
            progress_bar(bool(self.verbose)) as report,
        ):
            shards.check_resolved()
            start = starting_codebooks(self.init, n_maps, lattice, shards, generator(self.random_state))
            if self.metric == "cosine" and not isinstance(self.init, str):
                check_directions("init", start, shards.dtype)
            trained = train(shards, start, lattice, self.neighborhood, self.metric, radii, report)
            if shards.has_missing and trained.labels is not None:
                _warn_of_empty_rows(trained.labels)

        record_features(self, X, table)
        record_frame(self, shards.table, trained.codebooks[trained.best].copy())
        self.codebooks_ = shards.table.unshift(trained.codebooks).astype(shards.result_dtype, copy=False)
        self.codebook_ = self.codebooks_[trained.best].copy()
        self.quantization_errors_, self.history_ = trained.errors[-1], trained.errors[1:, trained.best]
        self._unit_sizes = trained.sizes
        self.labels_: NDArray[np.int64] = self.predict(X) if trained.labels is None else trained.labels
        return self

    def fit_predict(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> NDArray[np.int64]:
        """`fit`, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight).labels_

    fit_transform = all_or_nothing(TransformerMixin.fit_transform)

    @takes_table("labels")
    @lazy_on_dask(labels=True)
    def predict(self, X: Any, map: int | None = None) -> NDArray[np.int64]:
        """Each row's BMU in the best map, or in `codebooks_[map]`. A row of nothing but NaN has -1.

        For a `Table`, a model that was fitted with metaclusters gives those, as `clcluster predict` does.
        """
        with self._open(X, map=map) as (shards, maps):
            labels = row_labels(shards, passes.fill_labels, maps)
        _warn_of_empty_rows(labels)
        return labels

    @takes_table("rows")
    @lazy_on_dask(width=lambda som: som._n_features_out)
    def transform(self, X: Any) -> NDArray[np.floating]:
        """The distance from each row to each unit, of shape (n_samples, units)."""
        with self._open(X, labels=False) as (shards, maps):
            return row_values(shards, passes.fill_distances, maps, width=maps.n_centres)

    @takes_table("summary")
    def quantization_error(self, X: Any, sample_weight: ArrayLike | None = None) -> float:
        """The mean distance from a row to its BMU."""
        with self._open(X, sample_weight, labels=False) as (shards, maps):
            return float(mean_of_sums(shards.sum(engine.sum_quantization_errors, maps))[0])

    @takes_table("summary")
    def topographic_error(self, X: Any, sample_weight: ArrayLike | None = None) -> float:
        """The fraction of rows whose two nearest units are not neighbours on the lattice."""
        neighbours = fitted_lattice(self).neighbours()
        with self._open(X, sample_weight) as (shards, maps):
            return float(mean_of_sums(shards.sum(engine.sum_topographic_errors, maps, neighbours))[0])

    def score(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The negative of the quantisation error, so that higher is better."""
        return -self.quantization_error(X, sample_weight)

    @takes_table("summary")
    def hits(self, X: Any) -> NDArray[np.int64]:
        """How many rows have each unit as their BMU, in the lattice's shape."""
        shape = fitted_lattice(self).shape
        with self._open(X) as (shards, maps):
            return shards.sum(passes.count_labels, maps).reshape(shape)

    def umatrix(self) -> NDArray[np.float64]:
        """The U-matrix: each unit's mean distance from its neighbours' vectors, in the lattice's shape."""
        return umatrix(self._codebook(), fitted_lattice(self), self.metric)

    def metacluster(self, n: int, labels: ArrayLike | None = None) -> NDArray[np.int64]:
        """Group the units by average linkage over the training rows, each standing at its BMU's vector.

        A unit without rows joins the nearest that has some, so there are no more groups than units with rows.

        Parameters
        ----------
        n : int
            The number of groups.
        labels : array-like of int, optional
            BMUs, from `labels_` or `predict`.

        Returns
        -------
        groups : ndarray of int
            From 0 to n - 1, for each unit; or, given `labels`, for each of those rows. The label -1 stays -1.
        """
        # A saved model may lack the sizes of its units.
        groups = metacluster(self._codebook(), n, self.metric, getattr(self, "_unit_sizes", None))
        return groups if labels is None else group_rows(self, labels, groups)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.codebook_)

    def _table(self, X: Any, sample_weight: ArrayLike | None, fitted: bool) -> CheckedTable:
        table = check_table(self, X, sample_weight, fitted=fitted, allow_nan=True, allow_dask=True)
        # The cosine distance divides by a row's length, so it refuses rows whose squares underflow.
        return replace(table, least_row=LEAST_SQUARED) if self.metric == "cosine" else table

    def _codebook(self) -> NDArray[np.float64]:
        """The codebook relative to the fit's origin, where the differences between units have all their digits."""
        codebook, frame = np.asarray(self._stored(), np.float64), self._frame()
        return centres_of(self, CheckedTable(codebook, origin=frame.origin if frame else None), codebook)

    def _frame(self) -> Frame | None:
        """The fit's frame. It has no origin for the cosine distance, even if that was set afterwards."""
        frame = frame_of(self)
        return replace(frame, origin=None) if frame and self.metric == "cosine" else frame

    def _stored(self, map: int | None = None) -> NDArray[np.floating]:
        """A codebook in its own precision, since converting a large one takes longer than a search."""
        check_is_fitted(self)
        if map is not None and (not isinstance(map, Integral) or not 0 <= map < len(self.codebooks_)):
            raise ValueError(f"map must be a whole number from 0 to {len(self.codebooks_) - 1}, not {map!r}.")
        codebook = np.asarray(self.codebook_ if map is None else self.codebooks_[map])
        return codebook if codebook.dtype == np.float32 else np.asarray(codebook, np.float64)

    @contextmanager
    def _open(
        self, X: Any, sample_weight: ArrayLike | None = None, map: int | None = None, labels: bool = True
    ) -> Iterator[tuple[Shards, Centres]]:
        """Put X on the devices, beside a codebook. `labels` says that the caller needs BMUs, not only distances."""
        codebook = self._stored(map)
        self._validate_params()
        table = self._table(X, sample_weight, fitted=True)
        with open_shards(table, self.device, self.precision, one_pass=True, frame=self._frame()) as shards:
            check_features(table, "codebook_", codebook)
            codebook = centres_of(self, shards.table, codebook)
            check_codebook(codebook, self.metric, shards.dtype, labels)
            yield shards, Centres.of(codebook, self.metric, ties_last=True)


def fitted_lattice(som: SOM) -> Lattice:
    """The lattice of a fitted map, whose parameters may have been set again since the fit."""
    check_is_fitted(som)
    lattice, n_units = Lattice.of(som.shape, som.lattice, som.toroid, som.unit_distances), len(som.codebook_)
    if lattice.n_units != n_units:
        raise ValueError(f"shape={som.shape!r} does not match the {n_units} units of codebook_. Fit again.")
    return lattice


def _warn_of_empty_rows(labels: NDArray[np.int64]) -> None:
    if labels.min() < 0:
        empty = np.flatnonzero(labels < 0)
        warn(f"X has {len(empty):,} row(s) of nothing but NaN, first row {empty[0]}. Their label is -1.")
