"""The mean shift iteration: seeds climb the density until they stop. Several devices divide the seeds."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from clcluster.core.progress import Report, silent
from clcluster.core.types import Floats
from clcluster.meanshift.ball_tree import BallTreeIndex, prefilter_unit
from clcluster.meanshift.index import RangeQuery, SeedState, SpatialIndex, StopRule
from clcluster.meanshift.kd_tree import KDTreeIndex
from clcluster.meanshift.selfcheck import MAX_CHECKED_FEATURES, ShiftCase
from clcluster.meanshift.workspace import Workspace
from clcluster.runtime.parallel import parallel_map
from clcluster.runtime.selfcheck import trusted
from clcluster.runtime.speed import divide, relative_speeds
from clcluster.shards import Block, CheckedTable
from clcluster.shards.lists import RowList


class Endpoints(NamedTuple):
    points: Floats
    """Where each seed stopped."""
    intensities: Floats
    """Each seed's sum of weights before its last move: 0 if it had no neighbour."""
    n_iter: int


class HillClimber:
    """An index of all the rows on one device, and the loop that shifts seeds on it."""

    def __init__(self, work: Workspace, rows: Block, query: RangeQuery, stop_rule: StopRule) -> None:
        prefilter = work.wide and prefilter_unit(work, rows.n_rows, work.leaf_size, query.cutoff) is not None
        case = ShiftCase(work.dtype, min(work.n_features, MAX_CHECKED_FEATURES), query.kind, prefilter, HillClimber)
        with trusted(work.session, case) as session:
            work = work if session is work.session else Workspace(session, work.dtype, work.n_features)
        self.work, self._rows, self._stop_rule = work, rows, stop_rule
        self._order = work.iota("order", rows.n_rows)
        work.kd_sort(rows.values, self._order)
        self._index = index_type(work)(work, rows.values, rows.weights, self._order, query)

    def climb(self, seeds: CheckedTable | None, points: Floats, intensities: Floats, report: Report) -> int:
        """Fill in the endpoints of the seeds, by default the rows. Returns the latest step that any took."""
        work, n = self.work, len(points)
        positions, active = self._start(seeds)
        moving, found = work.reals("moving", n), work.reals("intensities", n)
        work.run_each("lists/fill", n, n, 1, moving)
        parents, n_iter = work.uints("parents", n), work.zeros("n_iter", 1)

        # Each round drops the seeds that have stopped, merges those that coincide, and then takes some steps.
        steps = range(0)
        for name in cycle(("active 0", "active 1")):
            active = work.unique_rows(name, positions, moving, active, parents)
            report("climbing", n - active.n, n)
            if not active.n:
                break
            steps = range(steps.stop, min(steps.stop + self._steps_per_round(active.n), self._stop_rule.max_iter + 1))
            self._index.shift(SeedState(positions, moving, found, n_iter), active, steps, self._stop_rule)

        roots, root_intensities = RowList(work.uints("active 0", n), n), work.reals("keys", n)
        work.run_each("find_roots", n, parents, found, n, roots.buffer, root_intensities)
        work.read_rows(positions, roots, points)
        work.session.download(root_intensities, work.dtype, intensities)
        return int(work.session.read(n_iter, 1, np.uint32)[0])

    def _start(self, seeds: CheckedTable | None) -> tuple[cl.Buffer, RowList]:
        """The seeds, and a list in which neighbours are close, so that they visit the same leaves."""
        work = self.work
        if seeds is None:
            positions = work.session.buffer("seeds values", self._rows.values.size)  # the buffer that `load` would fill
            cl.enqueue_copy(work.session.queue, positions, self._rows.values)
            return positions, self._order
        positions, order = work.load("seeds", seeds).values, work.iota("active 1", seeds.n_rows)
        work.kd_sort(positions, order)
        return positions, order

    def _steps_per_round(self, n_active: int) -> int:
        profile, limits = self.work.profile, self.work.heuristics
        per_unit = limits.round_work_per_gpu_unit if profile.gpu else limits.round_work_per_cpu_unit
        steps = int(profile.throughput(self.work.dtype) * per_unit) // (n_active * self._index.work_per_seed)
        return max(1, min(steps, self._index.max_steps))


def index_type(work: Workspace) -> type[SpatialIndex]:
    return BallTreeIndex if work.wide else KDTreeIndex


def climb(
    climbers: Sequence[HillClimber], table: CheckedTable, seeds: CheckedTable | None, report: Report
) -> Endpoints:
    """The endpoints of the seeds, by default the table's rows. The report follows the first device."""
    given, dtype = seeds or replace(table, weights=None), climbers[0].work.dtype
    points, intensities = np.empty((given.n_rows, table.n_features), dtype), np.empty(given.n_rows, dtype)
    if len(climbers) == 1:
        return Endpoints(points, intensities, climbers[0].climb(seeds, points, intensities, report))

    speeds = relative_speeds([climber.work.session for climber in climbers], dtype)
    busy = [pair for pair in zip(climbers, divide(given.n_rows, speeds), strict=True) if pair[1]]

    def climb_on(number: int) -> int:
        climber, rows = busy[number]
        part = slice(rows.start, rows.stop)
        own = replace(given, values=given.values[part])
        return climber.climb(own, points[part], intensities[part], silent if number else report)

    return Endpoints(points, intensities, max(parallel_map([climber.work.session for climber, _ in busy], climb_on)))
