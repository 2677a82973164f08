"""Work on other threads, with the caller's settings, such as its choice of device."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


@contextmanager
def background(n_threads: int, waits: bool = True) -> Iterator[Callable[..., Future[Any]]]:
    """Gives a function that submits work. Leaving drops what has not begun and, if it `waits`, waits for the rest."""
    threads = ThreadPoolExecutor(n_threads, thread_name_prefix="clcluster")

    def submit(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return threads.submit(copy_context().run, function, *arguments)

    try:
        yield submit
    finally:
        threads.shutdown(waits, cancel_futures=True)


def map_ahead(function: Callable[[T], R], items: Iterable[T], n_threads: int) -> Iterator[R]:
    """As `map`, with only a few results waiting at a time. With no threads, it is `map`."""
    if not n_threads:
        yield from map(function, items)
        return
    with background(n_threads) as submit:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(submit(function, item))
            if len(pending) > n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
