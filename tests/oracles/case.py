"""A table as a caller gives it, beside its plain values."""

from dataclasses import dataclass
from typing import Any

import numpy as np

DOUBLE_EPS = np.finfo(np.float64).eps


@dataclass(frozen=True)
class Case:
    given: Any
    values: np.ndarray
    """What `given` means, in the type that decides precision="auto"."""
    precision: str = "auto"
    weights: np.ndarray | None = None
    """Whole numbers, of which the first three are positive."""

    def seen(self, exact_integers=False):
        """The values as kernels get them, and the epsilon of their precision."""
        given = self.values.dtype
        wide = given.itemsize >= 8 if given.kind == "f" else exact_integers
        dtype = np.float64 if self.precision == "double" or (self.precision == "auto" and wide) else np.float32
        return self.values.astype(dtype).astype(np.float64), float(np.finfo(dtype).eps)

    @property
    def w(self):
        return np.ones(len(self.values)) if self.weights is None else self.weights.astype(np.float64)


def extent(X):
    """The range of the widest column; of a constant table, its size."""
    return (np.nanmax(X, 0) - np.nanmin(X, 0)).max() or np.nanmax(np.abs(X)) or 1.0


def assert_within(found, expected, bound, what):
    assert np.shape(found) == np.shape(expected), what
    errors = np.abs(np.asarray(found, np.float64) - expected)
    if not (errors <= bound).all():
        place = np.unravel_index(np.argmin(errors <= bound), errors.shape)
        allowed = np.broadcast_to(bound, errors.shape)[place]
        raise AssertionError(f"{what}{list(map(int, place))} is off by {errors[place]:g}, beyond {allowed:g}")


def assert_least(labels, costs, bounds, what):
    """Each label is of a cost that rounding could have made its row's least."""
    assert labels.shape == costs.shape[:1], what
    assert ((labels >= 0) & (labels < costs.shape[1])).all(), what
    wrong = (costs - bounds)[np.arange(len(costs)), labels] > (costs + bounds).min(axis=1)
    assert not wrong.any(), f"{what} is wrong in rows {np.flatnonzero(wrong)}"
