"""The whole job, from FCS files to labels and medians on disk. Each program is a process, imports included."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow.csv

from benchmarks.harness import installed

N_MARKERS, N_POPULATIONS, COFACTOR = 36, 24, 5
_DISTINCT_FILES = 20  # more are hard links to these, so that a large study needs no large disk

# A process inherits its parent's peak memory, so a small one starts each program.
_TIMER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - started, peak)
"""

# The least that any such job does, if it uses scikit-learn.
_READING_ALONE = f"""
import sys, numpy as np, sklearn.base
def events(path):
    with open(path, "rb") as file:
        start = int(file.read(16384).split(b"$BEGINDATA|")[1].split(b"|")[0])
    return np.fromfile(path, "<f4", offset=start).reshape(-1, {N_MARKERS})
np.concatenate([np.arcsinh(events(path) / {COFACTOR}) for path in sys.argv[1:]])
"""

_FLOWSOM = f"""
import sys, flowio, numpy as np, pandas as pd
from flowsom.models import FlowSOMEstimator
files = [np.arcsinh(flowio.FlowData(path).as_array(preprocess=False) / {COFACTOR}, dtype="f4") for path in sys.argv[1:]]
X, numbers = np.concatenate(files), np.repeat(np.arange(len(files)), list(map(len, files)))
labels = FlowSOMEstimator(xdim=10, ydim=10, n_clusters={N_POPULATIONS}, seed=0).fit_predict(X)
pd.DataFrame({{"file": numbers, "label": labels}}).to_csv("flowsom_labels.csv", index=False)
pd.DataFrame(X).groupby(labels).median().to_csv("flowsom_summary.csv")
pd.DataFrame(X).groupby([numbers, labels]).median().to_csv("flowsom_medians.csv")
"""

# The command, with NumPy in place of the kernels that prepare the rows and sum them up.
_ON_HOST = """
import sys
from clcluster.cli import main
from clcluster.summaries.heuristics import SummaryHeuristics
from clcluster.workflow.heuristics import WorkflowHeuristics
with WorkflowHeuristics.force(device_min_bytes=1 << 62), SummaryHeuristics.force(device_min_bytes=1 << 62):
    sys.exit(main(sys.argv[1:]))
"""


@dataclass(frozen=True)
class StudyWorkload:
    n_files: int
    n_rows: int
    """In each file."""
    with_peers: bool = True
    table: Path | None = None
    """A folder of FCS files to take in place of the made-up ones, with as many channels of little-endian floats."""

    def __str__(self):
        files = self.table or f"{self.n_files} FCS files of {self.n_rows:,} x {N_MARKERS}"
        return f"{files}, to a 10 x 10 map with {N_POPULATIONS} metaclusters"

    def resized(self, n_rows):
        return replace(self, n_rows=n_rows or self.n_rows)

    def compare(self, repeats):
        """Print a line for each program. Returns whether the device and the host give the same labels and medians."""
        with tempfile.TemporaryDirectory() as folder:
            files = self.files(Path(folder))
            ours = ["-m", "clcluster", "som", *files, "--arcsinh", COFACTOR, "--metaclusters", N_POPULATIONS, "--force"]
            programs = {"clcluster": [*ours, "-o", "out"], "with --plot": [*ours, "-o", "drawn", "--plot"]}
            if self.with_peers:
                programs["reading alone"] = ["-c", _READING_ALONE, *files]
            # They take turns, since a shared machine's speed drifts. The first turn builds the kernels.
            _, *turns = ({name: _run(one, folder) for name, one in programs.items()} for _ in range(repeats + 1))
            runs = {name: [turn[name] for turn in turns] for name in programs}
            if self.with_peers and installed("flowsom") and installed("flowio"):
                runs["flowsom"] = [_run(["-c", _FLOWSOM, *files], folder)]
            _print_times(runs)
            return not self.with_peers or _agrees_with_host(files, folder)

    def files(self, folder):
        """Mass cytometry's counts: populations of unequal sizes, each of which lacks most markers."""
        rng = np.random.default_rng(0)
        means = rng.uniform(1, 5, (N_POPULATIONS, N_MARKERS)) * (rng.random((N_POPULATIONS, N_MARKERS)) < 0.3)
        shares, given = rng.dirichlet(np.ones(N_POPULATIONS)), sorted(self.table.glob("*.fcs")) if self.table else []
        paths = [folder / f"sample{number:03}.fcs" for number in range(self.n_files)]
        for number, path in enumerate(paths):
            if given or number >= _DISTINCT_FILES:
                os.link(given[number % len(given)] if given else paths[number % _DISTINCT_FILES], path)
                continue
            cells = means.astype(np.float32)[rng.choice(N_POPULATIONS, self.n_rows, p=shares)]
            _write_fcs(path, COFACTOR * np.sinh(cells + 0.4 * rng.standard_normal(cells.shape, np.float32)))
        return paths


