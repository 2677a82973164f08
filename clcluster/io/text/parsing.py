"""Splits a table's rows into columns of doubles and columns of text.

Arrow parses a text file, either as it is stored or in tidied blocks. If it meets anything irregular, such as a row of
the wrong length, Python's `csv` parses the file instead. That is slower, but it knows line numbers.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from clcluster.core.memory import available_memory
from clcluster.io.heuristics import IOHeuristics
from clcluster.io.limits import can_use_threads, check_memory, check_memory_to_decode, while_memory_lasts
from clcluster.io.text.cells import MISSING
from clcluster.io.text.documents import Sheet, TextFile, is_comment
from clcluster.io.text.layout import Layout
from clcluster.io.text.thousands import may_hide_thousands

_END_BYTES = 1 << 22  # so much of each end of a file shows whether it needs tidying
_COPIES = 3  # Arrow may hold the text, its fields and the columns at once
_SPACE, _QUOTE, _LINE_END = b' "\n'


class _IrregularError(Exception):
    """Only the parser that knows line numbers can read the file, or say what is wrong with it."""


def parse_columns(layout: Layout) -> list[pa.ChunkedArray]:
    document = layout.document
    if isinstance(document, Sheet):
        return _sheet_columns(layout, document)
    if IOHeuristics.current().use_arrow:
        with suppress(pa.ArrowInvalid, _IrregularError):
            return _checked(_with_numbers(layout, document) or _as_text(layout, document))
    return _parse_with_python(layout)


def _with_numbers(layout: Layout, text: TextFile) -> list[pa.ChunkedArray] | None:
    """None if numbers must be seen as they are typed: a word has come late among them, or a mark may mean thousands."""
    try:
        columns: list[pa.ChunkedArray] = _parse_with_arrow(layout, text).columns
    except pa.ArrowInvalid as error:
        if "conversion error to double" not in str(error):
            raise
        return None
    numbers = (column for column in columns if column.type != pa.string())
    is_unclear = not layout.decimal and any(may_hide_thousands(column, layout.delimiter) for column in numbers)
    return None if is_unclear else columns


def _as_text(layout: Layout, text: TextFile) -> list[pa.ChunkedArray]:
    if _has_text_after_quote(layout, text):
        raise _IrregularError
    return list(_parse_with_arrow(replace(layout, formatted=range(layout.width)), text).columns)


def _sheet_columns(layout: Layout, sheet: Sheet) -> list[pa.ChunkedArray]:
    rows = [row for _, row in layout.data_rows(sheet.cells(layout.first_line, layout.last_line), announce_gaps=True)]
    columns = []
    for position, cells in enumerate(zip(*rows, strict=True)):
        if layout.expects_doubles(position) and all(cell in MISSING for cell in cells if isinstance(cell, str)):
            columns.append(pa.array([None if isinstance(cell, str) else cell for cell in cells], pa.float64()))
        else:
            columns.append(pa.array(map(sheet.as_text, cells), pa.string()))
    return [pa.chunked_array([column]) for column in columns]


def _parse_with_python(layout: Layout) -> list[pa.ChunkedArray]:
    chunks: list[list[pa.Array]] = [[] for _ in range(layout.width)]
    rows = (fields for _, fields in layout.data_rows(layout.records(), announce_gaps=True))
    n_rows = max(64, IOHeuristics.current().line_block_cells // layout.width)
    for block in while_memory_lasts(iter(lambda: list(islice(rows, n_rows)), [])):
        for column, cells in zip(chunks, zip(*block, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks]


def _parse_with_arrow(layout: Layout, text: TextFile) -> pa.Table:
    types = {str(n): pa.float64() if layout.expects_doubles(n) else pa.string() for n in range(layout.width)}
    reading = {"column_names": list(types), "block_size": min(max(1 << 20, layout.width << 12), 1 << 28)}

    def parse(file: pa.NativeFile, n_skipped: int = 0) -> pa.Table:
        return pyarrow.csv.read_csv(
            file,
            pyarrow.csv.ReadOptions(use_threads=can_use_threads(), skip_rows=n_skipped, **reading),
            pyarrow.csv.ParseOptions(delimiter=layout.delimiter, ignore_empty_lines=layout.width > 1),
            pyarrow.csv.ConvertOptions(column_types=types, null_values=MISSING, decimal_point=layout.decimal or "."),
        )

    if (path := text.source.plain_path) and text.encoding.startswith("utf-8") and _needs_no_tidying(layout, path):
        with pa.input_stream(path, compression=None) as file:
            table = parse(file, layout.first_line - 1)
        if types["0"] == pa.string() and pc.any(pc.starts_with(table[0], "#")).as_py():  # a comment, perhaps
            raise _IrregularError
        return table

    parts = []
    for block in while_memory_lasts(_tidy_blocks(layout, text)):
        _require_closed_quotes(block)
        check_memory_to_decode(layout.width, (1 + _COPIES) * len(block))
        # Arrow's threads may outlive a failed call, and so must hold no memory of Python's.
        copy = pa.BufferOutputStream()
        copy.write(block)
        parts.append(parse(pa.BufferReader(copy.getvalue())))
    return pa.concat_tables(parts)


def _needs_no_tidying(layout: Layout, path: Path) -> bool:
    """Whether Arrow can be left alone with the whole file, going by its size and its two ends."""
    if layout.last_line or layout.delimiter == " ":
        return False
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(_END_BYTES)
        file.seek(max(0, size - _END_BYTES))
        end = file.read()
    n_rows = size * start.count(b"\n") // len(start)
    check_memory(8 * n_rows * layout.width, f"about {n_rows:,} rows")
    most_bytes = _COPIES * max(8 * n_rows * layout.width, size)
    if most_bytes > available_memory() or not can_use_threads(most_bytes):
        return False  # only a pass in blocks can stop in time
    _require_closed_quotes(end)
    has_comments = any(b"\n#" in part.split(b"\n", max(0, layout.first_line - 2))[-1] for part in (start, end))
    after_last_row = end[len(end.rstrip(f" \r\n{layout.delimiter}".encode())) :]
    return not has_comments and len(after_last_row.splitlines()) <= 1


def _tidy_blocks(layout: Layout, text: TextFile) -> Iterator[bytes]:
    """Whole lines in UTF-8, without comments or the empty rows that end the table, and with aligned fields joined."""

    def unless_comment(line: re.Match[str]) -> str:
        return "" if is_comment(line[1], layout.delimiter, layout.is_named_row) else line[0]

    has_ended = False
    for block in text.blocks(layout.first_line, layout.last_line):
        if "#" in block:
            block = re.sub("\n(#.*)", unless_comment, "\n" + block)[1:]
        n_filled = len(block.rstrip(f" \n{layout.delimiter}"))
        end = block.index("\n", n_filled) + 1 if n_filled else 0
        if n_filled and has_ended:
            raise _IrregularError
        has_ended = has_ended or (end < len(block) if layout.width == 1 else layout.delimiter in block[end:])
        if n_filled:
            yield _single_spaced(block[:end]) if layout.delimiter == " " else block[:end].encode()


def _single_spaced(text: str) -> bytes:
    content = np.frombuffer(text.replace("\t", " ").encode(), np.uint8)
    spaces, line_ends = content == _SPACE, content == _LINE_END
    if '"' in text:
        quoted = np.logical_xor.accumulate(content == _QUOTE)
        if (quoted & line_ends).any():
            raise _IrregularError
        spaces &= ~quoted
    spaces[1:] &= spaces[:-1] | line_ends[:-1]  # those that follow another, or begin a line
    return (content[~spaces] if spaces.any() else content).tobytes().replace(b" \n", b"\n")


def _require_closed_quotes(end: bytes) -> None:
    """Arrow takes the end of the text for a closing quote, and so would miss that it is cut short."""
    if end.rstrip().rpartition(b"\n")[2].count(b'"') % 2:
        raise _IrregularError


def _has_text_after_quote(layout: Layout, text: TextFile) -> bool:
    """Arrow would take "1"x for the word 1x, where the fault is in the quotes."""
    blocks = text.blocks(layout.first_line, layout.last_line)
    return any(after[:1] not in f"\n{layout.delimiter}" for block in blocks for after in block.split('"')[2::2])


def _checked(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """The columns without spaces around their text, unless Arrow may have misread something."""
    for position, column in enumerate(columns):
        if column.type == pa.string():
            if pc.any(pc.match_substring_regex(column, r'[\r\n]|^\s+"')).as_py():  # an unclosed quote, perhaps
                raise _IrregularError
            columns[position] = pc.utf8_trim_whitespace(column)
    # Arrow cannot tell a row of empty fields, which is skipped, from a row of NA, which is kept.
    # It is handed no Python value here, since it imports pandas at the first.
    blanks = (
        pc.invert(pc.binary_length(c).cast(pa.bool_())) if c.type == pa.string() else c.is_null() for c in columns
    )
    if all(pc.any(blank_so_far).as_py() for blank_so_far in accumulate(blanks, pc.and_)):
        raise _IrregularError
    return columns
