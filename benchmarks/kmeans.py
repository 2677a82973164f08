"""k-means workloads. Every contender runs the same number of iterations from the same rows."""

from dataclasses import dataclass, replace

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import sklearn.cluster
from sklearn.metrics import pairwise_distances_argmin_min

import clcluster
from benchmarks.harness import Contender, installed
from benchmarks.som import overlapping_blobs
from clcluster.runtime.selection import targets
from clcluster.runtime.session import last_peak_bytes

_JUDGED_ROWS = 20_000


@dataclass(frozen=True)
class KMeansWorkload:
    n_rows: int
    n_features: int
    n_clusters: int
    n_iter: int = 10
    tolerance = 1e-2

    def __str__(self):
        return f"{self.n_rows:,} x {self.n_features} float32, {self.n_clusters:,} clusters, {self.n_iter} iterations"

    def resized(self, n_rows):
        return replace(self, n_rows=n_rows or self.n_rows)

    def difference(self, answer, ours):
        """In the inertia of some rows: one near-tie can send the centres elsewhere, but not make them worse."""
        rows = ours["rows"][-_JUDGED_ROWS:].astype(np.float64)
        theirs, own = (
            np.square(pairwise_distances_argmin_min(rows, one["centres"])[1]).sum() for one in (answer, ours)
        )
        return abs(theirs / own - 1)

    def contenders(self, device, originals):
        X = overlapping_blobs(self.n_rows, self.n_features, "float32")
        start = X[: self.n_clusters].copy()

        def fit_of(kind, rows=X):
            def fit(n_iter):
                model = kind(self.n_clusters, init=start, max_iter=n_iter, tol=0).fit(rows)
                assert model.n_iter_ == n_iter, "it converged early, so its iterations cannot be timed"
                return {"centres": model.cluster_centers_, "rows": X}

            return fit

        if device.kind != "gpu":
            yield Contender("clcluster", fit_of(clcluster.KMeans), last_peak_bytes)
            yield Contender("scikit-learn", fit_of(sklearn.cluster.KMeans))
            if installed("faiss"):
                yield _faiss(X, start)
            return
        # On a GPU, the rows are there beforehand, as FlashLib needs them.
        rows = cl_array.to_device(cl.CommandQueue(cl.Context([targets(None)[0].handle])), X)
        yield Contender("clcluster", fit_of(clcluster.KMeans, rows))
        if installed("flashlib"):
            yield from (_flashlib(X, start, dtype) for dtype in ("float32", "float16"))


def _faiss(X, start):
    import faiss

    def fit(n_iter):
        model = faiss.Kmeans(X.shape[1], len(start), niter=n_iter, max_points_per_centroid=len(X))  # no sampling
        model.train(X, init_centroids=start)
        return {"centres": model.centroids, "labels": model.assign(X)[1]}

    return Contender("faiss", fit)


def _flashlib(X, start, dtype):
    import flashlib
    import torch

    rows, centres = (torch.from_numpy(array).cuda().to(getattr(torch, dtype)) for array in (X, start))

    def fit(n_iter):
        found = flashlib.flash_kmeans(rows, len(start), max_iters=n_iter, tol=0.0, init_centroids=centres.clone()[None])
        return {"centres": found[1].reshape(start.shape).float().cpu().numpy()}

    return Contender(f"FlashLib {dtype}", fit)


WORKLOADS = {
    "kmeans": KMeansWorkload(1 << 22, 32, 1024),
    "kmeans-100": KMeansWorkload(4_000_000, 36, 100),
    "kmeans-128": KMeansWorkload(1_000_000, 128, 1024),
    "kmeans-768": KMeansWorkload(1_000_000, 768, 1024),
    "kmeans-10000": KMeansWorkload(1_000_000, 32, 10_000),
    "kmeans-cpu": KMeansWorkload(500_000, 36, 100),
    "kmeans-cpu-768": KMeansWorkload(20_000, 768, 256, 5),
}
