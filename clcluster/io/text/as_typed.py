"""Keeps a text table's column or row of known labels as it is typed: 1.10 is not 1.1, and 3a is no mistake."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from clcluster.io.names import places_of
from clcluster.io.table import Table
from clcluster.io.text.assembly import assemble
from clcluster.io.text.layout import Layout


def read_rows(layout: Layout, parse: Callable[[Layout], list[pa.ChunkedArray]]) -> Table:
    """The table, with the hints' `label_column` in its `texts`, and their `label_row` in its `row_texts`."""
    if len(places := places_of(layout.hints.label_column, layout.names)) == 1:
        numeric = [is_numeric and position not in places for position, is_numeric in enumerate(layout.numeric)]
        layout = replace(layout, numeric=numeric, annotations={**layout.annotations, places[0]: "--truth"})
    if layout.hints.label_row is None:
        return assemble(layout, parse(layout))

    parsed, key = parse(replace(layout, numeric=[False] * layout.width)), layout.index or 0
    names = parsed[key].to_pylist()
    if len(rows := places_of(layout.hints.label_row, names)) != 1:
        return assemble(layout, parsed)
    is_labels = np.arange(len(names)) == rows[0]
    table = assemble(
        layout, [cells if n == key else pc.if_else(is_labels, "", cells) for n, cells in enumerate(parsed)]
    )
    # One iterator for all the columns, since their names may repeat.
    headed = zip(layout.names, parsed, strict=True)
    labels = [next(cells[rows[0]].as_py() for name, cells in headed if name == kept) for kept in table.columns]
    return replace(table.take_rows(~is_labels), row_texts={names[rows[0]]: pa.array(labels, pa.string())})
