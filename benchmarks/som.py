"""SOM workloads. Every contender runs the same number of epochs from the same rows, with the same radii."""

from dataclasses import dataclass, replace
from importlib.util import find_spec

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min

import clcluster
from benchmarks import som_peers
from benchmarks.harness import Contender
from clcluster.runtime import force_profile
from clcluster.runtime.session import last_peak_bytes

_JUDGED_ROWS = 5000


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
        """Unit Gaussians about 40 standard normal centres."""
        rng = np.random.default_rng(0)
        centres = rng.standard_normal((40, self.n_features), self.dtype)
        return centres[rng.integers(40, size=self.n_rows)] + rng.standard_normal(
            (self.n_rows, self.n_features), self.dtype
        )

    def contenders(self, device, originals):
        """Ours first. On a CPU, each peer that is installed."""
        X = self.rows()
        start = X[: self.n_maps * self.side**2].reshape(self.n_maps, -1, self.n_features)

        def fit(n_iter):
            model = clcluster.SOM((self.side,) * 2, radius=self.radius, n_epochs=n_iter, init=start, n_maps=self.n_maps)
            return {"codebooks": model.fit(X).codebooks_, "rows": X}

        yield Contender("clcluster", fit, last_peak_bytes)
        if device.kind == "gpu":
            yield Contender("no tensor cores", force_profile(tensor_cores="")(fit), last_peak_bytes)
        for package, peer in (som_peers.GPU if device.kind == "gpu" else som_peers.CPU).items():
            if find_spec(package):
                yield peer(X, start, self.side, self.radius)
            else:
                print(f"{package} is not installed, so it is left out.")


WORKLOADS = {
    "som": SOMWorkload(1 << 22, 32, 32, 20),
    "som-double": SOMWorkload(1 << 22, 32, 32, 10, dtype="float64"),
    "som-maps": SOMWorkload(100_000, 16, 10, 20, n_maps=64),
    "som-cpu": SOMWorkload(200_000, 32, 20, 10),
}
