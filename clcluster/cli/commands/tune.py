"""`clcluster tune`: find and keep the launch and tile shapes that suit a device."""

import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

import clcluster
from clcluster.cli import options, signals
from clcluster.cli.console import describe_devices, fact, fact_printer, json_text, print_table
from clcluster.core.progress import progress_bar

if TYPE_CHECKING:
    from clcluster.runtime import Profile
    from clcluster.runtime.tuning import Tuning, TuningFile
    from clcluster.tune.search import Trial

EXAMPLE = "Example: clcluster tune --device gpu"


def tune(
    device: options.Device = None,
    seconds: Annotated[
        float,
        options.positive(
            "Begin no candidate after this much timing on a device. Building kernels is not counted.", "S"
        ),
    ] = 90,
    show: Annotated[bool, options.flag("--show", "Print the stored tuning, and do not search.")] = False,
    forget: Annotated[bool, options.flag("--forget", "Remove the stored tuning, and do not search.")] = False,
    json: options.Json = False,
) -> None:
    """Time other launch and tile shapes on a device, and store the fastest for all later runs."""
    if show and forget:
        raise typer.BadParameter("give only one of --show and --forget.")

    from clcluster.runtime import Profile, select
    from clcluster.runtime.discovery import handles
    from clcluster.runtime.tuning import TuningFile

    say = fact_printer(not json)
    reports, seen = [], set()
    for one in select(device):
        default = Profile.of(one, handles()[one])
        file = TuningFile(one, default)
        if not (show or forget):
            file.check_writable()
        if file.path in seen:  # devices of one model share a tuning
            continue
        seen.add(file.path)
        say("Device", f"{describe_devices([one])}, driver {one.driver}")
        report: dict[str, Any]
        if show:
            tuning = file.load()
            say("Tuning", "none" if tuning is None else f"{_spelt(tuning)}, in {file.path}")
            report = {"tuning": tuning, "file": None if tuning is None else file.path}
        elif forget:
            report = {"removed": file.forget()}
            clcluster.release_resources()
            say("Removed", ", ".join(map(str, report["removed"])) or "nothing was stored")
        else:
            report = _search(one, default, file, seconds, talks=not json)
            say("Stored", f"{_spelt(report['tuning'])}, in {file.path}")
        reports.append({"device": asdict(one), **report})
    if json:
        print(json_text({"devices": reports}))


def _search(
    device: "clcluster.Device", default: "Profile", file: "TuningFile", seconds: float, talks: bool
) -> dict[str, Any]:
    from clcluster.tune.search import Search
    from clcluster.tune.workloads import WORKLOADS

    with clcluster.context(device), progress_bar(sys.stderr.isatty()) as report:
        workloads = {name: make(default) for name, make in WORKLOADS.items()}
        tuning, trials = Search(default, workloads).run(seconds, report)
    if talks:
        _print_trials(trials, list(workloads))
    with signals.cleaning_up_first():
        file.store(tuning)
    clcluster.release_resources()  # so that this process reads it too
    return {"tuning": tuning, "file": file.path, "trials": [asdict(trial) for trial in trials]}


def _print_trials(trials: list["Trial"], names: list[str]) -> None:
    rows = [
        [_spelt(trial.tuning), trial.verdict, *(f"{trial.times[name]:.2f}" if trial.times else "-" for name in names)]
        for trial in trials
    ]
    if trials[-1].tuning in [trial.tuning for trial in trials[:-1]]:
        rows[-1][0] = "the best, timed again"
    print("\nTimes are shares of those under the defaults.")
    print_table(["candidate", "verdict", *names], rows, text_columns=2)
    print()
    for trial in trials:
        if trial.reason:
            print(fact("Rejected", f"{_spelt(trial.tuning)}: {trial.reason.splitlines()[0]}"))
    if any(trial.verdict == "not tried" for trial in trials):
        print(fact("Note", "the time ran out; a larger --seconds tries the rest"))


def _spelt(tuning: "Tuning") -> str:
    return " ".join(f"{name}={value}" for name, value in tuning.items()) or "the defaults"
