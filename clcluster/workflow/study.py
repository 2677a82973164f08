"""The prepared rows of one file or several, and the way back from them to the rows of the files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import clone

from clcluster.core.columns import Named
from clcluster.estimator.fitted import with_dropped
from clcluster.estimator.tables import set_preparation
from clcluster.io import Hints
from clcluster.io.results import Column, table_of
from clcluster.io.table import LeftOut
from clcluster.shards.dask.inputs import is_dask
from clcluster.workflow import clustering, models
from clcluster.workflow.preparation import Preparation
from clcluster.workflow.results import Features, Seconds
from clcluster.workflow.truth import Truth

_USUAL_SEARCH = 30  # components
_ROWS_PER_COMPONENT = 10  # for each column and one more


@dataclass(frozen=True)
class InputFile:
    """One of a study's inputs.

    Attributes:
        path: None for a Table that was given.
        name: Short, but unlike that of any other input.
        n_rows: With the dropped ones.
        index, index_name: The row names, or None, and their heading.
        dropped: For each row, whether it is left out. None if no such rows were looked for or found.
        summaries: The dropped rows that only sum up the others, each with what it holds, such as "total".
    """

    path: Path | None
    name: str
    n_rows: int
    index: list[str] | None = field(repr=False)
    index_name: str
    dropped: NDArray[np.bool_] | None = field(repr=False)
    summaries: dict[int, str]

    @property
    def n_dropped(self) -> int:
        return 0 if self.dropped is None else int(self.dropped.sum())


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The prepared rows of one or more files, ready for a model. `read_study` returns it."""

    values: Any
    """The rows as a model sees them, file after file, without the dropped ones. A Dask array if `distributed`."""
    titles: list[str]
    """What each column is called: by its marker, where no other column has the same."""
    files: list[InputFile]
    """Each input's `path`, `name`, `n_rows` and `n_dropped`."""
    preparation: Preparation
    """The columns and the steps, which a model that is fitted here keeps."""
    left_out: list[LeftOut]
    """The columns that are not used, each with the reason."""
    choices: list[str]
    """A phrase for each step that was taken or skipped without being asked for."""
    truth: Truth | None
    """The known labels, if any were given."""
    hints: Hints
    """How the files were read."""
    like: Any
    """The model that the rows were prepared for, if any."""

    def __repr__(self) -> str:
        about = [f"{len(self.values):,} rows x {len(self.titles):,} columns", *self.preparation.phrases]
        return f"<Study of {', '.join(about)}>"

    def cluster(self, estimator: Any, metaclusters: int | None = None) -> clustering.Clustering:
        """Fit a copy of an estimator, and label each row.

        Parameters
        ----------
        estimator : GaussianMixture, MixtureSearch, KMeans, SOM or MeanShift
            It stays unfitted. The result's `model` is the fitted copy.
        metaclusters : int, optional
            Group the components, clusters or units into this many populations, which become the labels.
        """
        return clustering.fit(self, estimator, metaclusters)

    def learn_features(self, machine: Any) -> Features:
        """Train a copy of `machine`, an RBM or a BernoulliRBM, and give each row's features."""
        model, seconds = clone(machine), Seconds()
        with seconds.timing("fit"):
            values = np.asarray(model.fit_transform(self.named))
        set_preparation(model, self.preparation)
        return Features(self, seconds, model, is_fit=True, values=self.with_dropped_rows(values))

    def apply(self, model: Any) -> clustering.Clustering | Features:
        """Label the rows by a fitted model, or give an RBM's features. The study must have been read `like` it."""
        if self.like is not model:
            raise ValueError("The study was not prepared for this model. Read it with like=model, or use predict.")
        models.require_applicable(model)
        if not hasattr(model, "components_"):
            return clustering.apply(self, model)
        seconds = Seconds()
        with seconds.timing("label"):
            values = np.asarray(model.transform(self.named))
        return Features(self, seconds, model, is_fit=False, values=self.with_dropped_rows(values))

    def max_components(self, fewest: int = 1) -> int:
        """The size at which `clcluster gmm -k auto` starts: 30, or less if rows are few, but at least `fewest`."""
        affordable = len(self.values) // (_ROWS_PER_COMPONENT * (len(self.titles) + 1))
        return max(fewest, min(_USUAL_SEARCH, affordable))

    @property
    def named(self) -> Named:
        return Named(self.values, self.titles)

    @property
    def on_dask(self) -> bool:
        return is_dask(self.values)

    @property
    def paths(self) -> list[Path]:
        """Every file that was read."""
        return [path for path in (*(file.path for file in self.files), self.truth and self.truth.path) if path]

    @property
    def origin(self) -> str:
        """What messages call the input."""
        return self.files[0].name if len(self.files) == 1 else "the input"

    @cached_property
    def dropped(self) -> NDArray[np.bool_] | None:
        """For each row of the files, whether it is left out; or None."""
        return dropped_rows(self.files)

    @property
    def row_names(self) -> list[str]:
        """For each row of the files, its name or ""."""
        return [name for file in self.files for name in file.index or [""] * file.n_rows]

    def with_dropped_rows(self, results: NDArray[Any]) -> NDArray[Any]:
        """A result for each row of the files. A dropped row has the label -1, or NaN."""
        return with_dropped(results, self.dropped)

    def row_table(self, results: Mapping[str, NDArray[Any]]) -> pa.Table:
        """A line for each row of the files: its file if there are several, any name of its own, and the results."""
        columns: list[Column] = [(name, _without_nan(cells)) for name, cells in results.items()]
        if self.dropped is not None:
            columns.append(("dropped", self.dropped.view(np.uint8)))
        first: list[Column] = []
        if len(self.files) > 1:
            numbers = np.repeat(np.arange(len(self.files), dtype=np.int32), [file.n_rows for file in self.files])
            first.append(("file", pa.DictionaryArray.from_arrays(numbers, [file.name for file in self.files])))
        if named := [file for file in self.files if file.index is not None]:
            taken = named[0].index_name in ("", *(name for name, _ in (*first, *columns)))
            first.append(("name" if taken else named[0].index_name, self.row_names))
        return table_of([*first, *columns])


def _without_nan(cells: NDArray[Any]) -> NDArray[Any]:
    """A result that a row lacks is an empty cell."""
    return np.ma.masked_array(cells, np.isnan(cells)) if cells.dtype.kind == "f" and np.isnan(cells.sum()) else cells


def dropped_rows(files: Sequence[InputFile]) -> NDArray[np.bool_] | None:
    if all(file.dropped is None for file in files):
        return None
    return np.concatenate([np.zeros(file.n_rows, bool) if file.dropped is None else file.dropped for file in files])
