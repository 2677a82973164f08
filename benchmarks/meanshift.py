"""Mean shift workloads. Every row is a seed, the kernel is flat, and every contender runs to convergence."""

import time
from dataclasses import dataclass, replace

import numpy as np
import sklearn.cluster
from scipy.spatial.distance import cdist

import clcluster
from benchmarks.harness import Contender, installed
from clcluster.runtime.session import last_peak_bytes
from examples import segment_photograph


@dataclass(frozen=True)
class MeanShiftWorkload:
    n_rows: int
    n_features: int = 2
    bandwidth: float = 1.0
    dtype: str = "float32"
    side: float = 30
    """Of the cube that holds the centres of the blobs."""
    n_iter: int = 300
    """The limit, as `max_iter`."""

    def __str__(self):
        return f"{self.n_rows:,} x {self.n_features} {self.dtype}, bandwidth {self.bandwidth:g}, to convergence"

    def resized(self, n_rows):
        return replace(self, n_rows=n_rows or self.n_rows)

    @property
    def tolerance(self):
        return 1e-2 if self.dtype == "float32" else 1e-8

    def difference(self, answer, ours):
        """In bandwidths: the largest gap between centres or, for a peer without any, between 95% of the ends."""
        if "centres" not in answer:
            return np.quantile(np.linalg.norm(answer["ends"]() - ours["ends"](), axis=1), 0.95) / self.bandwidth
        gaps = cdist(answer["centres"], ours["centres"])
        return max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) / self.bandwidth

    def rows(self):
        """Fifteen Gaussian blobs, of standard deviation 0.6."""
        rng = np.random.default_rng(0)
        centres = rng.uniform(0, self.side, (15, self.n_features))
        noise = rng.normal(0, 0.6, (self.n_rows, self.n_features))
        return (centres[rng.integers(15, size=self.n_rows)] + noise).astype(self.dtype)

    def contenders(self, device, originals):
        """Ours first. A CPU meets scikit-learn on all its cores, and a GPU meets torch."""
        X = self.rows()
        yield self.estimator("clcluster", clcluster.MeanShift, X, device_bytes=last_peak_bytes)
        if device.kind != "gpu":
            yield self.estimator("scikit-learn", sklearn.cluster.MeanShift, X, max_repeats=1)
        elif installed("torch"):
            from benchmarks.torch_meanshift import torch_contender

            yield torch_contender(X, self.bandwidth)

    def estimator(self, name, estimator, X, **options):
        steps = []

        def fit(n_iter):
            start = time.perf_counter()
            model = estimator(bandwidth=self.bandwidth, max_iter=n_iter, n_jobs=-1).fit(X)
            steps.append((time.perf_counter() - start) / (model.n_iter_ + 1))
            return {"centres": model.cluster_centers_, "ends": lambda: model.points_}

        return Contender(name, fit, iteration_seconds=lambda: steps[-1], **options)


class PhotographWorkload(MeanShiftWorkload):
    def rows(self):
        return segment_photograph.features(segment_photograph.photograph())[: self.n_rows]


WORKLOADS = {
    "meanshift": MeanShiftWorkload(100_000),
    "meanshift-double": MeanShiftWorkload(100_000, dtype="float64"),
    "meanshift-million": MeanShiftWorkload(1_000_000),
    "meanshift-photo": PhotographWorkload(273_280, 5, segment_photograph.BANDWIDTH),
    "meanshift-wide": MeanShiftWorkload(100_000, 128, 10.0, side=3),
    "meanshift-cpu": MeanShiftWorkload(20_000, dtype="float64"),
}
