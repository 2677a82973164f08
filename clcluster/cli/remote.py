"""--scheduler: the rows are read and prepared on a Dask cluster's workers, and stay there for the fit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import clcluster
from clcluster.cli.console import counted
from clcluster.cli.preparation import Preparation
from clcluster.io.parquet_parts import Part
from clcluster.io.source import naming
from clcluster.io.table import Floats, Table
from clcluster.populations import Integers, Populations

_PATIENCE = 10  # seconds
_FETCHED_CELLS = 1 << 27
_DRAWN_CELLS = 1 << 25


def connect(address: str) -> Any:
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
    from clcluster.shards.cluster.driver import worker_devices

    return worker_devices(selector)


def describe(devices: "Sequence[clcluster.Device]") -> str:
    models = Counter(f"{device.name} ({device.kind})" for device in devices)
    return ", ".join(f"{counted(count, 'worker')} on {model}" for model, count in models.items())


def rows_of(parts: Sequence[Part], head: Table, positions: list[int], steps: Preparation, like: Floats) -> Any:
    """A Dask array of the prepared rows, which are `like` the first ones. Only the columns needed are read."""
    import dask
    import dask.array as da

    columns = head.columns if steps.compensate else [head.columns[position] for position in positions]
    taken = positions if steps.compensate else list(range(len(positions)))

    recipe = (columns, head.values.dtype, taken, steps)
    chunks = [
        da.from_delayed(dask.delayed(partial(_read, part, *recipe))(), (len(part.rows), like.shape[1]), like.dtype)
        for part in parts
    ]
    return da.concatenate(chunks).persist()


def _read(part: Part, columns: list[str], dtype: np.dtype[Any], taken: list[int], steps: Preparation) -> Floats:
    with naming(part.path):
        return steps.apply(part.read(columns, dtype), taken)[0].values


def populations_of(values: Any, labels: Integers) -> Populations:
    """Medians do not add up over chunks, so the columns come here, a few at a time."""
    step = max(1, _FETCHED_CELLS // len(values))
    each = [Populations.of(values[:, n : n + step].compute(), labels) for n in range(0, values.shape[1], step)]
    return replace(each[0], medians=np.hstack([one.medians for one in each]))


def drawable(values: Any, labels: Integers) -> tuple[Floats, Integers]:
    """Evenly spaced rows, and their labels."""
    step = -(-values.size // _DRAWN_CELLS)
    return values[::step].compute(), labels[::step]
