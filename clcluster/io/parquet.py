"""Reads a Parquet file, a batch of rows at a time."""

import json
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet

from clcluster.io.arrow_memory import has_room_for_threads, require_room_to_decode, reserving_little
from clcluster.io.columnar import from_batches, plan_columns
from clcluster.io.heuristics import IOHeuristics
from clcluster.io.hints import Hints
from clcluster.io.limits import require_memory
from clcluster.io.source import Source, damage
from clcluster.io.table import Table

_ARROWS_POOL = pa.default_memory_pool()
_FOOTER_GROWTH = 20  # from its packed form to objects
_COPIES = 4  # of a batch: packed, unpacked, decoded, and among the values
# Arrow reports a damaged file as an OSError. The last four come of damage to the JSON that pandas adds.
FAULTS = (pa.ArrowException, OSError, UnicodeError, json.JSONDecodeError, AttributeError, KeyError, TypeError)


def read_parquet(source: Source, hints: Hints) -> Table:
    stored = pa.OSFile(str(source.plain_path)) if source.plain_path else pa.BufferReader(source.content())
    with stored, reserving_little(), damage("Parquet file", *FAULTS):
        file = open_parquet(stored)
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
        require_room_to_decode(len(schema), _COPIES * 8 * len(schema) * min(n_rows, batch_rows(len(schema))))
        plan = plan_columns(schema, hints)
        batches = file.iter_batches(batch_rows(len(schema)), use_threads=has_room_for_threads(8 * len(schema) * n_rows))
        table = from_batches(schema, plan, batches, n_rows)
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
    # Parquet's decoders use Arrow's own allocator in any case, so what that reserves must be gone before we count.
    pa.allocate_buffer(1, _ARROWS_POOL)
    footer_bytes = int.from_bytes(stored.read_at(4, max(0, stored.size() - 8)), "little")
    if footer_bytes < stored.size():  # else Arrow says what the damage is
        require_memory(_FOOTER_GROWTH * footer_bytes, "the description of its columns")
    return pyarrow.parquet.ParquetFile(stored, pre_buffer=False, page_checksum_verification=True)


def batch_rows(n_columns: int) -> int:
    return max(1024, IOHeuristics.current().parquet_batch_cells // n_columns)
