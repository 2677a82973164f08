"""Check the caller's rows and weights, without copying the rows or reading their values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
from numpy.typing import NDArray
from sklearn.utils.validation import check_array, validate_data

from clcluster.columns import Named
from clcluster.errors import DeviceError, PrecisionWarning, warn
from clcluster.runtime import Session

PRECISIONS = {"auto", "single", "double"}


@dataclass(frozen=True)
class Table:
    values: Any
    """A 2-D NumPy or pyopencl array, of any numeric type and any strides."""
    weights: NDArray[np.float64] | None = None
    """Scaled to a mean of 1, which keeps weighted sums within the range of single precision."""
    mean_weight: float = 1.0
    """What the weights were divided by."""
    columns: Sequence[str] | None = None
    allow_nan: bool = False
    """Whether NaN stands for a missing value, and so stays in the blocks."""

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def n_features(self) -> int:
        return int(self.values.shape[1])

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

    def odds(self) -> NDArray[np.float64] | None:
        """Each row's chance of being drawn, or None if all are equal."""
        return None if self.weights is None else self.weights / self.weights.sum()

    @property
    def on_device(self) -> bool:
        return isinstance(self.values, cl_array.Array)

    @property
    def queue(self) -> cl.CommandQueue | None:
        """The queue of rows that are on a device already."""
        return (self.values.queue or cl.CommandQueue(self.values.context)) if self.on_device else None


def check_table(
    estimator: Any, X: Any, sample_weight: Any = None, *, fitted: bool, min_rows: int = 1, allow_nan: bool = False
) -> Table:
    """The rows of X. If `fitted`, their features must be those that `record_features` stored."""
    columns = getattr(X, "columns", None)
    X = X.values if isinstance(X, Named) else X
    if fitted and columns is not None:
        validate_data(estimator, X, reset=False, skip_check_array=True)  # wrong names explain more than wrong values
    if isinstance(X, cl_array.Array):
        if X.ndim != 2 or X.shape[0] < min_rows or X.shape[1] < 1:
            raise ValueError(f"X must be a 2D array of at least {min_rows} row(s) and 1 feature, not {X.shape}.")
        values = X
    else:
        # NaN and infinity are found on the device, as the rows arrive.
        options = {"ensure_all_finite": False, "ensure_min_samples": min_rows}
        values = check_array(X, input_name="X", estimator=estimator, **options)
        if values.dtype.kind == "O":
            values = values.astype(np.float64)
        if values.dtype.kind not in "biuf":
            raise ValueError(f"X must hold numbers, not {values.dtype}.")
    if fitted and columns is None:
        validate_data(estimator, values, reset=False, skip_check_array=True)
    names = None if columns is None else [str(column) for column in columns]
    return Table(values, *_check_weights(sample_weight, values.shape[0]), columns=names, allow_nan=allow_nan)


def record_features(estimator: Any, X: Any, table: Table) -> None:
    """Store `n_features_in_` and `feature_names_in_`. Call it last: a failed fit changes nothing."""
    named = hasattr(X, "columns") and not isinstance(X, Named)
    validate_data(estimator, X if named else table.values, reset=True, skip_check_array=True)


def _check_weights(sample_weight: Any, n_rows: int) -> tuple[NDArray[np.float64] | None, float]:
    if sample_weight is None:
        return None, 1.0
    if isinstance(sample_weight, cl_array.Array):
        sample_weight = sample_weight.get()
    elif np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    if weights.min() < 0:
        raise ValueError(f"Negative values in sample_weight: row {weights.argmin()} has {weights.min():g}.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; at least one weight must be non-zero.")
    largest = weights.max()
    mean = float((weights / largest).mean() * largest)  # their plain sum can overflow
    return weights / mean, mean


def choose_dtype(precision: str, given: np.dtype[Any], sessions: Iterable[Session]) -> np.dtype[np.floating]:
    """The type to compute in: "auto" keeps doubles where every device has them, and is otherwise single."""
    if precision == "single" or (precision == "auto" and not (given.kind == "f" and given.itemsize >= 8)):
        return np.dtype(np.float32)
    lacking = next((session.device for session in sessions if not session.profile.fp64), None)
    if lacking is None:
        return np.dtype(np.float64)
    if precision == "double":
        raise DeviceError(f"{lacking} has no double precision. Use precision='single', or another device.")
    warn(
        f"{lacking} has no double precision, so float64 data is computed in single. "
        "Pass precision='single' to accept that.",
        PrecisionWarning,
    )
    return np.dtype(np.float32)
