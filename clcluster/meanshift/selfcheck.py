"""A plain reference for a few steps of mean shift, which is checked before its first use on a device."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import count
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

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

_N_GROUPS, _N_STEPS = 5, 4
_LEAST_MARGIN = 1e-4  # of the cutoff: a seed that comes closer to a limit is not compared, as rounding may decide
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

    def _climb(
        self, session: Session, rows: Doubles, weights: Doubles | None, stop_rule: StopRule
    ) -> Callable[[], tuple[Doubles, Doubles]]:
        work, block = Workspace(session, self.dtype, self.n_features), self.shard(session, rows, weights).held[0]
        climber = self.climber(work, block, self._query, stop_rule)

        def climb() -> tuple[Doubles, Doubles]:
            points, intensities, rounds = np.empty(rows.shape), np.empty(len(rows)), count()

            def report(_: str, n_stopped: int, n_seeds: int) -> None:
                if next(rounds) > stop_rule.max_iter:  # or wrong kernels could keep the seeds climbing for ever
                    self.expect("counts of stopped seeds", n_stopped, n_seeds, 0)

            climber.climb(None, points, intensities, report)
            return points, intensities

        return climb

    def _step(self, seeds: Doubles, rows: Doubles, weights: Doubles) -> tuple[Doubles, Doubles, NDArray[np.bool_]]:
        """The seeds' next places and intensities, and whether each has every row clear of its cutoff."""
        query = self._query
        squares = np.square(seeds).sum(axis=1)[:, None] + np.square(rows).sum(axis=1) - 2 * seeds @ rows.T
        pulls = weights * (squares <= query.cutoff**2)
        if self.kind == "gaussian":
            pulls *= np.exp(-squares / (2 * query.bandwidth**2))
        totals, margins = pulls.sum(axis=1), np.abs(squares / query.cutoff**2 - 1).min(axis=1)
        return pulls @ rows / totals[:, None], totals, margins > _LEAST_MARGIN

    def check(self, session: Session) -> None:
        """Seeds stop at different steps, while their neighbours in a work-group go on."""
        rows, cutoff = self._rows(self.count_rows(8192 * self.n_features) // 2), self._query.cutoff
        weights = self.rounded(np.random.default_rng(1).uniform(0.5, 1.5, len(rows)))
        wanted, totals, _ = self._step(rows, rows, weights)
        moves, sure = np.linalg.norm(wanted - rows, axis=1), np.ones(len(rows), bool)
        tol = float(np.quantile(moves, 1 / 3))
        for _ in range(_N_STEPS - 1):
            sure &= np.abs(moves - tol) > _LEAST_MARGIN * cutoff
            seeds = wanted[going := moves > tol]
            wanted[going], totals[going], clear = self._step(seeds, rows, weights)
            moves[going] = np.linalg.norm(wanted[going] - seeds, axis=1)
            sure[going] &= clear

        points, intensities = self._climb(session, rows, weights, StopRule(tol, max_iter=_N_STEPS - 1))()
        self.expect("intensities", intensities[sure], totals[sure], totals[sure])
        self.expect("coordinates", points[sure], wanted[sure], 4)

    def workload(self, session: Session) -> Callable[[], object]:
        n_pairs = session.profile.compute_units * _TIMED_PAIRS_PER_COMPUTE_UNIT // self.n_features
        fitting = session.profile.scratch_bytes // (4 * self.n_features * self.dtype.itemsize)
        rows = self._rows(max(_N_GROUPS, min(math.isqrt(n_pairs), fitting)))
        return self._climb(session, rows, None, StopRule(tol=0, max_iter=0))
