"""Whole EM iterations on one device, with the M-step there too (kernel m_step.cl), so the model is not read back.

The kernel only handles the regular case. It flags any other in a status buffer, and the host redoes that iteration.
It computes in double precision, or in pairs of floats on a device without that: see templates/extended.mako.
"""

from collections.abc import Callable, Generator
from functools import cached_property, partial

import numpy as np
import pyopencl as cl

from clcluster.mixture.device_prior import DevicePrior
from clcluster.mixture.e_step import EStep, InitialAssignment
from clcluster.mixture.engine import StatisticsPass, SufficientStatistics, accumulate
from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.mixture.m_step import EMPTY_COUNT, MAX_MEAN_SHIFT, MStep
from clcluster.mixture.model import FORMS, Floats, Model, diagonals
from clcluster.mixture.prior import VariationalMStep
from clcluster.runtime import Profile, Session
from clcluster.runtime.extended import from_extended, to_extended, to_scalars
from clcluster.runtime.launch_graph import LaunchGraph
from clcluster.runtime.profile import ceil_div, power_of_two_below
from clcluster.shards import Shard

_HYSTERESIS = 1.25  # so that a tied fit which has passed a limit of the difference does not try again and again


def m_step_fits_device(shard: Shard, model: Model) -> bool:
    profile, n = shard.session.profile, shard.n_features
    if not MixtureHeuristics.current().device_m_step:
        return False
    if not model.full or _fits_locally(profile, n):
        return True
    return 8 * len(model.weights) * _scratch_size(n) <= min(profile.max_allocation, profile.memory // 32)


def _fits_locally(profile: Profile, n: int) -> bool:
    small = n <= MixtureHeuristics.current().local_m_step_max_features
    return small and 8 * (n * n + 6 * n + profile.group_size) < profile.local_memory


def _scratch_size(n: int) -> int:
    """Two matrices, four vectors and a constant for each component: see m_step.cl."""
    return 2 * n * n + 4 * n + 1


class TotalCovariance:
    """The mean of (x - origin)(x - origin)' over all rows, which never changes.

    A tied covariance is this less the covariance of the means, so a pass then needs no products of features.
    The difference loses digits, so it is used only while they can be spared.
    """

    def __init__(self, shard: Shard, mean: Floats) -> None:
        centres, one_component = mean[None].astype(shard.dtype), InitialAssignment(mean[None], seed=0)
        sums = accumulate(shard, one_component, centres, full=True)
        self.origin, self.covariance = centres[0], sums.scatters[0] / sums.counts[0]


def _max_variance_ratio(dtype: np.dtype[np.floating]) -> int:
    """How much a difference may magnify rounding noise. The floor of the eigenvalues is raised as much."""
    return MixtureHeuristics.current().difference_max_ratio[dtype.itemsize == 8]


def difference_suits(shard: Shard, m_step: MStep, model: Model, variances: Floats) -> bool:
    """Whether it saves time, and `model` is well within the limits. The kernels check them in each iteration."""
    (k, n), heuristics, ratio = model.means.shape, MixtureHeuristics.current(), _max_variance_ratio(shard.dtype)
    wide = k >= heuristics.difference_min_components and n >= heuristics.difference_min_features
    if m_step.form is not FORMS["tied"] or not wide:
        return False
    work_per_launch = shard.session.profile.work_per_launch(shard.dtype)
    if shard.n_rows * k * n * n < heuristics.difference_min_launches * work_per_launch:
        return False
    tied = diagonals(model.covariances)[0]
    trace = np.square(model.factors[0]).sum(axis=1) @ tied  # of the inverse correlation matrix
    near = _HYSTERESIS * variances <= ratio * np.maximum(tied - m_step.reg_covar, 0)
    return bool(near.all() and _HYSTERESIS * trace * (m_step.floor.eigenvalue * ratio) < 1)


def _state_size(model: Model) -> int:
    """A state is all counts, all means, and then each component's raw covariance and factor, even if they are tied."""
    return model.weights.size * (1 + 2 * int(model.factors[0].size)) + model.means.size


def _read_state(session: Session, states: cl.Buffer, index: int, like: Model, written: cl.Event) -> Floats:
    """Of tied components, only the first's matrices. It does not wait for the next pass, which may be queued."""
    size = like.weights.size + like.means.size + 2 * like.factors.size
    return from_extended(session.profile, session.read(states, size, np.float64, written, index * _state_size(like)))


class DeviceIteration:
    """As HostIteration, but the model is read back only if asked for. The batch after the next overwrites it."""

    regular = True

    def __init__(self, read_state: Callable[[], Floats], m_step: MStep, like: Model, lower_bound: float) -> None:
        self._read_state, self._m_step, self._like, self.lower_bound = read_state, m_step, like, lower_bound

    @cached_property
    def _fetched(self) -> tuple[Model, Floats]:
        like = self._like
        counts, means, pairs = np.split(self._read_state(), [like.weights.size, like.weights.size + like.means.size])
        covariances, factors = pairs.reshape(len(like.factors), 2, *like.factors.shape[1:]).swapaxes(0, 1)
        return self._m_step.model(counts, means.reshape(like.means.shape), factors), covariances

    @property
    def model(self) -> Model:
        return self._fetched[0]

    @property
    def raw_covariances(self) -> Floats:
        return self._fetched[1]


class _DeviceMStep:
    """The launches that turn a pass's totals into the next pass's centres and packs."""

    def __init__(
        self, shard: Shard, m_step: MStep, e_step: EStep, sweep: StatisticsPass, total: TotalCovariance | None
    ) -> None:
        session, dtype, n, layout = shard.session, shard.dtype, shard.n_features, e_step.model.layout
        scatter, floor, n_components = sweep.scatter, m_step.floor, sweep.scatter.n_components
        self._session, self._n_components, self._n = session, n_components, n
        profile = session.profile
        kernel = partial(session.kernel, doubles=profile.fp64)
        reg_covar, ridge = to_scalars(profile, [m_step.reg_covar, m_step.ridge])
        self._n_slices = ceil_div(n * n, MixtureHeuristics.current().m_step_entries_per_group)
        tied, large = m_step.form is FORMS["tied"], layout.full and not _fits_locally(session.profile, n)
        indices = {
            "sum slots": scatter.layout.sums,
            "product slots": np.diag(scatter.layout.products) if total else scatter.layout.products,
            "order": layout.order if layout.full else np.zeros(1),
        }
        *slots, order = (session.write(name, values.astype(np.uint32, copy=False)) for name, values in indices.items())
        self._prior = DevicePrior(shard, m_step, sweep, slots) if isinstance(m_step, VariationalMStep) else None
        totals, likelihood_at, log_weights = sweep.totals.buffer, scatter.size, None
        if prior := self._prior:
            totals, likelihood_at, slots, log_weights = prior.totals, prior.size, prior.slots, prior.log_weights
        pooled = session.buffer("pooled", 8 * n * n if tied else 8)
        self._scratch = (session.buffer("work", 8 * n_components * _scratch_size(n) if large else 8), _scratch_size(n))
        origin = session.write("total origin", total.origin) if total else None
        overall = session.write("total covariance", to_extended(profile, total.covariance)) if total else None
        difference = (scatter.centres, origin, overall, ratio := _max_variance_ratio(dtype))
        self._tied_arguments = (totals, *slots, n_components, n, ridge, *difference, pooled)
        self._arguments = (
            *(totals, likelihood_at, *slots, order, log_weights),
            session.write("floors", to_scalars(profile, np.column_stack([floor.negligible, floor.variances]))),
            session.write("rounding", to_scalars(profile, floor.rounding)),
            *(floor.epsilon, floor.eigenvalue * (ratio if total else 1), reg_covar, ridge),
            *(MAX_MEAN_SHIFT[dtype.itemsize], EMPTY_COUNT, m_step.n_rows, tied or m_step.form is FORMS["spherical"]),
            *(pooled, scatter.centres, e_step.model.packs, *self._scratch),
            *(e_step.model.scaling or pooled, e_step.model.centring.max_offset, e_step.model.centring.max_deviation),
        )
        self._tied = kernel("mixture/tied_covariance", dtype) if tied else None
        most_items = min(256, power_of_two_below(session.profile.max_group_size))  # NVIDIA allows a kernel no more
        widest = {"first_group_size": most_items} if large and session.profile.gpu else {}
        self._stages = [
            kernel("mixture/m_step", dtype, layout=layout, stage=stage, **widest)
            for stage in (("before", "after", "last") if large else ("whole",))
        ]
        self._side = 32 if session.profile.local_memory >= 32 << 10 else 16
        self._factorise = kernel("mixture/factorise", dtype, side=self._side, **widest) if large else None

    def enqueue(self, states: cl.Buffer, status: cl.Buffer, index: int) -> cl.Event:
        """The results go to entry `index` of the two buffers."""
        queue, n, n_components = self._session.queue, self._n, self._n_components
        arguments = (*self._arguments, states, status, index)
        if self._prior:
            self._prior.enqueue()
        if self._tied:
            self._tied(queue, ceil_div(n * n, self._tied.group_size), *self._tied_arguments)
        if not self._factorise:
            return self._stages[0](queue, n_components, *arguments)
        before, after, last = self._stages
        before(queue, (n_components, self._n_slices), *arguments)
        for pivots in range(0, n, self._side):
            rows = ceil_div(n - pivots, self._side)
            n_tiles = rows * (pivots // self._side + 1) + rows * (rows - 1) // 2
            self._factorise(queue, (n_tiles, n_components), *self._scratch, n, pivots)
        after(queue, n_components, *arguments)
        return last(queue, (n_components, self._n_slices), *arguments)


def iterate_on_device(
    shard: Shard, m_step: MStep, model: Model, iterations_left: Callable[[], int], total: TotalCovariance | None
) -> Generator[DeviceIteration, None, tuple[Model, SufficientStatistics | None]]:
    """Yield iterations from `model` on, until one is flagged. Return the model that it began with, and its statistics.

    So that a GPU never waits, the next pass is queued before the status is read; or, if passes are quick, a batch of
    whole iterations is. Either overwrites the statistics, and None is then returned in their place.
    With `total`, a tied covariance is found as a difference, and they are incomplete, so None again.
    """
    session, n_components, heuristics = shard.session, len(model.weights), MixtureHeuristics.current()
    e_step = EStep(shard, model)
    sweep = StatisticsPass(shard, e_step, model.means.astype(shard.dtype), model.full and not total)
    update = _DeviceMStep(shard, m_step, e_step, sweep, total)
    work, state_size = shard.n_rows * (e_step.work_per_row + sweep.scatter.size), _state_size(model)
    small = work <= heuristics.batch_max_work and state_size <= heuristics.batch_max_state
    batched = session.profile.gpu and shard.is_one_block and small
    batch = heuristics.batch_iterations if batched else 1
    # The states are double-buffered, so that a flagged iteration leaves the one before it intact.
    states, other = (session.buffer(f"states {number}", 8 * batch * state_size) for number in range(2))
    status = session.buffer("status", 8 * batch * (n_components + 1))
    enqueue_sweep, ahead, latest = LaunchGraph(session, sweep.enqueue), False, None
    while True:
        n_queued = min(batch, iterations_left())
        for index in range(n_queued):
            if not ahead:
                enqueue_sweep()
            updated = update.enqueue(states, status, index)
            e_step.prepare()
        if ahead := session.profile.gpu and not batched and latest is not None and iterations_left() > 1:
            enqueue_sweep()
        found = session.read(status, (n_queued, n_components + 1), np.float64, after=updated)
        for index, (*flags, likelihood) in enumerate(from_extended(session.profile, found).tolist()):
            if any(flags):
                overwritten = ahead or index + 1 < n_queued
                return latest.model if latest else model, None if overwritten or total else sweep.read()
            read_state = partial(_read_state, session, states, index, model, updated)
            yield (latest := DeviceIteration(read_state, m_step, model, likelihood / m_step.n_rows))
        states, other = other, states
