"""Ctrl-C.

Python sees a signal only between its own instructions, and a driver may take many seconds to build a kernel. So
the system ends the process, except while there are unfinished files to remove. A shell reports status 130.
"""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

_ENDINGS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


@contextmanager
def _handling(numbers: Sequence[int], handler: Any) -> Iterator[None]:
    """Signals that are ignored, as under nohup, stay so. Only the main thread may set handlers."""
    on_main = threading.current_thread() is threading.main_thread()
    handled = [number for number in numbers if on_main and signal.getsignal(number) not in (signal.SIG_IGN, None)]
    before = {number: signal.signal(number, handler) for number in handled}
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, old)


def stopping_at_once() -> AbstractContextManager[None]:
    return _handling([signal.SIGINT], signal.SIG_DFL)


@contextmanager
def cleaning_up_first() -> Iterator[None]:
    """The first signal unwinds the body, and then takes its course. Later ones do not disturb the cleaning."""
    received: list[int] = []

    def unwind(number: int, frame: object) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    try:
        with _handling(_ENDINGS, unwind):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])
