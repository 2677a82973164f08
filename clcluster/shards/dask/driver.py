"""Shards on a Dask cluster. This process needs no device: it sends models, and adds what comes back."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Concatenate, ParamSpec, TypeVar

import distributed
import numpy as np
from numpy.typing import NDArray

from clcluster.core.choices import Precision
from clcluster.core.errors import DeviceError, Warned, collecting_warnings, warn
from clcluster.runtime import Device, DeviceSelector, Profile, Session
from clcluster.runtime.selection import Settings, portable_settings
from clcluster.shards.dask import partitions
from clcluster.shards.dask.assignment import assign_ranks, this_worker
from clcluster.shards.dask.layout import WorkerCapacity, lay_out
from clcluster.shards.dask.partitions import ArrayStub, DaskCall, Opaque, Partition, PartitionTask, WorkerInfo
from clcluster.shards.framing import avoids_doubles, choose_dtype, choose_frame
from clcluster.shards.origin import Frame
from clcluster.shards.shard import RequiredBuffer, Shard, check_capacity
from clcluster.shards.shards import Shards
from clcluster.shards.survey import Survey
from clcluster.shards.table import CheckedTable

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class _PartitionHandle:
    """The client's reference to a Partition."""

    future: Any
    rows: list[range]
    """The rows of each chunk."""
    worker: str
    profile: Profile


