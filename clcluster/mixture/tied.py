"""A tied covariance as a difference: that of all rows, which never changes, less that of the means.

A pass then needs no products of features. The difference loses digits, so it is used only while they can be spared.
"""

from dataclasses import dataclass

import numpy as np

from clcluster.mixture import engine
from clcluster.mixture.e_step import InitialAssignment
from clcluster.mixture.m_step import MStep
from clcluster.mixture.model import FORMS, Floats, Model, diagonals
from clcluster.shards import Shard

MOST_SPREAD = {4: 8, 8: 256}
"""By the bytes of a real: how many times its tied variance a column's own may be."""
_MARGIN = 1.25  # so that a fit which has passed a limit does not try again and again
_LEAST_SHARE_OF_A_LAUNCH = 1 / 64  # less work does not repay another pass and its builds
_LEAST_COMPONENTS, _LEAST_FEATURES = 4, 8


@dataclass(frozen=True)
class TotalCovariance:
    """The mean of (x - origin)(x - origin)' over all rows."""

    origin: Floats
    spread: Floats

    @classmethod
    def of(cls, shard: Shard, mean: Floats) -> "TotalCovariance":
        centres = mean[None].astype(shard.dtype)
        sums = engine.accumulate(
            shard, InitialAssignment(mean[None], seed=0), centres, full=True
        )  # one takes every row whole
        return cls(centres[0].astype(np.float64), sums.scatters[0] / sums.counts[0])


def least_eigenvalue(m_step: MStep, itemsize: int) -> float:
    """The floor of the correlations' eigenvalues, raised as much as the noise in a difference may be."""
    return m_step.floor.eigenvalue * MOST_SPREAD[itemsize]


def difference_suits(shard: Shard, m_step: MStep, model: Model, variances: Floats) -> bool:
    """Whether it saves time, and `model` is well within the limits. The kernels hold each step to them."""
    (n_components, n), size = model.means.shape, shard.dtype.itemsize
    if m_step.form is not FORMS["tied"] or n_components < _LEAST_COMPONENTS or n < _LEAST_FEATURES:
        return False
    if shard.n_rows * n_components * n * n < _LEAST_SHARE_OF_A_LAUNCH * shard.session.profile.work_per_launch:
        return False
    tied = diagonals(model.covariances)[0]
    trace = np.square(model.factors[0]).sum(axis=1) @ tied  # of the inverse correlation matrix
    near = _MARGIN * variances <= MOST_SPREAD[size] * np.maximum(tied - m_step.reg_covar, 0)
    return bool(near.all() and _MARGIN * trace * least_eigenvalue(m_step, size) < 1)
