"""What workers do in a fit: hold partitions of the rows, and run tasks on them."""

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
from clcluster.shards.dask.assignment import LocalRank, assigned_device, remember_rank, this_worker
from clcluster.shards.origin import Frame
from clcluster.shards.shard import Shard, held_bytes, row_capacity
from clcluster.shards.table import CheckedTable

_holders: "defaultdict[str, weakref.WeakSet[Partition]]" = defaultdict(weakref.WeakSet)


@dataclass(frozen=True)
class DaskCall:
    """What every task of one call needs to know."""

    settings: Settings
    dtype: np.dtype[np.floating]
    one_pass: bool
    frame: Frame | None = None
    origin: NDArray[np.float64] | None = None
    """The table's frame and origin, which are chosen from rows that the partitions already hold."""


@dataclass(frozen=True)
class ArrayStub:
    """Stands in a CheckedTable for values that only workers have."""

    shape: tuple[int, int]
    dtype: np.dtype[Any]


class Partition:
    """Chunks that one task works on. It is an ordinary result of Dask's, which can move it, spill it or make it anew.

    Its copy on a device is made at first use, is never pickled, and goes when Dask lets the Partition go.
    """

    def __init__(self, stubs: "Opaque", *chunks: Any) -> None:
        self.tables: list[CheckedTable] = []
        for stub, chunk in zip(stubs.content, chunks, strict=True):
            values = np.asarray(chunk)
            if values.shape != stub.values.shape or values.dtype.kind not in "biuf":
                raise ValueError(
                    f"The chunk of X from row {stub.first_row:,} should be a NumPy array of numbers in the shape "
                    f"{stub.values.shape}, but is a {type(chunk).__name__} of {values.dtype} in {values.shape}."
                )
            self.tables.append(replace(stub, values=values))
        self._shards: dict[str, Shard] = {}

    def __sizeof__(self) -> int:
        return sum(table.values.nbytes for table in self.tables)

    def __getstate__(self) -> dict[str, Any]:
        return {"tables": self.tables, "_shards": {}}

    def shard(self, session: Session, call: DaskCall, address: str) -> Shard:
        """On the device of the worker at this address, beside the other partitions that are held there."""
        if address not in self._shards:
            spans = [Span.whole(replace(table, frame=call.frame, origin=call.origin)) for table in self.tables]
            taken = sum(partition.bytes_held(address) for partition in list(_holders[address]))
            wanted = taken + sum(held_bytes(table.n_rows, table.n_features, call.dtype) for table in self.tables)
            capacity = 0 if call.one_pass else row_capacity(session.profile, wanted) - taken
            self._shards[address] = shard = Shard.of(session, spans, call.dtype, capacity)
            session.detach(*(buffer for block in shard.held for buffer in (block.values, block.weights)))
            _holders[address].add(self)
        return replace(self._shards[address], session=session)

    def bytes_held(self, address: str) -> int:
        shard = self._shards[address]
        return sum(held_bytes(block.n_rows, shard.n_features, shard.dtype) for block in shard.held)


class Opaque:
    """An argument that Dask passes on as it is, without searching it for keys."""

    def __init__(self, content: Any) -> None:
        self.content = content


@dataclass(eq=False, repr=False)
class PartitionTask:
    """Calls `work` with a partition's shard or, if `on_session`, with its device's session."""

    call: DaskCall
    work: Callable[..., Any]
    args: Sequence[Any]
    kwargs: dict[str, Any]
    on_session: bool = False

    def __call__(self, partition: Partition) -> tuple[Any, Warned]:
        worker = this_worker()
        with (
            collecting_warnings() as warned,
            assigned_device(self.call.settings, worker),
            open_sessions(None) as (session,),
        ):
            subject = session if self.on_session else partition.shard(session, self.call, worker.address)
            result = self.work(subject, *self.args, **self.kwargs)
        return result, warned


def pick(partition: Partition, places: Opaque) -> NDArray[Any]:
    """Of each chunk, the rows at its places."""
    return np.concatenate([table.values[rows] for table, rows in zip(partition.tables, places.content, strict=True)])


def join(order: Opaque, *picks: NDArray[Any]) -> NDArray[Any]:
    """The rows of all the picks, each at its place in `order`."""
    return np.concatenate(picks)[np.argsort(order.content)]


@dataclass
class WorkerInfo:
    """What a worker has to work with."""

    device: Device
    profile: Profile
    model: str
    n_sharers: int
    host_memory: int | None
    speed: float


async def worker_info(
    settings: Settings, ranks: dict[str, LocalRank], measured_in: np.dtype[np.floating] | None, dask_worker: Any
) -> WorkerInfo:
    """Called outside Dask's tasks, on every worker. Its speed is 1, unless a precision to measure in is given."""

    def look() -> WorkerInfo:
        with assigned_device(settings, dask_worker) as n_sharers, open_sessions(None) as (session,):
            speed = 1.0 if measured_in is None else speed_of(session, measured_in)
            host_memory = dask_worker.memory_manager.memory_limit
            return WorkerInfo(session.device, session.profile, model_of(session), n_sharers, host_memory, speed)

    remember_rank(dask_worker, ranks)
    return await asyncio.to_thread(look)
