"""The prior and the posterior of a Bayesian mixture (Bishop 2006, section 10.2; Blei and Jordan 2006).

The weights have a Dirichlet or a stick-breaking prior, and each component a normal-Wishart one. That acts as extra
rows would, so the plain M-step gives the posterior once the prior is added to the statistics.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, digamma, gammaln

from clcluster.mixture.engine import SufficientStatistics
from clcluster.mixture.m_step import MStep
from clcluster.mixture.model import Floats, Model, diagonals, outer, per_component

WeightPrior = Literal["dirichlet_process", "dirichlet_distribution"]


@dataclass(frozen=True)
class Prior:
    kind: WeightPrior
    concentration: float
    mean_precision: float
    mean: Floats
    degrees: float
    scatter: Floats
    """The inverse of the Wishart's scale, in the shape of one component's covariances."""


@dataclass(frozen=True)
class Posterior(Model):
    """The weights, means and precisions are expected values."""

    concentrations: Floats
    """A Dirichlet's, one for each component; or two rows of them, for the Beta distribution of each stick."""
    mean_precisions: Floats
    degrees: Floats

    @cached_property
    def log_weights(self) -> Floats:
        """The expected log of each weight, less what the uncertainty of its mean and precision costs a row."""
        if self.concentrations.ndim == 1:
            logs = digamma(self.concentrations) - digamma(self.concentrations.sum())
        else:
            broken_off, left = digamma(self.concentrations) - digamma(self.concentrations.sum(axis=0))
            logs = broken_off + np.r_[0, left[:-1].cumsum()]
        gaps = digamma(self._half_degrees) - np.log(self.degrees / 2)[:, None] - 1 / self.mean_precisions[:, None]
        return np.asarray(logs + gaps.sum(axis=1) / 2)

    @property
    def log_normaliser(self) -> float:
        """The log of what makes the posterior integrate to 1, without the terms that a fit cannot change."""
        n_features, concentrations = self.means.shape[1], self.concentrations
        if concentrations.ndim == 1:
            of_weights = gammaln(concentrations).sum() - gammaln(concentrations.sum())
        else:
            of_weights = betaln(*concentrations).sum()
        log_roots = np.log(diagonals(self.factors)).sum(axis=1) - n_features / 2 * np.log(self.degrees / 2)
        of_precisions = self.degrees @ log_roots + gammaln(self._half_degrees).sum()
        return float(of_weights + of_precisions - n_features / 2 * np.log(self.mean_precisions).sum())

    @property
    def _half_degrees(self) -> Floats:
        return (self.degrees[:, None] - np.arange(self.means.shape[1])) / 2


def expected_weights(concentrations: Floats) -> Floats:
    weights = concentrations
    if concentrations.ndim == 2:
        broken_off, left = concentrations / concentrations.sum(axis=0)
        with np.errstate(under="ignore"):
            weights = broken_off * np.r_[1, left[:-1].cumprod()]
    return np.asarray(weights / weights.sum())


@dataclass(frozen=True)
class VariationalMStep(MStep):
    """A component's count is its degrees of freedom here, and its covariance the inverse of its expected precision.

    kernels_cl/mixture/add_prior.cl is the device's twin of `complete`.
    """

    prior: Prior
    row_variance: float
    """What each row adds to the diagonal of its scatter. It takes the place of `reg_covar`, which is 0."""
    row_weight: float
    """The number of rows that a weight of 1 on a device stands for."""

    def complete(self, sums: SufficientStatistics, centres: NDArray[np.floating]) -> SufficientStatistics:
        prior, full, counts = self.prior, self.form.full, self.row_weight * sums.counts
        gaps, precisions, degrees = prior.mean - centres, prior.mean_precision + counts, prior.degrees + counts
        shifts = (self.row_weight * sums.offsets + prior.mean_precision * gaps) / precisions[:, None]
        scatters = prior.scatter + self.row_weight * sums.scatters + prior.mean_precision * outer(gaps, full)
        # About the new mean the scatter is less by precisions x shift^2, but the M-step takes off degrees x shift^2.
        scatters += (prior.degrees - prior.mean_precision) * outer(shifts, full)
        diagonals(scatters)[:] += self.row_variance * counts[:, None]
        return SufficientStatistics(degrees, degrees[:, None] * shifts, scatters, sums.log_likelihood)

    def model(self, counts: Floats, means: Floats, factors: Floats) -> Posterior:
        prior, sizes = self.prior, np.maximum(counts - self.prior.degrees, 0)
        concentrations = prior.concentration + sizes
        if prior.kind == "dirichlet_process":
            later = np.r_[sizes[:0:-1].cumsum()[::-1], 0]
            concentrations = np.array([1 + sizes, prior.concentration + later])
        degrees = counts if "k" in self.form.axes else np.full_like(counts, counts.mean())
        weights = expected_weights(concentrations)
        return Posterior(weights, means, factors, concentrations, prior.mean_precision + sizes, degrees)

    def lower_bound(self, old: Model, new: Posterior, covariances: Floats, mean_log_likelihood: float) -> float:
        """The evidence lower bound after an iteration from `old` to `new`, which has these raw `covariances`.

        It needs the entropy of the responsibilities. That is the log-likelihood less the responsibilities' sum of the
        scores, which are quadratic in the rows. So the statistics give it, and `complete` is undone to find them.
        """
        prior, full = self.prior, self.form.full
        sizes = new.mean_precisions - prior.mean_precision
        scatters = per_component(new.degrees, covariances) * covariances - prior.scatter
        scatters += per_component(new.mean_precisions, covariances) * outer(new.means - old.means, full)
        scatters -= prior.mean_precision * outer(prior.mean - old.means, full)
        diagonals(scatters)[:] -= self.row_variance * sizes[:, None]
        scores = sizes @ old.log_constants - (old.precisions * scatters).sum() / 2
        return float(self.row_weight * self.n_rows * mean_log_likelihood - scores + new.log_normaliser)
