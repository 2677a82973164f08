"""The end of a command that gives each row an RBM's features."""

from clcluster.cli import pictures
from clcluster.cli.job import Job
from clcluster.workflow import Features

FILE = "features.csv"


def report(job: Job, found: Features) -> None:
    drawn = pictures.of_machine(job.pictures, found.model, found.study.titles) if job.pictures else {}
    job.finish({**found.files(), **drawn})