def _write_fcs(path, values):
    start, keywords = 8192, {"$BYTEORD": "1,2,3,4", "$DATATYPE": "F", "$MODE": "L", "$TOT": len(values)}
    keywords |= {"$PAR": N_MARKERS, "$BEGINDATA": start, "$ENDDATA": start + values.nbytes - 1}
    for n in range(1, N_MARKERS + 1):
        keywords |= {f"$P{n}N": f"Nd{140 + n}Di", f"$P{n}S": f"CD{n}", f"$P{n}B": 32, f"$P{n}E": "0,0", f"$P{n}R": 8192}
    text = "|" + "".join(f"{key}|{value}|" for key, value in keywords.items())
    with path.open("wb") as file:
        file.write(f"FCS3.1    {58:8}{57 + len(text):8}{0:8}{0:8}{0:8}{0:8}{text}".ljust(start).encode())
        file.write(values.astype("<f4").data)


def _run(arguments, folder):
    """The wall time, the peak memory, and the command's own phases."""
    command = [sys.executable, "-c", _TIMER, sys.executable, *map(str, arguments)]
    wall, peak = map(float, subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout.split())
    record = Path(folder, arguments[arguments.index("-o") + 1], "run.json") if "-o" in arguments else None
    return {"wall": wall, "peak": peak, **(json.loads(record.read_text())["seconds"] if record else {})}


def _print_times(runs):
    print(f"{'':18}{'time':>10}{'ratio':>8}{'less the fit':>14}{'peak MB':>9}  phases")
    for name, each in runs.items():
        typical = {figure: median(run[figure] for run in each) for figure in each[0]}
        wall, peak, ours = typical.pop("wall"), typical.pop("peak"), median(run["wall"] for run in runs["clcluster"])
        rest = f"{median(run['wall'] - run['fit'] for run in each):.2f} s" if typical else ""
        phases = ", ".join(f"{phase} {seconds:.2f}" for phase, seconds in typical.items() if phase != "total")
        print(f"{name:18}{wall:8.2f} s{wall / ours:7.2f}x{rest:>14}{peak / 1e6:9.0f}  {phases}", flush=True)


def _agrees_with_host(files, folder):
    """The same model labels the rows that NumPy prepares. One row on a border moves a small population's median."""
    _run(["-c", _ON_HOST, "predict", "out", *files, "-o", "host"], folder)

    def both(name):
        return [pyarrow.csv.read_csv(Path(folder, run, name)) for run in ("out", "host")]

    labels, (ours, theirs) = [table["label"].to_numpy() for table in both("labels.csv")], both("medians.csv")
    names = [name for name in ours.column_names if name.startswith("median_")]
    gaps = np.abs([ours[name].to_numpy() - theirs[name].to_numpy() for name in names])
    n_moved, has_same_size = np.count_nonzero(labels[0] != labels[1]), np.equal(ours["size"], theirs["size"])
    gap = np.nanmax(gaps[:, has_same_size])
    print(f"On the host's path, {n_moved} of {len(labels[0]):,} labels differ; the other medians by up to {gap:.1e}.")
    return n_moved <= 1e-5 * len(labels[0]) and gap <= 1e-5


WORKLOADS = {
    "study": StudyWorkload(20, 500_000),
    "study-tenfold": StudyWorkload(200, 500_000, with_peers=False),
    "study-cpu": StudyWorkload(8, 250_000),
}
