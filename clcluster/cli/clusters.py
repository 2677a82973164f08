"""The start and the end of every command that gives each row a label."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import typer

from clcluster.cli import inputs, pictures, remote, truth
from clcluster.cli.job import Job
from clcluster.cli.labelling import Labelling
from clcluster.cli.options import Labels, Output, Source
from clcluster.cli.populations import print_populations
from clcluster.cli.preparation import Preparation
from clcluster.cli.rows import Rows
from clcluster.io import models
from clcluster.io.fcs_copy import fcs_writer
from clcluster.io.results import Column, Writer, csv_writer
from clcluster.io.source import STANDARD_INPUT
from clcluster.populations import Integers, Populations


def files(source: Source, labels: Labels) -> list[str]:
    """What `report` writes, beside a command's own files."""
    names = ["labels.csv", "summary.csv", *["shares.csv"] * (len(source.paths) > 1)]
    return [*names, *[truth.FILE] * bool(labels.truth), *(_copies(source.paths) if labels.write_fcs else ())]


def start(
    source: Source,
    labels: Labels,
    output: Output,
    names: Sequence[str],
    drawn: Sequence[str],
    allow_missing: bool = False,
    scheduler: str | None = None,
) -> tuple[Job, Rows]:
    """Get the rows for a fit, once it is sure that its model, its own files `names` and the rest can be written."""
    job = Job(output, [*source.files, *labels.files], [*files(source, labels), *names, models.FILE], drawn, scheduler)
    rows = inputs.load(job, source, inputs.Needs(Preparation(allow_missing=allow_missing), labels))
    inputs.warn_of_unequal_scales(rows)
    return job, rows


def report(
    job: Job, rows: Rows, model: Any, labelling: Labelling, own: Mapping[str, Writer], groups: Integers | None = None
) -> None:
    """Write all the results, with a command's `own`, and print the largest populations. `groups` outline a map."""
    labels = labelling["label"]
    with job.timing("summary"):
        populations = (remote.populations_of if job.on_cluster else Populations.of)(rows.values, labels)
        results = {"labels.csv": rows.table_writer(labelling), "summary.csv": _summary(populations, rows.titles), **own}
        if len(rows.files) > 1:
            results["shares.csv"] = _shares(rows, labels, populations.labels)
        if rows.known is not None:
            results |= truth.score(job, rows.known, labels)
        if rows.copied:
            paths = [file.path for file in rows.files]
            for name, path, own_labels in zip(_copies(paths), paths, rows.by_file(labels), strict=True):
                results[name] = _copy(path, own_labels)
        if job.pictures:
            values, shown = remote.drawable(rows.values, labels) if job.on_cluster else (rows.values, labels)
            results |= pictures.of_clusters(job.pictures, model, values, rows.titles, shown, populations, groups)
    each = zip(populations.labels, populations.sizes, populations.shares, strict=True)
    job.record["populations"] = [{"label": label, "size": size, "share": share} for label, size, share in each]
    job.finish(results)
    if job.talks:
        print()
        print_populations(populations, rows.titles)


def _summary(populations: Populations, titles: Sequence[str]) -> Writer:
    columns: list[Column] = [("label", populations.labels), ("size", populations.sizes), ("share", populations.shares)]
    columns += [(f"median_{title}", column) for title, column in zip(titles, populations.medians.T, strict=True)]
    return csv_writer(columns)


def _shares(rows: Rows, labels: Integers, present: Integers) -> Writer:
    """Every population in every file, even where it has no rows. Dropped events do not count."""
    kept = [file.n_rows - file.n_dropped for file in rows.files]
    parts = np.split(np.searchsorted(present, labels), np.cumsum(kept)[:-1])
    sizes = np.array([np.bincount(part, minlength=len(present)) for part in parts])
    return csv_writer(
        [
            ("file", [file.name for file in rows.files for _ in present]),
            ("label", np.tile(present, len(kept))),
            ("size", sizes.ravel()),
            ("share", (sizes / np.maximum(kept, 1)[:, None]).ravel()),
        ]
    )


def _copies(paths: Sequence[Path]) -> list[str]:
    """The name of each file's copy. If names repeat, in any case, each begins with its file's number."""
    if any(path == STANDARD_INPUT or path.is_fifo() for path in paths):
        raise typer.BadParameter("--write-fcs cannot copy what comes through a pipe; name the file.")
    names = [f"{Path(path.name.removesuffix('.gz')).stem}.labelled.fcs" for path in paths]
    if max(Counter(map(str.casefold, names)).values()) > 1:
        return [f"{number}-{name}" for number, name in enumerate(names, 1)]
    return names


def _copy(path: Path, labels: Integers) -> Writer:
    """Opens the file only when it is its turn: there may be hundreds."""
    return lambda file: fcs_writer(path, {"label": labels})(file)
