"""Choose the precision and the origin of a call, so that a column's offset does not take its digits.

Single precision has 7 digits, and a map coordinate or a Unix time spends them all on its offset. So when rows are
wider than the computing type, an origin is subtracted before they are narrowed. Where that is not enough, the call
uses double precision. Kernels, and `shards.take`, see only the shifted rows. An estimator opts in like this:

    with open_shards(table, device, precision, frame=Survey()) as shards:            # in `fit`
        centres = train(shards, shards.table.shift(given_start))
    self.centres_ = shards.table.unshift(centres)
    record_frame(self, shards.table, centres)

    with open_shards(table, device, precision, frame=frame_of(self)) as shards:      # in `predict`
        centres = centres_of(self, shards.table, self.centres_)

Where doubles are slow or absent, "auto" treats a float64 array in the same way: see `avoids_doubles`.
Only a fit looks at its rows. Later calls reuse its frame, so no row's result depends on its batch.
Code that places rows without `open_shards` calls `choose_frame` itself, and loads the table that it returns.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, Protocol, TypeVar, get_args

import numpy as np
from numpy.typing import NDArray

from clcluster.core.choices import Precision
from clcluster.core.columns import list_columns
from clcluster.core.errors import DeviceError, PrecisionWarning, check_choice, warn
from clcluster.runtime import Device, Profile
from clcluster.shards.magnitudes import Take, count_vanishing_weights
from clcluster.shards.origin import Frame, is_wider
from clcluster.shards.survey import Survey
from clcluster.shards.table import CheckedTable

T = TypeVar("T")

PRECISIONS = set(get_args(Precision))
_SINGLE, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
# The sample is small enough to leave a small fit as quick as it is. Wide tables give fewer rows.
_MOST_ROWS, _FEWEST_ROWS, _MOST_VALUES = 1024, 64, 1 << 17


class DeviceInfo(Protocol):
    """A Session, or a Dask worker's report of its own."""

    device: Device
    profile: Profile


def result_dtype(given: np.dtype[Any], single: bool) -> np.dtype[np.floating]:
    """As in scikit-learn, results are float32 for float32 input, if computed in `single`, and otherwise float64."""
    return _SINGLE if single and given.type is np.float32 else _DOUBLE


def wants_double(precision: Precision, given: np.dtype[Any]) -> bool:
    return precision == "double" or (precision == "auto" and given.kind == "f" and given.itemsize >= 8)


def avoids_doubles(precision: Precision, given: np.dtype[Any], devices: Collection[DeviceInfo]) -> bool:
    """Whether "auto" tries float64 input in single precision, because a device's doubles are slow or absent."""
    return precision == "auto" and wants_double(precision, given) and any(one.profile.slow_doubles for one in devices)


def choose_dtype(precision: Precision, given: np.dtype[Any], devices: Collection[DeviceInfo]) -> np.dtype[np.floating]:
    """The type for rows that nobody has surveyed: "auto" keeps doubles where every device has them, however slow."""
    check_choice("precision", precision, PRECISIONS)
    if not wants_double(precision, given):
        return _SINGLE
    if not (lacking := without_double(devices)):
        return _DOUBLE
    if precision == "double":
        raise DeviceError(f"{lacking} has no double precision. Use precision='single', or another device.")
    warn(
        f"{lacking} has no double precision, so float64 data is computed in single. "
        "Pass precision='single' to accept that.",
        PrecisionWarning,
    )
    return _SINGLE


