"""Device assignment: a host's workers take its devices round robin, and those on one device split its memory."""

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

_RANK_KEY = "clcluster rank"


class LocalRank(NamedTuple):
    """A worker's number among those on its host."""

    number: int
    taken: tuple[int, ...]
    """The numbers of all of them."""


_ranks: dict[str, LocalRank] = {}
"""Of this process's workers, by address."""
_locks: defaultdict[Device, threading.Lock] = defaultdict(threading.Lock)
"""One task fills a device, and several at once would each need their scratch buffers."""


def assign_ranks(dask_scheduler: Any) -> dict[str, LocalRank]:
    """Runs on the scheduler. A worker keeps its number for life, and a newcomer takes the lowest that is free."""
    hosts = defaultdict(list)
    for worker in sorted(dask_scheduler.workers.values(), key=lambda worker: str(worker.name)):
        hosts[worker.host].append(worker)
    ranks: dict[str, LocalRank] = {}
    for workers in hosts.values():
        taken = {worker.extra.get(_RANK_KEY) for worker in workers}
        free = (number for number in count() if number not in taken)
        for worker in workers:
            if _RANK_KEY not in worker.extra:
                worker.extra[_RANK_KEY] = next(free)
        numbers = tuple(worker.extra[_RANK_KEY] for worker in workers)
        ranks |= {worker.address: LocalRank(number, numbers) for worker, number in zip(workers, numbers, strict=True)}
    return ranks


def remember_rank(worker: Any, ranks: dict[str, LocalRank]) -> None:
    _ranks[worker.address] = ranks[worker.address]


def this_worker() -> Any:
    """The worker whose task this thread runs, or None."""
    try:
        return distributed.get_worker()
    except ValueError:
        return None


@contextmanager
def assigned_device(asked: Settings, worker: Any) -> Iterator[int]:
    """Run the block alone on the worker's device, within its share of the memory. Yields how many workers use it."""
    with using(asked):
        limit = memory_limit()  # the worker's own environment, unless the caller set one
        if worker is None:
            chosen, n_sharers = targets(asked.selector), 1
        else:
            if worker.address not in _ranks:
                remember_rank(worker, distributed.get_client().run_on_scheduler(assign_ranks))
            rank, choices = _ranks[worker.address], candidates(asked.selector)
            device = choices[rank.number % len(choices)]
            n_sharers = sum((number - rank.number) % len(choices) == 0 for number in rank.taken)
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
