"""Lazy Dask arrays whose chunks are computed on the device of whichever worker gets them."""

import math
import operator
import uuid
from collections.abc import Callable, Iterable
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
    """A function of one chunk or of two, which gives each row, or each pair of rows, a result of this `shape`."""

    def __init__(
        self, function: Callable[..., Any], settings: Settings, dtype: np.dtype[Any], shape: tuple[int, ...] = ()
    ) -> None:
        self._function, self._settings, self._dtype, self._shape = function, settings, dtype, shape

    def __call__(self, where: Iterable[str], *chunks: Any) -> NDArray[Any]:
        """Messages count rows from a chunk's start, so they begin with `where` the chunk is in the input."""
        prefix, lengths = "".join(where), [chunk.shape[0] for chunk in chunks]
        if not all(lengths):
            return np.empty((*lengths, *self._shape), self._dtype)
        try:
            with collecting_warnings() as warned, assigned_device(self._settings, this_worker()):
                result = np.asarray(self._function(*chunks), self._dtype)
        except ValueError as error:
            raise ValueError(f"{prefix}{error}") from error
        for message, category in warned:
            distributed.warn(f"{prefix}{message}", category)  # which reaches the client too
        return result

    def blockwise(self, name: str, axes: str, *arguments: Any, **options: Any) -> Any:
        """`da.blockwise`, with this as one node of the graph, so that a model goes to a worker only once."""
        token, meta = uuid.uuid4().hex, np.empty((0,) * len(axes), self._dtype)
        node = dask.delayed(self, name=f"clcluster_{name}_model-{token}", traverse=False)
        options |= {"name": f"clcluster_{name}-{token}", "meta": meta, "align_arrays": False, "concatenate": True}
        return da.blockwise(operator.call, axes, node, None, *arguments, **options)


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
    arguments = (_message_prefixes(rows, called), "i", rows, "ij")
    chunking = {"new_axes": dict(zip("k", shape, strict=False)), "adjust_chunks": {"i": rows.chunks[0]}}
    axes = "ik" if shape else "i"
    return _ChunkFunction(function, settings, dtype, shape).blockwise(name, axes, *arguments, **chunking)


def map_pairs(
    function: Callable[[Any, Any], Any], name: str, x: Any, y: Any, settings: Settings, dtype: np.dtype[Any]
) -> Any:
    """`function` of each chunk of x with each chunk of y, which gives a number for each pair of rows."""
    side = math.isqrt(ShardHeuristics.current().lazy_chunk_bytes // dtype.itemsize)
    x, y = (_at_most(rows, side) for rows in (x, y))
    return _ChunkFunction(function, settings, dtype).blockwise(name, "ik", "", None, x, "ij", y, "kl")
