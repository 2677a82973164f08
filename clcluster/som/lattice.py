"""Where a map's units lie, and which of them are neighbours."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from clcluster.core.choices import LatticeKind
from clcluster.shards.table import check_numbers

_MAX_UNITS = 1 << 22  # their indices and positions are exact in single precision
_NEIGHBOUR_STEPS = 1.5  # between a square's diagonal and a hexagonal lattice's second ring


@dataclass(frozen=True)
class Lattice:
    """Units are numbered row by row, one step apart. On a hexagonal lattice, odd rows are shifted right."""

    n_rows: int
    n_columns: int
    hexagonal: bool = False
    toroid: bool = False
    distances: NDArray[np.float64] | None = None
    """The caller's own, which replace the regular ones."""

    @classmethod
    def of(cls, shape: Any, lattice: LatticeKind, toroid: bool, unit_distances: Any) -> Self:
        if np.shape(shape) != (2,) or not all(isinstance(side, Integral) and int(side) > 0 for side in shape):
            raise ValueError(f"shape must be two positive whole numbers, rows and columns, not {shape!r}.")
        n_rows, n_columns = map(int, shape)
        if n_rows * n_columns > _MAX_UNITS:
            raise ValueError(f"shape={shape!r} gives {n_rows * n_columns:,} units, and the limit is {_MAX_UNITS:,}.")
        if unit_distances is not None:
            if toroid or lattice != "rectangular":
                raise ValueError("unit_distances replaces the lattice, so leave lattice and toroid at their defaults.")
            return cls(n_rows, n_columns, distances=_check_distances(unit_distances, n_rows * n_columns))
        if lattice == "hexagonal" and toroid and n_rows % 2:
            raise ValueError(f"A hexagonal toroid needs an even number of rows, and shape has {n_rows}.")
        return cls(n_rows, n_columns, lattice == "hexagonal", bool(toroid))

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, self.n_columns

    @property
    def n_units(self) -> int:
        return self.n_rows * self.n_columns

    @property
    def squared_row_step(self) -> float:
        return 0.75 if self.hexagonal else 1.0

    def positions(self) -> NDArray[np.float64]:
        """Each unit's x, and each unit's row: (2, units)."""
        row, column = np.divmod(np.arange(self.n_units), self.n_columns)
        return np.array([column + self.hexagonal * (row % 2) / 2, row])

    def extent(self) -> float:
        """The longer side, or the largest of the caller's distances."""
        return float(max(self.shape) if self.distances is None else self.distances.max())

    def step(self) -> float:
        """The usual distance between neighbours; 0 if no two units are apart."""
        if self.distances is None:
            return 1.0
        steps = self._steps(self.distances)
        return float(np.median(steps[np.isfinite(steps)])) if self.distances.any() else 0.0

    def neighbours(self) -> NDArray[np.int32]:
        """Each unit's neighbours, padded with -1: eight on a rectangular lattice, six on a hexagonal one."""
        if self.distances is not None:
            steps = self._steps(self.distances)
            near = self.distances < _NEIGHBOUR_STEPS * np.maximum(steps[:, None], steps)
            np.fill_diagonal(near, False)
            order = np.argsort(~near, axis=1, kind="stable")[:, : max(1, near.sum(axis=1).max())]
            return np.where(np.take_along_axis(near, order, axis=1), order, -1).astype(np.int32)

        unit = np.arange(self.n_units)[:, None]
        down, across = np.indices((3, 3)).reshape(2, -1) - 1
        row, column = unit // self.n_columns + down, unit % self.n_columns + across
        near = np.ones(row.shape, bool)
        if self.hexagonal:
            near = (down == 0) | (across != np.where(unit // self.n_columns % 2, -1, 1))
        if self.toroid:
            row, column = row % self.n_rows, column % self.n_columns
        near &= (row >= 0) & (row < self.n_rows) & (column >= 0) & (column < self.n_columns)
        found = np.sort(np.where(near, row * self.n_columns + column, -1), axis=1)
        repeated = np.diff(found, axis=1, prepend=-1) == 0  # a narrow toroid meets a unit from both sides
        return np.where(repeated | (found == unit), -1, found).astype(np.int32)

    @staticmethod
    def _steps(distances: NDArray[np.float64]) -> NDArray[np.float64]:
        """Each unit's least positive distance."""
        return np.asarray(distances.min(axis=1, where=distances > 0, initial=np.inf))


def _check_distances(given: Any, n_units: int) -> NDArray[np.float64]:
    distances: NDArray[np.float64] = check_numbers(given, "unit_distances", dtype=np.float64, copy=True)
    if distances.shape != (n_units, n_units):
        raise ValueError(
            f"unit_distances has the shape {distances.shape}, but shape gives {n_units} units. "
            "For N units that lie on no grid, pass shape=(1, N)."
        )
    if distances.min() < 0:
        raise ValueError(f"unit_distances must not be negative, but holds {distances.min():g}.")
    if distances.diagonal().any():
        raise ValueError(f"unit_distances must be 0 from a unit to itself, not {distances.diagonal().max():g}.")
    return distances
