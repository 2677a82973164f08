"""SSSim as a parallel numba loop over all pairs."""

import numba
import numpy as np

from benchmarks.harness import Contender, typical_seconds
from benchmarks.similarity import terms


@numba.njit(parallel=True, fastmath=True, error_model="numpy")
def score(slopes, bends, top):
    n_genes, n_steps = slopes.shape
    real = slopes.dtype.type
    out = np.empty((n_genes, top or n_genes), slopes.dtype)
    for a in numba.prange(n_genes):
        line = np.empty(n_genes, slopes.dtype) if top else out[a]
        for b in range(n_genes):
            total = count = real(0)
            for i in range(n_steps):
                gap = abs(slopes[a, i] - slopes[b, i])
                span = abs(bends[a, i] + bends[b, i]) + gap
                if span >= real(1e-5):
                    total += gap / span
                    count += real(1)
            line[b] = real(1) - total / max(count, real(1))
        if top:
            line[a] = -1
            out[a] = np.sort(np.partition(line, n_genes - top)[n_genes - top :])[::-1]
    return out


def contender(X, top):
    def fit(_):
        return {"scores": score(*terms(X), top or 0)}

    return Contender("numba", fit, iteration_seconds=lambda: typical_seconds(score, *terms(X), top or 0))
