"""Reads CSV, TSV and the like.

Arrow parses a regular file at full speed, and next one that is regular once tidied. Anything else, such as a row
of the wrong length, sends the file through a slower pass that knows line numbers. All give the same columns.
"""

from contextlib import suppress
from itertools import accumulate, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from clcluster.core.errors import warn
from clcluster.core.memory import available_memory
from clcluster.io.arff import find_arff_layout
from clcluster.io.arrow_memory import has_room_for_threads, require_room_to_decode, reserving_little
from clcluster.io.expression import find_expression_layout
from clcluster.io.hints import Hints
from clcluster.io.limits import require_memory, while_memory_lasts
from clcluster.io.source import Source
from clcluster.io.table import Table
from clcluster.io.text.as_typed import read_rows
from clcluster.io.text.assembly import may_name_rows
from clcluster.io.text.cells import MISSING
from clcluster.io.text.delimiters import SAMPLE_RECORDS
from clcluster.io.text.headers import are_alike
from clcluster.io.text.layout import Layout, find_layout
from clcluster.io.text.thousands import may_hide_thousands
from clcluster.io.text.tidying import IrregularError, require_closed_quotes, tidy_blocks

_BLOCK_CELLS = 1 << 18
_MEASURED_BYTES = 1 << 22
_COPIES = 3  # Arrow may hold the text, its fields and the columns at once


def read_delimited(source: Source, hints: Hints) -> Table:
    layout = find_arff_layout(source, hints) or find_expression_layout(source, hints) or find_layout(source, hints)
    with reserving_little():
        table = read_rows(layout, _parse)
        _note_hashed_names(layout, table)
    if layout.n_rows not in (None, len(table.values) + len(table.row_texts)):
        raise ValueError(f"the file announces {layout.n_rows:,} rows, but has {len(table.values):,}")
    for note in layout.notes:
        warn(f"{layout.source.name}: {note}")
    return table


def _note_hashed_names(layout: Layout, table: Table) -> None:
    """ "# 3" is a name, but whoever wrote "# s3" beside "s4" may think that the row is skipped."""
    names = table.texts.get(layout.names[0])
    if names is None or names.type != pa.string():
        return
    if len(hashed := names.filter(pc.starts_with(names, "# "))):
        name, plain = hashed[0].as_py(), names[:SAMPLE_RECORDS].to_pylist()
        if any(are_alike(name[2:], other) for other in plain):
            warn(f"{layout.source.name}: {name!r} begins a full row, which is read; to skip a row, begin it with ##")


def _parse(layout: Layout) -> list[pa.ChunkedArray]:
    columns = _parse_quickly(layout) or _parse_carefully(layout)
    if not layout.decimal and any(may_hide_thousands(column, layout.delimiter) for column in columns):
        columns.clear()
        return _parse_quickly(layout, as_text=True) or _parse_carefully(layout)
    return columns


def _parse_quickly(layout: Layout, as_text: bool = False) -> list[pa.ChunkedArray] | None:
    """Columns of numbers and columns of text, or None if the file is irregular."""
    texts = [pa.string()] * layout.width
    likely = [
        pa.float64() if numeric and not as_text and not may_name_rows(layout, position) else pa.string()
        for position, numeric in enumerate(layout.numeric)
    ]
    for parse, types in ((_parse_file, likely), (_parse_tidied, likely), (_parse_tidied, texts)):
        with suppress(pa.ArrowInvalid, IrregularError):
            return _checked(parse(layout, types))
    return None


def _parse_file(layout: Layout, types: list[pa.DataType]) -> pa.Table:
    path = layout.source.plain_path
    if not path or layout.last_line or layout.delimiter == " " or not layout.source.encoding.startswith("utf-8"):
        raise IrregularError
    start = layout.source.start(_MEASURED_BYTES)
    n_rows = path.stat().st_size * start.count(b"\n") // len(start)
    require_memory(8 * n_rows * layout.width, f"about {n_rows:,} rows")
    most_bytes = _COPIES * max(8 * n_rows * layout.width, path.stat().st_size)
    if most_bytes > available_memory() or not has_room_for_threads(most_bytes):
        raise IrregularError  # only a pass in blocks can stop in time
    with pa.input_stream(path, compression=None) as file:
        require_closed_quotes(file.read_at(_MEASURED_BYTES, max(0, file.size() - _MEASURED_BYTES)))
        file.seek(0)
        table = _read_csv(file, layout, types, layout.first_line - 1)
    if types[0] == pa.string() and pc.any(pc.starts_with(table[0], "#")).as_py():  # a comment, perhaps
        raise IrregularError
    return table


def _parse_tidied(layout: Layout, types: list[pa.DataType]) -> pa.Table:
    parts = []
    for block in while_memory_lasts(tidy_blocks(layout)):
        require_closed_quotes(block)
        require_room_to_decode(layout.width, (1 + _COPIES) * len(block))
        # Arrow's threads may outlive a failed call, and so must hold no memory of Python's.
        copy = pa.BufferOutputStream()
        copy.write(block)
        parts.append(_read_csv(pa.BufferReader(copy.getvalue()), layout, types, 0))
    if not parts:
        raise IrregularError
    return pa.concat_tables(parts)


def _read_csv(file: pa.NativeFile, layout: Layout, types: list[pa.DataType], n_skipped: int) -> pa.Table:
    named = {str(position): kind for position, kind in enumerate(types)}
    block_bytes = min(max(1 << 20, layout.width << 12), 1 << 28)
    return pyarrow.csv.read_csv(
        file,
        pyarrow.csv.ReadOptions(
            use_threads=has_room_for_threads(), column_names=list(named), skip_rows=n_skipped, block_size=block_bytes
        ),
        pyarrow.csv.ParseOptions(delimiter=layout.delimiter, ignore_empty_lines=layout.width > 1),
        pyarrow.csv.ConvertOptions(column_types=named, null_values=MISSING, decimal_point=layout.decimal or "."),
    )


def _checked(table: pa.Table) -> list[pa.ChunkedArray]:
    """The columns, without spaces around text. Arrow cannot tell a row of empty fields from one of NA."""
    columns: list[pa.ChunkedArray] = table.columns
    for position, column in enumerate(columns):
        if column.type == pa.string():
            if pc.any(pc.match_substring_regex(column, r'[\r\n]|^\s+"')).as_py():  # an unclosed quote, perhaps
                raise IrregularError
            columns[position] = pc.utf8_trim_whitespace(column)
    # No Python value is handed to Arrow here: at the first, it imports pandas.
    blanks = (
        pc.invert(pc.binary_length(c).cast(pa.bool_())) if c.type == pa.string() else c.is_null() for c in columns
    )
    for empty in accumulate(blanks, pc.and_):
        if not pc.any(empty).as_py():
            return columns
    raise IrregularError


def _parse_carefully(layout: Layout) -> list[pa.ChunkedArray]:
    """Every column as text."""
    chunks: list[list[pa.Array]] = [[] for _ in range(layout.width)]
    gaps: list[int] = []
    rows = (record.fields for record in layout.rows(gaps))
    blocks = iter(lambda: list(islice(rows, max(64, _BLOCK_CELLS // layout.width))), [])
    for block in while_memory_lasts(blocks):
        for column, cells in zip(chunks, zip(*block, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    if gaps:
        more = f" and {len(gaps) - 1:,} more" if len(gaps) > 1 else ""
        warn(f"{layout.source.name}: skipped the empty row on line {gaps[0]}{more}")
    return [pa.chunked_array(column, pa.string()) for column in chunks]
