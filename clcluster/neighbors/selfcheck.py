"""A plain reference for the search for neighbours, which is checked before its first use on a device."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.spatial.distance import cdist

from clcluster.core.types import Doubles
from clcluster.neighbors.heuristics import NeighborHeuristics
from clcluster.neighbors.leaves import MetricSpace
from clcluster.runtime import Session
from clcluster.shards import CheckedTable
from clcluster.shards.selfcheck import RowsCase

if TYPE_CHECKING:
    from clcluster.neighbors.search import NeighborSearch

_N_ROWS, _N_GROUPS, _K = 813, 5, 11
_TIMED_ROWS_PER_ROOT = 8192  # of the compute units


@dataclass(frozen=True)
class NeighborsCase(RowsCase):
    """It covers the sort and the bounds too."""

    stage, folder = "search for neighbours", "neighbors"

    manhattan: bool
    filtered: bool
    search: type["NeighborSearch"] = field(repr=False)

    @classmethod
    def like(cls, space: MetricSpace, filtered: bool, search: type["NeighborSearch"]) -> Self:
        """The features choose only whether the filter prefetches."""
        least = NeighborHeuristics.current().filter_prefetch_min_features
        return cls(
            space.dtype, least + 2 if filtered and space.n_features >= least else 21, space.manhattan, filtered, search
        )

    def pinned(self) -> AbstractContextManager[None]:
        return NeighborHeuristics.force(filter_min_work=0 if self.filtered else math.inf, kmeans_iterations=0)

    def _rows(self, n_rows: int, spread: int) -> Doubles:
        """Whole numbers, so that distances and their ties are exact."""
        rng = np.random.default_rng(0)
        middles = rng.integers(-spread, spread + 1, (_N_GROUPS, self.n_features))
        return np.asarray(middles[np.arange(n_rows) % _N_GROUPS] + rng.integers(-3, 4, (n_rows, self.n_features)) + 0.0)

    def _search(self, session: Session, rows: Doubles) -> "NeighborSearch":
        space = MetricSpace(session, self.dtype, self.n_features, "manhattan" if self.manhattan else "euclidean")
        return self.search(space, space.load(CheckedTable(rows), range(len(rows))), len(rows))

    def check(self, session: Session) -> None:
        rows = self._rows(_N_ROWS, spread=12)
        search = self._search(session, rows)
        found = search.run(search.rows, _K, first_own=0)
        distances = cdist(rows, rows, "cityblock" if self.manhattan else "euclidean")
        np.fill_diagonal(distances, np.inf)
        nearest = distances.argsort(axis=1, kind="stable")[:, :_K]
        wanted = np.take_along_axis(distances, nearest, axis=1)
        self.expect("neighbours", session.read(found.indices, nearest.shape, np.int32), nearest, 0)
        self.expect("distances", session.read(found.distances, nearest.shape, self.dtype), wanted, wanted)

    def workload(self, session: Session) -> Callable[[], object]:
        n_rows = int(_TIMED_ROWS_PER_ROOT * session.profile.throughput(self.dtype) ** 0.5)
        fitting = session.profile.scratch_bytes // (16 * self.n_features)
        search = self._search(session, self._rows(max(2 * _K, min(n_rows, fitting)), spread=0))
        return lambda: search.run(search.rows, _K, first_own=0)
