"""Finds the known labels of a study's rows: in a column of the inputs, in a file, or as they are given."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from clcluster import io
from clcluster.core.phrases import listed
from clcluster.io.labels import NO_LABEL, read_labels
from clcluster.io.names import fold, places_of
from clcluster.io.table import Table
from clcluster.io.text.cells import MISSING
from clcluster.workflow.paths import file_named

if TYPE_CHECKING:
    from clcluster.workflow.study import InputFile

TruthOption = str | os.PathLike[str] | Sequence[Any] | NDArray[Any] | None


class Truth(NamedTuple):
    labels: pa.DictionaryArray
    """As text, for each row that is not dropped. A missing one is ""."""
    path: Path | None = None
    """The file of labels, if there is one."""
    column: str | None = None
    """Its column, if one was named."""
    reading: str = ""
    """Which of that file's columns was taken, and how it was matched to the rows. Empty if it has just one."""


class TruthFinder:
    """A name stands for a column of every input if the first has it, and else for a file.

    Attributes:
        name: The option as text, unless it gives the labels themselves.
    """

    def __init__(self, option: TruthOption) -> None:
        self.name = os.fspath(option) if isinstance(option, str | os.PathLike) else None
        self._file, self._is_file = file_named(self.name), False
        is_given = option is not None and self.name is None
        self._columns: list[Any] = [pa.array(option, from_pandas=True)] if is_given else []

    def take_column(self, table: Table) -> int | None:
        """Keep the table's labels. Returns their position if they are among its numbers."""
        name = self.name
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
                raise ValueError(f"`truth=`: {is_no_file}{error}{texts_too}") from None
            self._is_file = True
            return None
        column = table.take([position])
        column.require_numbers()
        self._columns.append(pa.array(np.array(column.values[:, 0]), from_pandas=True))
        return position

    def labels(self, files: "Sequence[InputFile]", dropped: NDArray[np.bool_] | None) -> Truth | None:
        path, column, reading, n_rows = None, None, "", sum(file.n_rows for file in files)
        if self._file and self._is_file:
            (path, column), names = self._file, [name for file in files for name in file.index or ()]
            labels, reading = read_labels(path, n_rows, names if len(names) == n_rows else None, column)
            cells = pa.array(labels, pa.string())
        elif self._columns:
            texts = [pa.chunked_array([column]).cast(pa.string()) for column in self._columns]
            cells = pa.concat_arrays([chunk for text in texts for chunk in text.chunks])
        else:
            return None
        if len(cells) != n_rows:
            raise ValueError(f"{n_rows:,} rows need {n_rows:,} known labels, but there are {len(cells):,}")
        if dropped is not None:
            cells = cells.filter(~dropped)
        known = pc.if_else(pc.is_in(cells, pa.array([*MISSING, None])), "", cells).dictionary_encode()
        if not are_labels(known.dictionary.to_pylist()).any():
            raise ValueError(f"`truth=` {self.name or 'as given'} gives no row a label")
        return Truth(known, path, column, reading)


def are_labels(names: list[str]) -> NDArray[np.bool_]:
    """Which of these known labels name a population. -1 marks an ungated row, unless it is one of just two classes."""
    given = np.array([name != "" and fold(name) not in NO_LABEL for name in names])
    return given if given.sum() <= 2 else given & ~np.isin(names, ["-1", "-1.0"])
