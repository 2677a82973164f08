"""Stepwise EM (Cappé and Moulines 2009): the statistics of each new piece are blended into those of the rows so far.

A model holds the statistics that it was made of, so nothing else is kept between pieces.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from clcluster.mixture.em import EM, EMResult
from clcluster.mixture.engine import SufficientStatistics
from clcluster.mixture.m_step import MStep
from clcluster.mixture.model import Model, diagonals, outer, per_component

# The first n of N rows keep the share (n / N) ** _FORGETTING, however the rows are cut into pieces. With 1 all would
# count alike, but early rows were shared out by a poorer model.
_FORGETTING = 3


@dataclass(frozen=True)
class StepwiseMStep(MStep):
    earlier: Model
    kept: float
    """The share of the earlier statistics."""

    def complete(self, sums: SufficientStatistics, centres: NDArray[np.floating]) -> SufficientStatistics:
        counts, gaps = self.kept * self.n_rows * self.earlier.weights, self.earlier.means - centres
        products = self.earlier.covariances + outer(gaps, self.form.full)
        diagonals(products)[:] = np.maximum(diagonals(products) - self.reg_covar, 0)
        return SufficientStatistics(
            counts + (1 - self.kept) * sums.counts,
            counts[:, None] * gaps + (1 - self.kept) * sums.offsets,
            per_component(counts, products) * products + (1 - self.kept) * sums.scatters,
            sums.log_likelihood,
        )


def take_step(em: EM, model: Model, n_seen: float) -> EMResult:
    """One step on the rows of `em`, from a model that has learnt from `n_seen` others."""
    n_new = em.shards.table.total_weight
    old_share = n_seen / (n_seen + n_new)
    kept = old_share**_FORGETTING
    # The earlier covariances have their ridge. This tops it up to that of one fit to all the rows.
    ridge = em.m_step.ridge * (1 - old_share) * (1 - old_share ** (_FORGETTING - 1))
    em.m_step = StepwiseMStep(**vars(replace(em.m_step, ridge=ridge)), earlier=model, kept=kept)
    done = em.host_iteration(model, model.means)
    added = em.m_step.reg_covar if done.regular else None
    return EMResult(done.model, [done.lower_bound], False, done.raw_covariances, added)
