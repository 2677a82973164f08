"""The one seam between algorithms and the places where rows can be.

A task is a function of one shard and of a model. Algorithms add up what tasks return, or let them fill in
their rows of a result, whatever the number and the kind of the shards. A task may run in another process, so it
and its arguments pickle; and it may run twice, if that process dies.

Where there is an `only_shard`, an algorithm may skip the sum on the host, and update its model on that device.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial, reduce
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from clcluster.core.choices import Precision
from clcluster.core.errors import warn
from clcluster.runtime import SEGMENT, DeviceSelector, Profile, Session, open_sessions
from clcluster.runtime.parallel import parallel_map
from clcluster.runtime.speed import divide, relative_speeds
from clcluster.shards.blocks import Span, take_rows
from clcluster.shards.framing import choose_frame, load_framed, result_dtype
from clcluster.shards.heuristics import ShardHeuristics
from clcluster.shards.magnitudes import check_spread, warn_if_weights_vanish
from clcluster.shards.origin import Frame
from clcluster.shards.placing import place
from clcluster.shards.shard import RequiredBuffer, Shard, check_capacity
from clcluster.shards.survey import Survey
from clcluster.shards.table import CheckedTable

P = ParamSpec("P")
T = TypeVar("T")


class Shards(ABC):
    only_shard: Shard | None = None
    """The shard, if there is only one and it is in this process: its statistics need not leave the device."""

    def __init__(self, table: CheckedTable, dtype: np.dtype[np.floating]) -> None:
        self.table, self.dtype = table, dtype

    @abstractmethod
    def each(self, task: Callable[Concatenate[Shard, P], T], *args: P.args, **kwargs: P.kwargs) -> list[T]:
        """Run the task on every shard, all at once."""

    @abstractmethod
    def once(self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Do work on a model alone, on the first shard's device."""

    @abstractmethod
    def in_one_block(self, rng: np.random.Generator) -> "Shards":
        """One shard that holds one block: of all the rows if they fit, and otherwise of a random sample."""

    @abstractmethod
    def take_raw(self, indices: NDArray[np.integer]) -> NDArray[Any]:
        """These rows as the caller gave them, in the table's own type."""

    @property
    def result_dtype(self) -> np.dtype[np.floating]:
        return result_dtype(self.table.values.dtype, single=self.dtype == np.float32)

    @cached_property
    def has_missing(self) -> bool:
        """Whether any value is NaN. Streamed rows take a pass to tell."""
        return self.table.allow_nan and any(self.each(_has_missing))

    def sum(self, task: Callable[Concatenate[Shard, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Add up the task's results, in the order of the shards."""
        return reduce(operator.add, self.each(task, *args, **kwargs))

    def take(self, indices: NDArray[np.integer]) -> NDArray[np.float64]:
        """These rows, with the values that the kernels see: less the table's origin, and rounded."""
        with np.errstate(over="ignore", under="ignore"):  # a streamed row is refused only when its block is loaded
            return self.table.shift(self.take_raw(indices)).astype(self.dtype).astype(np.float64)

    def take_unrounded(self, indices: NDArray[np.integer]) -> NDArray[np.longdouble]:
        """These rows less the table's origin, even if they are too large for the kernels."""
        rows = self.take_raw(indices).astype(np.longdouble)
        return rows if self.table.origin is None else rows - self.table.origin

    def check_resolved(self, negligible: float = 0.0) -> None:
        """Before a fit, refuse rows that this precision cannot tell apart, unless their range is `negligible`."""
        warn_if_weights_vanish(self.table, self.dtype)
        check_spread("X", self.table, self.take_raw, self.dtype, negligible=negligible)

    def sample_rows(self, profile: Profile, rng: np.random.Generator) -> NDArray[np.integer]:
        """As many rows as one scratch buffer takes: all, or one from each of that many runs of the usable ones."""
        table = self.table
        fitting = profile.scratch_bytes // (table.n_features * self.dtype.itemsize)
        size = max(1, min(fitting, ShardHeuristics.current().max_sample_rows) // SEGMENT) * SEGMENT
        if size >= table.n_rows:
            return np.arange(table.n_rows)
        size = min(size, table.n_usable)
        edges = np.arange(size + 1) * table.n_usable // size
        return table.usable_rows(rng.integers(edges[:-1], edges[1:]))


def _has_missing(shard: Shard) -> bool:
    return any(block.has_missing for block in shard.blocks())


class LocalShards(Shards):
    """Shards on this process's devices."""

    def __init__(self, table: CheckedTable, shards: list[Shard], sampled: NDArray[np.integer] | None = None) -> None:
        """If the rows are a sample, `sampled` has their indices in the whole."""
        super().__init__(table, shards[0].dtype)
        self.sampled = sampled
        self._shards, self._first = shards, shards[0].session
        self.only_shard = shards[0] if len(shards) == 1 else None

    def each(self, task: Callable[Concatenate[Shard, P], T], *args: P.args, **kwargs: P.kwargs) -> list[T]:
        shards = self._shards
        return parallel_map([shard.session for shard in shards], lambda number: task(shards[number], *args, **kwargs))

    def once(self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        with self._first.translating_errors():
            return work(self._first, *args, **kwargs)

    def in_one_block(self, rng: np.random.Generator) -> Shards:
        if self.only_shard and self.only_shard.is_one_block:
            return self
        indices = self.sample_rows(self._first.profile, rng)
        sample = self.table.sample(self.take_raw(indices), indices)
        return LocalShards(sample, [Shard.of(self._first, [Span.whole(sample)], self.dtype, name="sample")], indices)

    def take_raw(self, indices: NDArray[np.integer]) -> NDArray[Any]:
        return take_rows(self._first, self.table, indices)


@contextmanager
def open_shards(
    table: CheckedTable,
    device: DeviceSelector,
    precision: Precision,
    *,
    one_pass: bool = False,
    one_device: bool = False,
    required: Sequence[RequiredBuffer] = (),
    frame: Survey | Frame | None = None,
) -> Iterator[Shards]:
    """Split the rows among the chosen devices by their speed. For `one_pass`, holding them would gain nothing.

    With a `frame`, the rows may be shifted to an origin or computed in double precision: see framing.py.
    """
    if table.on_dask:
        from clcluster.shards.dask.driver import open_dask_shards

        with open_dask_shards(table, device, precision, one_pass, required, frame) as shards:
            yield shards
        return
    with open_sessions(device, table.queue) as sessions:
        if one_device and len(sessions) > 1:
            warn(f"This fit runs on one device, so of the {len(sessions)} chosen it uses {sessions[0].device}.")
            sessions = sessions[:1]
        take = partial(take_rows, sessions[0], table)
        choose = partial(choose_frame, table, frame=frame, devices=sessions, take=take)
        yield load_framed(choose, precision, partial(_share_out, sessions, required, one_pass))


def _share_out(
    sessions: list[Session],
    required: Sequence[RequiredBuffer],
    one_pass: bool,
    table: CheckedTable,
    dtype: np.dtype[np.floating],
) -> LocalShards:
    check_capacity(required, dtype, sessions)
    ranges = divide(table.n_rows, relative_speeds(sessions, dtype), SEGMENT)
    busy = [session for session, rows in zip(sessions, ranges, strict=True) if rows]
    spans = [Span(table, rows) for rows in ranges if rows]
    return LocalShards(table, parallel_map(busy, lambda number: place(busy[number], spans[number], dtype, one_pass)))
