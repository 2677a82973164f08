"""`clcluster check`: does this device compute the right answers?"""

import platform
from dataclasses import asdict
from enum import StrEnum
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Any

import typer

import clcluster
from clcluster.cli import options
from clcluster.cli.console import fact, fact_printer, json_text, printable
from clcluster.core.choices import Precision
from clcluster.core.phrases import counted

if TYPE_CHECKING:
    from clcluster.check.worker import CaseOutcome

EXAMPLE = "Example: clcluster check --device gpu > report.txt"
_ROW = "{:<23}{:<11}{:<14}{:<20}{:>8}{:>11}  {}"

Algorithm = StrEnum(
    "Algorithm", ["gmm", "kmeans", "neighbors", "umap", "som", "meanshift", "rbm", "network", "sssim", "study"]
)
Algorithms = Annotated[
    list[Algorithm] | None, typer.Argument(metavar="ALGORITHM", help=f"Any of {', '.join(Algorithm)}. By default, all.")
]


def check(algorithms: Algorithms = None, device: options.Device = None, json: options.Json = False) -> None:
    """Compare every algorithm's answers on a device with known ones, and print a report."""
    from clcluster.check import system_info
    from clcluster.runtime import select

    devices = select(device)
    software, system = system_info.software(), platform.platform()
    say = fact_printer(not json)
    say("Software", ", ".join(f"{name} {version}" for name, version in software.items()))
    say("System", system)
    reports = [_check_device(one, algorithms or list(Algorithm), talks=not json) for one in devices]
    passed = all(report["passed"] for report in reports)
    if json:
        print(json_text({"software": software, "system": system, "devices": reports, "passed": passed}))
    if not passed:
        raise typer.Exit(1)


def _check_device(device: "clcluster.Device", algorithms: list[Algorithm], talks: bool) -> dict[str, Any]:
    """Each line is printed at once, so that a machine which freezes leaves the report so far."""
    from clcluster.check import system_info
    from clcluster.check.cases import CASES
    from clcluster.check.worker import run_cases

    hardware = system_info.hardware(device)
    precisions: list[Precision] = ["single", "double"] if device.fp64 else ["single"]
    references = {case.name: case.reference for case in CASES if case.algorithm in algorithms}
    if talks:
        print("", *_describe(hardware), "", sep="\n")
        print(_ROW.format("case", "precision", "against", "quantity", "error", "tolerance", "result"), flush=True)
    outcomes = []
    for outcome in run_cases(device, [(name, precision) for name in references for precision in precisions]):
        outcome.failure = outcome.failure and system_info.anonymous(outcome.failure)
        outcomes.append(outcome)
        if talks:
            print(*_rows(outcome, references[outcome.case]), sep="\n", flush=True)
    if talks:
        print("", fact("Verdict", _verdict(outcomes, precisions)), sep="\n")
    cases = [_record(outcome, references[outcome.case]) for outcome in outcomes]
    return {"device": hardware, "cases": cases, "passed": all(outcome.passed for outcome in outcomes)}


def _describe(hardware: dict[str, Any]) -> list[str]:
    limits = (f"{name}={value if value != '' else None}" for name, value in hardware["limits"].items())
    return [
        fact("Device", "{name} ({kind}, id {id}) by {vendor}; {device_version}".format(**hardware)),
        fact("Driver", "{driver}, of {platform}; {platform_version}".format(**hardware)),
        fact("Limits", ", ".join(limits)),
    ]


def _rows(outcome: "CaseOutcome", reference: str) -> list[str]:
    start = (outcome.case, outcome.precision, reference)
    rows = [
        _ROW.format(*start, one.quantity, f"{one.error:.1e}", f"{one.tolerance:.0e}", "ok" if one.passed else "FAILED")
        for one in outcome.comparisons
    ]
    if outcome.failure:
        rows.append(_ROW.format(*start, "did not finish", "", "", "FAILED"))
        rows.append(indent("\n".join(map(printable, outcome.failure.splitlines())), "    "))
    return rows


def _verdict(outcomes: list["CaseOutcome"], precisions: list[Precision]) -> str:
    extent = f"in {' and '.join(precisions)} precision, in {sum(outcome.seconds for outcome in outcomes):.0f} s"
    if failed := dict.fromkeys(outcome.case for outcome in outcomes if not outcome.passed):
        return f"FAILED: {', '.join(failed)}. Ran {extent}."
    return f"PASSED: {counted(sum(len(outcome.comparisons) for outcome in outcomes), 'comparison')} {extent}."


def _record(outcome: "CaseOutcome", reference: str) -> dict[str, Any]:
    comparisons = [{**one._asdict(), "passed": one.passed} for one in outcome.comparisons]
    return {**asdict(outcome), "comparisons": comparisons, "reference": reference, "passed": outcome.passed}
