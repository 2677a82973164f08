"""How many epochs a fit has, and the neighbourhood's radius in each."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcluster.som.lattice import Lattice

_EPOCHS, _EPOCHS_WITH_A_RADIUS = 30, 20
# In steps of the lattice. A Gaussian gives a neighbour's rows the weight 3e-4 there, so that even a unit with a
# thousandth of its neighbours' rows is free to follow its own.
_LAST_ORDERING_RADIUS = 0.25


def count_epochs(n_epochs: int | None, radius: Any) -> int:
    if n_epochs is not None:
        return int(n_epochs)
    return _EPOCHS if radius is None else _EPOCHS_WITH_A_RADIUS


def radii(radius: Any, lattice: Lattice, n_epochs: int) -> NDArray[np.float64]:
    """A straight line between the ends that the caller gave, or else the default."""
    if radius is None:
        return _order_then_kmeans(lattice, n_epochs)
    if np.shape(radius) != (2,) or not all(isinstance(end, Real) and 0 <= float(end) < np.inf for end in radius):
        raise ValueError(f"radius must be (first, last), two finite numbers that are not negative, not {radius!r}.")
    return np.linspace(float(radius[0]), float(radius[1]), n_epochs)


def _order_then_kmeans(lattice: Lattice, n_epochs: int) -> NDArray[np.float64]:
    """The first half orders the map. The second has a radius of 0, so that no unit is held by its neighbours' rows.

    A geometric fall spends several epochs under one step, where units leave the crowds for the rare rows.
    """
    fall = np.linspace(0, 1, n_epochs - n_epochs // 2)
    ordering = (lattice.extent() / 2) ** (1 - fall) * (_LAST_ORDERING_RADIUS * lattice.step()) ** fall
    return np.concatenate([ordering, np.zeros(n_epochs // 2)])
