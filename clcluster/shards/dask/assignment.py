"""Which device a worker uses, and how much of it. Workers on one host take that host's devices in turn."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

import distributed

from clcluster.core.heuristics import forcing
from clcluster.runtime.discovery import Device, handles
from clcluster.runtime.selection import Settings, Target, candidates, memory_limit, targets, using

_NOTE = "clcluster seat"


class Seat(NamedTuple):
    number: int
    taken: tuple[int, ...]
    """The numbers of all the workers on this host."""


_seats: dict[str, Seat] = {}
"""Of this process's workers, by address."""
_locks: defaultdict[Device, threading.Lock] = defaultdict(threading.Lock)
"""One task fills a device, and several at once would each need their scratch buffers."""


def assign_seats(dask_scheduler: Any) -> dict[str, Seat]:
    """Runs on the scheduler. A worker keeps its number for life, and a newcomer takes the lowest that is free."""
    hosts = defaultdict(list)
    for worker in sorted(dask_scheduler.workers.values(), key=lambda worker: str(worker.name)):
        hosts[worker.host].append(worker)
    seats: dict[str, Seat] = {}
    for workers in hosts.values():
        taken = {worker.extra.get(_NOTE) for worker in workers}
        free = (number for number in count() if number not in taken)
        for worker in workers:
            if _NOTE not in worker.extra:
                worker.extra[_NOTE] = next(free)
        numbers = tuple(worker.extra[_NOTE] for worker in workers)
        seats |= {worker.address: Seat(number, numbers) for worker, number in zip(workers, numbers, strict=True)}
    return seats


def remember(worker: Any, seats: dict[str, Seat]) -> None:
    _seats[worker.address] = seats[worker.address]


def this_worker() -> Any:
    """The worker whose task this thread runs, or None."""
    try:
        return distributed.get_worker()
    except ValueError:
        return None


@contextmanager
def turn(asked: Settings, worker: Any) -> Iterator[int]:
    """Run the block alone on the worker's device, within its share of the memory. Yields how many workers use it."""
    with using(asked):
        limit = memory_limit()  # the worker's own environment, unless the caller set one
        if worker is None:
            chosen, n_sharers = targets(asked.selector), 1
        else:
            if worker.address not in _seats:
                remember(worker, distributed.get_client().run_on_scheduler(assign_seats))
            seat, choices = _seats[worker.address], candidates(asked.selector)
            device = choices[seat.number % len(choices)]
            n_sharers = sum((number - seat.number) % len(choices) == 0 for number in seat.taken)
            # A CPU's buffers count towards the memory at which Dask ends the worker.
            own = worker.memory_manager.memory_limit if device.kind == "cpu" else None
            limit = min(min(limit or device.memory, device.memory) // n_sharers, (own or 2 * device.memory) // 2)
            chosen = (Target(device, handles()[device]),)
    with (
        using(replace(asked, targets=chosen, memory_limit=limit)),
        forcing(*asked.heuristics),
        _locks[chosen[0].device],
    ):
        yield n_sharers
