"""Checks the genes, cuts the matrix of all their pairs into blocks, and assigns those to the devices."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from itertools import count
from typing import Any, Self, TypeVar

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.core.columns import Named
from clcluster.core.errors import warn
from clcluster.core.memory import require_memory
from clcluster.core.progress import progress_bar
from clcluster.core.types import Floats
from clcluster.core.validation import naming
from clcluster.runtime import Profile, Session, open_sessions
from clcluster.runtime.parallel import parallel_map
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.runtime.speed import relative_speeds, soonest
from clcluster.shards import CheckedTable, check_table, choose_dtype
from clcluster.shards.framing import avoids_doubles, without_double
from clcluster.shards.magnitudes import LEAST_PLAIN
from clcluster.similarity.heuristics import SimilarityHeuristics
from clcluster.similarity.measures import ScoreSettings, open_scorer
from clcluster.similarity.panels import GeneState, panels
from clcluster.similarity.scorer import BlockScorer, Pairs

T = TypeVar("T")

MIN_CONDITIONS = 3
_SIDE_MULTIPLE = 16  # keeps the rows of a block aligned
_BYTES_PER_BLOCK = 100  # on the host, in the list of blocks


def check_genes(*inputs: Any) -> list[CheckedTable]:
    """The tables of X and, if it is given, Y."""
    tables = []
    for name, given in zip("XY", inputs, strict=False):
        with naming(name):
            tables.append(replace(check_table(None, given, fitted=False, allow_nan=True), least_row=LEAST_PLAIN))
    check_conditions(tables[0], tables[-1])
    return tables


def check_file_genes(values: Floats) -> list[CheckedTable]:
    """The same for values from a file, whose type does not ask for double precision."""
    return check_genes(Named(values, [f"number {n + 1}" for n in range(values.shape[1])]))


def check_conditions(x: CheckedTable, y: CheckedTable) -> None:
    if x.n_features < MIN_CONDITIONS:
        raise ValueError(f"The score needs at least {MIN_CONDITIONS} conditions (columns), and X has {x.n_features}.")
    if y.n_features != x.n_features:
        raise ValueError(f"X has {x.n_features} conditions (columns), but Y has {y.n_features}.")
    if x.columns and y.columns and x.columns != y.columns and sorted(x.columns) == sorted(y.columns):
        raise ValueError("X and Y have the same columns in different orders. Pass Y[X.columns].")


class GeneComparison:
    """Every gene of the first table against every gene of the last. With one table, each pair is taken once.

    A panel is a range of genes, and a block is all the pairs of two panels.
    """

    def __init__(
        self,
        sessions: list[Session],
        tables: Sequence[CheckedTable],
        settings: ScoreSettings,
        k: int,
        needs_scratch: bool,
        dense: bool,
    ) -> None:
        given = np.result_type(*(table.asked_dtype for table in tables))
        # Single precision loses nothing of a gene, which is prepared with more digits. But scores that go
        # straight to the caller's device array, with no scratch buffer, must be computed in its type.
        avoiding = needs_scratch and avoids_doubles(settings.precision, given, sessions)
        self.dtype = choose_dtype("single" if avoiding else settings.precision, given, sessions)
        self.result_dtype = np.dtype(np.float64) if avoiding else self.dtype
        self.shape, self.symmetric = (tables[0].n_rows, tables[-1].n_rows), len(tables) == 1
        _check_result(self.shape, self.result_dtype.itemsize, k, dense)
        self.settings, n_samples, size = settings, tables[0].n_features, self.dtype.itemsize
        panel_bytes = settings.n_copies * n_samples * size
        gene_bytes = max(settings.largest_buffer(n_samples, size, bool(without_double(sessions))), k * size)
        pair_steps = max(settings.steps_per_pair(n_samples), k)
        longest = min(
            _longest_side(session.profile, self.dtype, pair_steps, gene_bytes, size * needs_scratch)
            for session in sessions
        )
        n_panels = max(ceil_div(max(self.shape), longest), 4 * (len(sessions) - 1))  # enough to balance the devices
        self._side = side = round_up(ceil_div(max(self.shape), n_panels), _SIDE_MULTIPLE)
        self.blocks = _cut_into_blocks(self.shape, side, self.symmetric)

        speeds = relative_speeds(sessions, self.dtype)
        busy = [number for number, blocks in enumerate(_assign_blocks(self.blocks, speeds)) if blocks]
        sessions, self._speeds = [sessions[number] for number in busy], [speeds[number] for number in busy]
        resident_fraction = SimilarityHeuristics.current().resident_panels_fraction
        all_panels = sum(table.n_rows for table in tables) * panel_bytes

        def prepare(number: int) -> BlockScorer[Any]:
            resident = all_panels <= sessions[number].profile.memory * resident_fraction
            return open_scorer(sessions[number], tables, settings, self.dtype, side, resident)

        self.scorers = parallel_map(sessions, prepare)

    @property
    def states(self) -> list[NDArray[np.uint8]]:
        """For each table, the GeneState of each gene."""
        return [self.scorers[0].rows.states, self.scorers[0].columns.states][: 1 if self.symmetric else 2]

    def warn_of_undefined(self, consequence: str) -> None:
        """The one warning about complete genes that have no score, if there are any."""
        states = np.concatenate(self.states)
        if n_constant := np.count_nonzero(states == GeneState.CONSTANT):
            warn(
                f"The score is undefined for {n_constant:,} of {len(states):,} genes, which are constant. "
                f"{consequence} Leave such genes out beforehand."
            )

    def against(self, others: Floats, as_rows: bool = False) -> Self:
        """The first table's genes, which stay where they are, against these. It is valid until the next call."""
        given = self.scorers[0].rows.table.values.dtype
        # In the genes' own type, they need no other kernels.
        (table,), crossed = check_genes(others.astype(given if given == np.float32 else np.float64)), copy(self)
        crossed.scorers = []
        for scorer in self.scorers:
            both = scorer.rows, replace(scorer.rows, name="others", table=table, resident=False)
            crossed.scorers.append(type(scorer)(*(both[::-1] if as_rows else both)))
        crossed.shape = (table.n_rows, self.shape[0]) if as_rows else (self.shape[0], table.n_rows)
        crossed.symmetric = False
        crossed.blocks = _cut_into_blocks(crossed.shape, self._side, symmetric=False)
        return crossed

    def each(
        self,
        task: Callable[[BlockScorer[Any], Iterator[Pairs]], T],
        blocks: list[Pairs] | None = None,
        per_wait: int = 1,
    ) -> list[T]:
        """Run the task on every device at once, each with its part of `blocks`, by default all of them.

        The host waits for a device after so many blocks `per_wait`, so that Ctrl-C is prompt.
        """
        chosen = self.blocks if blocks is None else blocks
        assigned, n_done = _assign_blocks(chosen, self._speeds), count(1)

        def blocks_of(number: int) -> Iterator[Pairs]:
            for position, pairs in enumerate(assigned[number]):
                if position and position % per_wait == 0:
                    self.scorers[number].session.throttle()
                yield pairs
                report("scoring", next(n_done), len(chosen))

        with progress_bar(self.settings.shows_progress and len(chosen) > 1) as report:
            sessions = [scorer.session for scorer in self.scorers]
            return parallel_map(sessions, lambda number: task(self.scorers[number], blocks_of(number)))


