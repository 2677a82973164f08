"""Reads the table in a text file or a sheet: finds its layout, parses its columns, and assembles them."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcluster.core.errors import warn
from clcluster.io.arff import find_arff_layout
from clcluster.io.expression import find_expression_layout
from clcluster.io.hints import Hints
from clcluster.io.limits import frugal_allocator
from clcluster.io.names import places_of
from clcluster.io.table import KNOWN_LABELS, Table
from clcluster.io.text.assembly import assemble
from clcluster.io.text.delimiters import SAMPLE_RECORDS
from clcluster.io.text.documents import Document, Sheet
from clcluster.io.text.headers import are_alike
from clcluster.io.text.layout import Layout, find_layout
from clcluster.io.text.parsing import parse_columns


def read_document(document: Document, hints: Hints) -> Table:
    if isinstance(document, Sheet):
        hints = replace(hints, delimiter="\t", decimal=document.decimal)
    layout = find_arff_layout(document, hints) or find_expression_layout(document, hints)
    layout = layout or find_layout(document, hints)
    # Known labels are kept as they are typed: 1.10 is not 1.1, and 3a is no mistake.
    if len(places := places_of(hints.label_column, layout.names)) == 1:
        numeric = [is_numeric and position not in places for position, is_numeric in enumerate(layout.numeric)]
        layout = replace(layout, numeric=numeric, annotations={**layout.annotations, places[0]: KNOWN_LABELS})
    with frugal_allocator():
        table = (assemble if hints.label_row is None else _assemble_with_label_row)(layout, parse_columns(layout))
        _warn_of_commented_row(layout, table)
    if layout.n_rows not in (None, len(table.values) + len(table.row_texts)):
        raise ValueError(f"the file announces {layout.n_rows:,} rows, but has {len(table.values):,}")
    for note in layout.notes:
        warn(f"{document.name}: {note}")
    return table


def _assemble_with_label_row(layout: Layout, parsed: list[pa.ChunkedArray]) -> Table:
    """The row that `label_row` names goes to the table's `row_texts`. All the columns were parsed as text."""
    key = layout.index or 0
    names = parsed[key].to_pylist()
    if len(rows := places_of(layout.hints.label_row, names)) != 1:
        return assemble(layout, parsed)
    is_labels = np.arange(len(names)) == rows[0]
    blanked = [cells if n == key else pc.if_else(is_labels, "", cells) for n, cells in enumerate(parsed)]
    table = assemble(layout, blanked)
    headed = zip(layout.names, parsed, strict=True)  # one iterator for all the columns, since their names may repeat
    labels = [next(cells[rows[0]].as_py() for name, cells in headed if name == kept) for kept in table.columns]
    return replace(table.take_rows(~is_labels), row_texts={names[rows[0]]: pa.array(labels, pa.string())})


def _warn_of_commented_row(layout: Layout, table: Table) -> None:
    """A row may be named "# 3", but whoever wrote "# s3" beside "s4" may think that the row is skipped."""
    names = table.texts.get(layout.names[0])
    if names is not None and names.type == pa.string() and len(hashed := names.filter(pc.starts_with(names, "# "))):
        name = hashed[0].as_py()
        if any(are_alike(name[2:], other) for other in names[:SAMPLE_RECORDS].to_pylist()):
            warn(f"{layout.document.name}: {name!r} begins a full row, which is read; to skip a row, begin it with ##")
