"""Damaged and oversized files, read in another process under a memory cap."""

import json
import re

import psutil
import pytest

from tests.processes import run_python


@pytest.mark.thorough
def test_damaged_files_are_refused_or_read_rightly():
    n_read, n_refused = map(int, run_python("from tests.io.fuzz import fuzz; print(*fuzz(60, 0))").stdout.split())
    assert min(n_read, n_refused) > 400


@pytest.mark.thorough
@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="needs a memory cap")
def test_oversized_files_are_refused():
    code = "import json; from tests.io.oversized import refusals; print(json.dumps(list(refusals())))"
    outcomes = json.loads(run_python(code).stdout)
    assert len(outcomes) == 22
    assert [(name, message) for name, expected, message in outcomes if not re.search(expected, message)] == []
