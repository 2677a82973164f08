"""Tables whose columns have names, and messages about columns."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

_MAX_LISTED = 12


class FileTable:
    """The base of `io.Table`, by which an estimator knows rows that are yet to be prepared."""


@dataclass(frozen=True)
class Named:
    """A file's rows: a 2-D array whose columns have names, which errors and warnings then use.

    A reader gives float64 whatever the numbers need, so here `precision="auto"` does not take that to ask for double.
    """

    values: NDArray[Any]
    columns: Sequence[str]


def is_frame(X: Any) -> bool:
    """Whether X is a pandas DataFrame, without importing pandas."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(X, pandas.DataFrame)


def is_anndata(X: Any) -> bool:
    """Whether X is an AnnData, without importing anndata."""
    anndata = sys.modules.get("anndata")
    return anndata is not None and isinstance(X, anndata.AnnData)


def matrix_of(X: Any) -> Any:
    """An AnnData's matrix, or else X itself. A sparse one that is backed by a file is read, and stays sparse."""
    if not is_anndata(X):
        return X
    if (matrix := X.X) is None:
        raise ValueError("The AnnData has no X. Pass one of its layers, or an entry of its obsm.")
    return matrix.to_memory() if hasattr(matrix, "to_memory") else matrix


def list_columns(indices: Iterable[int], names: Sequence[str] | None) -> str:
    """A phrase such as "column 2" or "columns CD4, CD8"."""
    labels = [str(index if names is None else names[index]) for index in indices]
    more = f" and {len(labels) - _MAX_LISTED} more" if len(labels) > _MAX_LISTED else ""
    return f"column{'s' if len(labels) > 1 else ''} {', '.join(labels[:_MAX_LISTED])}{more}"
