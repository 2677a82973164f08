"""The rows of the density estimate: their checks, their copies on the devices, and the steps to modes and labels."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcluster.core.choices import Precision
from clcluster.core.errors import warn
from clcluster.core.memory import new_result
from clcluster.core.progress import silent
from clcluster.core.types import Floats
from clcluster.meanshift.climb import Endpoints, HillClimber, climb
from clcluster.meanshift.index import RangeQuery, StopRule
from clcluster.meanshift.modes import merge_modes, nearest_labels
from clcluster.meanshift.workspace import Workspace, check_capacity
from clcluster.runtime import Session
from clcluster.runtime.arrays import on_host
from clcluster.runtime.parallel import parallel_map
from clcluster.shards import CheckedTable, Shard, Survey, check_table, choose_frame
from clcluster.shards.blocks import Span, take_rows
from clcluster.shards.framing import without_double
from clcluster.shards.lists import RowList
from clcluster.shards.origin import Frame
from clcluster.shards.shards import LocalShards

_GAUSSIAN_UNDERFLOW = 9  # in bandwidths: templates/exp.mako gives 0 not far beyond


class Density:
    """All the rows, as one block on each device. Seeds and centres are relative to the table's origin."""

    def __init__(
        self, sessions: Sequence[Session], table: CheckedTable, dtype: np.dtype[np.floating], name: str = "resident"
    ) -> None:
        for session in sessions:
            check_capacity(session, table.n_rows, table.n_features, dtype)
        self.table, self._sessions, spans = table, sessions, [Span.whole(table)]
        self._copies = parallel_map(sessions, lambda number: Shard.of(sessions[number], spans, dtype, name=name))
        self._works = [Workspace(session, dtype, table.n_features) for session in sessions]
        self.work = self._works[0]

    def bin_seeds(self, size: float, min_frequency: int, allow_empty: bool = False) -> CheckedTable | None:
        """The grid points that enough rows are nearest to, in order of appearance.

        The grid passes through the caller's zero. None means that the rows should be the seeds.
        """
        if size == 0:
            return None
        work, table, rows = self.work, self.table, self._copies[0].held[0]
        bins, parents = work.session.buffer("seeds values", rows.values.size), work.uints("parents", rows.n_rows)
        # Bins are counted from an even one near the origin, so that ties round as they would from 0.
        origin = np.zeros(table.n_features) if table.origin is None else table.origin
        phases = np.fmod(origin, 2 * size)
        grid = (work.session.write("phases", phases.astype(work.dtype)), min(float(size), work.largest))
        work.run_each("bin", rows.n_rows, rows.values, rows.n_rows, table.n_features, *grid, bins)
        every = work.iota("active 0", rows.n_rows)
        firsts = work.unique_rows("active 1", bins, rows.weights, every, parents, first=True)
        found = np.empty((firsts.n, table.n_features), work.dtype)
        work.read_rows(bins, firsts, found)

        if min_frequency > 1:
            parent_of = work.read_list(RowList(parents, rows.n_rows))
            frequencies = np.bincount(parent_of, table.weights)[work.read_list(firsts)] * table.mean_weight
            if frequencies.max() < min_frequency and not allow_empty:
                raise ValueError(
                    f"No bin of size {size:g} holds min_bin_freq={min_frequency} rows; the fullest has "
                    f"{frequencies.max():g}. Lower min_bin_freq, or increase the bandwidth."
                )
            found = found[frequencies >= min_frequency]
        total = table.n_rows if table.weights is None else table.weights.sum() * table.mean_weight
        too_fine = np.spacing(np.abs(found).max(initial=0)) > 0.25  # for the precision
        if len(found) == table.n_usable == total or too_fine:
            warn(f"Binning data failed with provided bin_size={size:f}, using data points as seeds.")
            return None

        # scikit-learn rounds its seeds to single precision. That is followed only where it does no harm.
        exact = found.astype(np.float64) * size - phases
        with np.errstate(over="ignore", invalid="ignore"):
            rounded = table.shift((found + np.rint((origin - phases) / size)).astype(np.float32) * size)
        return CheckedTable(rounded if np.abs(rounded - exact).max(initial=0) <= size / 100 else exact)

    def climbers(self, query: RangeQuery, stop_rule: StopRule) -> list[HillClimber]:
        """One for each device. They are valid until `modes` or `labels` reuses their buffers."""
        works, copies = self._works, self._copies
        climbers = parallel_map(self._sessions, lambda n: HillClimber(works[n], copies[n].held[0], query, stop_rule))
        self.work = climbers[0].work  # merging the modes builds an index too, from the kernels that passed their check
        return climbers

    def modes(self, ends: Endpoints, query: RangeQuery, *, of_rows: bool) -> Floats:
        """The cluster centres. If the seeds were the rows, one without weight gives no centre."""
        weights = self.table.weights
        intensities = ends.intensities * (weights > 0) if of_rows and weights is not None else ends.intensities
        if not intensities.any():
            raise _no_neighbours_error(query)
        return merge_modes(self.work, ends.points, intensities, query.bandwidth)

    def labels(
        self, points: Floats | None, centres: Floats, bandwidth: float, *, cluster_all: bool
    ) -> NDArray[np.int64]:
        """The centre nearest to each point, or by default to each row."""
        table = self.table if points is None else CheckedTable(points)
        shard = self._copies[0] if points is None else Shard.streaming(self._sessions[0], table, self.work.dtype)
        return nearest_labels(LocalShards(table, [shard]), centres, bandwidth, cluster_all=cluster_all)

    def climb_rows(self, rows: CheckedTable, query: RangeQuery, stop_rule: StopRule) -> Floats:
        """The endpoints of any number of new rows. They climb in batches, each as large as the training set or more."""
        work, climbers = self.work, self.climbers(query, stop_rule)
        points = new_result((rows.n_rows, rows.n_features), work.dtype)
        seed_bytes = (4 * rows.n_features + 16) * work.dtype.itemsize  # as `check_capacity` counts them
        step = max(self.table.n_rows, min(session.profile.scratch_bytes for session in self._sessions) // seed_bytes)
        for first in range(0, rows.n_rows, step):
            values = take_rows(work.session, rows, np.arange(first, min(first + step, rows.n_rows)))
            seeds = replace(rows, values=self.table.shift(values), first_row=first, frame=self.table.frame)
            points[first : first + step] = climb(climbers, self.table, seeds, silent).points
        return points

    def cluster(self, query: RangeQuery, stop_rule: StopRule) -> NDArray[np.int64]:
        """The labels of plain mean shift: every row is a seed, and takes its nearest centre."""
        ends = climb(self.climbers(query, stop_rule), self.table, None, silent)
        return self.labels(None, self.modes(ends, query, of_rows=True), query.bandwidth, cluster_all=True)


def _no_neighbours_error(query: RangeQuery) -> ValueError:
    if query.kind == "gaussian" and query.cutoff > _GAUSSIAN_UNDERFLOW * query.bandwidth:
        return ValueError(
            f"No point was near enough to any seed to have weight in a Gaussian of bandwidth={query.bandwidth:g}. "
            "Try a different seeding strategy or increase the bandwidth."
        )
    name = "bandwidth" if query.cutoff == query.bandwidth else "cutoff"
    cutoff = f"{query.cutoff:f}" if query.cutoff >= 1e-3 else f"{query.cutoff:g}"  # the first is scikit-learn's
    return ValueError(
        f"No point was within {name}={cutoff} of any seed. Try a different seeding strategy or increase the {name}."
    )


def check_weighted(estimator: Any, X: Any, sample_weight: Any) -> CheckedTable:
    """Weights are scaled by a power of two, so that whole ones add up exactly and ties between modes stay ties."""
    table = check_table(estimator, X, sample_weight, fitted=False)
    if table.weights is None:
        return table
    given = on_host(sample_weight)
    scale = math.ldexp(0.5, math.frexp(table.mean_weight)[1])
    return replace(table, weights=np.full(table.n_rows, np.asarray(given, np.float64)) / scale, mean_weight=scale)


def precision_for(precision: Precision, table: CheckedTable, sessions: Sequence[Session]) -> Precision:
    """Integers count as doubles where they can, since many of their distances are exactly a bandwidth."""
    whole = table.values.dtype.kind in "biu"
    return "double" if precision == "auto" and whole and not without_double(sessions) else precision


def with_frame(
    table: CheckedTable, precision: Precision, frame: Survey | Frame | None, sessions: Sequence[Session]
) -> tuple[CheckedTable, np.dtype[np.floating]]:
    """The table with its origin, and the type to compute in: see shards/framing.py."""
    take = partial(take_rows, sessions[0], table)
    return choose_frame(table, precision_for(precision, table, sessions), frame, sessions, take)
