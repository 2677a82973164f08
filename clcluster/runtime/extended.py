"""Doubles as sums of floats, for devices without double precision: the host's side of templates/extended.mako."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clcluster.runtime.profile import Profile


def split_into_floats(values: NDArray[np.float64], n_parts: int) -> NDArray[np.float32]:
    """Along a new last axis, ever smaller floats that add up to each value. Three hold all the digits of a double."""
    parts = np.empty((*values.shape, n_parts), np.float32)
    with np.errstate(under="ignore"):
        for part in range(n_parts):
            parts[..., part] = values
            values = values - parts[..., part]
    return parts


def to_scalars(profile: Profile, values: ArrayLike) -> NDArray[np.floating]:
    """The values as a kernel's type `scalar`. One that is too large for it becomes infinite."""
    with np.errstate(over="ignore", under="ignore"):
        return np.asarray(values, np.float64 if profile.fp64 else np.float32)


def to_extended(profile: Profile, values: NDArray[np.float64]) -> NDArray[Any]:
    """The values as a kernel's type `ext`, which takes 8 bytes on any device."""
    return values if profile.fp64 else split_into_floats(values, 2)


def from_extended(profile: Profile, stored: NDArray[np.float64]) -> NDArray[np.float64]:
    """The values of `ext`s whose bytes were read as if they were doubles."""
    if profile.fp64:
        return stored
    pairs = stored.view(np.float32)
    with np.errstate(invalid="ignore"):  # a value that overflowed becomes NaN
        return np.asarray(np.add(pairs[..., 0::2], pairs[..., 1::2], dtype=np.float64))
