"""Turn whatever a caller gives for an array into a NumPy array of numbers, or say why it is none."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_array

from clcluster.core.columns import is_frame, list_columns
from clcluster.core.warning_filters import in_turn

_LEAST_ROUNDED = 2.0**53  # float64 holds every integer below this


def to_numbers(given: Any, name: str, *, allow_nan: bool = False, **options: Any) -> NDArray[Any]:
    """`check_array` with these options. A masked entry is missing: NaN if that is allowed, and otherwise an error."""
    if _is_plain(given, **options):  # scikit-learn takes longer to pass it than a small job's kernels take
        return np.array(given, np.float64, copy=options.get("copy") or None)
    given = _unmasked(given, name, allow_nan)
    with naming(name), in_turn(given):
        try:
            values: NDArray[Any] = check_array(_without_na(given), input_name=name, **options)
            return values.astype(np.float64) if values.dtype.kind == "O" else values
        except OverflowError:
            raise ValueError(f"Input {name} contains an integer too large for float64. Rescale the data.") from None
        except (TypeError, ValueError) as error:
            if columns := _columns_without_numbers(given):
                raise ValueError(f"{name} must hold numbers, and does not in {columns}: {error}") from None
            raise


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Let errors name this argument. Those of the shared checks call it X, or nothing."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if name == "X" or re.search(rf"\b{name}\b", str(error)):
            raise
        message = str(error).replace("Input X", "Input").replace("X must", "it must").replace(" for X", "")
        raise (TypeError if isinstance(error, TypeError) else ValueError)(f"In {name}: {message}") from None


def with_exact_integers(given: Any, values: NDArray[Any]) -> NDArray[Any]:
    """`values`, as converted from a list, objects or a DataFrame; or long doubles, if float64 has rounded integers.

    Nanosecond times beside a column of floats need that. Where a long double is a double, nothing is gained.
    """
    if values.dtype != np.float64:
        return values
    if is_frame(given):
        suspects = [place for place, dtype in enumerate(given.dtypes) if dtype.kind in "iuO"]
    elif isinstance(given, list | tuple) or (type(given) is np.ndarray and given.dtype.kind == "O"):
        suspects = list(range(values.shape[1]))
    else:
        return values
    exact = values
    for place in suspects:
        if len(rows := np.flatnonzero(np.abs(values[:, place]) >= _LEAST_ROUNDED)):
            cells = given.iloc[rows, place].tolist() if is_frame(given) else [given[row][place] for row in rows]
            if any(isinstance(cell, Integral) and int(cell) != float(cell) for cell in cells):
                exact = exact.astype(np.longdouble, copy=exact is values)
                exact[rows, place] = np.array(cells, np.longdouble)
    return exact


def fill_masked(values: Any) -> NDArray[np.floating]:
    """A copy with NaN for the masked entries. Floats keep their type."""
    return np.ma.filled(values if values.dtype.kind == "f" else values.astype(np.float64), np.nan)


def _is_plain(
    given: Any, dtype: Any = None, ensure_2d: bool = True, allow_nd: bool = False, copy: bool = False, **others: Any
) -> bool:
    """Whether `check_array` would only convert these finite floats to float64."""
    if others or dtype is not np.float64 or type(given) is not np.ndarray or given.dtype.char not in "fd":
        return False
    shaped = (2 if ensure_2d else 1) <= given.ndim and (allow_nd or given.ndim <= 2)
    return shaped and given.size > 0 and bool(np.isfinite(given).all())


def _unmasked(given: Any, name: str, allow_nan: bool) -> Any:
    if isinstance(given, list | tuple) and any(map(np.ma.isMaskedArray, given)):
        given = np.ma.array(given)
    if not np.ma.isMaskedArray(given):
        return given
    if given.dtype.kind not in "biufO" or not np.ma.is_masked(given):
        return given.data
    if allow_nan:
        return fill_masked(given)
    first = np.unravel_index(np.ma.getmaskarray(given).argmax(), given.shape)
    raise ValueError(f"{name} has masked entries, first at {list(map(int, first))}. Drop them, or fill them in.")


def _without_na(given: Any) -> Any:
    """Among objects, pandas has a mark of its own for a missing value."""
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(given, np.ndarray | pandas.DataFrame):
        types = [given.dtype] if isinstance(given, np.ndarray) else given.dtypes
        if any(dtype == np.dtype(object) for dtype in types):
            values = np.asanyarray(given, dtype=object)
            return np.where(pandas.isna(values), np.nan, values)
    return given


def _columns_without_numbers(given: Any) -> str:
    if not is_frame(given):
        return ""
    faulty = [place for place, (_, column) in enumerate(given.items()) if not _holds_numbers(column)]
    return list_columns(faulty, list(given.columns)) if faulty else ""


def _holds_numbers(column: Any) -> bool:
    if column.dtype.kind != "O":
        return column.dtype.kind in "biuf"
    try:
        column.dropna().astype(np.float64)
    except (TypeError, ValueError):
        return False
    return True
