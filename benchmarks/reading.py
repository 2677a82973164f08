"""Reading a text table, beside Arrow's own reader. Each reading has a process of its own, for its peak memory."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_BLOCK_ROWS = 100_000


@dataclass(frozen=True)
class ReadingWorkload:
    n_rows: int
    n_columns: int
    aligned: bool = False
    """Whether clcluster reads the numbers aligned with spaces, which Arrow cannot. Arrow always reads the CSV."""

    def __str__(self):
        form = "aligned with spaces" if self.aligned else "CSV"
        return f"{self.n_rows:,} x {self.n_columns} numbers with 5 decimals, {form}"

    def resized(self, n_rows):
        return replace(self, n_rows=n_rows or self.n_rows)

    def compare(self, repeats):
        """Print a line for each reader, with ratios to Arrow and to the array. Returns whether they agree."""
        array_bytes = 8 * self.n_rows * self.n_columns
        with tempfile.TemporaryDirectory() as folder:
            csv = self.write(Path(folder, "table.csv"), ",", "%.5f")
            ours = self.write(Path(folder, "table.txt"), " ", "%10.5f") if self.aligned else csv
            print(f"a file of {ours.stat().st_size / 1e6:,.0f} MB, an array of {array_bytes / 1e6:,.0f} MB")
            turns = [(_in_new_process("pyarrow", csv), _in_new_process("clcluster", ours)) for _ in range(repeats)]
        print(f"{'':18}{'time':>10}{'ratio':>8}{'CPU time':>10}{'ratio':>8}{'peak MB':>9}{'x array':>9}")
        arrow = None
        for name, runs in zip(("pyarrow", "clcluster"), zip(*turns, strict=True), strict=True):
            wall, cpu, peak = (median(run[figure] for run in runs) for figure in ("wall", "cpu", "peak"))
            arrow = arrow or (wall, cpu)
            print(
                f"{name:18}{wall:8.2f} s{wall / arrow[0]:7.2f}x{cpu:8.2f} s{cpu / arrow[1]:7.2f}x"
                f"{peak / 1e6:9.0f}{peak / array_bytes:8.2f}x"
            )
        return all(np.allclose(theirs["sums"], ours["sums"], rtol=1e-9, atol=0) for theirs, ours in turns)

    def write(self, path, delimiter, form):
        """One block of random rows again and again, since writing is much slower than reading."""
        values = np.random.default_rng(0).normal(1, 3, (min(self.n_rows, _BLOCK_ROWS), self.n_columns))
        lines = [(delimiter.join([form] * self.n_columns) % tuple(row) + "\n").encode() for row in values.tolist()]
        with path.open("wb") as file:
            file.write((delimiter.join(f"x{n}" for n in range(self.n_columns)) + "\n").encode())
            for first in range(0, self.n_rows, len(lines)):
                file.writelines(lines[: self.n_rows - first])
        return path


def _in_new_process(reader, path):
    command = [sys.executable, "-m", __name__, reader, path]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def _measure(reader, path):
    """Imports are not timed. Arrow's result is columns in chunks; ours is one array of rows."""
    import resource

    import clcluster.io.text.reader

    before, wall, cpu = psutil.Process().memory_info().rss, time.perf_counter(), time.process_time()
    table = pyarrow.csv.read_csv(path) if reader == "pyarrow" else clcluster.read_table(path)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) - before
    sums = [pc.sum(column).as_py() for column in table] if isinstance(table, pa.Table) else table.values.sum(0).tolist()
    return {"wall": wall, "cpu": cpu, "peak": peak, "sums": sums}


WORKLOADS = {
    "reading": ReadingWorkload(6_000_000, 20),
    "reading-aligned": ReadingWorkload(1_000_000, 20, aligned=True),
}

if __name__ == "__main__":
    print(json.dumps(_measure(*sys.argv[1:])))
