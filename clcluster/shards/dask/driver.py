"""The seam, over a cluster. This process needs no device: it sends models, and adds what comes back."""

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
from clcluster.shards.capacity import RequiredBuffer, check_capacity
from clcluster.shards.dask import partitions as parts
from clcluster.shards.dask.assignment import assign_seats, this_worker
from clcluster.shards.dask.layout import Capacity, lay_out
from clcluster.shards.dask.partitions import Job, Offer, Outline, Part, Plan, Sealed
from clcluster.shards.framing import choose_frame
from clcluster.shards.origin import Frame
from clcluster.shards.shard import Shard
from clcluster.shards.shards import Shards
from clcluster.shards.survey import Survey
from clcluster.shards.table import CheckedTable, choose_dtype

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class _Placed:
    """A Part on the cluster."""

    future: Any
    rows: list[range]
    """Of each chunk."""
    worker: str
    profile: Profile


class ClusterShards(Shards):
    def __init__(self, client: Any, table: CheckedTable, plan: Plan, placed: list[_Placed]) -> None:
        super().__init__(table, plan.dtype)
        self._client, self._plan, self._placed = client, plan, placed
        self._warned: Warned = []

    def each(self, task: Callable[Concatenate[Shard, P], T], *args: P.args, **kwargs: P.kwargs) -> list[T]:
        return self._run(Job(self._plan, task, args, kwargs), task.__name__, self._placed)

    def once(self, work: Callable[Concatenate[Session, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        result: T = self._run(Job(self._plan, work, args, kwargs, bare=True), work.__name__, self._placed[:1])[0]
        return result

    def in_one_block(self, rng: np.random.Generator) -> Shards:
        """The sample goes from worker to worker, and not through this process."""
        home = self._placed[0]
        indices = self._sample(home.profile, rng)
        picks, order = self._pick(indices)
        near = {"workers": [home.worker], "allow_other_workers": True}
        joined = self._client.submit(parts.join, order, *picks, key=_key("sample"), **near)
        sample = self.table.sample(Outline((len(indices), self.table.n_features), self.table.values.dtype), indices)
        placed = _place(self._client, sample, [joined], [range(len(indices))], home.worker, home.profile)
        return ClusterShards(self._client, sample, self._plan, [placed])

    def release(self) -> None:
        for part in self._placed:
            part.future.release()

    def _take(self, indices: NDArray[np.integer]) -> NDArray[Any]:
        picks, order = self._pick(indices)
        return parts.join(order, *self._gather(picks))

    def _pick(self, indices: NDArray[np.integer]) -> tuple[list[Any], Sealed]:
        """Futures of the parts' rows among these, and the place among `indices` of each row that they will hold."""
        by_row = np.argsort(indices, kind="stable")
        ascending, futures, order = indices[by_row], [], []
        for part in self._placed:
            runs = [slice(*np.searchsorted(ascending, [rows.start, rows.stop])) for rows in part.rows]
            if any(run.start < run.stop for run in runs):
                places = [
                    (ascending[run] - rows.start).astype(np.uint32) for run, rows in zip(runs, part.rows, strict=True)
                ]
                # A tuple makes it a task group of its own. Dask spreads a large group with no regard to its inputs.
                futures.append(self._client.submit(parts.pick, part.future, Sealed(places), key=(_key("rows"), 0)))
                order += [by_row[run] for run in runs]
        return futures, Sealed(np.concatenate(order).astype(np.uint32))

    def _run(self, job: Job, name: str, placed: Sequence[_Placed]) -> list[Any]:
        key = _key(name.strip("_"))
        keys = [(key, number) for number in range(len(placed))]
        answers = self._gather(self._client.map(job, [part.future for part in placed], key=keys))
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
) -> _Placed:
    outlines = [
        replace(
            table,
            values=Outline((len(span), table.n_features), table.values.dtype),
            weights=None if table.weights is None else table.weights[span.start : span.stop],
            first_row=span.start,
        )
        for span in rows
    ]
    near = {"workers": [worker], "allow_other_workers": True}
    return _Placed(client.submit(Part, Sealed(outlines), *chunks, key=_key("part"), **near), rows, worker, profile)


def _offers(client: Any, settings: Settings, measured_in: np.dtype[np.floating] | None = None) -> dict[str, Offer]:
    """Of each worker that answers."""
    while not (seats := client.run_on_scheduler(assign_seats)):
        client.submit(int, pure=False).result()  # an adaptive cluster starts workers only for waiting tasks
    offers = {}
    answers = client.run(parts.offer, settings, seats, measured_in, workers=list(seats), on_error="return")
    for address in seats:
        if isinstance(answer := answers[address], Offer):
            offers[address] = answer
        elif isinstance(answer, DeviceError):
            raise DeviceError(f"On the worker {address}: {answer}") from answer
        elif not isinstance(answer, OSError) or address in client.nthreads():  # else it has just died
            raise answer
    return offers or _offers(client, settings, measured_in)


def worker_devices(device: DeviceSelector) -> list[Device]:
    """The one that each of the current client's workers would use."""
    return [offer.device for offer in _offers(distributed.get_client(), portable_settings(device)).values()]


def _spread(client: Any, table: CheckedTable, offers: dict[str, Offer]) -> list[_Placed]:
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
        {address: Capacity(offer.speed / offer.n_sharers, offer.host_memory) for address, offer in offers.items()},
    )
    return [
        _place(client, table, [chunks[n] for n in numbers], [rows[n] for n in numbers], worker, offers[worker].profile)
        for worker, numbers in layout
    ]


@contextmanager
def open_cluster(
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
        offers = _offers(client, settings)
        with collecting_warnings():  # choose_frame gives them, once there are rows to look at
            dtype = choose_dtype(
                precision, np.dtype(np.float32) if table.from_file else table.values.dtype, offers.values()
            )
        check_capacity(required, dtype, offers.values())
        if len({offer.model for offer in offers.values()}) > 1:
            offers = _offers(client, settings, dtype)
        placed = _spread(client, table, offers)
        shards = ClusterShards(client, table, Plan(settings, dtype, one_pass), placed)
        try:
            table, dtype = choose_frame(table, precision, frame, offers.values(), shards._take)
            check_capacity(required, dtype, offers.values())
            yield ClusterShards(client, table, Plan(settings, dtype, one_pass, table.frame, table.origin), placed)
        finally:
            shards.release()
