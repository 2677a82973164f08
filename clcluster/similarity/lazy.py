"""The matrix of scores as a lazy Dask array."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from clcluster.core.errors import collecting_warnings
from clcluster.runtime.arrays import on_host
from clcluster.runtime.selection import portable_settings
from clcluster.shards import CheckedTable, check_table
from clcluster.shards.dask.inputs import dask_rows, is_dask
from clcluster.shards.framing import wants_double
from clcluster.shards.table import column_names
from clcluster.similarity.comparison import SSSimSettings, check_conditions


def lazy_matrix(
    check: Callable[[Any], Any], score: Callable[[Any, Any], Any], inputs: Sequence[Any], settings: SSSimSettings
) -> Any:
    """Each chunk of genes passes once through `check`, which raises or warns. `score` gives one block."""
    from clcluster.shards.dask.mapping import map_pairs, map_rows

    tables, where = [_genes(given) for given in inputs], portable_settings(settings.device)
    check_conditions(tables[0], tables[-1])
    double = wants_double(settings.precision, np.result_type(*(table.values.dtype for table in tables)))
    checked = [
        map_rows(check, "genes", table.values, where, (table.n_features,), table.values.dtype, name)
        for name, table in zip("XY", tables, strict=False)
    ]
    dtype = np.dtype(np.float64 if double else np.float32)
    return map_pairs(partial(_silently, score), "sssim", checked[0], checked[-1], where, dtype)


def _silently(score: Callable[[Any, Any], Any], x: Any, y: Any) -> Any:
    with collecting_warnings():
        return score(x, y)


def _genes(given: Any) -> CheckedTable:
    if is_dask(given):
        return CheckedTable(dask_rows(given, counted=True), columns=column_names(given))
    table = check_table(None, given, fitted=False, allow_nan=True)
    return CheckedTable(on_host(table.values), columns=table.columns) if table.on_device else table
