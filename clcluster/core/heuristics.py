"""Tables of the sizes at which one way of doing some work gives way to another, and how to force one of the ways.

A package keeps its table in its own `heuristics.py`. The values only choose among methods that give the same answer, to
within rounding, so tests and benchmarks force them to reach a kernel variant with small input:

    with NearestHeuristics.force(fused_max_sums=0):
        SOM().fit(X)
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Self

_forced: ContextVar[tuple["Heuristics", ...]] = ContextVar("clcluster_heuristics", default=())


@dataclass(frozen=True)
class Heuristics:
    """The base of a table: a frozen dataclass whose defaults are the measured values."""

    @classmethod
    def current(cls) -> Self:
        """The values in force in this thread or task."""
        for table in reversed(_forced.get()):
            if type(table) is cls:
                return table
        return cls._defaults()

    @classmethod
    def force(cls, **changes: Any) -> AbstractContextManager[None]:
        """Change these values inside a block. They reach the threads and the Dask workers that its calls use."""
        return forcing(replace(cls.current(), **changes))

    @classmethod
    @cache
    def _defaults(cls) -> Self:
        return cls()


def forced() -> tuple[Heuristics, ...]:
    """The tables that enclosing blocks have changed, for `forcing` in another process."""
    return _forced.get()


@contextmanager
def forcing(*tables: Heuristics) -> Iterator[None]:
    token = _forced.set((*_forced.get(), *tables))
    try:
        yield
    finally:
        _forced.reset(token)
