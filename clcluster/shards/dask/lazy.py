"""Let a method that treats each row by itself take Dask's rows, and return a lazy Dask array."""

import copy
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import DTypeLike
from sklearn.utils.validation import check_is_fitted, validate_data

from clcluster.core.columns import Named
from clcluster.runtime.selection import portable_settings
from clcluster.shards.dask.inputs import dask_rows, dataframe_meta, is_dask
from clcluster.shards.framing import result_dtype

Method = TypeVar("Method", bound=Callable[..., Any])

# No such method needs these. Some grow with the rows of the fit, and the names are checked before the rows leave.
_LEFT_BEHIND = ("labels_", "points_", "graph_", "feature_names_in_")


def lazy_on_dask(
    *, labels: bool = False, width: Callable[[Any], int] | None = None, dtype: DTypeLike | None = None
) -> Callable[[Method], Method]:
    """The method gives each row a label, one number, or `width(estimator)` numbers: of the rows' type, or `dtype`."""

    def decorate(method: Method) -> Method:
        @wraps(method)
        def lazily(estimator: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
            if not is_dask(X):
                return method(estimator, X, *args, **kwargs)
            from clcluster.shards.dask.mapping import map_rows

            check_is_fitted(estimator)
            estimator._validate_params()
            names, X = (X.columns, X.values) if isinstance(X, Named) else (None, X)
            rows = dask_rows(X, counted=False)
            if names is None:
                given = dataframe_meta(X) if hasattr(X, "columns") else rows
                validate_data(estimator, given, reset=False, skip_check_array=True)
            given_type = np.int64 if labels else dtype or result_dtype(rows.dtype, estimator.precision != "double")
            call = partial(_call, _snapshot(estimator), method.__name__, args, kwargs, names)
            shape = () if width is None else (width(estimator),)
            return map_rows(
                call, method.__name__, rows, portable_settings(estimator.device), shape, np.dtype(given_type)
            )

        return cast(Method, lazily)

    return decorate


def _snapshot(estimator: Any) -> Any:
    """A copy that a later fit does not change, and that runs on whichever device its worker has."""
    light = copy.copy(estimator)
    for name in (*_LEFT_BEHIND, "_sklearn_output_config"):
        vars(light).pop(name, None)
    light.device = None
    return copy.deepcopy(light)


def _call(
    estimator: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], columns: Sequence[str] | None, rows: Any
) -> Any:
    return getattr(estimator, name)(rows if columns is None else Named(rows, columns), *args, **kwargs)
