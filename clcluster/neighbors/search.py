"""The exact k nearest rows of each query, without ever holding queries x rows.

Rows and queries are sorted into the same groups (leaves.py). A query starts at its home, the first leaf of its own
group, and takes windows of leaves on either side of that, ever wider and farther. So it soon has near neighbours, and
their distance is a reach within which most other leaves cannot lie. What that bound leaves is measured by direct
differences. Where there are matrix units, an fp16 product (prefilter.py) first rules out most of that too.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from clcluster.core.progress import Report, silent
from clcluster.neighbors.heuristics import NeighborHeuristics
from clcluster.neighbors.leaves import Leaves, MetricSpace
from clcluster.neighbors.prefilter import FILTERED_PIECE, LeafFilter, filter_pays
from clcluster.neighbors.selfcheck import NeighborsCase
from clcluster.runtime.profile import ceil_div
from clcluster.runtime.selfcheck import trusted
from clcluster.shards import Block


class Neighbors(NamedTuple):
    """Queries x k on the device, nearest first. Of rows that are equally far, the lower index comes first."""

    distances: cl.Buffer
    indices: cl.Buffer


class NeighborSearch:
    """A block of rows, ready to be searched by about `n_queries` queries at a time."""

    def __init__(self, space: MetricSpace, block: Block, n_queries: int) -> None:
        self._centres = space.find_centres(block, n_queries)
        self.rows = rows = space.arrange("rows", block, self._centres)
        pays = filter_pays(space, block.n_rows, n_queries)
        with trusted(space.session, NeighborsCase.like(space, pays, NeighborSearch)) as session:
            self._space = space = space.on(session)
            self._filter = LeafFilter.of(space, rows, self._centres) if pays else None
        ends = np.searchsorted(rows.groups, rows.groups, side="right")
        groups = session.write("leaves' groups", np.column_stack([rows.groups, ends]).astype(np.uint32))
        centres = session.write("group centres", self._centres)
        self._bounds = (centres, rows.extents, groups, rows.shells, rows.lowest_indices)

    def arrange_queries(self, block: Block) -> Leaves:
        return self._space.arrange("queries", block, self._centres)

    def run(self, queries: Leaves, k: int, first_own: int | None = None, report: Report = silent) -> Neighbors:
        """If the queries are the rows from `first_own` on, none is its own neighbour."""
        space, session, rows = self._space, self._space.session, self.rows
        n_places, n_found = len(queries) * space.leaf, queries.n_rows * k
        found = Neighbors(space.reals("neighbours' distances", n_found), space.uints("neighbours", n_found))
        roots = space.reals("reaches", n_places), space.uints("farthest", n_places)
        space.run_each("begin_heaps", n_places, queries.indices, n_places, k, *roots, *found)
        homes = session.write("homes", (np.searchsorted(rows.groups, queries.groups) % len(rows)).astype(np.uint32))

        chunk, widest = self._launch_shape(n_places)
        if self._filter:
            self._filter.prepare(queries, chunk, widest)
        # With the filter, each query has marks of its own.
        pack, piece = (1, FILTERED_PIECE) if self._filter else (space.pack, _direct_piece(space))
        variant = space.variant | {"pack": pack, "piece": piece, "filtered": bool(self._filter)}
        heaps = (rows.values, rows.indices, queries.indices, -1 if first_own is None else first_own, k, *found)
        for first in range(0, n_places, chunk):
            report("Finding neighbours", queries.n_rows * first // n_places, queries.n_rows)
            n_taken = min(chunk, n_places - first)
            for window in _windows(len(rows), 4 + ceil_div(2 * k, space.leaf), widest):
                where = (queries.values, homes, first, n_taken, *roots, space.n_features, len(rows), *window)
                ruled_by = (self._filter.mark(where, self._bounds),) if self._filter else self._bounds
                space.run("scan_leaves", n_taken // pack, *where, *ruled_by, *heaps, **variant)
                session.throttle()
        space.run_each(
            "sort_heaps", queries.n_rows, queries.n_rows, k, space.angular, *found, manhattan=space.manhattan
        )
        report("Finding neighbours", queries.n_rows, queries.n_rows)
        return found

    def _launch_shape(self, n_places: int) -> tuple[int, int]:
        """The queries and the most leaves of a launch, which must be short even if nothing is ruled out."""
        space, profile, limits = self._space, self._space.profile, NeighborHeuristics.current()
        leaf_values, n_leaves = space.leaf * space.n_features, n_places // space.leaf
        work = profile.work_per_launch(space.dtype) // (2 * leaf_values)
        most = max(1, min(profile.compute_units * limits.queries_per_compute_unit, work) // space.leaf)
        chunk = space.leaf * ceil_div(n_leaves, ceil_div(n_leaves, most))
        n_values = limits.max_window_values_gpu if profile.gpu else limits.max_window_values_cpu
        marks = profile.scratch_bytes // chunk if self._filter else len(self.rows)
        return chunk, max(1, min(work // chunk, n_values // leaf_values, marks, len(self.rows)))


def _direct_piece(space: MetricSpace) -> int:
    """The rows that share each load of a pack of queries: as many as there are registers for."""
    if space.profile.gpu:
        return 128 // space.dtype.itemsize if space.profile.many_registers else 16
    return 16 if space.profile.many_registers else 4


def _windows(n_leaves: int, size: int, widest: int) -> Iterator[tuple[int, int]]:
    """The offset from home and the size of each, to the right and to the left in turn, until they meet."""
    right, left = 0, n_leaves
    while right < left:
        taken = min(size, widest, left - right)
        yield right, taken
        right += taken
        if taken := min(size, widest, left - right):
            left -= taken
            yield left, taken
        size *= 2
