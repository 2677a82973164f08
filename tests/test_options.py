"""`pytest --device`."""

import pytest

from clcluster.runtime import select
from tests.processes import run_python

pytestmark = pytest.mark.thorough

CASE = """
import subprocess, sys

def test_in_a_subprocess():
    subprocess.run([sys.executable, "-c", "from clcluster.runtime import select; print('on', *select())"])
"""


def run_pytest(*arguments, **variables):
    return run_python(f"import sys, pytest; sys.exit(pytest.main({list(arguments)!r}))", check=False, **variables)


def test_the_device_is_named_and_reaches_subprocesses(pocl, tmp_path):
    (tmp_path / "test_case.py").write_text(CASE)
    second = pocl.replace(":0", ":1")
    arguments = ["-p", "tests.conftest", "-s", "--device", second, str(tmp_path)]
    output = run_pytest(*arguments, POCL_DEVICES="pthread pthread").stdout
    assert f"({second}, cpu), Portable Computing Language, driver {select(pocl)[0].driver}" in output
    assert output.count(f"({second}, cpu)") == 2


def test_a_wrong_name_is_refused_with_the_right_ones():
    result = run_pytest("--device", "abacus")
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert "'abacus' matches no OpenCL device" in result.stderr
    assert select()[0].name in result.stderr
