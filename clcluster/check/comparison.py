"""One figure of a check, and the ways in which errors are measured."""

from typing import Any, NamedTuple

import numpy as np


class Comparison(NamedTuple):
    quantity: str
    error: float
    tolerance: float

    @property
    def passed(self) -> bool:
        """Not if the error is NaN."""
        return bool(self.error <= self.tolerance)


def absolute(found: Any, expected: Any) -> float:
    """The largest difference; infinite if the shapes differ."""
    if np.shape(found) != np.shape(expected):
        return np.inf
    return float(np.abs(np.subtract(found, expected, dtype=np.float64)).max(initial=0))


def relative(found: Any, expected: Any) -> float:
    """The largest difference, as a share of the largest value."""
    return absolute(found, expected) / float(np.abs(expected).max())


def by_precision(precision: str, single: float, double: float) -> float:
    return single if precision == "single" else double
