"""Cuts the matrix of all pairs into blocks, and deals them out to the devices."""

import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
import pyopencl as cl

from clcluster.progress import Report, silent
from clcluster.runtime import DeviceSelector, Profile, Session, open_sessions
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.shards import Table, choose_dtype
from clcluster.similarity.scorer import Pairs, Scorer
from clcluster.similarity.terms import Terms, panels

T = TypeVar("T")

_STEPS_PER_LAUNCH = 250_000_000  # of pairs, for each compute unit: well within a second
_SIDE_MULTIPLE = 16  # keeps the rows of a block aligned


class Comparison:
    """Every gene of the first table against every gene of the last. With one table, each pair is taken once.

    `bytes_per_gene` is what the caller will keep for each gene in one buffer. Scores that are written `in_place`
    need no scratch, so their blocks are larger.
    """

    def __init__(
        self,
        sessions: list[Session],
        tables: list[Table],
        dtype: np.dtype[np.floating],
        reference: str,
        bytes_per_gene: int = 0,
        in_place: bool = False,
    ) -> None:
        self.dtype, self.symmetric = dtype, len(tables) == 1
        self.shape = tables[0].n_rows, tables[-1].n_rows
        self.report: Report = silent
        n_steps, by_rms = tables[0].n_features - 1, reference == "rms"
        term_bytes = 2 * (n_steps + 1) * dtype.itemsize
        side = min(
            _longest_side(s.profile, n_steps, max(term_bytes, bytes_per_gene), 0 if in_place else dtype.itemsize)
            for s in sessions
        )
        n_panels = max(ceil_div(max(self.shape), side), 4 * (len(sessions) - 1))
        side = round_up(ceil_div(max(self.shape), n_panels), _SIDE_MULTIPLE)

        self.blocks = [
            Pairs(rows, columns, self.symmetric and rows == columns)
            for rows in panels(self.shape[0], side)
            for columns in panels(self.shape[1], side)
            if not self.symmetric or rows.start <= columns.start
        ]
        self.scorers = []
        for session in sessions[: len(self.blocks)]:
            resident = sum(table.n_rows for table in tables) * term_bytes <= session.profile.memory // 2
            terms = []
            for name, table in zip("XY", tables, strict=False):
                with naming_input(name):
                    terms.append(Terms(session, name, table, dtype, by_rms, side, resident))
            self.scorers.append(Scorer(session, dtype, n_steps, by_rms, terms[0], terms[-1]))
        self.states = [each.states for each in terms]

    def each(self, task: Callable[[Scorer, Iterator[Pairs]], T], blocks: list[Pairs] | None = None) -> list[T]:
        """Run the task on every device at once, each with its share of the blocks, or of those given."""
        chosen = self.blocks if blocks is None else blocks
        n_devices, stop = len(self.scorers), threading.Event()

        def share(number: int) -> Iterator[Pairs]:
            for done in range(number, len(chosen), n_devices):
                if stop.is_set():
                    return
                if done >= n_devices:
                    self.scorers[number].session.pace()
                yield chosen[done]
                self.report("scoring", min(done + n_devices, len(chosen)), len(chosen))

        def run(number: int) -> T:
            try:
                return task(self.scorers[number], share(number))
            except BaseException:
                stop.set()
                raise

        if n_devices == 1:
            return [run(0)]
        with ThreadPoolExecutor(n_devices) as threads:
            try:
                return list(threads.map(run, range(n_devices)))
            finally:
                stop.set()  # after Ctrl-C


def _longest_side(profile: Profile, n_steps: int, bytes_per_gene: int, bytes_per_pair: int) -> int:
    """The most genes in a panel: bounded by the time of a launch, and by the buffers for genes and for pairs."""
    limits = [
        math.isqrt(profile.compute_units * _STEPS_PER_LAUNCH // n_steps),
        min(profile.max_allocation // 2, profile.memory // 16) // bytes_per_gene,
    ]
    if bytes_per_pair:
        limits.append(math.isqrt(profile.scratch_bytes // bytes_per_pair))
    return max(1, min(limits) // _SIDE_MULTIPLE) * _SIDE_MULTIPLE


@contextmanager
def naming_input(name: str) -> Iterator[None]:
    """The checks that all algorithms share call their input X."""
    try:
        yield
    except ValueError as error:
        if name == "X":
            raise
        raise ValueError(f"In {name}: {str(error).replace('Input X', 'Input').replace('X must', 'it must')}") from None


@contextmanager
def open_devices(
    tables: list[Table], device: DeviceSelector, precision: str, out_queue: cl.CommandQueue | None = None
) -> Iterator[tuple[list[Session], np.dtype[np.floating]]]:
    """The sessions, and the type of the scores."""
    queues = [queue for queue in (out_queue, *(table.queue for table in tables)) if queue is not None]
    if len({queue.context for queue in queues}) > 1:
        raise ValueError("The pyopencl arrays among X, Y and out must belong to one context.")
    with open_sessions(device, next(iter(queues), None)) as sessions:
        yield sessions, choose_dtype(precision, np.result_type(*(table.values.dtype for table in tables)), sessions)
