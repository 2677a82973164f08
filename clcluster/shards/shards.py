"""The one seam between algorithms and the places where rows can be.

A task is a function of one shard and of a model. Algorithms add up what tasks return, or let them fill in
their rows of a result, and never learn how many shards there are or of what kind.
"""

import operator
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property, reduce
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

from clcluster.errors import warn
from clcluster.runtime import SEGMENT, DeviceSelector, Session, open_sessions
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.shards.blocks import take_rows
from clcluster.shards.shard import ResidentShard, Shard, StreamedShard
from clcluster.shards.table import Table, choose_dtype

P = ParamSpec("P")
T = TypeVar("T")

_MAX_SAMPLE_ROWS = 1 << 20


class Shards:
    def __init__(self, table: Table, shards: list[Shard]) -> None:
        self.table, self.dtype, self._shards = table, shards[0].dtype, shards

    @property
    def lone(self) -> Shard | None:
        """The shard, if there is only one: its statistics need not leave the device to be added up."""
        return self._shards[0] if len(self._shards) == 1 else None

    @property
    def session(self) -> Session:
        """Where work on a model alone is done."""
        return self._shards[0].session

    @property
    def result_dtype(self) -> np.dtype[np.floating]:
        """As in scikit-learn, results are float32 for float32 input and otherwise float64."""
        single = self.table.values.dtype.type is np.float32 and self.dtype == np.float32
        return np.dtype(np.float32 if single else np.float64)

    @cached_property
    def has_missing(self) -> bool:
        """Whether any value is NaN. Streamed rows take a pass to tell."""
        return self.table.allow_nan and any(self.each(lambda shard: any(b.has_missing for b in shard.blocks())))

    def each(self, task: Callable[Concatenate[Shard, P], T], *args: P.args, **kwargs: P.kwargs) -> list[T]:
        """Run the task on every shard, all at once."""
        if len(self._shards) == 1:
            return [task(self._shards[0], *args, **kwargs)]
        with ThreadPoolExecutor(len(self._shards)) as threads:
            return list(threads.map(lambda shard: task(shard, *args, **kwargs), self._shards))

    def sum(self, task: Callable[Concatenate[Shard, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Add up the task's results, in the order of the rows."""
        return reduce(operator.add, self.each(task, *args, **kwargs))

    def take(self, indices: NDArray[np.integer]) -> NDArray[np.float64]:
        """These rows, with the values that the kernels see."""
        with np.errstate(over="ignore"):  # a streamed row is refused only when its block is loaded
            return self._take(indices).astype(self.dtype).astype(np.float64)

    def _take(self, indices: NDArray[np.integer]) -> NDArray[Any]:
        return take_rows(self.session, self.table, indices)

    def in_one_block(self, rng: np.random.Generator) -> "Shards":
        """These very shards if they are one resident block; otherwise a random sample that is."""
        session, table = self.session, self.table
        if isinstance(self.lone, ResidentShard) and len(self.lone.held) == 1:
            return self
        fitting = session.profile.scratch_bytes // (table.n_features * self.dtype.itemsize)
        size = max(1, min(fitting, _MAX_SAMPLE_ROWS) // SEGMENT) * SEGMENT
        places = rng.choice(table.n_usable, min(size, table.n_usable), replace=False)
        indices = table.usable_rows(np.sort(places))
        weights = None if table.weights is None else table.weights[indices]
        sample = Table(self._take(indices), weights, allow_nan=table.allow_nan)
        return Shards(sample, [ResidentShard(session, sample, range(len(indices)), self.dtype, "sample")])


@contextmanager
def open_shards(
    table: Table, device: DeviceSelector, precision: str, *, one_pass: bool = False, one_device: bool = False
) -> Iterator[Shards]:
    """Share the rows equally among the chosen devices. For `one_pass`, holding them would gain nothing."""
    with open_sessions(device, table.queue) as sessions:
        if one_device and len(sessions) > 1:
            warn(f"This fit runs on one device, so of the {len(sessions)} chosen it uses {sessions[0].device}.")
            sessions = sessions[:1]
        dtype = choose_dtype(precision, table.values.dtype, sessions)
        step = round_up(ceil_div(table.n_rows, len(sessions)), SEGMENT)
        shares = [range(start, min(start + step, table.n_rows)) for start in range(0, table.n_rows, step)]
        placed = zip(sessions, shares, strict=False)  # few rows leave the last devices idle
        yield Shards(table, [_place(session, table, rows, dtype, one_pass) for session, rows in placed])


def _place(session: Session, table: Table, rows: range, dtype: np.dtype[np.floating], one_pass: bool) -> Shard:
    # Beside its features, a row has a weight, and a distance while k-means++ runs.
    fits = len(rows) * (table.n_features + 2) * dtype.itemsize <= session.profile.memory // 2
    if fits and not one_pass:
        return ResidentShard(session, table, rows, dtype)
    return StreamedShard(session, table, rows, dtype)
