"""The first and last steps of every command that labels rows: read the study, and write labels.csv and the rest."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clcluster.cli import inputs, pictures, summaries
from clcluster.cli.job import Job
from clcluster.cli.options import Inputs, Labels, Output, as_usage_error
from clcluster.core.files import Writer
from clcluster.core.phrases import counted
from clcluster.core.types import Integers
from clcluster.workflow import Clustering, Study, distributed, fcs_copies, models


def files(source: Inputs, labels: Labels) -> list[str]:
    """What `write_and_report` writes, beside a command's own files."""
    names = ["labels.csv", "summary.csv"]
    names += ["shares.csv"] * (len(source.paths) > 1) + ["confusion.csv"] * bool(labels.truth)
    with as_usage_error():
        return [*names, *(fcs_copies.names(source.paths) if labels.write_fcs else ())]


def drawn_files(labels: Labels, usual: Sequence[str]) -> list[str]:
    """What --plot writes. A UMAP comes first."""
    return [*[pictures.UMAP] * labels.umap, *usual]


def start(
    source: Inputs,
    labels: Labels,
    output: Output,
    names: Sequence[str],
    drawn: Sequence[str],
    allow_missing: bool = False,
    scheduler: str | None = None,
) -> tuple[Job, Study]:
    """Check that the usual results and the command's own files `names` can be written, and then read the inputs."""
    written = [*files(source, labels), *names, models.FILE]
    job = Job(output, [*source.files, *labels.files], written, drawn_files(labels, drawn), scheduler)
    return job, load(job, source, labels, allow_missing=allow_missing)


def load(job: Job, source: Inputs, labels: Labels, **options: Any) -> Study:
    study = inputs.load(job, source, labels.truth, **options)
    if labels.write_fcs:
        fcs_copies.originals(study)  # refuse a file that cannot be copied before the fit, not after it
    return study


def grouping(groups: Integers | None) -> str:
    return "" if groups is None else f", in {counted(int(groups.max()) + 1, 'metacluster')}"


def _with_umap(job: Job, found: Clustering) -> Clustering:
    umap = found.default_umap()
    umap.set_params(verbose=int(job.shows_progress), random_state=job.record["seed"] or umap.random_state)
    with job.timing("umap"):
        found = found.with_umap(umap)
    n_rows, n_fitted = int(np.isfinite(found.columns["umap1"]).sum()), len(found.umap.embedding_)
    placed = f", a sample that keeps rare clusters; {n_rows - n_fitted:,} more placed" if n_rows > n_fitted else ""
    job.say("UMAP", f"fitted to {counted(n_fitted, 'row')}{placed}, {job.seconds['umap']:.2f} s")
    job.record["umap"] = {"fitted_rows": n_fitted, "placed_rows": n_rows - n_fitted, "metric": found.umap.metric}
    return found


def write_and_report(job: Job, found: Clustering, labels: Labels, own: Mapping[str, Writer] | None = None) -> None:
    """Write all the results, with a command's `own`, and print the largest populations."""
    study, found = found.study, _with_umap(job, found) if labels.umap else found
    with job.timing("summary"):
        populations, results = found.populations, {**found.files(labels.write_fcs), **(own or {})}
        summaries.report_agreement(job, found.agreement)
        if job.pictures:
            values, shown = study.values, found.columns["label"]
            if labels.umap:
                results |= pictures.of_umap(found.columns, populations, study.titles)
            values, shown = distributed.sample_rows(values, shown) if study.on_dask else (values, shown)
            outlined = found.groups if found.is_fit else None
            others = [name for name in job.pictures if name != pictures.UMAP]
            results |= pictures.of_clusters(others, found.model, values, study.titles, shown, populations, outlined)
    each = zip(populations.labels, populations.sizes, populations.shares, strict=True)
    job.record["populations"] = [{"label": label, "size": size, "share": share} for label, size, share in each]
    job.finish(results)
    if job.talks:
        print()
        summaries.print_populations(populations, study.titles)
        summaries.print_matches(found.agreement)
