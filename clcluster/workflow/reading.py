"""From files to a study: each is read, prepared like the first or like a model's input, and pooled."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from clcluster import io
from clcluster.io.arrays import read_raw
from clcluster.io.parquet import ParquetPart, survey
from clcluster.io.reader import read_unchecked
from clcluster.io.source import STANDARD_INPUT, naming
from clcluster.io.table import LeftOut, Table
from clcluster.workflow import distributed
from clcluster.workflow.clustering import Clustering
from clcluster.workflow.models import model_file, open_model
from clcluster.workflow.preparation import Preparer, Request
from clcluster.workflow.preparation.columns import named
from clcluster.workflow.preparation.request import Arcsinh
from clcluster.workflow.preparation.scale import Scale
from clcluster.workflow.results import Features
from clcluster.workflow.study import InputFile, Study, dropped_rows
from clcluster.workflow.truth import TruthFinder, TruthOption

Input = str | os.PathLike[str] | Table


def read_study(
    inputs: Input | Iterable[Input],
    *,
    columns: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] = (),
    transpose: bool | None = None,
    compensate: bool | None = None,
    spillover: str | os.PathLike[str] | io.Spillover | None = None,
    arcsinh: Arcsinh = "auto",
    drop_margins: bool | None = None,
    allow_missing: bool = False,
    truth: TruthOption = None,
    like: Any = None,
    distributed: bool = False,
    raw_columns: int | None = None,
    **hints: Any,
) -> Study:
    """Read one or more files, choose their columns, compensate and transform them as the command does, and pool them.

    Parameters
    ----------
    inputs : path or Table, or several
        The first settles the columns and the steps, and the others are matched to it.
    columns, exclude : str or list of str, optional
        The columns to use in place of the default ones, and those to leave out.
    transpose : bool, optional
        Take the columns as the rows.
    compensate : bool, optional
        By default, a raw FCS file is compensated by its own matrix. No file is compensated twice.
    spillover : path or Spillover, optional
        A matrix to use instead.
    arcsinh : "auto", None, float or dict of floats by name, default="auto"
        "auto" transforms raw cytometry values to suit the instrument. In a dict, None leaves a column alone, and the
        key "*" stands for all other columns.
    drop_margins : bool, optional
        Leave out events that are saturated in a column used. They get the label -1.
    allow_missing : bool, default=False
        Let missing values through, for a SOM.
    truth : str, path or array, optional
        Known labels to score a clustering against: a column's name, a file, "FILE:COLUMN", or a label for each row.
    like : fitted estimator, optional
        Use its columns and its steps. `columns` then gives other names for them, in its order; and False, or None
        for `arcsinh`, skips a step.
    distributed : bool, default=False
        Let the workers of the current Dask client read the inputs, which are Parquet files or folders of them.
    raw_columns : int, optional
        The files hold only little-endian doubles, this many to a row.
    **hints
        How to read the files, such as `sheet` or `decimal`: as for `clcluster.read_table`.
    """
    if spillover is not None and not isinstance(spillover, io.Spillover):
        spillover = io.read_spillover(spillover)
    wanted = None if columns is None else as_names(columns)
    request = Request(wanted, as_names(exclude), transpose, compensate, spillover, arcsinh, drop_margins, allow_missing)
    return Reader(request, truth, like, distributed, raw_columns, hints).read(inputs)


def predict(model: Any, inputs: Input | Iterable[Input], **options: Any) -> Clustering | Features:
    """Label new files by a model, or give an RBM's features for them, as `clcluster predict` does.

    Parameters
    ----------
    model : fitted estimator or path
        The estimator, its file, or a folder of results that holds one.
    inputs : path or Table, or several
        They are prepared as the model's own input was.
    **options
        As for `read_study`.
    """
    if isinstance(model, str | os.PathLike):
        model = open_model(model_file(Path(model)))
    return read_study(inputs, like=model, **options).apply(model)


def as_names(option: str | Sequence[str]) -> list[str]:
    return [option] if isinstance(option, str) else list(option)


class Reader:
    """Reads the inputs one by one, hands each to a `Preparer`, and gathers the rows as a `Study`."""

    def __init__(
        self,
        request: Request,
        truth: TruthOption,
        model: Any,
        distributed: bool,
        raw_columns: int | None,
        hints: dict[str, Any],
    ) -> None:
        self._request, self._model = request, model
        self._distributed, self._raw_columns = distributed, raw_columns
        self._preparer, self._truth = Preparer(request, model), TruthFinder(truth)
        if distributed and (raw_columns or self._preparer.transposes):
            raise ValueError("`distributed=True` cannot transpose a table, or read a raw one")
        kept_as_typed = {"label_row" if self._preparer.transposes else "label_column": self._truth.name}
        self._hints = io.Hints(**{**kept_as_typed, **hints})
        self._values: list[Any] = []
        self._files: list[InputFile] = []
        self._titles: list[str] = []
        self._left_out: list[LeftOut] = []
        self._choices: list[str] = []

    def read(self, inputs: Input | Iterable[Input]) -> Study:
        given = [inputs] if isinstance(inputs, str | os.PathLike | Table) else list(inputs)
        if hasattr(inputs, "shape") or not all(isinstance(one, str | os.PathLike | Table) for one in given):
            raise TypeError("The inputs must be paths or Tables. An estimator takes an array or a DataFrame itself.")
        sources = [one if isinstance(one, Table) else Path(one) for one in given]
        for source, name in zip(sources, short_names(sources), strict=True):
            with naming(name if isinstance(source, Table) else source):
                self._add(source, name)
        if (steps := self._preparer.steps) is None:
            raise ValueError("there is no input")

        values = self._values[0] if len(self._values) == 1 else np.concatenate(self._values)
        if not len(values):
            raise ValueError(
                "every event is saturated in some column used; choose others, or leave out `drop_margins=True`"
            )
        if (len(self._values) > 1 or self._distributed) and self._model is None:
            steps = replace(steps, scale=Scale.of(values))
        truth = self._truth.labels(self._files, dropped_rows(self._files))
        return Study(
            values, self._titles, self._files, steps, self._left_out, self._choices, truth, self._hints, self._model
        )

    def _add(self, source: Path | Table, name: str) -> None:
        table, parts = self._table(source)
        table = self._preparer.oriented(table)
        known = self._truth.take_column(table)
        is_clustered = f"the `truth=` column {self._truth.name!r} cannot also be clustered on"
        steps = self._preparer.steps
        wanted = named(table, self._request.columns or ()) or (steps.columns if steps else ())
        if self._truth.name in table.texts.keys() & set(wanted) - set(table.columns):
            raise ValueError(is_clustered)
        prepared = self._preparer.prepare(table, name, known, is_whole=not parts)
        if known in prepared.recipe.positions:
            raise ValueError(is_clustered)

        values = distributed.rows_of(parts, table, prepared) if parts else prepared.table.values
        path, n_rows = None if isinstance(source, Table) else source, len(values if parts else table.values)
        self._values.append(values)
        self._files.append(
            InputFile(path, name, n_rows, table.index, table.index_name, prepared.dropped, prepared.summaries)
        )
        self._titles = self._titles or prepared.titles
        said = {column for column, _ in self._left_out}  # of earlier files
        self._left_out += [one for one in prepared.left_out if one.name not in said]
        self._choices += [
            choice if len(self._files) == 1 else f"{name} is {choice}"
            for choice in prepared.choices
            if choice not in self._choices
        ]

    def _table(self, source: Path | Table) -> tuple[Table, list[ParquetPart]]:
        """For a cluster, only the first rows, and the parts that its workers will read."""
        if isinstance(source, Table):
            return source, []
        if self._distributed:
            return survey(source, self._hints)
        if self._raw_columns:
            return read_raw(source, self._raw_columns), []
        return read_unchecked(source, self._request.genes or self._preparer.transposes, self._hints), []


def short_names(sources: Sequence[Path | Table]) -> list[str]:
    """Each file's name, or its path as typed where names repeat. A file that is given twice is refused."""
    paths = [source for source in sources if isinstance(source, Path)]
    for place, count in Counter(map(os.path.realpath, paths)).items():
        if count > 1:
            raise ValueError(f"{Path(place).name} is given {count} times")
    uses = Counter(path.name for path in paths)

    def short(path: Path) -> str:
        name = "standard input" if path == STANDARD_INPUT else path.name if uses[path.name] == 1 else str(path)
        return name.encode(errors="backslashreplace").decode()

    return [short(one) if isinstance(one, Path) else f"table {number}" for number, one in enumerate(sources, 1)]
