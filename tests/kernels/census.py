"""The verdicts that need all the cases of this folder: `--every-branch` and `--compile`.

Each case's report carries what it launched, so they hold when workers share the cases out.
"""

import pytest

from tests.kernels.branches import Branch, project_templates
from tests.kernels.compiling import Rendered, compile_all, unused_instructions

PROPERTY = "launched"


def record(item, sources, branches):
    """Only plain lists and tuples can leave a worker."""
    item.user_properties.append((PROPERTY, (list(map(tuple, sources)), list(map(tuple, branches)))))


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
        faults = (self._missed() if options.every_branch else []) + (self._compile() if options.compile else [])
        faults += self._unused() if options.every_branch and options.compile else []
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
            f"template branches. Another {len(templates.vendors_own)} are for a vendor's own driver."
        )
        return [f"{branch} in no kernel that a case launched" for branch in sorted(missed)]

    def _unused(self):
        unused = unused_instructions(self._cases)
        return [f"{family}'s instruction for {kind} is in no kernel that a case launched" for family, kind in unused]

    def _compile(self):
        lines, faults = compile_all(self._cases)
        self._lines += lines
        return faults