def _check_result(shape: tuple[int, int], itemsize: int, k: int, dense: bool) -> None:
    if dense:
        remedy = "Pass a memmap as out, or use sssim_edges or sssim_neighbors."
        require_memory(math.prod(shape) * itemsize, f"{shape[0]:,} x {shape[1]:,} scores", remedy)
    require_memory(shape[0] * k * (itemsize + 8), f"{shape[0]:,} x {k:,} neighbours", "Lower k.")


def _cut_into_blocks(shape: tuple[int, int], side: int, symmetric: bool) -> list[Pairs]:
    n_blocks = ceil_div(shape[0], side) * ceil_div(shape[1], side) // (1 + symmetric)
    pairs = f"The {n_blocks:,} blocks of {shape[0]:,} x {shape[1]:,} pairs"
    require_memory(n_blocks * _BYTES_PER_BLOCK, pairs, "Compare fewer genes. They are the rows.")
    return [
        Pairs(rows, columns, symmetric and rows == columns)
        for rows in panels(shape[0], side)
        for columns in panels(shape[1], side)
        if not symmetric or rows.start <= columns.start
    ]


def _assign_blocks(blocks: Sequence[Pairs], speeds: Sequence[float]) -> list[list[Pairs]]:
    """Each block goes to the device that would finish it first."""
    assigned: list[list[Pairs]] = [[] for _ in speeds]
    loads = [0] * len(speeds)
    for pairs in blocks:
        number = soonest(loads, pairs.n_distinct, speeds)
        assigned[number].append(pairs)
        loads[number] += pairs.n_distinct
    return assigned


def _longest_side(
    profile: Profile, dtype: np.dtype[np.floating], steps_per_pair: int, bytes_per_gene: int, bytes_per_pair: int
) -> int:
    """The most genes in a panel: bounded by the time of a launch, and by the buffers for genes and for pairs."""
    n_steps = int(profile.throughput(dtype) * SimilarityHeuristics.current().steps_per_launch)
    limits = [
        math.isqrt(n_steps // steps_per_pair),
        min(profile.max_allocation // 2, profile.memory // 16) // bytes_per_gene,
    ]
    if bytes_per_pair:
        limits.append(math.isqrt(profile.scratch_bytes // bytes_per_pair))
    return max(1, min(limits) // _SIDE_MULTIPLE) * _SIDE_MULTIPLE


@contextmanager
def compare(
    tables: Sequence[CheckedTable],
    settings: ScoreSettings,
    *,
    k: int = 0,
    dense: bool = False,
    out_queue: cl.CommandQueue | None = None,
) -> Iterator[GeneComparison]:
    """Open the devices, and prepare the genes on them.

    The blocks are sized for what follows: `k` neighbours a gene, a new `dense` matrix, or an array on `out_queue`.
    """
    queues = [queue for queue in (out_queue, *(table.queue for table in tables)) if queue is not None]
    if len({queue.context for queue in queues}) > 1:
        raise ValueError("The pyopencl arrays among X, Y and out must belong to one context.")
    with open_sessions(settings.device, next(iter(queues), None)) as sessions:
        yield GeneComparison(sessions, tables, settings, k, needs_scratch=out_queue is None, dense=dense)
