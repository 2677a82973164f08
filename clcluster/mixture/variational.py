"""Variational inference for a Bayesian mixture: the EM loop, with a prior in its M-step and another lower bound."""

from collections.abc import Callable, Iterator
from typing import cast

import numpy as np

from clcluster.core.progress import Report
from clcluster.mixture import engine
from clcluster.mixture.e_step import InitialAssignment
from clcluster.mixture.em import EM, EMResult
from clcluster.mixture.m_step import HostIteration
from clcluster.mixture.model import CovarianceForm, Floats, Model, outer
from clcluster.mixture.prior import Posterior, Prior, VariationalMStep
from clcluster.shards import Shard, Shards

_AVERAGING = 16  # the rows' rounding errors partly cancel: the bound's noise is about this much less than their sum


class VariationalEM(EM):
    objective = "lower bound"
    m_step: VariationalMStep

    def __init__(self, shards: Shards, form: CovarianceForm, reg_covar: float, prior_of: Callable[[EM], Prior]) -> None:
        """The prior may depend on the rows, so `prior_of` gets this object once it knows their moments."""
        super().__init__(shards, form, 0.0, None)
        table = shards.table
        settings = prior_of(self), reg_covar, table.mean_weight
        self.m_step = VariationalMStep(form, self.floor, 0.0, 0.0, table.n_rows, *settings)

    def run(self, model: Model, max_iter: int, tol: float, report: Report, previous: float = -np.inf) -> EMResult:
        """The bound is a sum over the rows, whose rounding may exceed `tol`. A change within that is none."""
        per_row = self.shards.table.n_features + abs(np.log(self.floor.scales).sum()) / 2
        rounding = self.floor.epsilon * self.shards.table.total_weight * per_row / _AVERAGING
        return super().run(model, max_iter, tol and max(tol, rounding), report, previous)

    def model_at(self, means: Floats, variance: float) -> Model:
        """The posterior of components that have each seen one row, at `means`. The prior gives their width."""
        counts, nothing = np.full(len(means), 1 / self.m_step.row_weight), np.zeros_like(means)
        sums = engine.SufficientStatistics(counts, nothing, outer(nothing, self.form.full), 0.0)
        sums = self.m_step.complete(sums, means)
        return self.m_step.regularise(sums, *self.m_step.moments(sums, means)[:2]).model

    def _iterations(self, model: Model, iterations_left: Callable[[], int]) -> Iterator[HostIteration]:
        for done in super()._iterations(model, iterations_left):
            bound = self.m_step.lower_bound(model, cast(Posterior, done.model), done.raw_covariances, done.lower_bound)
            yield HostIteration(bound, model := done.model, done.raw_covariances, done.regular)

    def _total_covariance(self, shard: Shard, model: Model) -> None:
        """The prior is added to each component's own scatter, so a tied one is never found as a difference."""


def data_covariance(em: EM) -> Floats:
    """The unbiased covariance of all rows, in the shape of one component's."""
    shards, covariances = em.shards, em.variances[None]
    if em.form.full:
        centres = em.mean[None].astype(shards.dtype)
        sums = shards.sum(engine.accumulate, InitialAssignment(em.mean[None], seed=0), centres, True)
        covariances = em.m_step.moments(sums, centres)[1]
    n_rows = shards.table.total_weight
    return em.form.pool(covariances, np.ones(1)) * (n_rows / (n_rows - 1) if n_rows > 1 else 1)
