"""Where clusters lie and how far they spread, and which two features part them best."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from clcluster.core.types import Floats, Integers
from clcluster.io.table import sampled_rows
from clcluster.plot.inputs import Clusters, fitted

_MOST_COMPARED = 50
_MOST_CANDIDATES = 200
_MOST_VOTES = 200_000  # rows x components


class ModelCentres(NamedTuple):
    means: Floats
    weights: Floats | None = None
    """A mixture's."""
    covariances: Floats | None = None
    """A mixture's: a matrix or a diagonal for each component."""

    @classmethod
    def of(cls, model: Any, n_features: int) -> Self:
        means = np.asarray(fitted(model, "means_", "cluster_centers_", "codebook_"), np.float64)
        if means.shape[1] != n_features:
            raise ValueError(f"The model has {means.shape[1]:,} features, and X has {n_features:,} numeric columns.")
        if not hasattr(model, "covariances_"):
            return cls(means)
        covariances = np.asarray(model.covariances_, np.float64)
        if model.covariance_type == "tied":
            covariances = np.broadcast_to(covariances, (len(means), *covariances.shape))
        elif model.covariance_type == "spherical":
            covariances = np.broadcast_to(covariances[:, None], means.shape)
        return cls(means, np.asarray(model.weights_, np.float64), covariances)

    def along(self, positions: list[int]) -> "ModelCentres":
        """The marginals of these features, whose covariances are matrices."""
        covariances = self.covariances
        if covariances is not None and covariances.ndim == 3:
            covariances = covariances[:, positions][:, :, positions]
        elif covariances is not None:
            covariances = covariances[:, positions, None] * np.equal.outer(positions, positions)
        return ModelCentres(self.means[:, positions], self.weights, covariances)

    def clusters_of_components(self, values: Floats, clusters: Clusters) -> Integers:
        """The cluster of most of the sampled rows for which each component is the likeliest; -1 if there is none.

        The labels may be the components themselves, groups of them, or something else again.
        """
        assert self.weights is not None
        assert self.covariances is not None
        rows = sampled_rows(values)
        rows = rows[:: max(1, len(rows) * len(self.means) // _MOST_VOTES)]
        rare = np.bincount(clusters.codes[rows], minlength=len(clusters.sizes)) == 0
        if rare.any():
            rows = np.append(rows, np.flatnonzero(rare[clusters.codes])[: len(rows)])
        is_whole = np.isfinite(sample := values[rows].astype(np.float64)).all(axis=1)
        rows, sample, fits = rows[is_whole], sample[is_whole], []
        for mean, weight, covariance in zip(self.means, self.weights, self.covariances, strict=True):
            variances, axes = np.linalg.eigh(covariance) if covariance.ndim == 2 else (covariance, None)
            variances = np.maximum(variances, 1e-15 * variances.max())
            steps = sample - mean if axes is None else (sample - mean) @ axes
            with np.errstate(divide="ignore", over="ignore"):
                fits.append(2 * np.log(weight) - np.log(variances).sum() - np.square(steps) @ (1 / variances))
        votes = np.zeros((len(self.means), len(clusters.sizes)), int)
        np.add.at(votes, (np.argmax(fits, axis=0), clusters.codes[rows]), 1)
        return np.where(votes.any(axis=1), votes.argmax(axis=1), -1)


def default_features(values: Floats, centres: ModelCentres | None, clusters: Clusters | None) -> list[int]:
    """The pair in which the clusters overlap least. With fewer than two clusters, the first two."""
    first = list(range(min(2, values.shape[1])))
    if values.shape[1] <= 2:
        return first
    rows = sampled_rows(values)
    sample = values[rows].astype(np.float64)
    if clusters:
        means, variances, sizes = _moments(sample, clusters.codes[rows], clusters)
    elif centres and centres.covariances is not None and centres.weights is not None:
        means, variances, sizes = centres.means, centres.covariances, centres.weights
        variances = np.diagonal(variances, axis1=1, axis2=2) if variances.ndim == 3 else variances
    elif centres:
        means, sizes = centres.means, np.ones(len(centres.means))
        variances = np.broadcast_to(means.var(axis=0).mean() / 10, means.shape)
    else:
        return first
    largest = np.argsort(-sizes, kind="stable")[: min(_MOST_COMPARED, np.count_nonzero(sizes))]
    return _least_overlap(means[largest], variances[largest], sizes[largest]) if len(largest) > 1 else first


def _moments(sample: Floats, codes: Integers, clusters: Clusters) -> tuple[Floats, Floats, Floats]:
    members = csr_array((codes != clusters.unassigned, (codes, np.arange(len(codes)))), dtype=np.float64)
    finite = np.isfinite(sample)
    counts = np.maximum(members @ finite, 1)
    means = members @ np.where(finite, sample, 0) / counts
    return means, members @ np.square(np.where(finite, sample - means[codes], 0)) / counts, members.sum(axis=1)


def _least_overlap(means: Floats, variances: Floats, sizes: Floats) -> list[int]:
    """Two clusters overlap in a pair of features by the product of their overlaps in each."""
    one, other = np.triu_indices(len(means), 1)
    # Without a floor, a column that is mostly one value would seem to part clusters perfectly.
    spreads = variances[one] + variances[other] + 0.1 * variances.mean(axis=0) + np.finfo(np.float64).tiny
    with np.errstate(over="ignore"):
        overlaps = np.exp(-np.square(means[one] - means[other]) / (4 * spreads))
    weights = np.sqrt(sizes[one] * sizes[other])  # so that small clusters count too
    best = np.argsort(weights @ overlaps, kind="stable")[:_MOST_CANDIDATES]
    together = (overlaps[:, best].T * weights) @ overlaps[:, best]
    np.fill_diagonal(together, np.inf)
    return sorted(best[list(divmod(together.argmin(), len(best)))].tolist())
