"""What workers do in a fit: hold parts of the rows, and run tasks on them."""

import asyncio
import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcluster.core.errors import Warned, collecting_warnings
from clcluster.runtime import Device, Profile, Session, open_sessions
from clcluster.runtime.selection import Settings
from clcluster.runtime.speed import model_of, speed_of
from clcluster.shards.blocks import Span
from clcluster.shards.dask.assignment import Seat, remember, this_worker, turn
from clcluster.shards.origin import Frame
from clcluster.shards.shard import Shard, held_bytes, room_for_rows
from clcluster.shards.table import CheckedTable

_holders: "defaultdict[str, weakref.WeakSet[Part]]" = defaultdict(weakref.WeakSet)


@dataclass(frozen=True)
class Plan:
    """What every task of one call needs to know."""

    settings: Settings
    dtype: np.dtype[np.floating]
    one_pass: bool
    frame: Frame | None = None
    origin: NDArray[np.float64] | None = None
    """Those of the table. They are chosen from rows that the parts already hold."""


@dataclass(frozen=True)
class Outline:
    """Stands in a CheckedTable for values that only workers have."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]


class Part:
    """Chunks that one task works on. It is an ordinary result of Dask's, which can move it, spill it or make it anew.

    Its copy on a device is made at first use, is never pickled, and goes when Dask lets the Part go.
    """

    def __init__(self, outlines: "Sealed", *chunks: Any) -> None:
        self.tables: list[CheckedTable] = []
        for outline, chunk in zip(outlines.content, chunks, strict=True):
            values = np.asarray(chunk)
            if values.shape != outline.values.shape or values.dtype.kind not in "biuf":
                raise ValueError(
                    f"The chunk of X from row {outline.first_row:,} should be a NumPy array of numbers in the shape "
                    f"{outline.values.shape}, but is a {type(chunk).__name__} of {values.dtype} in {values.shape}."
                )
            self.tables.append(replace(outline, values=values))
        self._placed: dict[str, Shard] = {}

    def __sizeof__(self) -> int:
        return sum(table.values.nbytes for table in self.tables)

    def __getstate__(self) -> dict[str, Any]:
        return {"tables": self.tables, "_placed": {}}

    def shard(self, session: Session, plan: Plan, address: str) -> Shard:
        """On the device of the worker at this address, beside the other parts that are held there."""
        if address not in self._placed:
            spans = [Span.whole(replace(table, frame=plan.frame, origin=plan.origin)) for table in self.tables]
            taken = sum(part._held_bytes(address) for part in list(_holders[address]))
            wanted = taken + sum(held_bytes(table.n_rows, table.n_features, plan.dtype) for table in self.tables)
            room = 0 if plan.one_pass else room_for_rows(session.profile, wanted) - taken
            self._placed[address] = shard = Shard.of(session, spans, plan.dtype, room)
            session.disown(*(buffer for block in shard.held for buffer in (block.values, block.weights)))
            _holders[address].add(self)
        return replace(self._placed[address], session=session)

    def _held_bytes(self, address: str) -> int:
        shard = self._placed[address]
        return sum(held_bytes(block.n_rows, shard.n_features, shard.dtype) for block in shard.held)


class Sealed:
    """An argument that Dask passes on as it is, without searching it for keys."""

    def __init__(self, content: Any) -> None:
        self.content = content


class Job:
    """A call of `work` on a part's shard or, if `bare`, on its device's session."""

    def __init__(
        self, plan: Plan, work: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any], bare: bool = False
    ) -> None:
        self._plan, self._work, self._args, self._kwargs, self._bare = plan, work, args, kwargs, bare

    def __call__(self, part: Part) -> tuple[Any, Warned]:
        worker = this_worker()
        with collecting_warnings() as warned, turn(self._plan.settings, worker), open_sessions(None) as (session,):
            subject = session if self._bare else part.shard(session, self._plan, worker.address)
            result = self._work(subject, *self._args, **self._kwargs)
        return result, warned


def pick(part: Part, places: Sealed) -> NDArray[Any]:
    """Of each chunk, the rows at its places."""
    return np.concatenate([table.values[rows] for table, rows in zip(part.tables, places.content, strict=True)])


def join(order: Sealed, *picks: NDArray[Any]) -> NDArray[Any]:
    """The rows of all the picks, each at its place in `order`."""
    return np.concatenate(picks)[np.argsort(order.content)]


@dataclass(frozen=True)
class Offer:
    """What a worker has to work with."""

    device: Device
    profile: Profile
    model: str
    n_sharers: int
    host_memory: int | None
    speed: float


async def offer(
    settings: Settings, seats: dict[str, Seat], measured_in: np.dtype[np.floating] | None, dask_worker: Any
) -> Offer:
    """Called outside Dask's tasks, on every worker. Its speed is 1, unless a precision to measure in is given."""

    def look() -> Offer:
        with turn(settings, dask_worker) as n_sharers, open_sessions(None) as (session,):
            speed = 1.0 if measured_in is None else speed_of(session, measured_in)
            host_memory = dask_worker.memory_manager.memory_limit
            return Offer(session.device, session.profile, model_of(session), n_sharers, host_memory, speed)

    remember(dask_worker, seats)
    return await asyncio.to_thread(look)
