"""bandwidth="auto": cluster a sample at many bandwidths, and keep the one whose clusters have the best ICL.

The integrated classification likelihood (ICL) fits a Gaussian to each cluster. Cutting a cluster in two makes its parts
narrower, but each row must then say which part it is in. That breaks even on uniform rows, and gains only across a
valley. Unlike a silhouette, it can judge a single cluster, and is not won by setting an outlier or a distant group
apart from all the rest.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import gammaln

from clcluster.core.progress import Report
from clcluster.meanshift.density import Density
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

_MAX_AXES = 16  # a sample cannot fill the covariance matrices of more
_ENTROPY_PENALTY = 0.05  # of the labels' entropy, so that uniform or skewed rows are not cut for a chance gain
_MIN_LEVELS = 5  # a column with fewer distinct values is not a rounded measurement
_CLIP_QUANTILE = 0.95  # rows' weights, and their lengths for the principal axes, are clipped here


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


class ICLScorer:
    """`rows` are distinct, about `spacing` from their nearest, and nearly all within `extent` of each other."""

    def __init__(self, rows: NDArray[np.float64], weights: NDArray[np.float64], spacing: float, extent: float) -> None:
        # Repeating a row adds no evidence, and a pile of equal rows must not decide for the rest.
        weights = np.minimum(weights, np.quantile(weights, _CLIP_QUANTILE, method="lower"))
        self._weights = np.maximum(weights / weights.mean(), np.finfo(np.float64).eps)
        centred = (rows - np.median(rows, axis=0)) / spacing
        axes = _principal_axes(centred)
        self._rows, self._n_axes = centred @ axes.T, len(axes)
        # A row stands for a cell as large as the spacing and the columns' rounding, so no cluster is infinitely thin.
        self._quantisation = ((axes * _rounding_steps(centred) ** 2) @ axes.T + np.eye(len(axes)) / rows.shape[1]) / 12
        self._least_variance = 1 / (12 * rows.shape[1])
        self._log_variance_of_means = 2 * np.log(extent / spacing) - np.log(4 * len(axes))

    def score(self, labels: NDArray[np.int64]) -> float:
        """In nats, up to a constant. The same partition gives the same bits, however its clusters are numbered."""
        sizes, scatters = self._moments(labels)
        # Each covariance has an inverse Wishart prior, worth d rows, about the clusters' pooled covariance.
        d, offsets = self._n_axes, np.arange(self._n_axes) / 2
        prior = d * scatters.sum(axis=0) / sizes.sum()
        log_prior, log_posteriors = self._log_determinants(prior), self._log_determinants(prior + scatters)
        shapes = (gammaln((d + sizes[:, None]) / 2 - offsets) - gammaln(d / 2 - offsets)).sum(axis=1)
        shapes += (d * log_prior - (d + sizes) * log_posteriors) / 2
        # Each mean could lie anywhere within the extent, and is known to its cluster's deviation over sqrt(size).
        narrowing = np.minimum(log_posteriors - d * np.log(d + sizes) - d * self._log_variance_of_means, 0)
        means = (narrowing - d * np.log(sizes) - d) / 2
        memberships = gammaln(np.maximum(sizes, 1)) + _ENTROPY_PENALTY * sizes * np.log(sizes / sizes.sum())
        return float((shapes + means + memberships).sum())

    def _moments(self, labels: NDArray[np.int64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Each cluster's weight and scatter matrix, in the order of their first rows."""
        _, firsts, inverse = np.unique(labels, return_index=True, return_inverse=True)
        labels, weights = firsts.argsort().argsort()[inverse], self._weights
        sizes = np.bincount(labels, weights).astype(np.float64)
        means = np.transpose([np.bincount(labels, weights * column) for column in self._rows.T]) / sizes[:, None]
        gaps = (self._rows - means[labels]).T
        scatters = np.array([[np.bincount(labels, weights * one * other) for one in gaps] for other in gaps]).T
        return sizes, scatters + sizes[:, None, None] * self._quantisation

    def _log_determinants(self, matrices: NDArray[np.float64]) -> NDArray[np.float64]:
        """A cluster that spans a vast gap loses its short axes to rounding, which must not count in its favour."""
        variances = np.linalg.eigvalsh(matrices)
        floor = np.maximum(np.finfo(np.float64).eps * variances[..., -1:], self._least_variance)
        return np.asarray(np.log(np.maximum(variances, floor)).sum(axis=-1))


def _principal_axes(centred: NDArray[np.float64]) -> NDArray[np.float64]:
    """The leading principal axes, as rows; or the identity, if there are few features."""
    if centred.shape[1] <= _MAX_AXES:
        return np.eye(centred.shape[1])
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    clipped = centred / np.maximum(lengths, np.quantile(lengths, _CLIP_QUANTILE))
    return np.asarray(np.linalg.svd(clipped - clipped.mean(axis=0), full_matrices=False).Vh[:_MAX_AXES])


def _rounding_steps(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each column's usual gap between distinct values. It is negligible unless the column was rounded."""
    levels = map(np.unique, rows.T)
    return np.array([np.median(np.diff(values)) if len(values) >= _MIN_LEVELS else 0.0 for values in levels])
