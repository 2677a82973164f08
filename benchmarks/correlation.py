"""Each gene's best correlations, from a NumPy array to NumPy arrays."""

from dataclasses import dataclass, replace

import numpy as np

import clcluster
from benchmarks.harness import Contender, installed
from clcluster.runtime import force_profile
from clcluster.runtime.session import last_peak_bytes


def planted_genes(n_genes, n_samples, n_modules):
    """Half of the genes are in modules of unequal size, and follow those more or less closely. Also their labels."""
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(2, n_modules + 2)
    labels = np.where(rng.random(n_genes) < 0.5, rng.choice(n_modules, n_genes, p=shares / shares.sum()), -1)
    X = rng.standard_normal((n_genes, n_samples), np.float32)
    gains = (rng.uniform(0.5, 2, n_genes) * (labels >= 0)).astype(np.float32)
    X += rng.standard_normal((n_modules, n_samples), np.float32)[labels] * gains[:, None]
    X += rng.uniform(4, 12, (n_genes, 1)).astype(np.float32)
    return X, labels


@dataclass(frozen=True)
class CorrelationWorkload:
    n_rows: int
    n_samples: int
    top: int
    measure: str = "pearson"
    missing: float = 0
    """The share of the values. With any, or with another measure, there is no peer."""
    n_iter, tolerance = 0, 1e-5

    def __str__(self):
        gaps = f", {self.missing:.0%} missing" if self.missing else ""
        return f"{self.n_rows:,} x {self.n_samples} float32, each gene's best {self.top} by {self.measure}{gaps}"

    def resized(self, n_rows):
        return replace(self, n_rows=n_rows or self.n_rows)

    def difference(self, answer, ours):
        """That all but one score in 10,000 stay within."""
        return np.quantile(np.abs(answer["scores"] - ours["scores"]), 0.9999)

    def contenders(self, device, originals):
        X, _ = planted_genes(self.n_rows, self.n_samples, 40)
        X[np.random.default_rng(1).random(X.shape, np.float32) < self.missing] = np.nan

        def ours(_):
            return {"scores": clcluster.correlation_neighbors(X, self.top, measure=self.measure)[0]}

        yield Contender("clcluster", ours, last_peak_bytes)
        if self.missing or self.measure != "pearson":
            return
        if device.kind != "gpu":
            yield Contender("NumPy", lambda _: self.by_numpy(X), max_repeats=3)
            return
        portable = force_profile(tensor_cores="", ptx=False)(ours)
        yield Contender("portable", portable, last_peak_bytes, max_repeats=3, variant=True)
        if installed("torch"):
            from benchmarks import torch_correlation

            yield from torch_correlation.contenders(X, self.top)

    def by_numpy(self, X):
        genes = X - X.mean(axis=1, keepdims=True)
        genes /= np.linalg.norm(genes, axis=1, keepdims=True)
        best = []
        for first in range(0, len(genes), 1000):
            block = genes[first : first + 1000] @ genes.T
            np.fill_diagonal(block[:, first:], -2)
            places = block.argpartition(-self.top)[:, -self.top :]
            best.append(-np.sort(-np.take_along_axis(block, places, 1)))
        return {"scores": np.concatenate(best)}


WORKLOADS = {
    "correlation": CorrelationWorkload(200_000, 500, top=50),
    "correlation-cpu": CorrelationWorkload(20_000, 500, top=50),
    **{
        measure + "-gaps" * bool(missing): CorrelationWorkload(5000, 500, 10, measure, missing)
        for measure in ("pearson", "spearman", "bicor")
        for missing in (0, 0.01)
    },
}
