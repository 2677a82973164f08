"""Reads a Parquet file, a batch of rows at a time."""

import json

import pyarrow as pa
import pyarrow.parquet

from clcluster.io.columnar import from_batches, plan_columns
from clcluster.io.hints import Hints
from clcluster.io.source import Source, damage
from clcluster.io.table import Table

_BATCH_CELLS = 1 << 22
# Arrow reports a damaged file as an OSError. The last four come of damage to the JSON that pandas adds.
_FAULTS = (pa.ArrowException, OSError, UnicodeError, json.JSONDecodeError, AttributeError, KeyError, TypeError)


def read_parquet(source: Source, expression: bool, hints: Hints) -> Table:
    stored = pa.OSFile(str(source.plain_path)) if source.plain_path else pa.BufferReader(source.content())
    with stored, damage("Parquet file", *_FAULTS):
        file = pyarrow.parquet.ParquetFile(stored, pre_buffer=False, page_checksum_verification=True)
        schema = file.schema_arrow
        plan = plan_columns(schema, hints, expression)
        batches = file.iter_batches(max(1024, _BATCH_CELLS // len(schema)))
        return from_batches(schema, plan, batches, file.metadata.num_rows)
