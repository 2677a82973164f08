"""The first and last steps of every command that labels rows: read the study, and write labels.csv and the rest."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import typer

from clcluster.cli import findings, inputs, pictures, summaries
from clcluster.cli.job import Job
from clcluster.cli.options import Inputs, Labels, Output, as_usage_error
from clcluster.core.files import Writer
from clcluster.core.phrases import counted
from clcluster.core.types import Integers
from clcluster.io.h5ad import require_anndata
from clcluster.workflow import Clustering, Study, annotated, fcs_copies, models, population_tables
from clcluster.workflow.grouping import MetaclusterCurve


def files(source: Inputs, labels: Labels) -> list[str]:
    """What `write_and_report` writes, beside a command's own files, as far as the options tell."""
    if (labels.pair or labels.reference) and not labels.compare:
        raise typer.BadParameter("--pair and --reference only go with --compare.")
    if labels.compare and not labels.samples:
        raise typer.BadParameter("--compare names a column of --samples, so give that too.")
    if labels.write_h5ad:
        require_anndata()
    wanted = {
        "shares.csv": len(source.paths) > 1,
        "comparison.csv": labels.compare,
        "confusion.csv": labels.truth,
        annotated.FILE: labels.write_h5ad,
        population_tables.PARQUET: labels.write_parquet,
    }
    names = ["labels.csv", "summary.csv", *filter(wanted.get, wanted)]
    originals = [path for path in source.paths if not path.is_dir()]
    with as_usage_error():
        return [*names, *(fcs_copies.names(originals) if labels.write_fcs and originals else ())]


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
    """Read the study, and refuse now whatever would otherwise fail after the fit."""
    if labels.axes and not job.pictures:
        raise typer.BadParameter("--axes only goes with --plot.")
    study = inputs.load(job, source, labels.truth, samples=labels.samples, above=labels.above or (), **options)
    study.find_axes(labels.axes or ())
    if labels.compare:
        findings.report_design(job, study.design(labels.compare, labels.pair, labels.reference), not labels.reference)
    names = ["medians.csv"] * study.is_by_sample + ["gates.csv"] * bool(study.gate_counts)
    job.destination.check([*names, *(fcs_copies.names(fcs_copies.originals(study)) if labels.write_fcs else ())])
    return study


def grouping(groups: Integers | None, curve: MetaclusterCurve | None = None) -> str:
    chosen = f" (auto chose {curve.chosen})" if curve else ""
    return "" if groups is None else f", in {counted(len(np.unique(groups)), 'metacluster')}{chosen}"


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
    """Write all the results, with a command's `own`, and print the largest populations and what differs."""
    if labels.umap and "umap1" not in found.columns:
        found = _with_umap(job, found)
    with job.timing("summary"):
        if labels.compare:
            found = found.with_comparison(labels.compare, labels.pair, labels.reference)
        plot, axes = bool(job.pictures), labels.axes or ()
        results = found.files(labels.write_fcs, labels.write_h5ad, plot, axes, labels.write_parquet)
        summaries.report_agreement(job, found.agreement)
        findings.report_comparison(job, found)
    populations = found.populations
    job.record["populations"] = [
        {"label": label, "size": size, "share": share} | ({"name": found.names[label]} if label in found.names else {})
        for label, size, share in zip(populations.labels.tolist(), populations.sizes, populations.shares, strict=True)
    ]
    job.finish({**results, **(own or {})})
    if job.talks:
        print()
        summaries.print_populations(populations, found.study.titles, found.names)
        summaries.print_matches(found.agreement)
        findings.print_findings(found)
