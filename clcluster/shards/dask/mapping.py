"""Lazy Dask arrays whose chunks are computed on the device of whichever worker gets them."""

import math
import uuid
from collections.abc import Callable
from typing import Any

import dask
import dask.array as da
import distributed
import numpy as np
from numpy.typing import NDArray

from clcluster.core.errors import collecting_warnings
from clcluster.runtime.selection import Settings
from clcluster.shards.dask.assignment import assigned_device, this_worker
from clcluster.shards.heuristics import ShardHeuristics


class _ChunkFunction:
    """One node of the graph, so that a model goes to a worker once, however many chunks it has."""

    def __init__(self, function: Callable[..., Any], settings: Settings, dtype: np.dtype[Any]) -> None:
        self._function, self._settings, self._dtype = function, settings, dtype

    def __call__(self, prefix: str, *chunks: Any) -> NDArray[Any]:
        """`prefix` tells where the chunks are in the input, since messages count rows from a chunk's start."""
        worker = this_worker()
        try:
            with collecting_warnings() as warned, assigned_device(self._settings, worker):
                result = np.asarray(self._function(*chunks), self._dtype)
        except ValueError as error:
            raise ValueError(f"{prefix}{error}") from error
        for message, category in warned:
            distributed.warn(f"{prefix}{message}", category)  # which reaches the client too
        return result


def _shared(function: Callable[..., Any], name: str, settings: Settings, dtype: np.dtype[Any]) -> Any:
    key = f"clcluster_{name}_model-{uuid.uuid4().hex}"
    return dask.delayed(_ChunkFunction(function, settings, dtype), name=key, traverse=False)


def _message_prefixes(rows: Any, name: str) -> Any:
    """For each chunk, how a message about it begins: an array with one element in each chunk."""
    if math.isnan(rows.shape[0]):
        texts = [f"In chunk {number} of {name}: " for number in range(rows.numblocks[0])]
    else:
        texts = ["", *(f"Counting from row {start:,} of {name}: " for start in np.cumsum(rows.chunks[0][:-1]))]
    return da.from_array(np.array(texts), chunks=1)


def _at_most(rows: Any, n_rows: int) -> Any:
    """The same rows with longer chunks split, if their lengths are known."""
    lengths = rows.chunks[0]
    if math.isnan(rows.shape[0]) or max(lengths) <= n_rows:
        return rows
    split = [min(n_rows, length - start) for length in lengths for start in range(0, length, n_rows)]
    return rows.rechunk({0: tuple(split)})


def map_rows(
    function: Callable[[Any], Any],
    name: str,
    rows: Any,
    settings: Settings,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    called: str = "X",
) -> Any:
    """`function` of each chunk, which gives each row a result of this shape. The rows are `called` so in messages."""
    chunk_bytes = ShardHeuristics.current().lazy_chunk_bytes
    rows = _at_most(da.asarray(rows), max(1, chunk_bytes // (math.prod(shape) * dtype.itemsize)))
    axes = "ik"[: 1 + len(shape)]
    return da.blockwise(
        *(_rows_task, axes, _shared(function, name, settings, dtype), None),
        *(rows, "ij", _message_prefixes(rows, called), "i", shape, None, dtype, None),
        new_axes=dict(zip("k", shape, strict=False)),
        adjust_chunks={"i": rows.chunks[0]},
        align_arrays=False,
        concatenate=True,
        meta=np.empty((0,) * len(axes), dtype),
        name=f"clcluster_{name}-{uuid.uuid4().hex}",
    )


def _rows_task(
    call: _ChunkFunction, rows: Any, prefix: Any, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> NDArray[Any]:
    return call(prefix[0], rows) if rows.shape[0] else np.empty((0, *shape), dtype)


def map_pairs(
    function: Callable[[Any, Any], Any], name: str, x: Any, y: Any, settings: Settings, dtype: np.dtype[Any]
) -> Any:
    """`function` of each chunk of x with each chunk of y, which gives a number for each pair of rows."""
    side = math.isqrt(ShardHeuristics.current().lazy_chunk_bytes // dtype.itemsize)
    x, y = (_at_most(rows, side) for rows in (x, y))
    return da.blockwise(
        *(_pairs_task, "ik", _shared(function, name, settings, dtype), None, x, "ij", y, "kl", dtype, None),
        align_arrays=False,
        concatenate=True,
        meta=np.empty((0, 0), dtype),
        name=f"clcluster_{name}-{uuid.uuid4().hex}",
    )


def _pairs_task(call: _ChunkFunction, x: Any, y: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    return call("", x, y) if len(x) and len(y) else np.empty((len(x), len(y)), dtype)
