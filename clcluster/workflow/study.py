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
from clcluster.core.phrases import listed, split_list
from clcluster.core.types import Integers
from clcluster.estimator.fitted import with_dropped
from clcluster.estimator.tables import set_preparation
from clcluster.io import Hints, Table
from clcluster.io.curves import Curve
from clcluster.io.results import Column, table_of, without_nan
from clcluster.io.selection.columns import find_channel
from clcluster.io.table import LeftOut
from clcluster.shards.dask.inputs import is_dask
from clcluster.workflow import clustering, models
from clcluster.workflow.decoding.rows import StudyRows
from clcluster.workflow.design import Design
from clcluster.workflow.gating.report import GateCounts
from clcluster.workflow.grouping import Metaclusters
from clcluster.workflow.measures import Threshold
from clcluster.workflow.preparation import Preparation
from clcluster.workflow.results import Features, Seconds
from clcluster.workflow.samples import Samples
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
        n_saturated: The events that were dropped for that.
    """

    path: Path | None
    name: str
    n_rows: int
    index: list[str] | None = field(repr=False)
    index_name: str
    dropped: NDArray[np.bool_] | None = field(repr=False)
    summaries: dict[int, str]
    n_saturated: int

    @property
    def n_dropped(self) -> int:
        return 0 if self.dropped is None else int(self.dropped.sum())


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The prepared rows of one or more files, ready for a model. `read_study` returns it."""

    rows: Any
    """`values`, as estimators take them without a copy: large FCS files stay as they are until a device needs them."""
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
    samples: Samples
    """Their `names`, and the `columns` of the sample sheet."""
    is_by_sample: bool
    """Whether results are also given for each sample: there are several, or the study was described."""
    other_rows: Any
    """`other_values`, in the same way."""
    other_titles: list[str]
    """What those are called."""
    curves: list[Curve | None]
    """The transform of each of the `markers`. None for one that has the units in which it came."""
    gate_counts: list[GateCounts]
    """For each gate, the events of each file that `reached` it, and those that it `kept`."""
    descriptions: list[Path]
    """The sheets and the files of gates that were read."""
    thresholds: Sequence[Threshold] = ()
    """Those for which each population's share of brighter cells is given."""

    @cached_property
    def values(self) -> Any:
        """The rows as a model sees them, file after file, without the dropped ones. A Dask array if `distributed`."""
        return _as_array(self.rows)

    @cached_property
    def other_values(self) -> Any:
        """For the same rows, the prepared markers that are not clustered on. NaN where a file lacks one."""
        return _as_array(self.other_rows)

    def __repr__(self) -> str:
        about = [f"{len(self.rows):,} rows x {len(self.titles):,} columns", *self.preparation.phrases]
        return f"<Study of {', '.join(about)}>"

    def cluster(self, estimator: Any, metaclusters: Metaclusters = None) -> clustering.Clustering:
        """Fit a copy of an estimator, and label each row.

        Parameters
        ----------
        estimator : GaussianMixture, BayesianGaussianMixture, MixtureSearch, KMeans, SOM or MeanShift
            It stays unfitted. The result's `model` is the fitted copy, which for a Bayesian mixture is `pruned`.
        metaclusters : int or "auto", optional
            Group the components, clusters or units into this many populations, which become the labels.
            "auto" adds populations as long as each explains enough of the variance among those centres.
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
        affordable = len(self.rows) // (_ROWS_PER_COMPONENT * (len(self.titles) + 1))
        return max(fewest, min(_USUAL_SEARCH, affordable))

    def design(self, column: str, pair: str | None = None, reference: str | None = None) -> Design:
        """The groups that `Clustering.compare` will test. It raises the same errors, and so spares a fit in vain."""
        sizes = np.bincount(self.sample_numbers, minlength=len(self.samples.names))
        return Design.of(self.samples, sizes, column, pair, None if reference is None else str(reference))

    def gate_table(self) -> pa.Table:
        """For each file and gate, the events that reached it, and the number and share that it kept."""
        each = [
            (file.name, one.gate.name, one.reached[n], one.kept[n])
            for n, file in enumerate(self.files)
            for one in self.gate_counts
        ]
        files, gates, reached, kept = (list(cells) for cells in zip(*each, strict=True))
        shares = np.divide(kept, np.maximum(reached, 1))
        return table_of([("file", files), ("gate", gates), ("reached", reached), ("kept", kept), ("share", shares)])

    @property
    def markers(self) -> list[str]:
        """The `titles`, and then the `other_titles`."""
        return self.titles + self.other_titles

    @property
    def channels(self) -> list[str]:
        """The column that holds each of the `markers`."""
        others = self.preparation.others
        return self.preparation.columns + (others.columns if others and self.other_titles else [])

    def marker_columns(self, markers: Sequence[int]) -> Any:
        """Rows x these markers, which are encoded if the `rows` are."""
        if isinstance(self.rows, StudyRows):
            return self.rows.beside(self.other_rows).take_columns(markers)
        return np.stack([self.marker_values(marker) for marker in markers], axis=1)

    def marker_values(self, marker: int) -> Any:
        n_clustered = len(self.titles)
        return self.rows[:, marker] if marker < n_clustered else self.other_rows[:, marker - n_clustered]

    def find_marker(self, name: str, option: str) -> int:
        """Its position among the `markers`, by its own name or its channel's."""
        try:
            return find_channel(Table(np.empty((0, len(self.markers))), self.channels, markers=self.markers), name)
        except ValueError:
            raise ValueError(
                f"{option}: {name!r} is not one of the markers, which are {listed(self.markers)}"
            ) from None

    def find_axes(self, names: str | Sequence[str]) -> list[int]:
        """The markers for a scatter plot."""
        if len(names := split_list(names) if isinstance(names, str) else names) > 2:
            raise ValueError(f"`axes=` takes one marker or two, not {len(names)}")
        return [self.find_marker(name, "`axes=`") for name in names]

    @cached_property
    def sample_numbers(self) -> Integers:
        """For each row of `values`, the position of its sample. The type may be as narrow as int8."""
        if (of_rows := self.samples.of_rows) is not None:
            return of_rows if self.dropped is None else of_rows[~self.dropped]
        return np.repeat(self._file_numbers, [file.n_rows - file.n_dropped for file in self.files])

    @property
    def _file_numbers(self) -> Integers:
        """In few bytes, since each is repeated for every row."""
        return np.arange(len(self.files), dtype=np.min_scalar_type(-len(self.files) - 1))

    @property
    def named(self) -> Named:
        return Named(self.rows, self.titles)

    @property
    def on_dask(self) -> bool:
        return is_dask(self.rows)

    @property
    def paths(self) -> list[Path]:
        """Every file that was read."""
        paths = (*(file.path for file in self.files), *self.descriptions, self.truth and self.truth.path)
        return [path for path in paths if path]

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

    def row_table(self, results: Mapping[str, Any]) -> pa.Table:
        """A line for each row of the files: its file if there are several, any name of its own, and the results."""
        columns: list[Column] = [(name, without_nan(cells)) for name, cells in results.items()]
        if self.dropped is not None:
            columns.append(("dropped", self.dropped.view(np.uint8)))
        first: list[Column] = []
        if len(self.files) > 1:
            numbers = np.repeat(self._file_numbers, [file.n_rows for file in self.files])
            first.append(("file", pa.DictionaryArray.from_arrays(numbers, [file.name for file in self.files])))
        if named := [file for file in self.files if file.index is not None]:
            taken = named[0].index_name in ("", *(name for name, _ in (*first, *columns)))
            first.append(("name" if taken else named[0].index_name, self.row_names))
        return table_of([*first, *columns])


def _as_array(rows: Any) -> Any:
    """A copy of encoded rows is read-only, since a change to it would not reach a fit."""
    if isinstance(rows, StudyRows):
        (rows := np.asarray(rows)).flags.writeable = False
    return rows


def dropped_rows(files: Sequence[InputFile]) -> NDArray[np.bool_] | None:
    if all(file.dropped is None for file in files):
        return None
    return np.concatenate([np.zeros(file.n_rows, bool) if file.dropped is None else file.dropped for file in files])
