"""Check the caller's rows and weights, without copying the rows or reading their values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from clcluster.core.columns import Named, is_anndata, matrix_of
from clcluster.core.validation import to_numbers, with_exact_integers
from clcluster.runtime.arrays import on_host, queue_of
from clcluster.runtime.selection import has_client
from clcluster.shards.dask.inputs import dask_rows, dataframe_meta, is_dask, nan_for_masked
from clcluster.shards.deferred import SparseRows
from clcluster.shards.encoded import EncodedRows
from clcluster.shards.origin import Frame, subtract_origin

_MOST_FEATURES = 1 << 25  # kernels number the values of a tile of rows in 32 bits
_GOLDEN_RATIO = (1 + 5**0.5) / 2  # its multiples, less their whole parts, spread evenly and never fall into a cycle


@dataclass(frozen=True)
class CheckedTable:
    values: Any
    """A 2-D NumPy, pyopencl or Dask array, of any numeric type and any strides; or a lazy stand-in for one."""
    weights: NDArray[np.float64] | None = None
    """Scaled to a mean of 1, which keeps weighted sums within the range of single precision."""
    mean_weight: float = 1.0
    """What the weights were divided by."""
    columns: Sequence[str] | None = None
    allow_nan: bool = False
    """Whether NaN stands for a missing value, and so stays in the blocks."""
    first_row: int = 0
    """Where these rows begin, if they are one chunk of the input."""
    gain: float = 1.0
    """The most that a model multiplies the values by. Loading refuses one that could then overflow."""
    least_row: Mapping[int, float] | None = None
    """For a model that normalises rows: the least size of a row that is not zero, by the bytes of a real."""
    clips: bool = False
    """Whether loading clips a finite value that is too large, and lists its row in the block. If not, it refuses it."""
    takes_any_value: bool = False
    """Whether even infinite values are loaded as they are, for kernels that only compare them."""
    from_file: bool = False
    """Whether a reader chose the values' type, and not the caller."""
    frame: Frame | None = None
    """Set by `choose_frame`, once it has made sure that the precision suits the rows."""
    origin: NDArray[np.float64] | None = None
    """What loading subtracts from each row: the frame's origin, if the rows are narrowed."""
    provisional: bool = False
    """Whether float64 rows are in single precision only for speed. A fit that finds it too coarse starts again."""

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def n_features(self) -> int:
        return int(self.values.shape[1])

    @property
    def asked_dtype(self) -> np.dtype[Any]:
        """The type that "auto" precision follows. A file's float64 is no request for double precision."""
        return np.dtype(np.float32 if self.from_file else self.values.dtype)

    @property
    def total_weight(self) -> float:
        """The number of rows, as the caller's weights count them."""
        return self.n_rows * self.mean_weight

    @property
    def n_usable(self) -> int:
        """The number of rows of non-zero weight."""
        return self.n_rows if self.weights is None else int(np.count_nonzero(self.weights))

    def usable_rows(self, places: NDArray[np.integer]) -> NDArray[np.integer]:
        """The rows at these places among those of non-zero weight."""
        return places if self.weights is None else np.flatnonzero(self.weights)[places]

    def spaced_rows(self, most: int) -> NDArray[np.int64]:
        """Evenly spaced, from the first to the last."""
        n = min(most, self.n_rows)
        return np.arange(n, dtype=np.int64) * (self.n_rows - 1) // max(1, n - 1)

    def scattered_rows(self, most: int) -> NDArray[np.integer]:
        """A fixed sample of the usable rows, ascending. Unlike spaced rows, it misses none of interleaved groups."""
        n = self.n_usable
        if n <= most:
            return self.usable_rows(np.arange(n))
        places = np.sort(np.modf(np.arange(most) * _GOLDEN_RATIO)[0] * n).astype(np.int64)
        return self.usable_rows(places[np.append(True, places[1:] > places[:-1])])

    def shift(self, points: NDArray[Any]) -> NDArray[Any]:
        """From the caller's coordinates to those of the kernels."""
        return points if self.origin is None else subtract_origin(points, self.origin)

    def unshift(self, points: NDArray[Any]) -> NDArray[Any]:
        """From the kernels' coordinates to those of the caller: in float64, if there is an origin."""
        return points if self.origin is None else points + self.origin

    def probabilities(self) -> NDArray[np.float64] | None:
        """Each row's chance of being drawn, or None if all are equal."""
        return None if self.weights is None else self.weights / self.weights.sum()

    def sample(self, values: Any, indices: NDArray[np.integer]) -> "CheckedTable":
        """The table of these rows, whose values are given."""
        weights = None if self.weights is None else self.weights[indices]
        return replace(self, values=values, weights=weights, mean_weight=1.0, first_row=0)

    @property
    def on_dask(self) -> bool:
        return is_dask(self.values)

    @property
    def on_device(self) -> bool:
        return isinstance(self.values, cl_array.Array)

    @property
    def is_encoded(self) -> bool:
        return isinstance(self.values, EncodedRows)

    @property
    def queue(self) -> cl.CommandQueue | None:
        """The queue of rows that are on a device already."""
        return queue_of(self.values) if self.on_device else None


