"""Recognise Dask's arrays and DataFrames, without importing Dask."""

import math
from typing import Any

import numpy as np

from clcluster.core.columns import Named
from clcluster.core.validation import fill_masked


def is_dask(X: object) -> bool:
    kind = type(X.values if isinstance(X, Named) else X)
    return hasattr(kind, "__dask_graph__") and kind.__module__.startswith("dask")


def dataframe_meta(X: Any) -> Any:
    """X; or, of a Dask DataFrame, the pandas one without rows, whose column names scikit-learn can read."""
    return X._meta if is_dask(X) and hasattr(X, "columns") else X


def nan_for_masked(X: Any) -> Any:
    """X; or, if it is a Dask array of masked chunks, one of plain chunks."""
    if not is_dask(X) or not np.ma.isMaskedArray(getattr(X, "_meta", None)):
        return X
    return X.map_blocks(fill_masked, meta=fill_masked(X._meta))


def dask_rows(X: Any, *, counted: bool) -> Any:
    """A Dask array whose chunks hold whole rows. If they must be `counted` and are not, they are computed now."""
    if hasattr(X, "columns"):
        if others := [str(name) for name, dtype in X.dtypes.items() if dtype.kind not in "biuf"]:
            raise ValueError(f"X must hold numbers, and these columns do not: {', '.join(others)}.")
        # Nullable columns would make an array of objects.
        kinds = [dtype if isinstance(dtype, np.dtype) else np.dtype(np.float64) for dtype in X.dtypes]
        X = X.astype(np.result_type(*kinds)).to_dask_array()
    if X.ndim != 2:
        raise ValueError(f"X must be a 2D array of rows and features, not of the shape {X.shape}.")
    X = nan_for_masked(X)
    if X.dtype.kind == "O":
        X = X.astype(np.float64)
    if math.isnan(X.shape[1]) or (counted and math.isnan(X.shape[0])):
        X = X.persist().compute_chunk_sizes()
    return X.rechunk({1: -1}) if X.numblocks[1] > 1 else X
