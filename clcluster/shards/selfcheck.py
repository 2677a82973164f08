"""What the checks of stages that work on a shard have in common: see runtime/selfcheck.py."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np

from clcluster.core.types import Doubles
from clcluster.runtime import SEGMENT, Session
from clcluster.runtime.selfcheck import StageCase, trusted
from clcluster.shards.blocks import Span
from clcluster.shards.heuristics import ShardHeuristics
from clcluster.shards.shard import Shard
from clcluster.shards.table import CheckedTable

P = ParamSpec("P")
S = TypeVar("S")
Constructor = Callable[Concatenate[S, Shard, P], None]


def checked(case_of: Callable[Concatenate[Shard, P], StageCase]) -> Callable[[Constructor[S, P]], Constructor[S, P]]:
    """Decorates a stage's `__init__`, whose shard then leads to checked kernels. `case_of` takes the same arguments."""

    def decorate(init: Constructor[S, P]) -> Constructor[S, P]:
        @wraps(init)
        def set_up(stage: S, shard: Shard, /, *args: P.args, **kwargs: P.kwargs) -> None:
            with trusted(shard.session, case_of(shard, *args, **kwargs)) as session:
                init(stage, shard if session is shard.session else replace(shard, session=session), *args, **kwargs)

        return set_up

    return decorate


@dataclass(frozen=True)
class RowsCase(StageCase):
    n_features: int

    def rounded(self, values: Doubles) -> Doubles:
        """The values that the kernels will see."""
        return values.astype(self.dtype).astype(np.float64)

    def shard(self, session: Session, rows: Doubles, weights: Doubles | None = None) -> Shard:
        table = CheckedTable(rows.astype(self.dtype), weights, allow_nan=True)
        return Shard.of(session, [Span.whole(table)], self.dtype)

    def count_rows(self, work_per_row: int) -> int:
        """Two segments and part of a third, or fewer rows if the reference would take long."""
        limits = ShardHeuristics.current()
        return min(2 * SEGMENT + 77, max(limits.check_min_rows, limits.check_max_work // work_per_row))

    def full_shard(self, session: Session, rows: Doubles, work_per_row: int, scratch_per_row: int) -> Shard:
        """Copies of the rows, for a workload: as many as fill the device, within the bounds of one launch."""
        profile = session.profile
        row_bytes = max(scratch_per_row, self.n_features) * self.dtype.itemsize
        most = SEGMENT * profile.segments_per_launch(self.dtype, 8 * work_per_row, 4 * row_bytes)
        n_rows = min(most, profile.compute_units * ShardHeuristics.current().timed_rows_per_compute_unit)
        table = CheckedTable(np.resize(rows.astype(self.dtype), (n_rows, self.n_features)), allow_nan=True)
        return Shard.of(session, [Span.whole(table)], self.dtype)
