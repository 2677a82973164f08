"""The end of a command that gives each row an RBM's features."""

from collections.abc import Mapping

from clcluster.cli.job import Job
from clcluster.cli.rows import Rows
from clcluster.io.results import Writer
from clcluster.io.table import Floats

FILE = "features.csv"


def report(job: Job, rows: Rows, features: Floats, own: Mapping[str, Writer]) -> None:
    job.finish({FILE: rows.table_writer({f"hidden{unit}": column for unit, column in enumerate(features.T)}), **own})
