"""The matrix of scores as a lazy Dask array."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from clcluster.runtime.selection import portable_settings
from clcluster.shards import Table, check_table
from clcluster.shards.dask_input import dask_rows, is_dask
from clcluster.shards.table import column_names, wants_double
from clcluster.similarity.comparison import Settings, check_conditions


def lazy_matrix(score: Callable[..., Any], inputs: Sequence[Any], settings: Settings) -> Any:
    """`score(x, y, precision=)` gives one block."""
    from clcluster.shards.cluster.mapping import map_pairs

    x, y = (_genes(given) for given in (inputs[0], inputs[-1]))
    check_conditions(x, y)
    double = wants_double(settings.precision, np.result_type(x.values.dtype, y.values.dtype))
    dtype, block = np.dtype(np.float64 if double else np.float32), partial(score, precision=settings.precision)
    return map_pairs(block, "sssim", x.values, y.values, portable_settings(settings.device), dtype)


def _genes(given: Any) -> Table:
    if is_dask(given):
        return Table(dask_rows(given, counted=True), columns=column_names(given))
    table = check_table(None, given, fitted=False, allow_nan=True)
    return Table(table.values.get(), columns=table.columns) if table.on_device else table
