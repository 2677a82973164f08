"""What every job's results share: tables by name, the time that each phase took, and writing them to a folder."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from clcluster.core.files import Writer
from clcluster.io.folders import Destination
from clcluster.io.results import csv_writer


class Seconds(dict[str, float]):
    """The time spent in each phase."""

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.add({phase: time.perf_counter() - started})

    def add(self, others: dict[str, float]) -> None:
        for phase, seconds in others.items():
            self[phase] = self.get(phase, 0) + seconds


class Results(ABC):
    @property
    @abstractmethod
    def inputs(self) -> list[Path]:
        """The files that were read, which writing never replaces."""

    @abstractmethod
    def tables(self) -> dict[str, pa.Table]:
        """The tables that the command writes, each under its file's name without ".csv"."""

    def files(self) -> dict[str, Writer]:
        """For each file's name, a function that writes it to an open binary file."""
        return {f"{name}.csv": csv_writer(table) for name, table in self.tables().items()}

    def write(self, folder: str | os.PathLike[str], force: bool = False, **options: bool) -> None:
        """Write all of `files(**options)`, or none. Without `force`, one that exists is an error."""
        Destination(Path(folder), force, self.inputs).write(self.files(**options))
