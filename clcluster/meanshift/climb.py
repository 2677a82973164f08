"""Move seeds uphill until they stop, with a share of them on each device."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.core.progress import Report, silent
from clcluster.meanshift.balls import Balls
from clcluster.meanshift.boxes import Boxes
from clcluster.meanshift.distinct import distinct
from clcluster.meanshift.index import Climbers, Index, Stopping, Window
from clcluster.meanshift.ordering import sort_by_place
from clcluster.meanshift.workspace import RowList, Workspace
from clcluster.runtime.parallel import parallel_map
from clcluster.runtime.speed import divide, relative_speeds
from clcluster.shards import Block, CheckedTable

_ROUND_WORK_PER_UNIT = {"gpu": 10**8, "cpu": 2 * 10**7}  # a few times what it costs to begin a round


@dataclass(frozen=True)
class Ends:
    points: NDArray[np.floating]
    """Where each seed stopped."""
    strengths: NDArray[np.floating]
    """Each seed's sum of weights before its last move: 0 if it had no neighbour."""
    n_iter: int


class Landscape:
    """All the rows on one device, ready for seeds to climb."""

    def __init__(self, work: Workspace, rows: Block, window: Window, stopping: Stopping) -> None:
        self.work, self._rows, self._stopping = work, rows, stopping
        self._order = work.all_rows("order", rows.n_rows)
        sort_by_place(work, rows.values, self._order, index_for(work).leaf_size(work))
        self._index = index_for(work)(work, rows.values, rows.weights, self._order, window)

    def climb(
        self, seeds: CheckedTable | None, points: NDArray[np.floating], strengths: NDArray[np.floating], report: Report
    ) -> int:
        """Fill in the ends of the seeds, by default the rows, and return the latest step that any took."""
        work, n = self.work, len(points)
        places, active = self._start(seeds)
        moving, found = work.reals("moving", n), work.reals("strengths", n)
        work.run_each("fill", n, n, 1, moving)
        leaders, n_iter = work.uints("leaders", n), work.zeros("n_iter", 1)

        # Each round drops the seeds that have stopped or met another, and then takes some steps.
        steps = range(0)
        for name in cycle(("active 0", "active 1")):
            active = distinct(work, name, places, moving, active, leaders)
            report("climbing", n - active.n, n)
            if not active.n:
                break
            steps = range(steps.stop, min(steps.stop + self._steps_per_round(active.n), self._stopping.max_iter + 1))
            self._index.advance(Climbers(places, moving, found, n_iter), active, steps, self._stopping)

        roots, root_strengths = RowList(work.uints("active 0", n), n), work.reals("keys", n)
        work.run_each("follow", n, leaders, found, n, roots.buffer, root_strengths)
        work.read_rows(places, roots, points)
        work.session.download(root_strengths, work.dtype, strengths)
        return int(work.session.read(n_iter, 1, np.uint32)[0])

    def _start(self, seeds: CheckedTable | None) -> tuple[cl.Buffer, RowList]:
        """The seeds, and a list in which neighbours are close, so that they visit the same leaves."""
        work = self.work
        if seeds is None:
            places = work.session.buffer("seeds values", self._rows.values.size)  # the buffer that `load` would fill
            cl.enqueue_copy(work.session.queue, places, self._rows.values)
            return places, self._order
        places, order = work.load("seeds", seeds).values, work.all_rows("active 1", seeds.n_rows)
        sort_by_place(work, places, order, index_for(work).leaf_size(work))
        return places, order

    def _steps_per_round(self, n_active: int) -> int:
        profile = self.work.profile
        steps = profile.compute_units * _ROUND_WORK_PER_UNIT[profile.kind] // (n_active * self._index.work_per_seed)
        return max(1, min(steps, self._index.most_steps))


def index_for(work: Workspace) -> type[Index]:
    return Balls if work.wide else Boxes


def climb(landscapes: Sequence[Landscape], table: CheckedTable, seeds: CheckedTable | None, report: Report) -> Ends:
    """The ends of the seeds, by default the table's rows. The report follows the first device's share."""
    given, dtype = seeds or replace(table, weights=None), landscapes[0].work.dtype
    points, strengths = np.empty((given.n_rows, table.n_features), dtype), np.empty(given.n_rows, dtype)
    if len(landscapes) == 1:
        return Ends(points, strengths, landscapes[0].climb(seeds, points, strengths, report))

    speeds = relative_speeds([landscape.work.session for landscape in landscapes], dtype)
    busy = [pair for pair in zip(landscapes, divide(given.n_rows, speeds), strict=True) if pair[1]]

    def climb_share(number: int) -> int:
        landscape, rows = busy[number]
        share = slice(rows.start, rows.stop)
        own = replace(given, values=given.values[share])
        return landscape.climb(own, points[share], strengths[share], silent if number else report)

    return Ends(points, strengths, max(parallel_map([landscape.work.session for landscape, _ in busy], climb_share)))
