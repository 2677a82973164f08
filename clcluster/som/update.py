"""The second step of an epoch: each unit becomes the mean of the rows, weighted by its nearness to their BMUs."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.core.choices import Neighborhood
from clcluster.nearest.sums import count_sums
from clcluster.runtime import Session
from clcluster.runtime.profile import Profile, ceil_div, round_up
from clcluster.runtime.totals import write_totals
from clcluster.som.heuristics import SOMHeuristics
from clcluster.som.lattice import Lattice

_GAUSSIAN_REACH = 38.7  # radii, beyond which exp(-d^2 / 2r^2) is 0 in double precision
_SLACK = 1e-12  # so that a radius of sqrt(3) meets a distance of sqrt(3)
_MIN_SQUARED_RADIUS = 1e-30
_MIN_DISTANCE = 1e-13  # beyond the reach of the least radius


class NeighborhoodRule:
    """How units weigh one another's rows: all that stays the same through the epochs.

    With `missing`, sums have a weight for each feature. The user's distances, if there are any, are left out of
    `lattice`, and `positions` holds their squares.
    """

    def __init__(
        self, lattice: Lattice, neighborhood: Neighborhood, largest_radius: float, missing: bool, dtype: np.dtype[Any]
    ) -> None:
        self.neighborhood, self.largest_radius, self.missing = neighborhood, largest_radius, missing
        self.lattice, self.custom_distances = replace(lattice, distances=None), lattice.distances is not None
        if lattice.distances is None:
            self.positions, self.length_scale = lattice.positions().astype(dtype), 1.0
            return
        # The squares must suit single precision. So distances are divided by a power of two near the radius, and
        # are clipped where the weights are 1 or 0 in any case.
        scale, distances = 2.0 ** (np.frexp(largest_radius)[1] - 1), lattice.distances.T
        with np.errstate(over="ignore"):
            squares = np.square(np.clip(distances / scale, _MIN_DISTANCE, 4 * _GAUSSIAN_REACH)) * (distances > 0)
        self.positions, self.length_scale = squares.astype(dtype), scale


def update_codebooks(
    session: Session, codebooks: NDArray[np.floating], sums: NDArray[np.float64], rule: NeighborhoodRule, radius: float
) -> NDArray[np.floating]:
    """One update, from the host and back."""
    updater = CodebookUpdater(session, codebooks, rule)
    updater.step(write_totals(session, codebooks.dtype, sums), radius)
    return updater.read()


def _block_size(profile: Profile, n_features: int) -> int:
    """How many features a work-item updates."""
    limits = SOMHeuristics.current()
    on_gpu = limits.max_block_gpu_many_registers if profile.many_registers else limits.max_block_gpu
    even = ceil_div(n_features, ceil_div(n_features, on_gpu if profile.gpu else limits.max_block_cpu))
    # With its weight, a block fills whole real4s; and the means then take no more room than the sums.
    return round_up(even + 1, 4) - 1


class CodebookUpdater:
    """Holds the codebooks on a device. A step runs unit_means.cl, then update_codebook.cl or update_separable.cl."""

    def __init__(self, session: Session, codebooks: NDArray[np.floating], rule: NeighborhoodRule) -> None:
        self._session, self._rule, self._shape, self._dtype = session, rule, codebooks.shape, codebooks.dtype
        self.codebooks = session.write("codebooks", codebooks)

        n_maps, n_units, n_features = codebooks.shape
        self._width = session.profile.vector_width(self._dtype)
        self._block = 1 if rule.missing else _block_size(session.profile, n_features)
        record = {"block": self._block, "pitch": round_up(self._block + 1, 4)}
        self._n_blocks = n_maps * ceil_div(n_features, self._block)
        self._wanted_items = SOMHeuristics.current().update_items_per_compute_unit * session.profile.compute_units
        self._n_records = self._n_blocks * n_units
        n_bytes = self._n_records * record["pitch"] * self._dtype.itemsize
        self._means = session.buffer("unit means", n_bytes)
        self._unit_means = session.kernel("som/unit_means", self._dtype, **record)

        self._periods = rule.lattice.shape[::-1] if rule.lattice.toroid else (np.inf, np.inf)
        self._parities = 1 + rule.lattice.hexagonal
        self._separable = self._separable_pays(self._parities * n_bytes)
        if self._separable:
            self._kernel = session.kernel("som/update_separable", self._dtype, **record)
            self._along_rows = session.buffer("means along rows", self._parities * n_bytes)
            self._nearest_squares = session.buffer("nearest squares", self._parities * n_bytes // record["pitch"])
        else:
            form = {"neighborhood": rule.neighborhood, "custom_distances": rule.custom_distances}
            self._kernel = session.kernel("som/update_codebook", self._dtype, **form, **record)
            padded = rule.positions.take(np.arange(round_up(n_units, self._width)), axis=1, mode="clip")
            self._positions = session.write("positions", padded)

    def step(self, sums: cl.Buffer, radius: float, copy: tuple[object, ...] = (None, 0, 0, None, 0)) -> None:
        """Queue an update of the codebooks in place. `sums` are the totals of a LabelSums for the present codebooks.

        To save a launch, it can also `copy` the epoch's errors: (totals, first total, count, history, first place).
        """
        n_sums = count_sums(self._shape[2], self._rule.missing)
        averaged = (self.codebooks, sums, *self._shape[1:], n_sums, self._n_records, self._means)
        groups = ceil_div(self._n_records, self._unit_means.group_size)
        self._unit_means(self._session.queue, groups, *averaged, *copy)
        squared = max(min(radius / self._rule.length_scale, 1e15) ** 2, _MIN_SQUARED_RADIUS)
        if self._separable:
            self._update_separable(squared)
        else:
            self._update_direct(squared, *self._units_in_reach(radius))

    def _separable_pays(self, n_bytes: int) -> bool:
        rule, lattice, profile = self._rule, self._rule.lattice, self._session.profile
        fits = n_bytes <= min(profile.max_allocation, profile.memory // 16)
        if rule.custom_distances or rule.neighborhood != "gaussian" or not fits:
            return False
        n_visited = self._parities * lattice.n_columns + lattice.n_rows
        return SOMHeuristics.current().separable_min_gain * n_visited <= self._units_in_reach(rule.largest_radius)[1]

    def _update_separable(self, squared_radius: float) -> None:
        lattice, (x_period, y_period), decay = self._rule.lattice, self._periods, 0.5 / squared_radius
        shape = (*lattice.shape, self._parities, self._shape[2])
        n_xs, n_ys = self._parities * lattice.n_columns, ceil_div(lattice.n_rows, self._parities)
        nearest = self._nearest_squares
        along = (self._means, nearest, False, *shape, x_period, 1, decay, self._along_rows)
        self._launch(along, lattice.n_rows * ceil_div(n_xs, self._width), lattice.n_columns)
        down = (self._along_rows, nearest, True, *shape, y_period, lattice.squared_row_step, decay, self.codebooks)
        self._launch(down, n_xs * ceil_div(n_ys, self._width), lattice.n_rows)

    def _update_direct(self, squared_radius: float, lead: int, n_visited: int) -> None:
        lattice, n_vectors = self._rule.lattice, ceil_div(self._shape[1], self._width)
        # Epanechnikov's weight at the radius itself must be 0; the others include it.
        slack = -_SLACK if self._rule.neighborhood == "epanechnikov" else _SLACK
        geometry = (self._positions, *self._periods, lattice.squared_row_step, lattice.n_columns, lead, n_visited)
        given = (self._means, *self._shape[1:], *geometry, squared_radius * (1 + slack), 0.5 / squared_radius)
        slices, max_slices = 1, min(self._kernel.group_size, 32, n_visited // 8)
        while slices < max_slices and slices * self._n_blocks * n_vectors < self._wanted_items:
            slices *= 2
        self._launch((*given, slices, self.codebooks), n_vectors, n_visited, slices)

    def _launch(self, arguments: tuple[object, ...], tasks_per_block: int, n_visited: int, slices: int = 1) -> None:
        """Run the tasks of every map's blocks of features, in short launches. `slices` work-items share a task."""
        session, kernel, n_tasks = self._session, self._kernel, self._n_blocks * tasks_per_block
        fitting = session.profile.work_per_launch(self._dtype) // (n_visited * (2 * self._block + 32) * self._width)
        step = round_up(max(1, fitting), kernel.group_size * session.profile.compute_units)
        for first in range(0, n_tasks, step):
            if first:
                session.throttle()
            groups = ceil_div(min(step, n_tasks - first) * slices, kernel.group_size)
            kernel(session.queue, groups, *arguments, first, n_tasks)

    def read(self) -> NDArray[np.floating]:
        codebooks = np.empty(self._shape, self._dtype)
        self._session.download(self.codebooks, self._dtype, codebooks)
        return codebooks

    def _units_in_reach(self, radius: float) -> tuple[int, int]:
        """The units of the lattice rows that can have weight: how many lie before a unit's own row, and in all."""
        lattice = self._rule.lattice
        reach = radius * (_GAUSSIAN_REACH if self._rule.neighborhood == "gaussian" else 1)
        rows = int(min(reach / lattice.squared_row_step**0.5 + 1, lattice.n_rows))
        rows_per_vector = ceil_div(self._width - 1, lattice.n_columns) + 1
        n_visited = (2 * rows + rows_per_vector) * lattice.n_columns
        if self._rule.custom_distances or n_visited >= lattice.n_units:
            return 0, lattice.n_units
        return rows * lattice.n_columns, n_visited
