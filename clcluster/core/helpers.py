"""Processes that run one function for this one, where threads would take turns: a driver's compiler, and matplotlib.

Unlike multiprocessing's, a helper does not import the user's script, and it ends with this process however that ends.
It only ever saves time, so whatever goes wrong with it is a HelperError, and the caller does the work itself.
"""

import math
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

from clcluster.core.address_space import free_address_space


class HelperError(Exception):
    pass


def spare_cores() -> int:
    """Those that helpers may have. Two stay for this process.

    A frozen application has no Python to start, and whoever caps the memory wants no more processes.
    """
    if os.environ.get("CLCLUSTER_HELPERS") == "0":
        return 0
    n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return 0 if getattr(sys, "frozen", False) or free_address_space() < math.inf else max(0, n_cores - 2)


@contextmanager
def helper(set_up: str, *words: str) -> Iterator[Callable[..., Any]]:
    """Start one, and wait until `set_up`, a "module:function", has made a function of the words. Gives its stand-in."""
    # With -P and this path, it finds this very package, and none that happens to be in the working folder.
    command = [sys.executable, "-P", "-m", __name__, *set_up.split(":"), *words]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "OMP_NUM_THREADS": "1"}
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)
    except (OSError, TypeError) as error:
        raise HelperError from error
    requests, replies = process.stdin, process.stdout
    assert requests
    assert replies

    def call(*arguments: Any) -> Any:
        try:
            pickle.dump(arguments, requests)
            requests.flush()
            return pickle.load(replies)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise HelperError from error

    try:
        call()
        yield call
    finally:
        with suppress(OSError), process:
            process.terminate()


def _serve(module: str, name: str, *words: str) -> None:
    """The first request is empty, and asks whether it is ready."""
    with open(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # so that nothing that a library prints is taken for a reply
        function = getattr(import_module(module), name)(*words)
        while True:
            arguments = pickle.load(sys.stdin.buffer)
            pickle.dump(function(*arguments) if arguments else None, replies)
            replies.flush()


if __name__ == "__main__":
    _serve(*sys.argv[1:])
