"""`clcluster regroup`: other metaclusters, merges or names for an earlier run, without another fit."""

import os
from contextlib import chdir
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated

import typer

from clcluster.cli import options
from clcluster.cli.recorded import as_flags, from_flags, path_from
from clcluster.core.phrases import listed

EXAMPLE = "Example: clcluster regroup results --names names.csv"


def regroup(
    *,
    context: typer.Context,
    results: Annotated[
        Path, typer.Argument(metavar="RESULTS", readable=False, help="The folder of a run that fitted a clustering.")
    ],
    metaclusters: options.Metaclusters = None,
    names: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A table of label and name. Populations with one name are merged."),
    ] = None,
    folder: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Write here, and leave RESULTS as it is.")
    ] = None,
    plot: options.Plot = False,
    force: Annotated[bool, options.flag("--force", "Also replace files that were edited, or are in DIR.")] = False,
    quiet: options.Quiet = False,
    json: options.Json = False,
    labels: options.Labels,
    device: options.Device = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Regroup, merge or name the populations of an earlier run, or compare its samples. Nothing is fitted again.

    Reads that run's inputs again with its options, and updates its tables, pictures, FCS copies and model. The options
    that are given here are added to its own.
    """
    wanted = options.parse_metaclusters(metaclusters)

    from clcluster.cli import clustering, earlier_run, pictures
    from clcluster.cli.job import Job
    from clcluster.estimator.fitted import best_of
    from clcluster.workflow import models
    from clcluster.workflow.earlier import own_gates, reopen
    from clcluster.workflow.paths import files_named

    # The run's paths start where it was started. So this one works there, and the paths given now are rewritten.
    earlier = earlier_run.record_of_fit(results)
    home = results.resolve() / earlier.get("directory", os.getcwd())
    results, folder = (Path(path_from(home, path)) for path in (results, folder or results))
    names = names and _file_from(home, names)
    labels = _merged(from_flags(options.Labels, earlier["options"]), labels, home)
    given = {"--plot": plot, "--metaclusters": metaclusters}
    values = earlier["options"] | as_flags(labels) | {flag: value for flag, value in given.items() if value}
    source = from_flags(options.Inputs, {**values, "--paths": [Path(one["path"]) for one in earlier["inputs"]]})

    with chdir(home):
        is_in_place = folder.exists() and folder.samefile(results)
        read = [*source.files, *labels.files, *files_named([names]), *[results / models.FILE] * (not is_in_place)]
        written = [*clustering.files(source, labels), models.FILE]
        output = options.Output(context, folder, values["--plot"], force, quiet, json)
        job = Job(output, read, written, pictures.OF_CLUSTERS, scheduler, updates=is_in_place)
        job.record |= {name: earlier[name] for name in ("seed", "fit", "umap") if name in earlier} | {"options": values}

        model = models.open_model(results / models.FILE)
        gates = own_gates(model) or source.gate or ()
        study = clustering.load(job, source, labels, gate=gates, allow_missing=values.get("--allow-missing", False))
        best_of(model).set_params(**job.use_device(device, best_of(model).precision))

        with job.timing("label"):
            has_curve = values.get("--metaclusters") == "auto" and not wanted
            found = reopen(study, model, results / "labels.csv", has_curve)
            if wanted and found.names:
                job.say("Dropped", f"the names {listed(list(found.names.values()))}, of the old groups", insist=True)
            found = found.regroup(wanted) if wanted else found
            found = found.rename(names) if names else found
        job.record_work(found)
        job.say("Model", f"the {type(model).__name__} of {results}{clustering.grouping(found.groups, found.curve)}")
        clustering.write_and_report(job, found, labels)


def _merged(earlier: options.Labels, given: options.Labels, home: Path) -> options.Labels:
    """The earlier run's options, with those that are given. Its reference goes with its column of groups."""
    changes = {name: value for name, value in asdict(given).items() if value}
    changes |= {name: _file_from(home, changes[name]) for name in ("truth", "samples") if name in changes}
    changes["above"] = [*(earlier.above or ()), *(given.above or ())]
    if given.compare and given.compare.casefold() != (earlier.compare or "").casefold():
        changes["reference"] = given.reference
    return replace(earlier, **changes)


def _file_from(home: Path, option: str) -> str:
    """An option that names a file here, as it would name it from `home`."""
    from clcluster.workflow.paths import file_named

    path, part = file_named(option) or (None, None)
    return option if path is None else path_from(home, path) + (f":{part}" if part else "")
