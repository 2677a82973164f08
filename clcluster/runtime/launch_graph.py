"""Record an iteration's launches and replay them, since planning them can take longer than a small job's kernels."""

from collections.abc import Callable
from typing import Any

from clcluster.runtime.kernel import Groups, Kernel
from clcluster.runtime.session import Session


class LaunchGraph:
    """`work` must queue the same launches, with the same arguments, each time.

    The first call records them, and later calls replay them. Work that also copies or waits cannot be replayed, and is
    called each time. A recording is made anew once any buffer has been freed.
    """

    def __init__(self, session: Session, work: Callable[[], object]) -> None:
        self._session, self._work = session, work
        self._launches: list[tuple[Kernel, Groups, tuple[Any, ...]]] | None = None
        self._n_released = 0

    def __call__(self) -> None:
        log, queue = self._session.log, self._session.queue
        if self._launches is not None and self._n_released == log.n_released:
            for kernel, groups, arguments in self._launches:
                kernel.repeat(queue, groups, arguments, None)
            return
        self._launches, self._n_released, log.launches = None, log.n_released, []
        try:
            self._work()
            self._launches = log.launches
        finally:
            log.launches = None
