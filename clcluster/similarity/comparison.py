"""Checks the genes, cuts the matrix of all their pairs into blocks, and assigns those to the devices."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, TypeVar, get_args

import numpy as np
import pyopencl as cl

from clcluster.core.choices import Precision, Reference
from clcluster.core.errors import check_choice
from clcluster.core.memory import require_memory
from clcluster.core.progress import progress_bar
from clcluster.core.validation import naming
from clcluster.runtime import DeviceSelector, Profile, Session, open_sessions
from clcluster.runtime.parallel import parallel_map
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.runtime.selfcheck import trusted
from clcluster.runtime.speed import relative_speeds, soonest
from clcluster.shards import PRECISIONS, CheckedTable, check_table, choose_dtype
from clcluster.shards.framing import avoids_doubles, without_double
from clcluster.shards.magnitudes import LEAST_PLAIN
from clcluster.similarity.heuristics import SimilarityHeuristics
from clcluster.similarity.scorer import BlockScorer, Pairs, Terms, panels
from clcluster.similarity.selfcheck import MAX_CHECKED_STEPS, ScoreCase

T = TypeVar("T")

MIN_CONDITIONS = 3
_SIDE_MULTIPLE = 16  # keeps the rows of a block aligned
_BYTES_PER_BLOCK = 100  # on the host, in the list of blocks


@dataclass(frozen=True)
class SSSimSettings:
    reference: Reference
    device: DeviceSelector
    precision: Precision
    shows_progress: bool = False

    def __post_init__(self) -> None:
        check_choice("reference", self.reference, get_args(Reference))
        check_choice("precision", self.precision, PRECISIONS)


def check_genes(*inputs: Any) -> list[CheckedTable]:
    """The tables of X and, if it is given, Y."""
    tables = []
    for name, given in zip("XY", inputs, strict=False):
        with naming(name):
            tables.append(replace(check_table(None, given, fitted=False, allow_nan=True), least_row=LEAST_PLAIN))
    check_conditions(tables[0], tables[-1])
    return tables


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
        settings: SSSimSettings,
        k: int,
        needs_scratch: bool,
        dense: bool,
    ) -> None:
        given = np.result_type(*(table.asked_dtype for table in tables))
        # Single precision loses nothing of a gene, whose terms are worked out with more digits. But scores that go
        # straight to the caller's device array, with no scratch buffer, must be computed in its type.
        avoiding = needs_scratch and avoids_doubles(settings.precision, given, sessions)
        self.dtype = choose_dtype("single" if avoiding else settings.precision, given, sessions)
        self.result_dtype = np.dtype(np.float64) if avoiding else self.dtype
        self.shape, self.symmetric = (tables[0].n_rows, tables[-1].n_rows), len(tables) == 1
        _check_result(self.shape, self.result_dtype.itemsize, k, dense)
        self._shows_progress = settings.shows_progress
        n_steps, size, by_rms = tables[0].n_features - 1, self.dtype.itemsize, settings.reference == "rms"
        term_bytes = 2 * (n_steps + 1) * size
        gene_bytes = max(term_bytes, 12 * (n_steps + 1) * bool(without_double(sessions)), k * size)  # see `_in_floats`
        longest = min(
            _longest_side(session.profile, self.dtype, max(n_steps, k), gene_bytes, size * needs_scratch)
            for session in sessions
        )
        n_panels = max(ceil_div(max(self.shape), longest), 4 * (len(sessions) - 1))  # enough to balance the devices
        side = round_up(ceil_div(max(self.shape), n_panels), _SIDE_MULTIPLE)
        n_blocks = ceil_div(self.shape[0], side) * ceil_div(self.shape[1], side) // (1 + self.symmetric)
        pairs = f"The {n_blocks:,} blocks of {self.shape[0]:,} x {self.shape[1]:,} pairs"
        require_memory(n_blocks * _BYTES_PER_BLOCK, pairs, "Compare fewer genes. They are the rows.")

        self.blocks = [
            Pairs(rows, columns, self.symmetric and rows == columns)
            for rows in panels(self.shape[0], side)
            for columns in panels(self.shape[1], side)
            if not self.symmetric or rows.start <= columns.start
        ]
        speeds = relative_speeds(sessions, self.dtype)
        busy = [number for number, blocks in enumerate(_assign_blocks(self.blocks, speeds)) if blocks]
        sessions, self._speeds = [sessions[number] for number in busy], [speeds[number] for number in busy]
        resident_fraction = SimilarityHeuristics.current().resident_terms_fraction
        all_terms = sum(table.n_rows for table in tables) * term_bytes

        def prepare(number: int) -> BlockScorer:
            with trusted(sessions[number], ScoreCase(self.dtype, min(n_steps, MAX_CHECKED_STEPS), by_rms)) as session:
                terms = []
                resident = all_terms <= session.profile.memory * resident_fraction
                for name, table in zip("XY", tables, strict=False):
                    with naming(name):
                        terms.append(Terms(session, name, table, self.dtype, by_rms, side, resident))
            return BlockScorer(session, self.dtype, n_steps, by_rms, terms[0], terms[-1])

        self.scorers = parallel_map(sessions, prepare)
        first = self.scorers[0]
        self.states = [first.row_terms.states, first.column_terms.states][: len(tables)]
        """For each table, the GeneState of each gene."""

    def each(self, task: Callable[[BlockScorer, Iterator[Pairs]], T], blocks: list[Pairs] | None = None) -> list[T]:
        """Run the task on every device at once, each with its part of `blocks`, by default all of them."""
        chosen = self.blocks if blocks is None else blocks
        assigned, n_done = _assign_blocks(chosen, self._speeds), count(1)

        def blocks_of(number: int) -> Iterator[Pairs]:
            for position, pairs in enumerate(assigned[number]):
                if position:
                    self.scorers[number].session.throttle()
                yield pairs
                report("scoring", next(n_done), len(chosen))

        with progress_bar(self._shows_progress and len(chosen) > 1) as report:
            sessions = [scorer.session for scorer in self.scorers]
            return parallel_map(sessions, lambda number: task(self.scorers[number], blocks_of(number)))


def _check_result(shape: tuple[int, int], itemsize: int, k: int, dense: bool) -> None:
    if dense:
        remedy = "Pass a memmap as out, or use sssim_edges or sssim_neighbors."
        require_memory(math.prod(shape) * itemsize, f"{shape[0]:,} x {shape[1]:,} scores", remedy)
    require_memory(shape[0] * k * (itemsize + 8), f"{shape[0]:,} x {k:,} neighbours", "Lower k.")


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
    settings: SSSimSettings,
    *,
    k: int = 0,
    dense: bool = False,
    out_queue: cl.CommandQueue | None = None,
) -> Iterator[GeneComparison]:
    """Open the devices, and compute the genes' terms on them.

    The blocks are sized for what follows: `k` neighbours a gene, a new `dense` matrix, or an array on `out_queue`.
    """
    queues = [queue for queue in (out_queue, *(table.queue for table in tables)) if queue is not None]
    if len({queue.context for queue in queues}) > 1:
        raise ValueError("The pyopencl arrays among X, Y and out must belong to one context.")
    with open_sessions(settings.device, next(iter(queues), None)) as sessions:
        yield GeneComparison(sessions, tables, settings, k, needs_scratch=out_queue is None, dense=dense)
