"""From typed columns, as Arrow and Parquet hold them, to a table of rows."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcluster.core.types import Floats
from clcluster.io.heuristics import IOHeuristics
from clcluster.io.hints import Hints
from clcluster.io.limits import can_use_threads, check_memory, while_memory_lasts
from clcluster.io.names import is_identifier
from clcluster.io.table import LeftOut, Table


class ColumnPlan(NamedTuple):
    """What becomes of each column, by position."""

    numeric: list[int]
    names: int | None  # the column that names the rows; it is among the numeric or the left out
    left_out: dict[int, str]  # with the reason
    dtype: np.dtype[Any]  # of the values


def plan_columns(schema: pa.Schema, hints: Hints) -> ColumnPlan:
    """Decide from names and types alone, so that all the parts of a file that is read in parts agree."""
    types = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in schema.types]
    left_out = {position: why for position, kind in enumerate(types) if (why := _why_not_numbers(kind))}
    stored_index = (schema.pandas_metadata or {}).get("index_columns", ())
    indices = [position for position, name in enumerate(schema.names) if name in stored_index]
    left_out |= dict.fromkeys(indices, "index")

    names = hints.find_row_names(schema.names)
    if names is not None:
        left_out[names] = "row names"
    elif not hints.no_row_names:
        headed = [
            position
            for position, (name, kind) in enumerate(zip(schema.names, types, strict=True))
            if is_identifier(name) and (left_out.get(position) == "text" or pa.types.is_integer(kind))
        ]
        indices = [n for n in indices if not pa.types.is_nested(getattr(types[n], "storage_type", types[n]))]
        names = next(iter(indices or headed), 0 if left_out.get(0) == "text" else None)
        if names in left_out:
            left_out[names] = "row names"

    numeric = [position for position in range(len(types)) if position not in left_out]
    if not numeric:
        raise ValueError("no column holds numbers")
    is_single = all(types[position] in (pa.float16(), pa.float32()) for position in numeric)
    return ColumnPlan(numeric, names, dict(sorted(left_out.items())), np.dtype(np.float32 if is_single else np.float64))


def from_batches(schema: pa.Schema, plan: ColumnPlan, batches: Iterable[pa.RecordBatch], n_rows: int) -> Table:
    """The batches have all of the schema's columns. Only one of them is held at a time."""
    if n_rows < 1:
        raise ValueError("the table has no rows")
    values = _allocate(n_rows, len(plan.numeric), plan.dtype)
    others: dict[int, list[pa.Array]] = {n: [] for n in range(len(schema)) if n in plan.left_out or n == plan.names}
    first = 0
    for batch in while_memory_lasts(batches):
        if first + len(batch) <= n_rows:
            _fill(values[first : first + len(batch)], pa.Table.from_batches([batch.select(plan.numeric)]))
        first += len(batch)
        for position, chunks in others.items():
            batch[position].validate(full=True)
            chunks.append(batch[position])
    if first != n_rows:
        raise ValueError(f"the file announces {n_rows:,} rows, but has {first:,}")

    headings = ["" if name.startswith("__index_level_") else name for name in schema.names]
    titles = [heading or ("index" if n in plan.left_out else f"column{n + 1}") for n, heading in enumerate(headings)]
    cells = {position: pa.chunked_array(chunks) for position, chunks in others.items()}
    return Table(
        values,
        [titles[position] for position in plan.numeric],
        index=None if plan.names is None else as_names(cells[plan.names]),
        index_name="" if plan.names is None else headings[plan.names],
        left_out=[LeftOut(titles[position], why) for position, why in plan.left_out.items()],
        texts={titles[position]: cells[position] for position in plan.left_out},
    )


def as_names(cells: pa.ChunkedArray) -> list[str]:
    return list(pc.fill_null(cells.cast(pa.large_string()), "").to_pylist())


def stack(columns: list[pa.ChunkedArray]) -> Floats:
    """Rows x columns of doubles, with NaN for null."""
    values = _allocate(len(columns[0]), len(columns), np.dtype(np.float64))
    _fill(values, pa.table(columns, names=[""] * len(columns)))
    return values


def _why_not_numbers(kind: pa.DataType) -> str | None:
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return None
    if pa.types.is_temporal(kind):
        return "date or time"
    if pa.types.is_nested(kind):
        return "nested"
    return {pa.null(): "empty", pa.bool_(): "true or false"}.get(kind, "text")


def _allocate(n_rows: int, n_columns: int, dtype: np.dtype[Any]) -> Floats:
    check_memory(n_rows * n_columns * dtype.itemsize, f"{n_rows:,} rows of {n_columns:,} columns")
    return np.empty((n_rows, n_columns), dtype)


def _fill(values: Floats, table: pa.Table) -> None:
    kind = pa.from_numpy_dtype(values.dtype)
    columns = [column if column.type == kind else column.cast(kind, safe=False) for column in table.columns]
    n_rows = max(64, IOHeuristics.current().transpose_block_cells // len(columns))
    batches = pa.table(columns, names=table.column_names).to_batches(n_rows)
    starts = np.cumsum([0, *map(len, batches)]).tolist()

    def copy(batch: pa.RecordBatch, first: int) -> None:
        values[first : first + len(batch)] = batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()

    with ThreadPoolExecutor(pa.cpu_count()) as pool:  # which starts no thread until it is used
        list((pool.map if can_use_threads() else map)(copy, batches, starts))
