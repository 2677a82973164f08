"""Keep the process's warning filters whole while several threads check their input.

scikit-learn's `check_array` swaps the filters and puts them back. Threads that overlap in it leave the wrong ones.
"""

import os
import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

_lock = threading.RLock()


def in_turn(given: Any) -> AbstractContextManager[Any]:
    """Hold this while checking `given`. A Dask array takes no turn: computing it can run checks on other threads."""
    parts = [given, *given[:1]] if isinstance(given, list | tuple) else [given]
    return nullcontext() if any(hasattr(part, "__dask_graph__") for part in parts) else _lock


def _renew_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)  # the thread that held it is not in the child
