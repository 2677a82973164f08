"""The start and the end of every command that gives each row a label."""

from collections.abc import Mapping, Sequence
from typing import Any

from clcluster.cli import inputs, pictures, remote, truth
from clcluster.cli.job import Job
from clcluster.cli.options import Labels, Output, Source, as_usage_error
from clcluster.cli.populations import print_populations
from clcluster.core.files import Writer
from clcluster.workflow import Clustering, Study, copies, models


def files(source: Source, labels: Labels) -> list[str]:
    """What `report` writes, beside a command's own files."""
    names = ["labels.csv", "summary.csv", *["shares.csv"] * (len(source.paths) > 1), *[truth.FILE] * bool(labels.truth)]
    with as_usage_error():
        return [*names, *(copies.names(source.paths) if labels.write_fcs else ())]


def start(
    source: Source,
    labels: Labels,
    output: Output,
    names: Sequence[str],
    drawn: Sequence[str],
    allow_missing: bool = False,
    scheduler: str | None = None,
) -> tuple[Job, Study]:
    """Get the rows for a fit, once it is sure that its model, its own files `names` and the rest can be written."""
    job = Job(output, [*source.files, *labels.files], [*files(source, labels), *names, models.FILE], drawn, scheduler)
    return job, load(job, source, labels, allow_missing=allow_missing)


def load(job: Job, source: Source, labels: Labels, **options: Any) -> Study:
    study = inputs.load(job, source, labels.truth, **options)
    if labels.write_fcs:
        copies.originals(study)  # which refuses other files now, and not after the fit
    return study


def report(job: Job, found: Clustering, labels: Labels, own: Mapping[str, Writer] | None = None) -> None:
    """Write all the results, with a command's `own`, and print the largest populations."""
    study = found.study
    with job.timing("summary"):
        populations, results = found.populations, {**found.files(labels.write_fcs), **(own or {})}
        truth.report(job, found.agreement)
        if job.pictures:
            values, shown = study.values, found.columns["label"]
            values, shown = remote.drawable(values, shown) if study.on_cluster else (values, shown)
            outlined = found.groups if found.is_fit else None
            results |= pictures.of_clusters(
                job.pictures, found.model, values, study.titles, shown, populations, outlined
            )
    each = zip(populations.labels, populations.sizes, populations.shares, strict=True)
    job.record["populations"] = [{"label": label, "size": size, "share": share} for label, size, share in each]
    job.finish(results)
    if job.talks:
        print()
        print_populations(populations, study.titles)
        truth.print_matches(found.agreement)
