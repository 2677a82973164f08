"""SSSim workloads. A "fit" runs from a NumPy array to NumPy arrays; an "iteration" stays on the device."""

from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array

import clcluster
from benchmarks.harness import Contender, installed, typical_seconds
from clcluster.runtime.selection import targets
from clcluster.runtime.session import last_peak_bytes


@dataclass(frozen=True)
class SimilarityWorkload:
    n_rows: int
    n_conditions: int
    dtype: str = "float32"
    top: int | None = None
    n_iter: int = 1

    def __str__(self):
        kept = f"each gene's best {self.top}" if self.top else "all scores"
        return f"{self.n_rows:,} x {self.n_conditions} {self.dtype}, {kept}"

    def resized(self, n_rows):
        return replace(self, n_rows=n_rows or self.n_rows)

    @property
    def tolerance(self):
        return 1e-5 if self.dtype == "float32" else 1e-10

    def difference(self, answer, ours):
        return np.abs(answer["scores"] - ours["scores"]).max()

    def contenders(self, device, originals):
        """Ours first; then numba on a CPU, or torch on a GPU."""
        X = np.random.default_rng(0).standard_normal((self.n_rows, self.n_conditions), self.dtype)
        yield Contender("clcluster", lambda _: self.run(X), last_peak_bytes, lambda: self.on_device(X))
        peer = "torch" if device.kind == "gpu" else "numba"
        if installed(peer):
            yield import_module(f"benchmarks.{peer}_similarity").contender(X, self.top)

    def run(self, X, out=None):
        return {"scores": clcluster.sssim_neighbors(X, self.top)[0] if self.top else clcluster.sssim(X, out=out)}

    def on_device(self, X):
        """The whole call, checks and terms included, on pyopencl arrays. Neighbours still come back to the host."""
        queue = cl.CommandQueue(cl.Context([targets(None)[0].handle]))
        out = None if self.top else cl_array.empty(queue, (len(X), len(X)), X.dtype)
        return typical_seconds(self.run, cl_array.to_device(queue, X), out)


def terms(X):
    """What the peers start from: each gene's slopes and bends, worked out in double precision as clcluster's are."""
    steps = np.diff(X.astype(np.float64))
    padded = np.pad(steps, [(0, 0), (1, 1)], "edge")
    bends = (padded[:, :-2] - steps + (padded[:, 2:] - steps)) / np.r_[2, [3] * (steps.shape[1] - 2), 2]
    return (steps / steps[:, :1]).astype(X.dtype), (bends / steps[:, :1]).astype(X.dtype)


WORKLOADS = {
    "sssim": SimilarityWorkload(9084, 28),
    "sssim-double": SimilarityWorkload(9084, 28, "float64"),
    "sssim-top": SimilarityWorkload(200_000, 28, top=50),
}
