"""Workloads of the neighbour graph and of UMAP. Neither has iterations, so only whole calls are compared."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import sklearn.neighbors
from sklearn.manifold import trustworthiness

import clcluster
from benchmarks.harness import Contender, installed
from clcluster.runtime import force_profile
from clcluster.runtime.session import last_peak_bytes

_K, _JUDGED_ROWS = 15, 4000


@dataclass(frozen=True)
class NeighborsWorkload:
    n_rows: int
    n_features: int
    clustered: bool = True
    table: Path | None = None
    n_iter, tolerance, what = 0, 1e-3, f"the {_K} nearest of each row"

    def __str__(self):
        made = f"{self.n_rows:,} x {self.n_features} float32, {'in clusters' if self.clustered else 'one Gaussian'}"
        return f"{self.table.name if self.table else made}, {self.what}"

    def resized(self, n_rows):
        return replace(self, n_rows=n_rows or self.n_rows)

    def rows(self):
        """Like cells: 2,000 kinds in 24 populations, each drawn many times with noise."""
        if self.table:
            return np.array(clcluster.workflow.read_study(self.table).values, np.float32, order="C")
        rng, n = np.random.default_rng(0), self.n_features
        noise = rng.standard_normal((self.n_rows, n), np.float32)
        kinds = (rng.normal(0, 1, (24, n))[rng.integers(24, size=2000)] + rng.normal(0, 0.5, (2000, n))).astype("f4")
        return kinds[rng.integers(2000, size=self.n_rows)] + noise / 4 if self.clustered else noise

    def difference(self, answer, ours):
        """In the mean distance to the neighbours that were found for some rows."""
        X = ours["rows"]
        own, theirs = (
            np.linalg.norm(X[one["indices"][:_JUDGED_ROWS]] - X[:_JUDGED_ROWS, None].astype(np.float64), axis=2).mean()
            for one in (ours, answer)
        )
        return abs(theirs / own - 1)

    def contenders(self, device, originals):
        """Each row counts among its own neighbours, as it does for FlashLib."""
        X = self.rows()

        def search_by(kind):
            return lambda _: {"indices": kind(n_neighbors=_K).fit(X).kneighbors(X)[1], "rows": X}

        yield Contender("clcluster", ours := search_by(clcluster.NearestNeighbors), last_peak_bytes)
        if device.kind != "gpu":
            yield Contender("scikit-learn", search_by(sklearn.neighbors.NearestNeighbors), max_repeats=1)
            return
        portable = force_profile(tensor_cores="", ptx=False)(ours)
        yield Contender("portable", portable, last_peak_bytes, max_repeats=1, variant=True)
        if installed("flashlib"):
            yield _flash_knn(X)


def _flash_knn(X):
    import flashlib
    import torch

    def search(_):
        rows = torch.from_numpy(X).cuda()
        distances, indices = flashlib.flash_knn(rows, rows, _K)
        return {"distances": distances.cpu().numpy(), "indices": indices.reshape(-1, _K).cpu().numpy()}

    return Contender("flash_knn", search, max_repeats=1)


class UMAPWorkload(NeighborsWorkload):
    tolerance, what = 5e-3, "UMAP with its defaults"

    def difference(self, answer, ours):
        """In the trustworthiness of some rows."""
        judged = np.random.default_rng(0).permutation(len(ours["rows"]))[:_JUDGED_ROWS]
        own, theirs = (
            trustworthiness(ours["rows"][judged], one["places"][judged], n_neighbors=_K) for one in (ours, answer)
        )
        return abs(theirs - own)

    def contenders(self, device, originals):
        """umap-learn gets no seed, which would keep it to one core."""
        X = self.rows()
        yield Contender(
            "clcluster", lambda _: {"places": clcluster.UMAP().fit_transform(X), "rows": X}, last_peak_bytes
        )
        if device.kind != "gpu" and installed("umap"):
            import umap

            def fit(_):
                with warnings.catch_warnings(action="ignore"):
                    return {"places": umap.UMAP().fit_transform(X)}

            yield Contender("umap-learn", fit, max_repeats=3)


WORKLOADS = {
    "neighbors": NeighborsWorkload(1_000_000, 36),
    "neighbors-flat": NeighborsWorkload(1_000_000, 36, clustered=False),
    "neighbors-cpu": NeighborsWorkload(100_000, 36),
    "umap": UMAPWorkload(1_000_000, 36),
    "umap-cpu": UMAPWorkload(30_000, 7),
}
