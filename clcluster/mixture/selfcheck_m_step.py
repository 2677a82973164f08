"""A device's M-step is checked against the host's before its first use. If it is wrong, the host's is used."""

from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from clcluster.core.choices import CovarianceType
from clcluster.mixture.device_m_step import iterate_on_device
from clcluster.mixture.e_step import ruled_out
from clcluster.mixture.engine import accumulate, log_likelihood
from clcluster.mixture.floor import CovarianceFloor
from clcluster.mixture.m_step import MStep
from clcluster.mixture.model import FORMS, CovarianceForm, Model
from clcluster.mixture.prior import Prior, VariationalMStep, WeightPrior
from clcluster.mixture.selfcheck import ModelCase
from clcluster.runtime import Session
from clcluster.runtime.selfcheck import Mismatch, build_ahead, passes
from clcluster.shards import Shard

_MAX_COVARIANCES = 1 << 21  # entries, so that the host factorises them quickly


def m_step_is_right(shard: Shard, m_step: MStep, model: Model) -> bool:
    case = _case(shard, m_step.form, len(model.weights), ruled_out(shard, model))
    if isinstance(m_step, VariationalMStep):
        case = replace(case, weight_prior=m_step.prior.kind)
    return passes(shard.session, case)


def build_iteration_ahead(shard: Shard, form: CovarianceForm, n_components: int) -> None:
    """While a first fit's start is built and run. The M-step's case has all the kernels of an iteration."""
    build_ahead(shard.session, _case(shard, form, n_components, ()))


def _case(shard: Shard, form: CovarianceForm, n_components: int, ruled_out: tuple[str, ...]) -> "MStepCase":
    n_checked = min(n_components, max(2, _MAX_COVARIANCES // shard.n_features ** (1 + form.full)))
    name = next(name for name, known in FORMS.items() if known == form)
    return MStepCase(shard.dtype, shard.n_features, n_checked, form.full, ruled_out, name)


@dataclass(frozen=True)
class MStepCase(ModelCase):
    stage, essential = "M-step", False

    covariance_type: CovarianceType
    weight_prior: WeightPrior | None = None

    def check(self, session: Session) -> None:
        (rows, weights, means), form, k, n = self.job(), FORMS[self.covariance_type], self.n_components, self.n_features
        factors = np.tile(np.eye(n), (k if "k" in form.axes else 1, 1, 1)) if self.full else np.ones((k, n))
        factors *= min(1, 6 / n**0.5)  # with many features, narrower components would soon lose all their rows
        shard, start = self.shard(session, rows, weights / weights.mean()), Model(np.full(k, 1 / k), means, factors)
        # So much is added to the variances that a component of few rows needs no repair.
        m_step = MStep(form, CovarianceFloor(np.ones(n), None, form, self.dtype), 1.0, 0.01 * len(rows) / k, len(rows))
        if self.weight_prior:
            prior = Prior(self.weight_prior, 0.5, 2.0, means.mean(axis=0), n + 1.0, (n + 1) * factors[:1])
            m_step = VariationalMStep(form, m_step.floor, 0.0, 0.0, len(rows), prior, 1.0, 1.5)

        iterations = iterate_on_device(shard, m_step, start, lambda: 1, None)
        done = [(each.model, each.raw_covariances, each.lower_bound) for each in islice(iterations, 2)]
        if len(done) < 2:
            raise Mismatch("a regular iteration was flagged for repair")
        (found, covariances, _), (_, _, next_bound) = done

        # Both start from the same sums, and have many more digits than single precision.
        # A spherical variance is the exception: without doubles, its mean over the features is a float.
        centres, scale = means.astype(self.dtype), 1e-4 if self.dtype.itemsize == 4 else 1
        scale = 1e-2 if self.covariance_type == "spherical" and not session.profile.fp64 else scale
        sums = m_step.complete(accumulate(shard, start, centres, self.full), centres)
        wanted = m_step.regularise(sums, *m_step.moments(sums, centres)[:2])
        self.expect("weights", found.weights, wanted.model.weights, scale)
        self.expect("means", found.means, wanted.model.means, scale)
        self.expect("covariances", covariances, wanted.raw_covariances, scale)
        self.expect("precision factors", found.factors, wanted.model.factors, scale)
        # The kernel has also packed the model for the next E-step.
        self.expect("log-likelihoods", next_bound, log_likelihood(shard, found).total / len(rows), abs(next_bound) / 4)
