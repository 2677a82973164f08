"""bandwidth="auto": cluster a sample at many bandwidths, and keep the one whose clusters have the best ICL."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from clcluster.core.progress import Report
from clcluster.meanshift.density import Density
from clcluster.meanshift.icl import ICLScorer
from clcluster.meanshift.index import RangeQuery, StopRule
from clcluster.shards import CheckedTable
from clcluster.shards.blocks import take_rows
from clcluster.shards.magnitudes import LARGEST_VALUE

# A trial takes time in proportion to rows^2 x features, so a table of over 16 features gives a smaller sample.
_MAX_ROWS, _MIN_ROWS, _MAX_WORK = 4096, 512, 4096**2 * 16
_PROBES = 256  # rows whose distances to all others set the range of the search
_EXTENT_QUANTILE = 0.95  # of those distances is the sample's extent, so that a few outliers do not stretch it
_TRIALS_PER_OCTAVE, _MIN_TRIALS, _MAX_TRIALS = 4, 16, 64
_FINE_STEPS = np.array([-2, -1, 1, 2]) / 3  # between the best trial and its neighbours
_FEW_POINTS = 8  # so few distinct rows, each of them repeated, show no shape: each is a cluster


def choose_bandwidth(density: Density, rules: Callable[[float], tuple[RangeQuery, StopRule]], report: Report) -> float:
    """`rules` says how seeds climb at a bandwidth. The result is positive, and is not random."""
    rows, weights = _distinct_sample(density)
    if len(rows) == 1:
        return 1.0  # any would do
    distances = cdist(rows[:: math.ceil(len(rows) / _PROBES)], rows)
    nearest = distances.min(axis=1, where=distances > 0, initial=np.inf)
    least = 1 / LARGEST_VALUE[density.work.dtype.itemsize]  # that can be squared
    if not least <= distances.max():
        return float(np.ptp(rows, axis=0).max())  # the fit refuses it, and says why
    if len(rows) <= _FEW_POINTS and weights.min() * density.table.mean_weight >= 2:
        return max(float(nearest.min()) / 4, least)  # so they lie beyond a Gaussian's cutoff too

    spacing = max(float(np.median(nearest[np.isfinite(nearest)])), least)
    extent = max(1.01 * float(np.quantile(distances[distances > 0], _EXTENT_QUANTILE)), 1.01 * spacing)
    sample = Density([density.work.session], CheckedTable(rows, weights), density.work.dtype, "sample")
    icl = ICLScorer(rows, weights, spacing, extent)

    def score(bandwidth: float) -> float:
        return icl.score(sample.cluster(*rules(bandwidth)))

    # Where the cutoff is under the spacing, most rows are alone.
    narrowest = max(spacing / 3 if rules(extent)[0].kind == "gaussian" else spacing, least)
    return _search(score, narrowest, extent, report)


def _search(score: Callable[[float], float], narrowest: float, widest: float, report: Report) -> float:
    """A geometric grid, and then a finer one about its best."""
    n_trials = int(np.clip(_TRIALS_PER_OCTAVE * math.log2(widest / narrowest), _MIN_TRIALS, _MAX_TRIALS))
    scores: dict[float, float] = {}

    def best_with(bandwidths: NDArray[np.float64]) -> float:
        for bandwidth in bandwidths.tolist():
            report("Choosing a bandwidth", len(scores), n_trials + len(_FINE_STEPS))
            scores[bandwidth] = score(bandwidth)
        # Many bandwidths may give the best clusters. Their middle is the likeliest to suit the rows outside the sample.
        tied = sorted(bandwidth for bandwidth, found in scores.items() if found == max(scores.values()))
        return tied[len(tied) // 2]

    coarse, step = best_with(np.geomspace(widest, narrowest, n_trials)), (widest / narrowest) ** (1 / (n_trials - 1))
    return best_with(np.clip(coarse * step**_FINE_STEPS, narrowest, widest))


def _distinct_sample(density: Density) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Rows as the kernels see them, sorted and each once, with their total weights."""
    table, work = density.table, density.work
    chosen = table.scattered_rows(min(max(math.isqrt(_MAX_WORK // table.n_features), _MIN_ROWS), _MAX_ROWS))
    seen = table.shift(take_rows(work.session, table, chosen)).astype(work.dtype).astype(np.float64)
    rows, inverse = np.unique(seen, axis=0, return_inverse=True)
    weights = np.ones(len(chosen)) if table.weights is None else table.weights[chosen]
    return rows, np.bincount(inverse.ravel(), weights).astype(np.float64)
