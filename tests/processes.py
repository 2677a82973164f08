"""Run Python in another process, for what is settled once in each: drivers, imports and forks."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).resolve().parents[1]


def run_python(code, *, check=True, **variables):
    """A variable given as None is removed from the environment."""
    merged = {**os.environ, **variables}
    environment = {name: str(value) for name, value in merged.items() if value is not None}
    result = subprocess.run(
        [sys.executable, "-c", dedent(code)],
        cwd=ROOT,
        env=environment,
        capture_output=True,
        text=True,
        timeout=900,  # ends a hang
    )
    assert not check or result.returncode == 0, result.stderr
    return result


def run_on_two_devices(check, pocl):
    """Call `check` with the number of PoCL's platform, in a process where that has two devices."""
    code = f"from {check.__module__} import {check.__name__} as check; check({pocl.split(':')[0]})"
    run_python(code, POCL_DEVICES="pthread pthread", POCL_MAX_PTHREAD_COUNT=1)


def anywhere():
    """The environment of a process that must find this checkout from another folder."""
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))}
