"""--scheduler: the connection to a Dask cluster, and what the command says of its workers."""

import logging
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from clcluster.core.phrases import counted
from clcluster.runtime import Device


@contextmanager
def connected(address: str, timeout: float = 10) -> Iterator[None]:
    """Hold a Dask client. If the scheduler is lost, one plain error takes the place of Dask's errors and its log."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--scheduler needs the dask extra: pip install 'dask[array,distributed]'") from None
    try:
        client = Client(address, timeout=timeout)
    except (OSError, ValueError, TypeError) as refusal:
        raise ValueError(f"--scheduler: no Dask scheduler answers at {address!r} ({refusal})") from None
    level = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        # Not every release of typer throws the command's error into a resource, but each is handling it now.
        error = sys.exception()
        is_lost = isinstance(error, Exception) and not _answers(client, timeout)
        client.close()
        logging.disable(level)
        if is_lost:
            raise ConnectionError(f"lost the Dask scheduler at {address!r}; no results were written") from error


def _answers(client: Any, timeout: float) -> bool:
    try:
        return client.status == "running" and bool(client.sync(client.scheduler.identity, callback_timeout=timeout))
    except Exception:
        return False


def workers(selector: str | None) -> tuple[Sequence[Device], str]:
    """Each worker's device, and a phrase for them all."""
    from clcluster.shards.dask.driver import worker_devices  # which needs the dask extra

    devices = worker_devices(selector)
    models = Counter(f"{device.name} ({device.kind})" for device in devices)
    return devices, ", ".join(f"{counted(count, 'worker')} on {model}" for model, count in models.items())
