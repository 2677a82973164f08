"""A tied covariance as a difference: the total covariance, which never changes, less that of the means.

A pass then needs no products of features. The difference loses digits, so it is used only while they can be spared.
"""

from dataclasses import dataclass

import numpy as np

from clcluster.mixture import engine
from clcluster.mixture.e_step import InitialAssignment
from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.mixture.m_step import MStep
from clcluster.mixture.model import FORMS, Floats, Model, diagonals
from clcluster.shards import Shard

_HYSTERESIS = 1.25  # so that a fit which has passed a limit does not try again and again


@dataclass(frozen=True)
class TotalCovariance:
    """The mean of (x - origin)(x - origin)' over all rows."""

    origin: Floats
    covariance: Floats

    @classmethod
    def of(cls, shard: Shard, mean: Floats) -> "TotalCovariance":
        centres, one_component = mean[None].astype(shard.dtype), InitialAssignment(mean[None], seed=0)
        sums = engine.accumulate(shard, one_component, centres, full=True)
        return cls(centres[0].astype(np.float64), sums.scatters[0] / sums.counts[0])


def max_variance_ratio(dtype: np.dtype[np.floating]) -> int:
    """How much a difference may magnify rounding noise. The floor of the eigenvalues is raised as much."""
    return MixtureHeuristics.current().difference_max_ratio[dtype.itemsize == 8]


def difference_suits(shard: Shard, m_step: MStep, model: Model, variances: Floats) -> bool:
    """Whether it saves time, and `model` is well within the limits. The kernels check them in each iteration."""
    (k, n), heuristics, ratio = model.means.shape, MixtureHeuristics.current(), max_variance_ratio(shard.dtype)
    wide = k >= heuristics.difference_min_components and n >= heuristics.difference_min_features
    if m_step.form is not FORMS["tied"] or not wide:
        return False
    if shard.n_rows * k * n * n < heuristics.difference_min_launches * shard.session.profile.work_per_launch:
        return False
    tied = diagonals(model.covariances)[0]
    trace = np.square(model.factors[0]).sum(axis=1) @ tied  # of the inverse correlation matrix
    near = _HYSTERESIS * variances <= ratio * np.maximum(tied - m_step.reg_covar, 0)
    return bool(near.all() and _HYSTERESIS * trace * (m_step.floor.eigenvalue * ratio) < 1)
