"""Run one piece of work on each of several devices at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import TypeVar

from clcluster.runtime.session import Cancelled, Session

T = TypeVar("T")


def parallel_map(sessions: Sequence[Session], work: Callable[[int], T]) -> list[T]:
    """`work(number)` for each session, on a thread of its own. A failure, or Ctrl-C, soon ends all of them."""
    if len(sessions) == 1:
        with sessions[0].translating_errors():
            return [work(0)]

    def stop(first: int) -> None:
        for session in sessions[first:]:
            session.cancelled = True

    def run(number: int) -> T:
        try:
            with sessions[number].translating_errors():
                return work(number)
        except Cancelled:
            raise
        except BaseException as error:
            # Devices with earlier rows go on after a bad value, so that the first one is named.
            stop(number if isinstance(error, ValueError) else 0)
            raise

    with ThreadPoolExecutor(len(sessions)) as threads:
        try:
            futures = [threads.submit(copy_context().run, run, number) for number in range(len(sessions))]
            wait(futures)
        except BaseException:
            stop(0)
            raise
    for future in futures:
        if (error := future.exception()) and not isinstance(error, Cancelled):
            raise error
    return [future.result() for future in futures]
