"""SOM workloads. Every contender runs the same number of epochs from the same rows, with the same radii."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import pairwise_distances_argmin, pairwise_distances_argmin_min

import clcluster
from benchmarks import som_peers
from benchmarks.harness import Contender, installed, label_difference
from clcluster.runtime import force_profile
from clcluster.runtime.session import last_peak_bytes

_JUDGED_ROWS = 5000


def overlapping_blobs(n_rows, n_features, dtype):
    """Unit Gaussians about 40 standard normal centres."""
    rng = np.random.default_rng(0)
    centres = rng.standard_normal((40, n_features), dtype)
    return centres[rng.integers(40, size=n_rows)] + rng.standard_normal((n_rows, n_features), dtype)


@dataclass(frozen=True)
class SOMWorkload:
    n_rows: int
    n_features: int
    side: int
    n_iter: int
    n_maps: int = 1
    dtype: str = "float32"
    tolerance = 1e-2

    def __str__(self):
        maps = f"{self.n_maps} maps" if self.n_maps > 1 else "a map"
        size = f"{self.n_rows:,} x {self.n_features} {self.dtype}"
        return f"{size}, {maps} of {self.side} x {self.side}, {self.n_iter} epochs from rows"

    def resized(self, n_rows):
        return replace(self, n_rows=n_rows or self.n_rows)

    @property
    def radius(self):
        return self.side / 2, 0.5

    def difference(self, answer, ours):
        """In the maps' mean quantisation error: one near-tie can send a map elsewhere, but not make it worse."""
        if "codebooks" not in answer:
            return None
        rows = ours["rows"][:_JUDGED_ROWS].astype(np.float64)
        theirs, own = (
            np.mean([pairwise_distances_argmin_min(rows, codebook)[1] for codebook in result["codebooks"]])
            for result in (answer, ours)
        )
        return abs(theirs / own - 1)

    def rows(self):
        return overlapping_blobs(self.n_rows, self.n_features, self.dtype)

    def contenders(self, device, originals):
        """Ours first. On a CPU, each peer that is installed."""
        X = self.rows()
        start = X[: self.n_maps * self.side**2].reshape(self.n_maps, -1, self.n_features)

        def fit(n_iter):
            model = clcluster.SOM((self.side,) * 2, radius=self.radius, n_epochs=n_iter, init=start, n_maps=self.n_maps)
            return {"codebooks": model.fit(X).codebooks_, "rows": X}

        yield Contender("clcluster", fit, last_peak_bytes)
        if device.kind != "gpu":
            peers = (peer for package, peer in som_peers.PEERS.items() if installed(package))
            yield from (peer(X, start, self.side, self.radius) for peer in peers)
            return
        yield Contender("portable", force_profile(tensor_cores="", ptx=False)(fit), last_peak_bytes, variant=True)
        if installed("torch"):
            from benchmarks.torch_som import torch_contender

            yield torch_contender(X, start, self.side, self.radius)


class NearestCentres(SOMWorkload):
    """With no neighbourhood, an epoch is an iteration of k-means: a search, and the sums of each centre's rows."""

    radius = (0, 0)


class SOMPrediction(SOMWorkload):
    tolerance = 1e-3

    def __str__(self):
        return f"{self.n_rows:,} x {self.n_features} {self.dtype}, a map of {self.side} x {self.side}, predict"

    difference = staticmethod(label_difference)

    def contenders(self, device, originals):
        """The units are rows drawn towards the middle."""
        X = self.rows()
        codebook = X[: self.side**2] / 2
        model = clcluster.SOM((self.side,) * 2, n_epochs=0, init=codebook).fit(codebook)
        yield Contender("clcluster", lambda _: {"labels": model.predict(X)}, last_peak_bytes)
        if device.kind != "gpu":
            yield Contender("sklearn's argmin", lambda _: {"labels": pairwise_distances_argmin(X, codebook)})
        elif installed("torch"):
            from benchmarks.torch_som import torch_predictor

            yield torch_predictor(X, codebook[None])


WORKLOADS = {
    "som": SOMWorkload(1 << 22, 32, 32, 20),
    "som-double": SOMWorkload(1 << 22, 32, 32, 10, dtype="float64"),
    "som-maps": SOMWorkload(100_000, 16, 10, 20, n_maps=64),
    "som-wide": SOMWorkload(1_000_000, 768, 32, 10),
    "nearest": NearestCentres(1_000_000, 768, 32, 10),
    "som-cpu": SOMWorkload(200_000, 32, 20, 10),
}
