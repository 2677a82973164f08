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
_GAIN_WORTH_LINES = 6  # times fewer units to visit, for one more launch and a buffer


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
    largest_radius: float

    @classmethod
    def of(
        cls, lattice: Lattice, neighborhood: str, largest_radius: float, missing: bool, dtype: np.dtype[np.floating]
    ) -> Self:
        if lattice.distances is None:
            return cls(lattice, neighborhood, missing, False, lattice.places().astype(dtype), 1.0, largest_radius)
        # In units of a power of two near the radius, and clipped where weights are 1 or 0 in any case, the
        # squares suit single precision.
        unit, distances = 2.0 ** (np.frexp(largest_radius)[1] - 1), lattice.distances.T
        with np.errstate(over="ignore"):
            squares = np.square(np.clip(distances / unit, _LEAST_DISTANCE, 4 * _GAUSSIAN_REACH)) * (distances > 0)
        regular = replace(lattice, distances=None)
        return cls(regular, neighborhood, missing, True, squares.astype(dtype), unit, largest_radius)


class Kept(NamedTuple):
    """An update also copies `size` totals into a history, which saves a launch."""

    totals: cl.Buffer
    first_total: int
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
        self._session, self._rule, self._shape, self._dtype = session, rule, codebooks.shape, codebooks.dtype
        self.codebooks = session.write("codebooks", codebooks)

        n_maps, n_units, n_features = codebooks.shape
        self._width = session.profile.vector_width(self._dtype)
        self._block = 1 if rule.missing else _block_size(session.profile, n_features)
        record = {"block": self._block, "pitch": round_up(self._block + 1, 4)}
        self._n_sheets = n_maps * ceil_div(n_features, self._block)
        self._n_records = self._n_sheets * n_units
        n_bytes = self._n_records * record["pitch"] * self._dtype.itemsize
        self._means = session.buffer("means of units", n_bytes)
        self._average = session.kernel("som/unit_means", self._dtype, **record)

        self._phases = 1 + rule.lattice.hexagonal
        self._by_lines = self._lines_pay(self._phases * n_bytes)
        if self._by_lines:
            self._kernel = session.kernel("som/smooth_separable", self._dtype, **record)
            self._along_rows = session.buffer("means along rows", self._phases * n_bytes)
            self._gaps = session.buffer("gaps along rows", self._phases * n_bytes // record["pitch"])
        else:
            form = {"neighborhood": rule.neighborhood, "given": rule.given}
            self._kernel = session.kernel("som/smooth", self._dtype, **form, **record)
            padded = rule.places.take(np.arange(round_up(n_units, self._width)), axis=1, mode="clip")
            self._places = session.write("places", padded)

    def step(self, sums: cl.Buffer, radius: float, kept: Kept | None = None) -> None:
        """Queue an update of the codebooks in place. `sums` are the totals of a LabelSums for the present codebooks."""
        n_sums = count_sums(self._shape[2], self._rule.missing)
        averaged = (self.codebooks, sums, *self._shape[1:], n_sums, self._n_records, self._means)
        groups = ceil_div(self._n_records, self._average.group_size)
        self._average(self._session.queue, groups, *averaged, *(kept or (None, 0, 0, None, 0)))
        squared = max(min(radius / self._rule.unit, 1e15) ** 2, _LEAST_SQUARED_RADIUS)
        if self._by_lines:
            self._smooth_lines(squared)
        else:
            self._smooth_whole(squared, *self._visited(radius))

    def _lines_pay(self, n_bytes: int) -> bool:
        rule, lattice, profile = self._rule, self._rule.lattice, self._session.profile
        if rule.given or rule.neighborhood != "gaussian" or n_bytes > min(profile.max_allocation, profile.memory // 16):
            return False
        n_visited = self._phases * lattice.n_columns + lattice.n_rows
        return _GAIN_WORTH_LINES * n_visited <= self._visited(rule.largest_radius)[1]

    def _smooth_lines(self, squared_radius: float) -> None:
        lattice, (x_period, y_period), decay = self._rule.lattice, self._periods, 0.5 / squared_radius
        shape = (*lattice.shape, self._phases, self._shape[2])
        n_xs, n_ys = self._phases * lattice.n_columns, ceil_div(lattice.n_rows, self._phases)
        along = (self._means, self._gaps, False, *shape, x_period, 1, decay, self._along_rows)
        self._launch(along, lattice.n_rows * ceil_div(n_xs, self._width), lattice.n_columns)
        down = (self._along_rows, self._gaps, True, *shape, y_period, lattice.squared_row_step, decay, self.codebooks)
        self._launch(down, n_xs * ceil_div(n_ys, self._width), lattice.n_rows)

    def _smooth_whole(self, squared_radius: float, lead: int, n_visited: int) -> None:
        lattice, n_vectors = self._rule.lattice, ceil_div(self._shape[1], self._width)
        # Epanechnikov's weight at the radius itself must be 0; the others include it.
        slack = -_SLACK if self._rule.neighborhood == "epanechnikov" else _SLACK
        geometry = (self._places, *self._periods, lattice.squared_row_step, lattice.n_columns, lead, n_visited)
        given = (self._means, *self._shape[1:], *geometry, squared_radius * (1 + slack), 0.5 / squared_radius)
        slices, wanted = 1, 1024 * self._session.profile.compute_units  # work-items
        while (
            slices < min(self._kernel.group_size, 32, n_visited // 8) and slices * self._n_sheets * n_vectors < wanted
        ):
            slices *= 2
        self._launch((*given, slices, self.codebooks), n_vectors, n_visited, slices)

    def _launch(self, arguments: tuple[object, ...], tasks_per_sheet: int, n_visited: int, slices: int = 1) -> None:
        """A sheet is one block of features of one map, and `slices` work-items share a task."""
        session, kernel, n_tasks = self._session, self._kernel, self._n_sheets * tasks_per_sheet
        fitting = session.profile.work_per_launch // (n_visited * (2 * self._block + 32) * self._width)
        step = round_up(max(1, fitting), kernel.group_size * session.profile.compute_units)
        for first in range(0, n_tasks, step):
            if first:
                session.throttle()
            groups = ceil_div(min(step, n_tasks - first) * slices, kernel.group_size)
            kernel(session.queue, groups, *arguments, first, n_tasks)

    @property
    def _periods(self) -> tuple[float, float]:
        lattice = self._rule.lattice
        return (lattice.n_columns, lattice.n_rows) if lattice.toroid else (np.inf, np.inf)

    def read(self) -> NDArray[np.floating]:
        codebooks = np.empty(self._shape, self._dtype)
        self._session.download(self.codebooks, self._dtype, codebooks)
        return codebooks

    def _visited(self, radius: float) -> tuple[int, int]:
        """The whole lattice rows that can have weight: how many units come before a unit's own row, and in all."""
        lattice = self._rule.lattice
        reach = radius * (_GAUSSIAN_REACH if self._rule.neighborhood == "gaussian" else 1)
        rows = int(min(reach / lattice.squared_row_step**0.5 + 1, lattice.n_rows))
        rows_per_vector = ceil_div(self._width - 1, lattice.n_columns) + 1
        n_visited = (2 * rows + rows_per_vector) * lattice.n_columns
        if self._rule.given or n_visited >= lattice.n_units:
            return 0, lattice.n_units
        return rows * lattice.n_columns, n_visited