class DaskShards(Shards):
    def __init__(self, client: Any, table: CheckedTable, call: DaskCall, handles: list[_PartitionHandle]) -> None:
        super().__init__(table, call.dtype)
        self._client, self._call, self._handles = client, call, handles
        self._warned: Warned = []

    def each(self, task: Callable[Concatenate[Shard, P], T], *args: P.args, **kwargs: P.kwargs) -> list[T]:
        return self._run(PartitionTask(self._call, task, args, kwargs), self._handles)

    def once(self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        task = PartitionTask(self._call, work, args, kwargs, on_session=True)
        result: T = self._run(task, self._handles[:1])[0]
        return result

    def in_one_block(self, rng: np.random.Generator) -> Shards:
        """The sample goes from worker to worker, and not through this process."""
        home = self._handles[0]
        indices = self.sample_rows(home.profile, rng)
        picks, order = self._pick(indices)
        near = {"workers": [home.worker], "allow_other_workers": True}
        joined = self._client.submit(partitions.join, order, *picks, key=_key("sample"), **near)
        sample = self.table.sample(ArrayStub((len(indices), self.table.n_features), self.table.values.dtype), indices)
        handle = _place(self._client, sample, [joined], [range(len(indices))], home.worker, home.profile)
        return DaskShards(self._client, sample, self._call, [handle])

    def take_raw(self, indices: NDArray[np.integer]) -> NDArray[Any]:
        picks, order = self._pick(indices)
        return partitions.join(order, *self._gather(picks))

    def _pick(self, indices: NDArray[np.integer]) -> tuple[list[Any], Opaque]:
        """Futures of these rows, one for each partition that has any, and each row's place in `indices`."""
        by_row = np.argsort(indices, kind="stable")
        ascending, futures, order = indices[by_row], [], []
        for handle in self._handles:
            runs = [slice(*np.searchsorted(ascending, [rows.start, rows.stop])) for rows in handle.rows]
            if any(run.start < run.stop for run in runs):
                places = [
                    (ascending[run] - rows.start).astype(np.uint32) for run, rows in zip(runs, handle.rows, strict=True)
                ]
                # A tuple key makes a task group of its own. Dask spreads a large group with no regard to its inputs.
                key = (_key("rows"), 0)
                futures.append(self._client.submit(partitions.pick, handle.future, Opaque(places), key=key))
                order += [by_row[run] for run in runs]
        return futures, Opaque(np.concatenate(order).astype(np.uint32))

    def _run(self, task: PartitionTask, handles: Sequence[_PartitionHandle]) -> list[Any]:
        key = _key(task.work.__name__.strip("_"))
        keys = [(key, number) for number in range(len(handles))]
        answers = self._gather(self._client.map(task, [handle.future for handle in handles], key=keys))
        for warning in (warning for _, warned in answers for warning in warned):
            if warning not in self._warned:
                self._warned.append(warning)
                warn(*warning)
        return [result for result, _ in answers]

    def _gather(self, futures: list[Any]) -> list[Any]:
        with _explaining_loss():
            return list(self._client.gather(futures))


def _key(name: str) -> str:
    return f"clcluster_{name}-{uuid.uuid4().hex}"


@contextmanager
def _explaining_loss() -> Iterator[None]:
    try:
        yield
    except CancelledError as error:
        raise DeviceError(
            f"The cluster gave up a part of the work ({error}). Rows that were scattered, and not computed there, "
            "cannot be made again when their worker is lost."
        ) from error


def _place(
    client: Any, table: CheckedTable, chunks: list[Any], rows: list[range], worker: str, profile: Profile
) -> _PartitionHandle:
    stubs = [
        replace(
            table,
            values=ArrayStub((len(span), table.n_features), table.values.dtype),
            weights=None if table.weights is None else table.weights[span.start : span.stop],
            first_row=span.start,
        )
        for span in rows
    ]
    near = {"workers": [worker], "allow_other_workers": True}
    future = client.submit(Partition, Opaque(stubs), *chunks, key=_key("partition"), **near)
    return _PartitionHandle(future, rows, worker, profile)


def _worker_infos(
    client: Any, settings: Settings, measured_in: np.dtype[np.floating] | None = None
) -> dict[str, WorkerInfo]:
    """What each worker that answers has to work with, by its address."""
    while not (ranks := client.run_on_scheduler(assign_ranks)):
        client.submit(int, pure=False).result()  # an adaptive cluster starts workers only for waiting tasks
    infos = {}
    answers = client.run(partitions.worker_info, settings, ranks, measured_in, workers=list(ranks), on_error="return")
    for address in ranks:
        if isinstance(answer := answers[address], WorkerInfo):
            infos[address] = answer
        elif isinstance(answer, DeviceError):
            raise DeviceError(f"On the worker {address}: {answer}") from answer
        elif not isinstance(answer, OSError) or address in client.nthreads():  # else it has just died
            raise answer
    return infos or _worker_infos(client, settings, measured_in)


def worker_devices(device: DeviceSelector) -> list[Device]:
    """The one that each of the current client's workers would use."""
    return [info.device for info in _worker_infos(distributed.get_client(), portable_settings(device)).values()]


def _spread(client: Any, table: CheckedTable, infos: dict[str, WorkerInfo]) -> list[_PartitionHandle]:
    array = client.persist(table.values)
    futures = {future.key: future for future in distributed.futures_of(array)}
    chunks = [futures[key] for (key,) in array.__dask_keys__()]
    with _explaining_loss():
        distributed.wait(chunks)
    holders, ends = client.who_has(chunks), np.cumsum([0, *array.chunks[0]]).tolist()
    rows = [range(start, stop) for start, stop in pairwise(ends)]
    layout = lay_out(
        [len(span) * table.n_features * array.dtype.itemsize for span in rows],
        [holders.get(chunk.key, ()) for chunk in chunks],
        {address: WorkerCapacity(info.speed / info.n_sharers, info.host_memory) for address, info in infos.items()},
    )
    return [
        _place(client, table, [chunks[n] for n in numbers], [rows[n] for n in numbers], worker, infos[worker].profile)
        for worker, numbers in layout
    ]


@contextmanager
def open_dask_shards(
    table: CheckedTable,
    device: DeviceSelector,
    precision: Precision,
    one_pass: bool,
    required: Sequence[RequiredBuffer],
    frame: Survey | Frame | None,
) -> Iterator[Shards]:
    """Compute the table's chunks, and share them among the workers by their devices' speed."""
    # A task that waits for others must give up its worker's thread.
    with distributed.worker_client() if this_worker() else nullcontext(distributed.get_client()) as client:
        settings = portable_settings(device)
        infos = _worker_infos(client, settings)
        likely = "single" if frame and avoids_doubles(precision, table.asked_dtype, infos.values()) else precision
        with collecting_warnings():  # choose_frame gives them, once there are rows to look at
            dtype = choose_dtype(likely, table.asked_dtype, infos.values())
        check_capacity(required, dtype, infos.values())
        if len({info.model for info in infos.values()}) > 1:
            infos = _worker_infos(client, settings, dtype)
        handles = _spread(client, table, infos)
        shards = DaskShards(client, table, DaskCall(settings, dtype, one_pass), handles)
        try:
            table, dtype = choose_frame(table, precision, frame, infos.values(), shards.take_raw)
            check_capacity(required, dtype, infos.values())
            call = DaskCall(settings, dtype, one_pass, table.frame, table.origin)
            yield DaskShards(client, table, call, handles)
        finally:
            for handle in handles:
                handle.future.release()
