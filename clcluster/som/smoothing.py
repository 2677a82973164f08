"""The update of a batch SOM, on the device that holds the codebooks."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.nearest.sums import count_sums
from clcluster.runtime import Session
from clcluster.runtime.profile import Profile, ceil_div, round_up
from clcluster.runtime.totals import write_totals
from clcluster.som.lattice import Lattice

NEIGHBORHOODS = {"gaussian", "cut_gaussian", "bubble", "epanechnikov"}
_GAUSSIAN_REACH = 38.7  # radii, beyond which exp(-d^2 / 2r^2) is 0 in double precision
_SLACK = 1e-12  # so that a radius of sqrt(3) meets a distance of sqrt(3)
_LEAST_SQUARED_RADIUS = 1e-30
_LEAST_DISTANCE = 1e-13  # beyond the reach of the least radius


@dataclass(frozen=True)
class Smoothing:
    """What stays the same through the epochs."""

    lattice: Lattice
    """Without its own distances, which `places` holds if they are `given`."""
    neighborhood: str
    missing: bool
    """Whether sums have a weight for each feature."""
    given: bool
    places: NDArray[np.floating]
    unit: float

    @classmethod
    def of(
        cls, lattice: Lattice, neighborhood: str, largest_radius: float, missing: bool, dtype: np.dtype[np.floating]
    ) -> Self:
        if lattice.distances is None:
            return cls(lattice, neighborhood, missing, False, lattice.places().astype(dtype), 1.0)
        # In units of a power of two near the radius, and clipped where weights are 1 or 0 in any case, the
        # squares suit single precision.
        unit, distances = 2.0 ** (np.frexp(largest_radius)[1] - 1), lattice.distances.T
        with np.errstate(over="ignore"):
            squares = np.square(np.clip(distances / unit, _LEAST_DISTANCE, 4 * _GAUSSIAN_REACH)) * (distances > 0)
        return cls(replace(lattice, distances=None), neighborhood, missing, True, squares.astype(dtype), unit)


class Kept(NamedTuple):
    """An update also copies `size` totals into a history, which saves a launch."""

    totals: cl.Buffer
    size: int
    history: cl.Buffer
    first: int


def smooth(
    session: Session, codebooks: NDArray[np.floating], sums: NDArray[np.float64], rule: Smoothing, radius: float
) -> NDArray[np.floating]:
    """One update, from the host and back."""
    smoother = Smoother(session, codebooks, rule)
    smoother.step(write_totals(session, codebooks.dtype, sums), radius)
    return smoother.read()


def _block_size(profile: Profile, n_features: int) -> int:
    """The features of a work-item. Each block computes the weights again, which costs a CPU more than spills do."""
    most = 31 if not profile.gpu else 7 if profile.many_registers else 3
    even = ceil_div(n_features, ceil_div(n_features, most))
    # With its weight, a block fills whole real4s; and the means then take no more room than the sums.
    return round_up(even + 1, 4) - 1


class Smoother:
    def __init__(self, session: Session, codebooks: NDArray[np.floating], rule: Smoothing) -> None:
        self._session, self._rule, lattice, missing = session, rule, rule.lattice, rule.missing
        self._shape, self._dtype = codebooks.shape, codebooks.dtype
        self.codebooks = session.write("codebooks", codebooks)

        n_maps, n_units, n_features = codebooks.shape
        width = session.profile.vector_width(self._dtype)
        self._block = 1 if missing else _block_size(session.profile, n_features)
        self._n_columns = count_sums(n_features, missing)
        self._n_tasks = n_maps * ceil_div(n_units, width) * ceil_div(n_features, self._block)
        self._rows_per_vector = ceil_div(width - 1, lattice.n_columns) + 1
        padded = rule.places.take(np.arange(round_up(n_units, width)), axis=1, mode="clip")
        self._places = session.write("places", padded)
        record = {"block": self._block, "pitch": round_up(self._block + 1, 4)}
        self._n_records = n_maps * ceil_div(n_features, self._block) * n_units
        self._means = session.buffer("means of units", self._n_records * record["pitch"] * self._dtype.itemsize)
        self._average = session.kernel("som/average", self._dtype, **record)
        self._kernel = session.kernel(
            "som/smooth", self._dtype, neighborhood=rule.neighborhood, given=rule.given, **record
        )

    def step(self, sums: cl.Buffer, radius: float, kept: Kept | None = None) -> None:
        """Queue an update of the codebooks in place. `sums` are the totals of a LabelSums for the present codebooks."""
        session, lattice, kernel = self._session, self._rule.lattice, self._kernel
        lead, n_visited = self._visited(radius)
        # Epanechnikov's weight at the radius itself must be 0; the others include it.
        slack = -_SLACK if self._rule.neighborhood == "epanechnikov" else _SLACK
        squared = max(min(radius / self._rule.unit, 1e15) ** 2, _LEAST_SQUARED_RADIUS)
        periods = (lattice.n_columns, lattice.n_rows) if lattice.toroid else (np.inf, np.inf)
        geometry = (self._places, *periods, lattice.squared_row_step, lattice.n_columns, lead, n_visited)
        given = (self._means, *self._shape[1:], *geometry, squared * (1 + slack), 0.5 / squared)
        averaged = (self.codebooks, sums, *self._shape[1:], self._n_columns, self._n_records, self._means)
        groups = ceil_div(self._n_records, self._average.group_size)
        self._average(session.queue, groups, *averaged, *(kept or (None, 0, None, 0)))

        slices, profile = 1, session.profile
        wanted = 1024 * profile.compute_units  # work-items
        while slices < min(kernel.group_size, 32, n_visited // 8) and slices * self._n_tasks < wanted:
            slices *= 2
        work_per_task = n_visited * (2 * self._block + 32) * profile.vector_width(self._dtype)
        step = round_up(max(1, profile.work_per_launch // work_per_task), kernel.group_size * profile.compute_units)
        for first in range(0, self._n_tasks, step):
            if first:
                session.pace()
            groups = ceil_div(min(step, self._n_tasks - first) * slices, kernel.group_size)
            kernel(session.queue, groups, *given, first, self._n_tasks, slices, self.codebooks)

    def read(self) -> NDArray[np.floating]:
        codebooks = np.empty(self._shape, self._dtype)
        self._session.download(self.codebooks, self._dtype, codebooks)
        return codebooks

    def _visited(self, radius: float) -> tuple[int, int]:
        """The whole lattice rows that can have weight: how many units come before a unit's own row, and in all."""
        lattice = self._rule.lattice
        reach = radius * (_GAUSSIAN_REACH if self._rule.neighborhood == "gaussian" else 1)
        rows = int(min(reach / lattice.squared_row_step**0.5 + 1, lattice.n_rows))
        n_visited = (2 * rows + self._rows_per_vector) * lattice.n_columns
        if self._rule.given or n_visited >= lattice.n_units:
            return 0, lattice.n_units
        return rows * lattice.n_columns, n_visited
