"""The rows that a model keeps to search among: checking them, and bringing them and new queries to a device."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse

from clcluster.core.choices import NeighborMetric, Precision
from clcluster.core.errors import DeviceMemoryError, warn
from clcluster.core.memory import require_memory
from clcluster.core.progress import Report, silent
from clcluster.neighbors.heuristics import NeighborHeuristics
from clcluster.neighbors.leaves import MetricSpace, is_angular
from clcluster.neighbors.search import Neighbors, NeighborSearch
from clcluster.runtime import SEGMENT, DeviceSelector, Session, open_sessions
from clcluster.runtime.arrays import on_host
from clcluster.shards import Block, CheckedTable, Survey, choose_frame
from clcluster.shards.blocks import take_rows
from clcluster.shards.deferred import SparseRows
from clcluster.shards.framing import load_framed, result_dtype
from clcluster.shards.magnitudes import LEAST_PLAIN, check_spread
from clcluster.shards.origin import Frame

_MAX_ROWS = 1 << 29  # places in leaves are numbered in 32 bits
_PADDING = 4 / 3  # the most that leaves add to the rows, but for a few rows


@dataclass(frozen=True)
class FittedRows:
    """On a device."""

    table: CheckedTable
    space: MetricSpace
    block: Block
    """It is valid until queries are loaded."""

    @property
    def result_dtype(self) -> np.dtype[np.floating]:
        return result_dtype(self.table.values.dtype, single=self.space.dtype == np.float32)

    def check_resolved(self) -> None:
        """Before a fit, refuse rows that this precision cannot tell apart."""
        if not self.space.angular:
            least = LEAST_PLAIN[self.space.dtype.itemsize] if self.space.manhattan else None
            take = partial(take_rows, self.space.session, self.table)
            check_spread("X", self.table, take, self.space.dtype, least=least)

    def neighbors(
        self, queries: CheckedTable | None, k: int, report: Report = silent, room_per_query: int = 0
    ) -> Iterator[tuple[slice, Neighbors]]:
        """The k nearest rows, for one block of queries after another. With None, each row's among the others.

        The blocks are small enough for the caller to have a buffer of `room_per_query` reals for each query.
        """
        space, n_queries = self.space, (queries or self.table).n_rows
        room = space.profile.scratch(NeighborHeuristics.current().result_scratch) // space.dtype.itemsize
        step = min(n_queries, max(SEGMENT, int(room / max(k, room_per_query, _PADDING * space.n_features))))
        at_once = queries is None and n_queries <= max(SEGMENT, room // k)  # they are in leaves already
        search = NeighborSearch(space, self.block, n_queries if at_once else step)
        if at_once:
            yield slice(0, n_queries), search.run(search.rows, k, 0, report)
            return
        space.session.release("loaded values", "directions")
        table = self.table if queries is None else self._framed_alike(queries)
        for first in range(0, n_queries, step):
            rows = range(first, min(first + step, n_queries))
            leaves = search.arrange_queries(space.load(table, rows))
            part = partial(_report_part, report, first, n_queries)
            yield slice(first, rows.stop), search.run(leaves, k, first if queries is None else None, part)

    def _framed_alike(self, queries: CheckedTable) -> CheckedTable:
        return replace(queries, frame=self.table.frame, origin=self.table.origin, least_row=self.table.least_row)


def _report_part(report: Report, first: int, n_queries: int, description: str, done: int, _: int) -> None:
    report(description, first + done, n_queries)


def kept_copy(table: CheckedTable) -> Any:
    """The rows on the host, where later changes to the caller's array do not reach them."""
    if isinstance(table.values, SparseRows):
        return table.values.matrix.copy()
    require_memory(table.values.nbytes, f"The model's copies of {table.n_rows:,} rows", "Fit a sample.")
    return np.array(on_host(table.values), order="C")


def kept_table(rows: Any) -> CheckedTable:
    return CheckedTable(SparseRows(rows) if issparse(rows) else np.asarray(rows))


@contextmanager
def open_rows(
    table: CheckedTable,
    metric: NeighborMetric,
    device: DeviceSelector,
    precision: Precision,
    frame: Frame | None = None,
    queries: CheckedTable | None = None,
) -> Iterator[FittedRows]:
    """For a fit; or with the fit's `frame`, for a later search, which is in the fit's precision."""
    if is_angular(metric):  # a shift would change the rows' directions
        table, frame = replace(table, least_row=LEAST_PLAIN), frame and replace(frame, origin=None)
    with open_sessions(device, (queries or table).queue) as sessions:
        session = sessions[0]
        if len(sessions) > 1:
            warn(f"Neighbours are found on one device, so of the {len(sessions)} chosen this uses {session.device}.")
        if frame and precision == "auto" and session.profile.fp64:
            precision = frame.precision
        take, frame_or_survey = partial(take_rows, session, table), frame or Survey(shift=not is_angular(metric))
        choose = partial(choose_frame, table, frame=frame_or_survey, devices=[session], take=take)
        yield load_framed(choose, precision, partial(_load, session, metric))


def _load(session: Session, metric: NeighborMetric, table: CheckedTable, dtype: np.dtype[np.floating]) -> FittedRows:
    space, profile, n_rows = MetricSpace(session, dtype, table.n_features, metric), session.profile, table.n_rows
    if n_rows > _MAX_ROWS:
        raise ValueError(f"Neighbours are found among at most {_MAX_ROWS:,} rows, not {n_rows:,}.")
    # As given, in leaves, and as directions or in fp16; and about eight numbers for each row.
    in_one = int(_PADDING * n_rows * space.n_features * dtype.itemsize)
    in_all = 3 * in_one + 8 * n_rows * dtype.itemsize
    if in_one > profile.max_allocation or in_all > profile.memory:
        raise DeviceMemoryError(
            f"A search for neighbours holds all the fitted rows on the device. {n_rows:,} x {table.n_features:,} in "
            f"{dtype} need {in_all:,} bytes, {in_one:,} of them in one buffer; {session.device} allows "
            f"{profile.memory:,} and {profile.max_allocation:,}. Fit a sample."
        )
    return FittedRows(table, space, space.load(table, range(n_rows)))
