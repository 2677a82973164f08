"""From a CSV file of expression to modules, each program in a process of its own, imports included."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median

import pyarrow as pa
import pyarrow.csv
from sklearn.metrics import adjusted_rand_score

from benchmarks.correlation import planted_genes
from benchmarks.harness import installed, seconds

# Its own preprocessing would filter genes and samples. The data here needs none, so it is left out of the time.
_PYWGCNA = """
import matplotlib, pandas, PyWGCNA
matplotlib.use("agg")
found = PyWGCNA.WGCNA(geneExp=pandas.read_csv("genes.csv", index_col=0).T, networkType="signed", minModuleSize=10)
found.findModules()
found.datExpr.var["moduleColors"].to_frame("label").to_csv("out/labels.csv")
"""


@dataclass(frozen=True)
class ModulesWorkload:
    n_rows: int
    n_samples: int
    with_peer: bool

    def __str__(self):
        return f"{self.n_rows:,} x {self.n_samples} in a CSV file, half of the genes in 40 planted modules"

    def resized(self, n_rows):
        return replace(self, n_rows=n_rows or self.n_rows)

    def compare(self, repeats):
        """Print a line for each program. Returns whether ours finds the planted modules."""
        X, planted = planted_genes(self.n_rows, self.n_samples, 40)
        programs = {"clcluster": (["-m", "clcluster", "network", "genes.csv", "-o", "out", "--force"], repeats)}
        if self.with_peer and installed("PyWGCNA"):
            programs["PyWGCNA"] = ["-c", _PYWGCNA], 1
        print(f"{'':18}{'time':>10}{'ratio':>8}{'modules':>9}{'ARI':>7}{'ARI of the members':>20}")
        with tempfile.TemporaryDirectory() as folder:
            columns = {f"s{sample}": cells.round(4) for sample, cells in enumerate(X.T)}
            pyarrow.csv.write_csv(
                pa.table({"gene": [f"g{n}" for n in range(len(X))], **columns}), Path(folder, "genes.csv")
            )
            run, ours = partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.DEVNULL), None
            for name, (arguments, n_runs) in programs.items():
                took = median(seconds(run, [sys.executable, *arguments]) for _ in range(n_runs))
                labels = pyarrow.csv.read_csv(Path(folder, "out/labels.csv"))["label"].to_numpy()
                whole, members = (
                    adjusted_rand_score(planted[some], labels[some]) for some in (slice(None), planted >= 0)
                )
                ours = ours or (took, whole)
                print(
                    f"{name:18}{took:8.1f} s{took / ours[0]:7.1f}x{len(set(labels)) - 1:9}{whole:7.3f}{members:20.3f}"
                )
        return ours[1] >= 0.95


WORKLOADS = {
    "modules": ModulesWorkload(20_000, 500, with_peer=False),
    "modules-peer": ModulesWorkload(5000, 500, with_peer=True),
}
