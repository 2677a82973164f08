"""The integrated classification likelihood (ICL) of a clustering, with a Gaussian for each cluster.

Cutting a cluster in two makes its parts narrower, but each row must then say which part it is in. That breaks even on
uniform rows, and gains only across a valley. Unlike a silhouette, this can judge a single cluster, and is not won by
setting an outlier or a distant group apart from all the rest.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

_MAX_AXES = 16  # a sample cannot fill the covariance matrices of more
_ENTROPY_PENALTY = 0.05  # of the labels' entropy, so that uniform or skewed rows are not cut for a chance gain
_MIN_LEVELS = 5  # a column with fewer distinct values is not a rounded measurement
_CLIP_QUANTILE = 0.95  # rows' weights, and their lengths for the principal axes, are clipped here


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
