"""Work on other threads, with the caller's settings, such as its choice of device."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any, TypeVar

from clcluster.core.address_space import free_address_space

T = TypeVar("T")
R = TypeVar("R")

_ROOM_FOR_THREADS = 1 << 31  # bytes of address space


@contextmanager
def background(n_threads: int, waits: bool = True) -> Iterator[Callable[..., Future[Any]]]:
    """Gives a function that submits work. Leaving drops what has not begun and, if it `waits`, waits for the rest.

    With no threads, or under a memory cap that has no room for them, the work is done as it is submitted.
    """
    if not n_threads or free_address_space() < _ROOM_FOR_THREADS:
        yield _at_once
        return
    threads = ThreadPoolExecutor(n_threads, thread_name_prefix="clcluster")

    def submit(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return threads.submit(copy_context().run, function, *arguments)

    try:
        yield submit
    finally:
        threads.shutdown(waits, cancel_futures=True)


def _at_once(function: Callable[..., R], *arguments: Any) -> Future[R]:
    (done := Future[R]()).set_result(function(*arguments))
    return done


def map_ahead(function: Callable[[T], R], items: Iterable[T], n_threads: int) -> Iterator[R]:
    """As `map`, with only a few results waiting at a time."""
    with background(n_threads) as submit:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(submit(function, item))
            if len(pending) > n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
