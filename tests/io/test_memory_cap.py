"""Reading under a cap on the address space gives the table or names memory, and never ends the process."""

import gzip
import io
import subprocess
import sys

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.csv
import pytest

from tests.io.table_files import parquet_bytes
from tests.processes import anywhere, run_python

pytestmark = pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="needs a memory cap")

CAP = """
    import psutil

    def leave(megabytes):
        process = psutil.Process()
        process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + (megabytes << 20), psutil.RLIM_INFINITY))
"""


def outcomes(path, rooms):
    """As on a host with 64 cores, where Arrow's threads alone would use up the room."""
    code = f"""{CAP}
    import pyarrow.compute
    from clcluster import read_table

    pyarrow.set_cpu_count(64)
    for megabytes in {rooms}:
        leave(megabytes)
        try:
            print(read_table({str(path)!r}).values.sum())
        except ValueError as error:
            print(error)
    """
    return run_python(code).stdout.splitlines()


def csv_bytes(columns):
    pyarrow.csv.write_csv(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    "write",
    [csv_bytes, lambda columns: gzip.compress(csv_bytes(columns), 1), parquet_bytes],
    ids=["csv", "gzip", "parquet"],
)
@pytest.mark.parametrize("shape", [(300_000, 10), pytest.param((20, 12_000), marks=pytest.mark.thorough)], ids=str)
@pytest.mark.thorough
def test_the_table_or_one_line(save, write, shape):
    values = np.random.default_rng(0).integers(0, 10**6, shape)
    path = save(write({f"c{n}": column for n, column in enumerate(values.T)}))
    lines = outcomes(path, [20, 135, 200, 205, 210, 400, 800])
    right = str(float(values.sum()))
    assert (len(lines), "memory" in lines[0], lines[-1]) == (7, True, right)
    assert [line for line in lines if line != right and "memory" not in line] == []


def test_a_program_reserves_little_or_says_that_the_cap_is_too_low():
    code = f"""{CAP}
    import os
    from clcluster.core.address_space import limit_reservations

    os.cpu_count = lambda: 64
    leave(300)
    try:
        limit_reservations()
    except MemoryError as error:
        print(error)
    leave(1700)
    limit_reservations()
    import pyarrow

    print(pyarrow.default_memory_pool().backend_name, os.environ["POCL_MAX_PTHREAD_COUNT"])
    """
    refusal, chosen = run_python(code, ARROW_DEFAULT_MEMORY_POOL=None, POCL_MAX_PTHREAD_COUNT=None).stdout.splitlines()
    assert ("ulimit -v" in refusal, chosen) == (True, "system 3")


@pytest.mark.parametrize("megabytes", [600, 1200, 1500, pytest.param(2500, marks=pytest.mark.thorough)])
@pytest.mark.thorough
def test_a_command_gives_its_labels_or_one_line(save, tmp_path, megabytes, untuned):
    values = np.random.default_rng(0).normal(size=(3, 100_000))
    path = save(csv_bytes(dict(zip("abc", values, strict=True))))
    script = f'ulimit -v {megabytes}000; exec "$0" -m clcluster gmm "$1" -k 2 --columns a,b,c -q -o "$2"'
    done = subprocess.run(
        ["bash", "-c", script, sys.executable, path, tmp_path / "out"], env=anywhere(), capture_output=True, text=True
    )
    if done.returncode:
        lines = done.stderr.splitlines()
        if untuned.gpu:  # its driver may print lines of its own
            lines = [line for line in lines if line.startswith(("clcluster:", "Traceback"))]
        assert (done.returncode, len(lines), "memory" in lines[0]) == (1, 1, True), done.stderr
    else:
        assert (tmp_path / "out/labels.csv").read_text().count("\n") == 100_001
