"""What all results share: tables by name, each phase's time, and writing to a folder. An RBM's need little more."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from clcluster.core.files import Writer
from clcluster.core.types import Floats
from clcluster.io.folders import Destination
from clcluster.io.results import csv_writer
from clcluster.workflow import models
from clcluster.workflow.drawing import drawing

if TYPE_CHECKING:
    from clcluster.workflow.study import Study


class Seconds(dict[str, float]):
    """The time spent in each phase."""

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        """Other phases that are timed within this one do not count towards it."""
        started = self._clock()
        yield
        self.add({phase: self._clock() - started})

    def _clock(self) -> float:
        return time.perf_counter() - sum(self.values())

    def add(self, others: dict[str, float]) -> None:
        for phase, seconds in others.items():
            self[phase] = self.get(phase, 0) + seconds


@dataclass(frozen=True, eq=False, repr=False)
class Results(ABC):
    study: "Study"
    """The prepared input."""
    seconds: Seconds
    """The time of each phase, by its name."""

    @abstractmethod
    def tables(self) -> dict[str, pa.Table]:
        """The tables that the command writes, each under its file's name without ".csv"."""

    def files(self) -> dict[str, Writer]:
        """For the name of each file that `write` makes, a function that writes it to an open binary file."""
        return {f"{name}.csv": csv_writer(table) for name, table in self.tables().items()}

    def write(self, folder: str | os.PathLike[str], force: bool = False, **options: Any) -> None:
        """Write the tables as CSV files, and any model that was fitted: all of them, or after an error none.

        Parameters
        ----------
        folder : path
            It is made if it does not exist.
        force : bool, default=False
            Replace files of the same names, which otherwise raise ValueError. An input is never replaced.
        **options
            For a `Clustering`, `write_fcs=True` adds a labelled copy of each FCS file, `write_h5ad=True` an AnnData,
            `write_parquet=True` the labels as Parquet, and `plot=True` the pictures, for which `axes` may name the
            markers of the scatter plot. For a `GeneNetwork`, `plot=True` adds the pictures.
        """
        destination, files = Destination(Path(folder), force, self.study.paths), self.files(**options)
        destination.check(files)
        with drawing(files) as pictures:
            destination.write(files | pictures, late=pictures)


@dataclass(frozen=True, eq=False, repr=False)
class ModelResults(Results):
    model: Any
    """The fitted estimator. Its `preparation_` holds the study's steps."""
    is_fit: bool
    """Whether the model was fitted to these rows, and not only applied to them."""

    def files(self) -> dict[str, Writer]:
        return super().files() | ({models.FILE: models.model_writer(self.model)} if self.is_fit else {})


@dataclass(frozen=True, eq=False, repr=False)
class Features(ModelResults):
    """An RBM's features for each row of a study. `Study.learn_features` and `predict` return it."""

    values: Floats
    """The hidden units' activations for each input row, in order. A dropped row has NaN."""

    def __repr__(self) -> str:
        return f"<Features of {len(self.values):,} rows x {self.values.shape[1]:,} hidden units>"

    def tables(self) -> dict[str, pa.Table]:
        """One Arrow table, "features"."""
        return {"features": self.study.row_table({f"hidden{unit}": cells for unit, cells in enumerate(self.values.T)})}
