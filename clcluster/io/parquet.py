"""Reads Parquet a batch of rows at a time: a whole file, or a file or folder as parts for a cluster's workers."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from clcluster.io.columnar import ColumnPlan, as_names, from_batches, plan_columns
from clcluster.io.heuristics import IOHeuristics
from clcluster.io.hints import Hints
from clcluster.io.limits import can_use_threads, check_memory, check_memory_to_decode, frugal_allocator
from clcluster.io.names import places_of
from clcluster.io.source import STANDARD_INPUT, Source, damage, naming
from clcluster.io.table import KNOWN_LABELS, Table

_DASK_COUNTER = "__null_dask_index__"
_ARROWS_POOL = pa.default_memory_pool()
_FOOTER_GROWTH = 20  # from its packed form to objects
_COPIES = 4  # of a batch: packed, unpacked, decoded, and among the values
# Arrow reports a damaged file as an OSError. The last four come of damage to the JSON that pandas adds.
_FAULTS = (pa.ArrowException, OSError, UnicodeError, json.JSONDecodeError, AttributeError, KeyError, TypeError)


def read_parquet(source: Source, hints: Hints) -> Table:
    stored = pa.OSFile(str(source.plain_path)) if source.plain_path else pa.BufferReader(source.content())
    with stored, frugal_allocator(), damage("Parquet file", *_FAULTS):
        file = _open_parquet(stored)
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
        check_memory_to_decode(len(schema), _COPIES * 8 * len(schema) * min(n_rows, _batch_rows(len(schema))))
        plan = plan_columns(schema, hints)
        batches = file.iter_batches(_batch_rows(len(schema)), use_threads=can_use_threads(8 * len(schema) * n_rows))
        table = from_batches(schema, plan, batches, n_rows)
        return table if table.index or hints.no_row_names else _named_by_range(table, schema, len(table.values))


@dataclass(frozen=True)
class ParquetPart:
    """Row groups of one file."""

    path: Path
    row_groups: range
    rows: range  # their places in the file

    def read(self, columns: list[str], dtype: np.dtype[Any]) -> Table:
        """These columns, which are numeric."""
        with _opened(self.path) as file:
            schema = pa.schema([file.schema_arrow.field(name) for name in columns])
            batches = file.iter_batches(_batch_rows(len(columns)), list(self.row_groups), columns)
            plan = ColumnPlan(list(range(len(columns))), None, {}, dtype)
            table = from_batches(schema, plan, (batch.select(columns) for batch in batches), len(self.rows))
        return replace(table, locate=lambda row: f"row {self.rows[row] + 1}")


def survey(path: Path, hints: Hints) -> tuple[Table, list[ParquetPart]]:
    """The parts, and a table that has the first rows' values but every row's name, and the whole `label_column`."""
    paths = _files_in(path) if path.is_dir() else [path]
    parts: list[ParquetPart] = []
    for one in paths:
        with naming(one.relative_to(path)) if path.is_dir() else nullcontext(), _opened(one) as file:
            if one == paths[0]:
                schema = file.schema_arrow
            elif (file.schema_arrow.names, file.schema_arrow.types) != (schema.names, schema.types):
                raise ValueError(f"its columns or their types are not those of {paths[0].name}")
            parts += _parts(one.absolute(), file.metadata)
    if not parts:
        raise ValueError("the table has no rows")
    if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise ValueError(f"several columns are named {repeated[0]!r}")

    plan = plan_columns(schema, hints)
    if plan.names is not None and schema.names[plan.names] == _DASK_COUNTER:
        plan = plan._replace(names=None)
    known = places_of(hints.label_column, schema.names)
    if known and known[0] in plan.numeric and len(plan.numeric) > 1:
        plan.numeric.remove(known[0])
        plan.left_out[known[0]] = KNOWN_LABELS
    with _opened(parts[0].path) as file:
        first = next(file.iter_batches(_batch_rows(len(schema)), list(parts[0].row_groups)))
        head = from_batches(schema, plan, [first], len(first))
    index = None if plan.names is None else as_names(_column(parts, schema.names[plan.names]))
    texts = {schema.names[position]: _column(parts, schema.names[position]) for position in known[:1]}
    head = replace(head, index=index, texts=texts)
    if not (index or hints.no_row_names):
        head = _named_by_range(head, schema, sum(len(part.rows) for part in parts))
    return head, parts


def _files_in(folder: Path) -> list[Path]:
    """In the order of their numbers, without the marks and checksums that Dask and Spark leave beside them."""
    found = [
        Path(top, name)
        for top, _, names in os.walk(folder)
        for name in names
        if not any(word.startswith((".", "_")) for word in Path(top, name).relative_to(folder).parts)
    ]
    if not found:
        raise ValueError("the folder holds no files")
    digits = re.compile("([0-9]+)")
    return sorted(found, key=lambda path: [int(w) if n % 2 else w for n, w in enumerate(digits.split(str(path)))])


def _parts(path: Path, metadata: pq.FileMetaData) -> Iterator[ParquetPart]:
    first_group = first_row = end = 0
    for group in range(metadata.num_row_groups):
        end += metadata.row_group(group).num_rows
        is_full = (end - first_row) * metadata.num_columns >= IOHeuristics.current().parquet_part_cells
        if end > first_row and (is_full or group + 1 == metadata.num_row_groups):
            yield ParquetPart(path, range(first_group, group + 1), range(first_row, end))
            first_group, first_row = group + 1, end


def _column(parts: list[ParquetPart], name: str) -> pa.ChunkedArray:
    chunks = []
    for part in parts:
        with _opened(part.path) as file:
            chunks += file.read_row_groups(list(part.row_groups), [name])[name].chunks
    return pa.chunked_array(chunks)


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    if path == STANDARD_INPUT or path.is_fifo():
        raise ValueError("`distributed=True` needs files that the workers can open, and not a pipe")
    with path.open("rb") as raw:
        if raw.read(4) != b"PAR1":
            raise ValueError("`distributed=True` needs Parquet files, and this is not one")
    with pa.OSFile(str(path)) as stored, damage("Parquet file", *_FAULTS):
        yield _open_parquet(stored)


def _named_by_range(table: Table, schema: pa.Schema, n_rows: int) -> Table:
    """pandas stores an index in even steps as its bounds. Its default, 0, 1, 2, ..., names nothing."""
    match (schema.pandas_metadata or {}).get("index_columns"):
        case [{"kind": "range", "name": name, "start": int(start), "stop": int(stop), "step": int(step)}] if step:
            rows = range(start, stop, step)[: n_rows + 1]
            if len(rows) == n_rows and (name or (start, step) != (0, 1)):
                return replace(table, index=list(map(str, rows)), index_name=str(name or ""))
    return table


def _open_parquet(stored: pa.NativeFile) -> pq.ParquetFile:
    # Parquet's decoders use Arrow's own allocator in any case, so what that reserves must be gone before we count.
    pa.allocate_buffer(1, _ARROWS_POOL)
    footer_bytes = int.from_bytes(stored.read_at(4, max(0, stored.size() - 8)), "little")
    if footer_bytes < stored.size():  # else Arrow says what the damage is
        check_memory(_FOOTER_GROWTH * footer_bytes, "the description of its columns")
    return pq.ParquetFile(stored, pre_buffer=False, page_checksum_verification=True)


def _batch_rows(n_columns: int) -> int:
    return max(1024, IOHeuristics.current().parquet_batch_cells // n_columns)
