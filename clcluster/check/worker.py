"""Run cases in another process, so that a driver which crashes or hangs in one does not hide the rest."""

import multiprocessing
import os
import signal
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection

from clcluster.check.comparison import Comparison
from clcluster.core.choices import Precision
from clcluster.core.errors import BuildError, DeviceError
from clcluster.runtime import Device, context


@dataclass
class CaseOutcome:
    case: str
    precision: Precision
    comparisons: list[Comparison] = field(default_factory=list)
    failure: str | None = None
    """What ended the case early."""
    seconds: float = 0.0

    @property
    def passed(self) -> bool:
        return self.failure is None and all(comparison.passed for comparison in self.comparisons)


def run_cases(device: Device, wanted: Iterable[tuple[str, Precision]], timeout: float = 600) -> Iterator[CaseOutcome]:
    """The outcome of each case, given by its name and a precision. A comparison may take `timeout` seconds."""
    pending, spawning = deque(wanted), multiprocessing.get_context("spawn")
    while pending:
        pipe, theirs = spawning.Pipe()
        process = spawning.Process(target=_serve, args=(theirs, device), daemon=True)
        process.start()
        theirs.close()
        try:
            is_usable = True
            while pending and is_usable:
                outcome, started = CaseOutcome(*pending.popleft()), time.perf_counter()
                try:
                    outcome.failure, is_usable = _ask(pipe, outcome, timeout)
                except (EOFError, OSError):
                    process.join(10)
                    outcome.failure, is_usable = _explain_end(process.exitcode), False
                outcome.seconds = time.perf_counter() - started
                yield outcome
        finally:
            process.kill()
            process.join()
            pipe.close()


def _ask(pipe: Connection, outcome: CaseOutcome, timeout: float) -> tuple[str | None, bool]:
    """Gather a case's comparisons in `outcome`. Returns its failure, if any, and whether the process can go on."""
    pipe.send((outcome.case, outcome.precision))
    while pipe.poll(timeout):
        if not isinstance(message := pipe.recv(), Comparison):
            failure, is_usable = message
            return failure, is_usable
        outcome.comparisons.append(message)
    return f"No answer in {timeout} seconds.", False


def _explain_end(status: int | None) -> str:
    how = signal.strsignal(-status) if status and status < 0 else f"exit status {status}"
    return (
        f"The process ended ({how}); any message of the driver's is on standard error. "
        "A damaged cache of the driver's can do this: for PoCL, set POCL_CACHE_DIR to an empty folder."
    )


def _serve(pipe: Connection, device: Device) -> None:
    """For each case, send its comparisons; and then its failure, if any, and whether this process can go on."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.dup2(2, 1)  # what a driver prints stays out of the report
    from clcluster.check.cases import CASES

    with suppress(EOFError, ConnectionError):
        while True:
            name, precision = pipe.recv()
            try:
                with context(device):
                    for comparison in next(case for case in CASES if case.name == name).compare(precision):
                        pipe.send(comparison)
            except Exception as error:
                # After a failed launch, some drivers fail every later one in the process.
                harmless = isinstance(error, BuildError) or not isinstance(error, DeviceError)
                pipe.send((f"{type(error).__name__}: {error}", harmless))
            else:
                pipe.send((None, True))
