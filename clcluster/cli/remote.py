"""--scheduler: the connection to a Dask cluster, and what the command says of its workers."""

import logging
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import clcluster
from clcluster.core.phrases import counted
from clcluster.core.types import Floats, Integers

_PATIENCE = 10  # seconds
_DRAWN_CELLS = 1 << 25


@contextmanager
def connected(address: str) -> Iterator[None]:
    """A failure that comes of losing the scheduler is told as that, in place of Dask's errors and its log."""
    client, level = _connect(address), logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        # Not every release of typer throws the command's error into a resource, but each is handling it now.
        error = sys.exception()
        is_lost = isinstance(error, Exception) and not _answers(client)
        client.close()
        logging.disable(level)
        if is_lost:
            raise ConnectionError(f"lost the Dask scheduler at {address!r}; no results were written") from error


def _answers(client: Any) -> bool:
    try:
        return client.status == "running" and bool(client.sync(client.scheduler.identity, callback_timeout=_PATIENCE))
    except Exception:
        return False


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs the dask extra: pip install 'dask[array,distributed]'") from None
    try:
        return Client(address, timeout=_PATIENCE)
    except (OSError, ValueError, TypeError) as error:
        raise ValueError(f"--scheduler: no Dask scheduler answers at {address!r} ({error})") from None


def devices(selector: str | None) -> "list[clcluster.Device]":
    """Each worker's."""
    from clcluster.shards.dask.driver import worker_devices

    return worker_devices(selector)


def describe(devices: "Sequence[clcluster.Device]") -> str:
    models = Counter(f"{device.name} ({device.kind})" for device in devices)
    return ", ".join(f"{counted(count, 'worker')} on {model}" for model, count in models.items())


def drawable(values: Any, labels: Integers) -> tuple[Floats, Integers]:
    """Evenly spaced rows, and their labels."""
    step = -(-values.size // _DRAWN_CELLS)
    return values[::step].compute(), labels[::step]
