"""A plain reference for one step of mean shift, which is checked before its first use on a device."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, Literal

import numpy as np

from clcluster.core.types import Doubles
from clcluster.meanshift.heuristics import MeanShiftHeuristics
from clcluster.meanshift.index import RangeQuery, StopRule
from clcluster.meanshift.workspace import Workspace
from clcluster.runtime import Session
from clcluster.shards.selfcheck import RowsCase

if TYPE_CHECKING:
    from clcluster.meanshift.climb import HillClimber

MAX_CHECKED_FEATURES = 299
"""More would choose no other kernel, and their rounding could move a point across the cutoff."""

_N_GROUPS = 5
_TIMED_PAIRS_PER_COMPUTE_UNIT = 1 << 28  # times features


@dataclass(frozen=True)
class ShiftCase(RowsCase):
    """It covers the sort, the index and the merging of equal seeds too. The twin is a ball tree with small leaves."""

    stage, folder = "mean shift step", "meanshift"

    kind: Literal["flat", "gaussian", "max", "nearest"]
    prefilter: bool
    climber: type["HillClimber"] = field(repr=False)

    def pinned(self) -> AbstractContextManager[None]:
        return MeanShiftHeuristics.force(prefilter_min_work=0 if self.prefilter else math.inf)

    def twin(self) -> AbstractContextManager[None]:
        return MeanShiftHeuristics.force(kd_max_features=0)

    def _rows(self, n_rows: int) -> Doubles:
        """Groups that an index can prune, with some equal rows.

        They lie on a grid, so that squared distances are whole numbers, and none is within rounding of the cutoff.
        """
        rng = np.random.default_rng(0)
        middles = rng.integers(-8, 9, (_N_GROUPS, self.n_features))
        rows: Doubles = middles[np.arange(n_rows) % _N_GROUPS] + rng.integers(-3, 4, (n_rows, self.n_features)) + 0.0
        rows[-3:] = rows[:3]
        return rows

    @property
    def _query(self) -> RangeQuery:
        """The cutoff takes in about half of a group."""
        cutoff = math.sqrt(8 * self.n_features + 0.5)
        return RangeQuery(self.kind, cutoff, cutoff / 2 if self.kind == "gaussian" else cutoff)

    def _step(self, session: Session, rows: Doubles, weights: Doubles | None) -> Callable[[], tuple[Doubles, Doubles]]:
        work, block = Workspace(session, self.dtype, self.n_features), self.shard(session, rows, weights).held[0]
        climber = self.climber(work, block, self._query, StopRule(tol=0, max_iter=0))

        def step() -> tuple[Doubles, Doubles]:
            points, intensities, rounds = np.empty(rows.shape), np.empty(len(rows)), count()

            def report(_: str, n_stopped: int, n_seeds: int) -> None:
                if next(rounds):  # or wrong kernels could keep the seeds climbing for ever
                    self.expect("counts of stopped seeds", n_stopped, n_seeds, 0)

            climber.climb(None, points, intensities, report)
            return points, intensities

        return step

    def check(self, session: Session) -> None:
        rows, query = self._rows(self.count_rows(4096 * self.n_features) // 2), self._query
        weights = self.rounded(np.random.default_rng(1).uniform(0.5, 1.5, len(rows)))
        points, intensities = self._step(session, rows, weights)()

        norms = np.square(rows).sum(axis=1)
        squares = norms[:, None] + norms - 2 * rows @ rows.T
        pulls = weights * (squares <= query.cutoff**2)
        if self.kind == "gaussian":
            pulls *= np.exp(-squares / (2 * query.bandwidth**2))
        totals = pulls.sum(axis=1)
        self.expect("intensities", intensities, totals, totals)
        self.expect("coordinates", points, pulls @ rows / totals[:, None], 4)

    def workload(self, session: Session) -> Callable[[], object]:
        n_pairs = session.profile.compute_units * _TIMED_PAIRS_PER_COMPUTE_UNIT // self.n_features
        fitting = session.profile.scratch_bytes // (4 * self.n_features * self.dtype.itemsize)
        return self._step(session, self._rows(max(_N_GROUPS, min(math.isqrt(n_pairs), fitting))), None)
