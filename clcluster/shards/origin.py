"""What a fit remembers of where its rows lie, and the subtraction that keeps their digits: see framing.py."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from clcluster.core.choices import Precision

_LOW_BITS = 2047  # without these, any 64-bit integer is exact in double precision


@dataclass(frozen=True)
class Frame:
    """How rows like those of a fit are narrowed without losing what tells them apart."""

    origin: NDArray[np.float64] | None
    """What is subtracted from each column before it is narrowed. Ordinary data has None."""
    coarse: list[int]
    """The columns in which single precision merges values, even about the origin."""
    precision: Precision
    """The one that the fit used, or that a Survey advises: never "auto"."""


def is_wider(given: np.dtype[Any], dtype: DTypeLike) -> bool:
    """Whether the type `given` has values that the float type `dtype` rounds."""
    size = np.dtype(dtype).itemsize
    return given.itemsize > size if given.kind == "f" else given.itemsize >= size


def subtract_origin(values: NDArray[Any], origin: NDArray[np.float64], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """`values - origin` as `dtype`. The difference is rounded, and the values are not, whatever their type."""
    out = np.empty_like(values, dtype, subok=False)
    with np.errstate(over="ignore", under="ignore"):  # loading finds what overflows
        if values.dtype.kind in "iu" and values.itemsize == 8:
            low = values & _LOW_BITS
            np.add((values - low) - origin, low, out=out, casting="unsafe")
        else:
            np.subtract(values, origin, out=out, casting="unsafe")
    return out


def split_origin(origin: NDArray[np.float64], given: np.dtype[Any]) -> tuple[NDArray[Any], NDArray[np.float64]]:
    """The nearest origin that the type `given` holds, and the rest. A device without doubles subtracts each in turn."""
    if given.kind == "f":
        return origin, np.zeros_like(origin)
    limits = np.iinfo(given)
    whole = np.floor(origin.clip(limits.min, np.nextafter(float(limits.max), 0)))
    return whole.astype(given), origin - whole