def check_table(
    estimator: Any,
    X: Any,
    sample_weight: Any = None,
    *,
    fitted: bool,
    min_rows: int = 1,
    allow_nan: bool = False,
    allow_dask: bool = False,
) -> CheckedTable:
    """The rows of X. If `fitted`, their features must be those that `record_features` stored.

    A Dask array is computed, unless `allow_dask` and there is a `distributed` client.
    """
    columns, from_file = column_names(X), isinstance(X, Named)
    if estimator is not None and columns is not None and not from_file:  # a file's are matched by name already
        # Names explain more than values; and those that cannot be recorded are refused before the fit.
        validate_data(estimator if fitted else BaseEstimator(), _headings(X), reset=not fitted, skip_check_array=True)
    X = X.values if isinstance(X, Named) else matrix_of(X)
    on_dask, is_sparse = allow_dask and is_dask(X) and has_client(), issparse(X)
    if on_dask or isinstance(X, cl_array.Array | EncodedRows):
        values = dask_rows(X, counted=True) if on_dask else X
        if values.ndim != 2 or values.shape[0] < min_rows or values.shape[1] < 1:
            raise ValueError(f"X must be a 2D array of at least {min_rows} row(s) and 1 feature, not {values.shape}.")
    elif type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and len(X) >= min_rows and X.size:
        values = X  # scikit-learn's check takes as long as a small job
    else:
        # NaN and infinity are found on the device, as the rows arrive.
        options = {"ensure_all_finite": False, "ensure_min_samples": min_rows, "accept_sparse": is_sparse and "csr"}
        values = check_numbers(nan_for_masked(X), "X", allow_nan=allow_nan, estimator=estimator, **options)
        values = with_exact_integers(X, values)
    if values.dtype.kind not in "biuf" and not isinstance(values, cl_array.Array):  # whose types the loader knows
        raise ValueError(f"X must hold numbers, not {values.dtype}.")
    n_rows, n_features = values.shape
    if n_features > _MOST_FEATURES:
        raise ValueError(f"X has {n_features:,} features, and the limit is {_MOST_FEATURES:,}.")
    matches = getattr(estimator, "n_features_in_", None) == n_features and not hasattr(estimator, "feature_names_in_")
    if fitted and columns is None and not matches:
        validate_data(estimator, values, reset=False, skip_check_array=True)
    weights, mean_weight = _check_weights(sample_weight, n_rows)
    values = SparseRows(values) if is_sparse else values
    return CheckedTable(values, weights, mean_weight, columns, allow_nan, from_file=from_file)


def check_numbers(given: Any, name: str, **options: Any) -> NDArray[Any]:
    """`to_numbers`, for an array that is used on the host, such as weights. It may be a pyopencl array."""
    return to_numbers(on_host(given), name, **options)


def column_names(X: Any) -> list[str] | None:
    columns = getattr(_headings(X), "columns", None)
    if columns is not None and not hasattr(X, "iloc"):
        columns = getattr(X, "column_names", columns)  # an Arrow table's columns are its values
    return None if columns is None else [str(column) for column in columns]


def _headings(X: Any) -> Any:
    """What scikit-learn reads the names of X's columns from. An AnnData's count only if none repeats."""
    if is_anndata(X):
        return X.var[[]].T if X.var_names.is_unique else matrix_of(X)
    return X if isinstance(X, Named) else dataframe_meta(X)


def record_features(estimator: Any, X: Any, table: CheckedTable) -> None:
    """Store `n_features_in_` and `feature_names_in_`. Call it last: a failed fit changes nothing."""
    if table.columns is not None and not isinstance(X, Named):
        validate_data(estimator, _headings(X), reset=True, skip_check_array=True)
    else:
        estimator.n_features_in_ = table.n_features
        vars(estimator).pop("feature_names_in_", None)


def _check_weights(sample_weight: Any, n_rows: int) -> tuple[NDArray[np.float64] | None, float]:
    if sample_weight is None:
        return None, 1.0
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_numbers(sample_weight, "sample_weight", ensure_2d=False, dtype=np.float64)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if weights.min() < 0:
        raise ValueError(f"Negative values in sample_weight: row {weights.argmin()} has {weights.min():g}.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; at least one weight must be non-zero.")
    largest = weights.max()
    mean = float((weights / largest).mean() * largest)  # their plain sum can overflow
    if not mean:
        raise ValueError(f"sample_weight is too small to take its mean: the largest is {largest:g}. Rescale it.")
    return weights / mean, mean
