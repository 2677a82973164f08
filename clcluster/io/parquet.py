"""Reads a Parquet file, a batch of rows at a time."""

import json
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet

from clcluster.io.columnar import from_batches, plan_columns
from clcluster.io.hints import Hints
from clcluster.io.source import Source, damage
from clcluster.io.table import Table

_BATCH_CELLS = 1 << 22
# Arrow reports a damaged file as an OSError. The last four come of damage to the JSON that pandas adds.
FAULTS = (pa.ArrowException, OSError, UnicodeError, json.JSONDecodeError, AttributeError, KeyError, TypeError)


def read_parquet(source: Source, hints: Hints) -> Table:
    stored = pa.OSFile(str(source.plain_path)) if source.plain_path else pa.BufferReader(source.content())
    with stored, damage("Parquet file", *FAULTS):
        file = open_parquet(stored)
        schema = file.schema_arrow
        plan = plan_columns(schema, hints)
        batches = file.iter_batches(batch_rows(len(schema)))
        table = from_batches(schema, plan, batches, file.metadata.num_rows)
        return table if table.index or hints.no_row_names else named_by_range(table, schema, len(table.values))


def named_by_range(table: Table, schema: pa.Schema, n_rows: int) -> Table:
    """pandas stores an index in even steps as its bounds. Its default, 0, 1, 2, ..., names nothing."""
    match (schema.pandas_metadata or {}).get("index_columns"):
        case [{"kind": "range", "name": name, "start": int(start), "stop": int(stop), "step": int(step)}] if step:
            rows = range(start, stop, step)[: n_rows + 1]
            if len(rows) == n_rows and (name or (start, step) != (0, 1)):
                return replace(table, index=list(map(str, rows)), index_name=str(name or ""))
    return table


def open_parquet(stored: pa.NativeFile) -> pyarrow.parquet.ParquetFile:
    return pyarrow.parquet.ParquetFile(stored, pre_buffer=False, page_checksum_verification=True)


def batch_rows(n_columns: int) -> int:
    return max(1024, _BATCH_CELLS // n_columns)