def choose_frame(
    table: CheckedTable, precision: Precision, frame: Survey | Frame | None, devices: Collection[DeviceInfo], take: Take
) -> tuple[CheckedTable, np.dtype[np.floating]]:
    """The table as it is to be loaded, and the type to compute in. `take` gives rows in the table's own type.

    `frame` is a Survey for a fit, and the fit's Frame after that. With None, rows are converted as they are.
    """
    given = table.values.dtype
    if frame is None:
        return table, choose_dtype(precision, given, devices)
    avoiding = avoids_doubles(precision, table.asked_dtype, devices)
    dtype = _SINGLE if avoiding else choose_dtype(precision, table.asked_dtype, devices)
    if not is_wider(given, _SINGLE):
        return replace(table, frame=Frame(None, [], _name(dtype))), dtype
    may_widen = precision == "auto" and dtype == _SINGLE and not without_double(devices)
    if isinstance(frame, Survey):
        # A fit that narrows nothing still looks at a few rows, in case its model is later used in single precision.
        most = min(_MOST_ROWS, _MOST_VALUES // table.n_features) if is_wider(given, dtype) else 0
        sample = take(table.scattered_rows(max(most, _FEWEST_ROWS)))
        frame = frame.of(sample, may_widen or avoiding, every_column=avoiding)
    if dtype == _SINGLE and frame.coarse:
        _require_double(list_columns(frame.coarse, table.columns), precision, devices)
        dtype = _DOUBLE
    elif avoiding and (frame.precision == "double" or count_vanishing_weights(table)):
        dtype = choose_dtype(precision, table.asked_dtype, devices)  # which warns if a device has no doubles
    elif frame.precision == "double" and may_widen:
        dtype = _DOUBLE
    subtracted = frame.origin if is_wider(given, dtype) else None
    frame, provisional = replace(frame, precision=_name(dtype)), avoiding and may_widen and dtype == _SINGLE
    return replace(table, frame=frame, origin=subtracted, provisional=provisional), dtype


def load_framed(
    choose: Callable[[Precision], tuple[CheckedTable, np.dtype[np.floating]]],
    precision: Precision,
    load: Callable[[CheckedTable, np.dtype[np.floating]], T],
) -> T:
    """Load the table that `choose` frames. If provisional single precision refuses a value, load it in double."""
    table, dtype = choose(precision)
    try:
        return load(table, dtype)
    except ValueError:
        if not table.provisional:
            raise
    return load(*choose("double"))


def plain_frame(table: CheckedTable) -> Frame | None:
    """For a model that needs neither an origin nor doubles. Integers get none, so loading warns if it rounds them."""
    return Frame(None, [], "single") if table.values.dtype.kind == "f" else None


def record_frame(estimator: Any, table: CheckedTable, centres: NDArray[np.floating] | None = None) -> None:
    """Store a fit's frame, as private state that is pickled and saved. `centres` are as the kernels had them."""
    assert table.frame is not None
    estimator._origin, estimator._coarse_columns = table.frame.origin, table.frame.coarse
    estimator._precision_used = table.frame.precision
    estimator._shifted_centres = None if table.origin is None else centres


def frame_of(estimator: Any) -> Frame | None:
    """That of the estimator's fit. A model whose attributes were set by hand has none."""
    if not hasattr(estimator, "_origin"):
        return None
    return Frame(estimator._origin, estimator._coarse_columns, estimator._precision_used)


def centres_of(estimator: Any, table: CheckedTable, published: NDArray[Any]) -> NDArray[Any]:
    """A fitted attribute, shifted as the table's rows are.

    Adding the origin rounded it, for nanosecond times by as much as 128. So the centres that `record_frame` stored
    take its place, wherever the caller has not changed it and the origin is the same.
    """
    shifted, stored = table.shift(published), getattr(estimator, "_shifted_centres", None)
    if table.origin is None or stored is None or stored.shape != shifted.shape:
        return shifted
    return np.where(table.unshift(stored) == published, stored, shifted)


def _require_double(columns: str, precision: Precision, devices: Collection[DeviceInfo]) -> None:
    fault = f"In {columns}, X has values that lie too close together, and too far from the rest, for single precision"
    if lacking := without_double(devices):
        raise DeviceError(
            f"{fault}, and {lacking} has no double. Use another device, or round X to float32 if those digits "
            "do not matter."
        )
    if precision == "single":
        warn(f"{fault}, so double is used. Pass precision='auto' to accept that.", PrecisionWarning)


def without_double(devices: Collection[DeviceInfo]) -> Device | None:
    """The first that has no double precision, if any."""
    return next((info.device for info in devices if not info.profile.fp64), None)


def _name(dtype: np.dtype[np.floating]) -> Precision:
    return "single" if dtype == _SINGLE else "double"
