"""The rows whose density is climbed, on the devices; and the steps from there to modes and labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clcluster.core.memory import new_result
from clcluster.core.progress import silent
from clcluster.core.types import Floats
from clcluster.meanshift.bins import bin_seeds
from clcluster.meanshift.climb import Ends, Landscape, climb
from clcluster.meanshift.index import Stopping, Window
from clcluster.meanshift.labels import nearest_labels
from clcluster.meanshift.modes import merge_modes
from clcluster.meanshift.workspace import Workspace, check_room
from clcluster.runtime import Session
from clcluster.runtime.parallel import parallel_map
from clcluster.shards import CheckedTable, Shard
from clcluster.shards.blocks import Span, take_rows
from clcluster.shards.shards import LocalShards

_SHORTEST_GAUSSIAN_TAIL = 9  # in bandwidths: templates/exp.mako gives 0 not far beyond


class Density:
    """All the rows, as one block on each device. Seeds, ends and centres are relative to the table's origin."""

    def __init__(
        self, sessions: Sequence[Session], table: CheckedTable, dtype: np.dtype[np.floating], name: str = "resident"
    ) -> None:
        for session in sessions:
            check_room(session, table.n_rows, table.n_features, dtype)
        self.table, self._sessions, spans = table, sessions, [Span.whole(table)]
        self._copies = parallel_map(sessions, lambda number: Shard.of(sessions[number], spans, dtype, name=name))
        self._works = [Workspace(session, dtype, table.n_features) for session in sessions]
        self.work = self._works[0]

    def bins(self, size: float, min_frequency: int) -> CheckedTable | None:
        return bin_seeds(self.work, self.table, self._copies[0].held[0], size, min_frequency)

    def landscapes(self, window: Window, stopping: Stopping) -> list[Landscape]:
        """They last until the next call of `modes` or `labels`, which use the same buffers."""
        works, copies = self._works, self._copies
        return parallel_map(self._sessions, lambda n: Landscape(works[n], copies[n].held[0], window, stopping))

    def modes(self, ends: Ends, window: Window, *, of_rows: bool) -> Floats:
        """The centres, from the ends of seeds or `of_rows`. A row without weight climbs, but founds no cluster."""
        weights = self.table.weights
        strengths = ends.strengths * (weights > 0) if of_rows and weights is not None else ends.strengths
        if not strengths.any():
            raise _out_of_reach(window)
        return merge_modes(self.work, ends.points, strengths, window.bandwidth)

    def labels(
        self, points: Floats | None, centres: Floats, bandwidth: float, *, cluster_all: bool
    ) -> NDArray[np.int64]:
        """The centre nearest to each point, or by default to each row."""
        table = self.table if points is None else CheckedTable(points)
        shard = self._copies[0] if points is None else Shard.streaming(self._sessions[0], table, self.work.dtype)
        return nearest_labels(LocalShards(table, [shard]), centres, bandwidth, cluster_all=cluster_all)

    def ends_of(self, rows: CheckedTable, window: Window, stopping: Stopping) -> Floats:
        """Where any number of other rows climb to. They go in batches, of at least as many as the density has."""
        work, landscapes = self.work, self.landscapes(window, stopping)
        points = new_result((rows.n_rows, rows.n_features), work.dtype)
        seed_bytes = (4 * rows.n_features + 16) * work.dtype.itemsize  # as `check_room` counts them
        step = max(self.table.n_rows, min(session.profile.scratch_bytes for session in self._sessions) // seed_bytes)
        for first in range(0, rows.n_rows, step):
            values = take_rows(work.session, rows, np.arange(first, min(first + step, rows.n_rows)))
            seeds = replace(rows, values=self.table.shift(values), first_row=first, frame=self.table.frame)
            points[first : first + step] = climb(landscapes, self.table, seeds, silent).points
        return points

    def cluster(self, window: Window, stopping: Stopping) -> NDArray[np.int64]:
        """The labels of plain mean shift: every row is a seed, and takes its nearest centre."""
        ends = climb(self.landscapes(window, stopping), self.table, None, silent)
        return self.labels(None, self.modes(ends, window, of_rows=True), window.bandwidth, cluster_all=True)


def _out_of_reach(window: Window) -> ValueError:
    if window.job == "gaussian" and window.reach > _SHORTEST_GAUSSIAN_TAIL * window.bandwidth:
        return ValueError(
            f"No point was near enough to any seed to have weight in a Gaussian of bandwidth={window.bandwidth:g}. "
            "Try a different seeding strategy or increase the bandwidth."
        )
    name = "bandwidth" if window.reach == window.bandwidth else "cutoff"
    reach = f"{window.reach:f}" if window.reach >= 1e-3 else f"{window.reach:g}"  # the first is scikit-learn's
    return ValueError(
        f"No point was within {name}={reach} of any seed. Try a different seeding strategy or increase the {name}."
    )
