"""The end of a command that gives each row an RBM's features."""

from collections.abc import Mapping
from typing import Any

from clcluster.cli import pictures
from clcluster.cli.job import Job
from clcluster.cli.rows import Rows
from clcluster.io.results import Writer
from clcluster.io.table import Floats

FILE = "features.csv"


def report(job: Job, rows: Rows, model: Any, features: Floats, own: Mapping[str, Writer]) -> None:
    table = rows.table_writer({f"hidden{unit}": column for unit, column in enumerate(features.T)})
    drawn = pictures.of_machine(job.pictures, model, rows.titles) if job.pictures else {}
    job.finish({FILE: table, **own, **drawn})
