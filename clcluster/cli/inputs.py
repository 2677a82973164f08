"""From a command's options to the study that they describe, with a report of what was done to its files."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import typer

from clcluster import io
from clcluster.cli.job import Job
from clcluster.cli.options import Inputs, Reading, as_usage_error
from clcluster.core.errors import warn
from clcluster.core.phrases import counted, listed, split_list
from clcluster.estimator.tables import preparation_of
from clcluster.io.source import STANDARD_INPUT
from clcluster.workflow import Study, read_study
from clcluster.workflow.pooling import short_names
from clcluster.workflow.preparation.columns import by_reason
from clcluster.workflow.preparation.request import ALL_OTHERS, Arcsinh


def load(job: Job, source: Inputs, truth: str | None = None, like: Any = None, **options: Any) -> Study:
    """Call `read_study`, and report on it. `options` are further arguments, which override those of `source`."""
    if source.no_compensate and (source.compensate or source.spillover):
        given = "--compensate" if source.compensate else "--spillover"
        raise typer.BadParameter(f"{given} and --no-compensate contradict each other.")
    with as_usage_error("INPUT"):
        short_names(source.paths)
    with as_usage_error("'--arcsinh'"):
        arcsinh = _parse_cofactors(source.arcsinh or ())
    with as_usage_error("'--logicle-scale'"):
        logicle = source.logicle if source.logicle_scale is None else _parse_logicle(source.logicle_scale)
    if logicle and source.arcsinh:
        raise typer.BadParameter("--logicle and --arcsinh contradict each other.")
    steps = {
        "panel": source.panel,
        "gate": source.gate or (),
        "logicle": logicle,
        "columns": source.columns or None,
        "exclude": source.exclude or (),
        "transpose": source.transpose or None,
        "compensate": False if source.no_compensate else source.compensate or None,
        "spillover": source.spillover,
        "arcsinh": arcsinh,
        "drop_margins": source.drop_margins or None,
        **options,
    }
    with job.timing("read"):
        job.keep_to_device()
        study = read_study(
            source.paths, truth=truth, like=like, distributed=job.on_dask, **steps, **hints(source.reading)
        )
    job.destination.inputs = [*job.destination.inputs, *study.paths]  # a folder's files too
    named = bool(source.columns or preparation_of(like) or hasattr(like, "feature_names_in_"))
    report_study(job, study, [counted(sum(file.n_rows for file in study.files), "row")], named)
    return study


def hints(reading: Reading) -> dict[str, Any]:
    given = asdict(reading)
    with as_usage_error():
        io.Hints(**{name: value for name, value in given.items() if name != "raw_columns"})
    return given


def report_study(job: Job, study: Study, extent: list[str], named: bool, more_steps: Sequence[str] = ()) -> None:
    """Even --quiet shows dropped rows, and choices made for the user: the columns too, unless they are `named`."""
    steps, n_rows = study.preparation, sum(file.n_rows for file in study.files)
    files = listed([file.name if file.path == STANDARD_INPUT else str(file.path) for file in study.files])
    used = [
        title if title == name else f"{title} [{name}]" for title, name in zip(study.titles, steps.columns, strict=True)
    ]
    job.say("Input", ", ".join([files, *extent, *steps.phrases, *more_steps]))
    if study.choices:
        job.say("Chosen", "; ".join(study.choices), insist=True)
    job.say("Columns", listed(used), insist=not named)
    if study.other_titles:
        job.say("Reported", f"{listed(study.other_titles)} (not clustered on)")
    unused = [one for one in study.left_out if one.name not in study.other_titles]
    job.say("Left out", by_reason(unused), insist=not named)
    _report_gates(job, study)
    if steps.drop_margins:
        n_dropped = sum(file.n_saturated for file in study.files)
        job.say("Dropped", f"{counted(n_dropped, 'saturated event')}, {n_dropped / n_rows:.1%}", insist=n_dropped > 0)
    for file in study.files:
        if file.summaries:
            rows = [f"{file.index[n] if file.index else f'row {n + 1}'} ({what})" for n, what in file.summaries.items()]
            job.say("Dropped", f"{listed(rows)} of {file.name}, for only summing up the other rows", insist=True)
    if study.truth and study.truth.reading:
        job.say("Known", f"{study.truth.path}, {study.truth.reading}", insist=study.truth.column is None)
    job.record |= {
        "inputs": [{"path": file.path, "rows": file.n_rows, "dropped": file.n_dropped} for file in study.files],
        "columns": study.titles,
        "left_out": [{"column": column, "reason": job.with_flags(reason)} for column, reason in study.left_out],
        "steps": {
            "compensate": steps.compensate,
            "arcsinh": steps.arcsinh,
            "chosen": list(map(job.with_flags, study.choices)),
        },
    }
    job.record["steps"] |= {"logicle": [one and asdict(one) for one in steps.logicle]} if steps.logicle else {}


def _report_gates(job: Job, study: Study) -> None:
    for counts in study.gate_counts:
        name, reached, kept = counts.gate.name, sum(counts.reached), sum(counts.kept)
        job.say("Gate", f"{name} keeps {kept:,} of {counted(reached, 'event')}, {kept / reached:.1%}", insist=True)
        job.record.setdefault("gates", []).append({"gate": name, "reached": reached, "kept": kept})
    if study.gate_counts and (empty := [file.name for file in study.files if file.n_dropped == file.n_rows]):
        warn(f"the gates keep no event of {listed(empty)}")


def _parse_logicle(text: str) -> io.Logicle:
    try:
        top, width, decades, negative = map(float, text.split(","))
    except ValueError:
        raise ValueError(f"{text!r} is not four numbers, as in 262144,0.5,4.5,0.") from None
    return io.Logicle(top, width, decades, negative)


def _parse_cofactors(option: Sequence[str]) -> Arcsinh:
    """What --arcsinh says, as `read_study` takes it."""
    cofactors: dict[str, float | None] = {}
    for text in option:
        items = [item.rpartition("=") for item in split_list(text)]
        plain = [_cofactor(number) for _, sign, number in items if not sign]
        if len(plain) > 1 or not items:
            raise ValueError(f"{text!r} is not one cofactor, and NAME=COFACTOR for any channel that differs.")
        for name, cofactor in ((name.strip(), _cofactor(number)) for name, sign, number in items if sign):
            if cofactors.setdefault(name, cofactor) != cofactor:
                raise ValueError(f"{name!r} is given two cofactors.")
        if plain:
            cofactors[ALL_OTHERS] = plain[0]
    return cofactors[ALL_OTHERS] if set(cofactors) == {ALL_OTHERS} else cofactors or "auto"


def _cofactor(text: str) -> float | None:
    if text.strip().lower() == "none":
        return None
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise ValueError(f"{text.strip() or 'nothing'} is not a positive number.")
    return number
