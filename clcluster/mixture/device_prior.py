"""A Bayesian mixture's prior on a device, which kernel add_prior.cl adds to the statistics of each pass."""

from collections.abc import Sequence

import numpy as np
import pyopencl as cl

from clcluster.mixture.engine import StatisticsPass
from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.mixture.prior import VariationalMStep
from clcluster.runtime.extended import to_extended
from clcluster.runtime.profile import ceil_div
from clcluster.shards import Shard


class DevicePrior:
    """The M-step reads `totals` in place of the pass's own. `slots` say where the sums and the products are in them."""

    def __init__(
        self, shard: Shard, m_step: VariationalMStep, sweep: StatisticsPass, pass_slots: Sequence[cl.Buffer]
    ) -> None:
        session, prior, scatter, n = shard.session, m_step.prior, sweep.scatter, shard.n_features
        n_components, n_entries = scatter.n_components, prior.scatter.size
        self.size = n_components * (1 + n + n_entries)
        self.totals = session.buffer("posterior totals", 2 * (self.size + 1) * shard.dtype.itemsize)
        self.log_weights = session.buffer("log weights", 8 * n_components)
        self.slots = [
            session.write("posterior sum slots", 1 + np.arange(n, dtype=np.uint32)),
            session.write("posterior product slots", 1 + n + np.arange(n_entries, dtype=np.uint32)),
        ]
        numbers = prior.concentration, prior.mean_precision, prior.degrees, m_step.row_variance, m_step.row_weight
        values = session.write("prior", to_extended(session.profile, np.r_[numbers, prior.mean, prior.scatter.ravel()]))
        self._arguments = (
            *(sweep.totals.buffer, scatter.size, *pass_slots, scatter.centres, n, n_entries),
            *("k" not in m_step.form.axes, prior.kind == "dirichlet_process", values, self.totals, self.log_weights),
        )
        self._groups = n_components, ceil_div(n_entries, MixtureHeuristics.current().m_step_entries_per_group)
        self._queue = session.queue
        self._kernel = session.kernel("mixture/add_prior", shard.dtype, doubles=session.profile.fp64)

    def enqueue(self) -> None:
        self._kernel(self._queue, self._groups, *self._arguments)
