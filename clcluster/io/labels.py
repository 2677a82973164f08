"""Reads a file of known labels, one for each row of a table."""

from itertools import islice
from pathlib import Path

from clcluster.io.delimiters import DELIMITERS, sample_records
from clcluster.io.hints import NO_HINTS
from clcluster.io.names import is_label
from clcluster.io.reader import read_as_text
from clcluster.io.records import read_records
from clcluster.io.source import Source, naming, open_source


def read_labels(path: Path, n_rows: int) -> list[str]:
    """The column that is headed like labels, else the last. One line more than `n_rows` means a header."""
    with naming(path):
        rows = read_as_text(open_source(path), NO_HINTS, lambda text, _: _rows(text, n_rows))
        if len(rows) not in (n_rows, n_rows + 1):
            found = f"{len(rows):,}" if len(rows) < n_rows else "more"
            raise ValueError(f"{n_rows:,} rows need {n_rows:,} labels, but the file has {found}")
    header = rows.pop(0) if len(rows) > n_rows else []
    # Counted from the end, since R's header is one field short.
    back = next((back for back, name in enumerate(reversed(header), 1) if is_label(name)), 1)
    return [row[-back] if len(row) >= back else "" for row in rows]


def _rows(source: Source, n_rows: int) -> list[list[str]]:
    """An empty line is a row without a label, unless the lines are then too many."""

    def splits_evenly(delimiter: str) -> bool:
        widths = {len(fields) for _, fields in sample_records(source, delimiter)[1:]}
        return len(widths) == 1 and widths != {1}

    delimiter = next(filter(splits_evenly, DELIMITERS), "\t")
    rows = [fields for _, fields in islice(read_records(source, delimiter), 2 * n_rows + 100)]
    while len(rows) > n_rows and not any(rows[-1]):
        rows.pop()
    return rows if len(rows) <= n_rows + 1 else list(filter(any, rows))
