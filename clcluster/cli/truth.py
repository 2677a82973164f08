"""--truth: the known labels of the rows, and how well the clusters agree with them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from clcluster import io
from clcluster.cli.console import counted, listed
from clcluster.cli.job import Job
from clcluster.cli.options import Labels
from clcluster.cli.rows import Rows
from clcluster.io.cells import MISSING
from clcluster.io.labels import NO_LABEL, read_labels
from clcluster.io.names import fold, places_of
from clcluster.io.results import Writer, csv_writer
from clcluster.io.table import Table
from clcluster.populations import Integers

FILE = "confusion.csv"


class Known:
    """Gathers the labels that the option names: a column of every input if the first has it, or else a file."""

    def __init__(self, labels: Labels) -> None:
        self._option, self._file = labels.truth, labels.truth_file
        self._is_file = False
        self._columns: list[pa.ChunkedArray] = []

    def take_column(self, table: Table) -> int | None:
        """Keep the table's labels. Returns their position if they are among its numbers."""
        name = self._option
        if not name or self._is_file:
            return None
        if (places := places_of(name, list(table.texts))) and name not in table.columns:
            self._columns.append(list(table.texts.values())[places[0]])
            return None
        try:
            (position,) = io.find_columns(table, [name])
        except ValueError as error:
            if self._columns or not self._file:
                is_no_file = "" if self._columns else f"there is no file {name!r}, and "
                texts_too = f"; the text columns are {listed(list(table.texts))}" if table.texts else ""
                raise ValueError(f"--truth: {is_no_file}{error}{texts_too}") from None
            self._is_file = True
            return None
        column = table.take([position])
        column.require_numbers()
        self._columns.append(pa.array(np.array(column.values[:, 0]), from_pandas=True))
        return position

    def of(self, rows: Rows, job: Job) -> pa.DictionaryArray | None:
        if self._file and self._is_file:
            (path, column), n_rows = self._file, sum(file.n_rows for file in rows.files)
            names = [name for file in rows.files for name in file.index or ()]
            labels, reading = read_labels(path, n_rows, names if len(names) == n_rows else None, column)
            if reading:
                job.say("Known", f"{path}, {reading}", insist=column is None)
            cells = pa.array(labels, pa.string())
        elif self._columns:
            texts = [pa.chunked_array([column]).cast(pa.string()) for column in self._columns]
            cells = pa.concat_arrays([chunk for text in texts for chunk in text.chunks])
        else:
            return None
        if (dropped := rows.dropped) is not None:
            cells = cells.filter(~dropped)
        known = pc.if_else(pc.is_in(cells, pa.array([*MISSING, None])), "", cells).dictionary_encode()
        if not _are_labels(known.dictionary.to_pylist()).any():
            raise ValueError(f"--truth {self._option} gives no row a label")
        return known


def score(job: Job, known: pa.DictionaryArray, labels: Integers) -> dict[str, Writer]:
    """Report the agreement on the rows that have a known label, and return the table of how the two coincide."""
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    names, classes = known.dictionary.to_pylist(), known.indices.to_numpy()
    are_labels = _are_labels(names)
    scored = are_labels[classes]
    pair = classes[scored], labels[scored]
    rand, information = adjusted_rand_score(*pair), normalized_mutual_info_score(*pair)
    ignored = [name for name, is_label in zip(names, are_labels, strict=True) if not is_label]
    text = f"adjusted Rand index {rand:.3f}, normalised mutual information {information:.3f}, "
    text += f"on {counted(len(pair[0]), 'row')} with {counted(int(are_labels.sum()), 'known label')}"
    if ignored:
        text += f"; {len(labels) - len(pair[0]):,} left out as {listed([name or 'empty' for name in ignored])}"
    job.say("Truth", text)
    job.record["truth"] = {
        "adjusted_rand_index": rand,
        "normalized_mutual_information": information,
        "rows": len(pair[0]),
        "ignored": ignored,
    }
    cells, sizes = np.unique(labels.astype(np.int64) * len(names) + classes, return_counts=True)
    of_class = pa.DictionaryArray.from_arrays(cells % len(names), known.dictionary)
    return {FILE: csv_writer([("label", cells // len(names)), ("truth", of_class), ("size", sizes)])}


def _are_labels(names: list[str]) -> NDArray[np.bool_]:
    """-1 marks an ungated row, unless it is one of just two classes."""
    given = np.array([name != "" and fold(name) not in NO_LABEL for name in names])
    return given if given.sum() <= 2 else given & ~np.isin(names, ["-1", "-1.0"])
