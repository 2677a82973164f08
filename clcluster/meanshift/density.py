"""The rows of the kernel density estimate on the devices, and the steps from there to modes and labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from clcluster.core.memory import new_result
from clcluster.core.progress import silent
from clcluster.core.types import Floats
from clcluster.meanshift.bins import bin_seeds
from clcluster.meanshift.climb import Endpoints, HillClimber, climb
from clcluster.meanshift.index import RangeQuery, StopRule
from clcluster.meanshift.labels import nearest_labels
from clcluster.meanshift.modes import merge_modes
from clcluster.meanshift.workspace import Workspace, check_capacity
from clcluster.runtime import Session
from clcluster.runtime.parallel import parallel_map
from clcluster.shards import CheckedTable, Shard
from clcluster.shards.blocks import Span, take_rows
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

    def bins(self, size: float, min_frequency: int) -> CheckedTable | None:
        return bin_seeds(self.work, self.table, self._copies[0].held[0], size, min_frequency)

    def climbers(self, query: RangeQuery, stop_rule: StopRule) -> list[HillClimber]:
        """One for each device. They are valid until `modes` or `labels` reuses their buffers."""
        works, copies = self._works, self._copies
        return parallel_map(self._sessions, lambda n: HillClimber(works[n], copies[n].held[0], query, stop_rule))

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
