"""The rows that a model sees, and the way back from them to the rows of the files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clcluster.cli.preparation import Preparation
from clcluster.columns import Named
from clcluster.fitted import best_of
from clcluster.io import models
from clcluster.io.results import Column, Writer, csv_writer


@dataclass(frozen=True)
class InputFile:
    path: Path
    name: str
    """Short, but unlike that of any other input."""
    n_rows: int
    """With the dropped ones."""
    index: list[str] | None
    index_name: str
    dropped: NDArray[np.bool_] | None
    """Only with --drop-margins."""

    @property
    def n_dropped(self) -> int:
        return 0 if self.dropped is None else int(self.dropped.sum())


@dataclass(frozen=True)
class Rows:
    """The prepared rows of all files, one file after another, without those that were dropped."""

    values: Any
    """An array; with --scheduler, a Dask array."""
    titles: list[str]
    files: list[InputFile]
    preparation: Preparation
    copied: bool
    """Whether --write-fcs asks for a labelled copy of each file."""
    known: pa.DictionaryArray | None = None
    """Each row's label from --truth."""

    @property
    def named(self) -> Named:
        return Named(self.values, self.titles)

    @property
    def dropped(self) -> NDArray[np.bool_] | None:
        """For each row of the files."""
        masks = [file.dropped for file in self.files if file.dropped is not None]
        return np.concatenate(masks) if masks else None

    @property
    def origin(self) -> str:
        """For messages."""
        return self.files[0].name if len(self.files) == 1 else "the input"

    def in_input_order(self, cells: NDArray[Any]) -> NDArray[Any]:
        """A value for each row of the files. A dropped row has the label -1, or a masked number."""
        dropped = self.dropped
        if dropped is None:
            return cells
        whole = np.full(len(dropped), -1, cells.dtype)
        whole[~dropped] = cells
        return np.ma.masked_array(whole, dropped) if cells.dtype.kind == "f" else whole

    def by_file(self, cells: NDArray[Any]) -> list[NDArray[Any]]:
        """Each file's part of `in_input_order`."""
        return np.split(self.in_input_order(cells), np.cumsum([file.n_rows for file in self.files])[:-1])

    def table_writer(self, results: Mapping[str, NDArray[Any]]) -> Writer:
        """Writes a line for each row of the files: its file if there are several, any name of its own, the results."""
        columns: list[Column] = [(name, self.in_input_order(cells)) for name, cells in results.items()]
        if (dropped := self.dropped) is not None:
            columns.append(("dropped", dropped.view(np.uint8)))
        first: list[Column] = []
        if len(self.files) > 1:
            numbers = np.repeat(np.arange(len(self.files), dtype=np.int32), [file.n_rows for file in self.files])
            first.append(("file", pa.DictionaryArray.from_arrays(numbers, [file.name for file in self.files])))
        if named := [file for file in self.files if file.index is not None]:
            taken = named[0].index_name in ("", *(name for name, _ in (*first, *columns)))
            first.append(("name" if taken else named[0].index_name, _row_names(self.files)))
        return csv_writer([*first, *columns])

    def model_file(self, model: Any, **steps: Any) -> dict[str, Writer]:
        """`steps` are the fields of the preparation that come after the fit."""
        for estimator in (model, best_of(model)):
            estimator.set_params(verbose=0)
        return {models.FILE: models.model_writer(model, replace(self.preparation, **steps).stored())}


def _row_names(files: Sequence[InputFile]) -> list[str]:
    names: list[str] = []
    for file in files:
        names += file.index or [""] * file.n_rows
    return names
