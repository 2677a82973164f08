"""Carries the names of a DataFrame's genes over to results."""

import sys
from typing import Any

from clcluster.core.columns import is_frame


def names_of(X: Any) -> Any:
    """A DataFrame's index, or None."""
    return X.index if is_frame(X) else None


def labelled(values: Any, index: Any, columns: Any = None) -> Any:
    if index is None and columns is None:
        return values
    return sys.modules["pandas"].DataFrame(values, index, columns, copy=False)
