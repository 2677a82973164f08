"""The ways in which a caller's array can lie in memory, and small tables to lay out."""

import pickle
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

# The oracles fit for one step, on values of any range. Any other warning, NumPy's of overflow among them, is a fault.
ONLY_EXPECTED_WARNINGS = pytest.mark.filterwarnings(
    "error",
    "ignore::sklearn.exceptions.ConvergenceWarning",
    "ignore:The score is undefined",
    "ignore:Binary visible units take values",
    "ignore:X (does not have valid|has) feature names",
)


def _spaced(values):
    """Every second row and third column of a larger array, whose other entries would spoil any result."""
    spoiler = np.nan if values.dtype.kind == "f" else 99
    larger = np.full([step * side for step, side in zip((2, 3, 2), values.shape, strict=False)], spoiler, values.dtype)
    view = larger[(slice(1, None, 2), slice(1, None, 3), slice(1, None, 2))[: values.ndim]]
    view[:] = values
    return view


def _unaligned(values):
    """A field of packed records: neither its address nor its strides are multiples of its size."""
    records = np.zeros(values.shape, [("pad", np.uint8), ("value", values.dtype)])
    records["value"] = values
    return records["value"]


def _read_only(values):
    return np.frombuffer(values.tobytes(), values.dtype).reshape(values.shape)


LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "spaced": _spaced,
    "reversed": lambda values: np.flip(np.flip(values).copy()),
    "unaligned": _unaligned,
    "read-only": _read_only,
    "swapped bytes": lambda values: values.astype(values.dtype.newbyteorder()),
    "masked nowhere": lambda values: np.ma.array(values, mask=np.zeros(values.shape, bool)),
}


def clustered(n_rows, n_features, dtype=np.float64, seed=0):
    """Three overlapping groups between 0 and 100, which every type holds. The last row stands out."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(25, 65, (3, n_features))[np.arange(n_rows) % 3] + rng.uniform(-20, 20, (n_rows, n_features))
    X[-1] = rng.uniform(85, 100, n_features)
    return X > 45 if dtype is np.bool_ else X.astype(dtype)


def _snapshot(argument):
    """A DataFrame's pickle holds its caches."""
    return (argument.to_csv(), list(argument.dtypes)) if isinstance(argument, pd.DataFrame) else pickle.dumps(argument)


@contextmanager
def unchanged(*arguments):
    before = list(map(_snapshot, arguments))
    yield
    assert list(map(_snapshot, arguments)) == before, "an object of the caller's has changed"
