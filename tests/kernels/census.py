"""The verdicts that need all the cases of this folder: `--every-branch` and `--clang`.

Each case's report carries what it launched, so they hold when workers share the cases out.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest

from tests.kernels import clang
from tests.kernels.branches import Branch, project_templates

PROPERTY = "launched"


class Rendered(NamedTuple):
    source: str
    name: str
    gpu: bool
    doubles: bool
    local_memory: int
    """What its profile allows."""


def record(item, sources, branches):
    """Only plain lists and tuples can leave a worker."""
    item.user_properties.append((PROPERTY, (list(map(tuple, sources)), list(map(tuple, branches)))))


def compile_everywhere(rendered):
    """The faults that clang finds, and its figures for each chip."""
    try:
        clang.for_spir(rendered.source, rendered.doubles)
        if not rendered.gpu:
            for chip in clang.CHIPS:
                clang.bitcode_for_amd(rendered.source, rendered.doubles, chip)
            return [], {}
        figures = {chip: clang.for_amd(rendered.source, rendered.doubles, chip) for chip in clang.CHIPS}
    except clang.Rejected as error:
        return [str(error)], {}
    faults = []
    for chip, found in figures.items():
        if found.wave != clang.CHIPS[chip]:
            faults.append(f"{chip} has waves of {found.wave}")
        if found.local_memory > rendered.local_memory:
            faults.append(f"{found.local_memory} bytes of local memory on {chip}, of {rendered.local_memory} allowed")
    return faults, figures


class Census:
    def __init__(self):
        self._taken, self._cases, self._lines = set(), {}, []

    def pytest_runtest_logreport(self, report):
        sources, branches = dict(report.user_properties).get(PROPERTY, ((), ()))
        self._taken.update(Branch(*branch) for branch in branches)
        for rendered in sources:
            self._cases.setdefault(Rendered(*rendered), report.nodeid)

    def pytest_sessionfinish(self, session, exitstatus):
        options = session.config.option
        if exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) or options.collectonly:
            return
        faults = (self._missed() if options.every_branch else []) + (self._compile() if options.clang else [])
        self._lines += [f"FAILED {fault}" for fault in faults]
        if faults:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        terminalreporter.section("kernels")
        for line in self._lines:
            terminalreporter.line(line, red=line.startswith("FAILED"))

    def _missed(self):
        templates = project_templates()
        missed, n_kernels = templates.required - self._taken, len({rendered.name for rendered in self._cases})
        self._lines.append(
            f"{n_kernels} kernels were launched, in {len(templates.required - missed)} of {len(templates.required)} "
            f"template branches. Another {len(templates.only_nvidia)} are for NVIDIA's driver alone."
        )
        return [f"{branch} in no kernel that a case launched" for branch in sorted(missed)]

    def _compile(self):
        # A source that several profiles share is held to the strictest.
        strictest = sorted(self._cases, key=lambda rendered: (rendered.doubles, rendered.local_memory), reverse=True)
        distinct = list({rendered.source: rendered for rendered in strictest}.values())
        with ThreadPoolExecutor(os.cpu_count()) as threads:
            results = dict(zip(distinct, threads.map(compile_everywhere, distinct), strict=True))
        self._lines.append(f"clang compiled {len(results)} sources for SPIR, {' and '.join(clang.CHIPS)}.")
        self._tabulate({rendered: figures for rendered, (_, figures) in results.items() if figures})
        return [
            f"{rendered.name}, as launched by {self._cases[rendered]}: {fault}"
            for rendered, (faults, _) in results.items()
            for fault in faults
        ]

    def _tabulate(self, results):
        """The most that any GPU form of a kernel takes, for those that take much."""
        self._lines.append(f"{'':26}{'chip':8}{'registers':>10}{'spilled':>10}{'private B':>10}{'local B':>10}")
        for name in sorted({rendered.name for rendered in results}):
            for chip in clang.CHIPS:
                forms = [figures[chip] for rendered, figures in results.items() if rendered.name == name]
                most = clang.Figures(*map(max, zip(*forms, strict=True)))
                if most.registers > 128 or most.private_memory or most.local_memory > 16 << 10:
                    self._lines.append(f"{name:26}{chip:8}" + "".join(f"{figure:10}" for figure in most[1:]))
