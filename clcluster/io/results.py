"""Tables of results, and writing them as CSV or Parquet."""

import csv
import io
import math
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from clcluster.core.files import Writer
from clcluster.core.threads import map_ahead
from clcluster.io.limits import can_use_threads
from clcluster.io.text.cells import number_pattern

Column = tuple[str, NDArray[Any] | Sequence[Any]]

_CELLS_AT_ONCE = 1 << 19
_ROWS_PER_COMBINATION = 8


def table_of(columns: Sequence[Column]) -> pa.Table:
    """Each column is an array of numbers, or a list or Arrow dictionary of strings. A masked number is null."""
    return pa.table([pa.array(cells) for _, cells in columns], names=[name for name, _ in columns])


def without_nan(cells: Any) -> Any:
    """A result that a row lacks is an empty cell."""
    has_nan = isinstance(cells, np.ndarray) and cells.dtype.kind == "f" and np.isnan(cells).any()
    return np.ma.masked_array(cells, np.isnan(cells)) if has_nan else cells


def csv_writer(table: pa.Table) -> Writer:
    """Writes a table as UTF-8 CSV. A null is an empty cell."""

    def write(file: BinaryIO) -> None:
        header = io.StringIO()
        csv.writer(header).writerow(_as_text(pa.array(table.column_names)).to_pylist())
        file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")

        # combine_chunks would copy even a lone chunk.
        arrays = [_as_text(each.chunk(0) if each.num_chunks == 1 else each.combine_chunks()) for each in table.columns]
        # Arrow quotes every string or none.
        plain = [array.dictionary if isinstance(array, pa.DictionaryArray) else array for array in arrays]
        texts = [array for array in plain if array.type == pa.string()]
        quote = any(pc.any(pc.match_substring_regex(text, r'[",\r\n]')).as_py() for text in texts)
        n_rows = max(1, _CELLS_AT_ONCE // len(arrays))
        options = pyarrow.csv.WriteOptions(
            include_header=False, batch_size=n_rows, quoting_style="needed" if quote else "none"
        )

        def formatted(batch: pa.RecordBatch) -> pa.Buffer:
            pyarrow.csv.write_csv(batch, text := pa.BufferOutputStream(), options)
            return text.getvalue()

        def lines(batch: pa.RecordBatch) -> pa.Buffer:
            """Labels have few combinations, and copying a line takes a fraction of the time of formatting it."""
            if quote or (few := _combinations(batch)) is None:
                return formatted(batch)
            each = pa.array(formatted(few[0]).to_pybytes().splitlines(keepends=True), pa.large_binary()).take(few[1])
            return each.buffers()[2]

        batches = pa.table(arrays, names=[str(n) for n in range(len(arrays))]).to_batches(n_rows)
        for text in map_ahead(lines, batches, pa.cpu_count() if len(batches) > 1 and can_use_threads() else 0):
            file.write(text)  # in pieces, between which Ctrl-C is seen

    return write


def parquet_writer(table: pa.Table) -> Writer:
    """Its types are explicit, so no text needs guarding."""

    def write(file: BinaryIO) -> None:
        import pyarrow.parquet

        pyarrow.parquet.write_table(table, file)

    return write


def _combinations(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, NDArray[np.int32]] | None:
    """If all columns are whole numbers or categories of short ranges: every combination of those, and each row's."""
    columns = [cells.indices if isinstance(cells, pa.DictionaryArray) else cells for cells in batch.columns]
    if any(cells.null_count or not pa.types.is_integer(cells.type) for cells in columns) or not len(batch):
        return None
    numbers = [cells.to_numpy() for cells in columns]
    lows = [cells.min() for cells in numbers]
    spans = [int(cells.max()) - int(low) + 1 for cells, low in zip(numbers, lows, strict=True)]
    if math.prod(spans) > len(batch) // _ROWS_PER_COMBINATION:
        return None
    codes = np.zeros(len(batch), np.int32)
    for cells, low, span in zip(numbers, lows, spans, strict=True):
        codes *= span
        codes += np.subtract(cells, low, dtype=np.int32, casting="unsafe")
    examples = np.zeros(math.prod(spans), np.int32)  # a combination that does not occur may have any line
    examples[codes] = np.arange(len(batch), dtype=np.int32)
    return batch.take(examples), codes


def _as_text(cells: pa.Array) -> pa.Array:
    """Put an apostrophe before any string that a spreadsheet would run as a formula."""
    if isinstance(cells, pa.DictionaryArray):
        return pa.DictionaryArray.from_arrays(cells.indices, _as_text(cells.dictionary))
    if cells.type != pa.string():
        return cells
    risky = pc.match_substring_regex(cells, r"^[-=+@\t\r]")
    if not pc.any(risky).as_py():
        return cells
    formula = pc.and_not(risky, pc.match_substring_regex(cells, f"^({number_pattern('.')})$"))
    return pc.if_else(formula, pc.binary_join_element_wise("'", cells, ""), cells)
