"""Routine iterations with the model staying on the device, where the host's M-step would take as long as a pass."""

from collections.abc import Callable, Generator
from functools import cached_property

import numpy as np
import pyopencl as cl

from clcluster.mixture.e_step import EStep
from clcluster.mixture.e_step_kernels import FRAME_REACH, FRAME_WIDTH
from clcluster.mixture.engine import StatisticsPass, SufficientStatistics
from clcluster.mixture.m_step import EMPTY_COUNT, MAX_MEAN_SHIFT, MStep
from clcluster.mixture.model import FORMS, Floats, Model
from clcluster.mixture.tied import MOST_SPREAD, TotalCovariance, least_eigenvalue
from clcluster.runtime import Profile, Session
from clcluster.runtime.launch_graph import LaunchGraph
from clcluster.runtime.profile import ceil_div, power_of_two_below
from clcluster.shards import Shard

_MAX_LOCAL_FEATURES = 64
_ENTRIES_PER_GROUP = 2048
# A GPU is through a pass of so many multiply-adds, and a model of so many numbers, before the host has judged it.
_QUICK_WORK, _QUICK_STATE, _MOST_UNJUDGED = 1 << 27, 1 << 12, 16


def can_update(shard: Shard, m_step: MStep, n_components: int) -> bool:
    """The kernels work in double precision."""
    profile, n = shard.session.profile, shard.n_features
    if not profile.fp64 or not m_step.form.full or _fits_locally(profile, n):
        return profile.fp64
    return 8 * n_components * _work_size(n) <= min(profile.max_allocation, profile.memory // 32)


def _fits_locally(profile: Profile, n: int) -> bool:
    return n <= _MAX_LOCAL_FEATURES and 8 * (n * n + 6 * n + profile.group_size) < profile.local_memory


def _work_size(n: int) -> int:
    """Two matrices, four vectors and a constant for each component: see m_step.cl."""
    return 2 * n * n + 4 * n + 1


def _state_size(model: Model) -> int:
    """Every component has room for a spread and a factor, though a tied model's are all the same."""
    return model.weights.size * (1 + 2 * int(model.factors[0].size)) + model.means.size


class DeviceIteration:
    """A step whose model is read back only if asked for, which must be before two more reads of verdicts."""

    regular = True

    def __init__(self, session: Session, states: cl.Buffer, place: int, like: Model, lower_bound: float) -> None:
        self._session, self._states, self._place = session, states, place
        self._like, self.lower_bound = like, lower_bound

    @cached_property
    def _fetched(self) -> tuple[Model, Floats]:
        """A state is all counts, all means, and then each component's spread and factor."""
        like = self._like
        n_components, n_first = like.weights.size, like.weights.size + like.means.size
        first = self._place * _state_size(like)
        states = np.empty(first + n_first + 2 * like.factors.size)
        self._session.download(self._states, np.float64, states)
        state = states[first:]
        counts, means, pairs = state[:n_components], state[n_components:n_first], state[n_first:]
        raw_covariances, factors = pairs.reshape(len(like.factors), 2, *like.factors.shape[1:]).swapaxes(0, 1)
        return Model(counts / counts.sum(), means.reshape(like.means.shape), factors), raw_covariances

    @property
    def model(self) -> Model:
        return self._fetched[0]

    @property
    def raw_covariances(self) -> Floats:
        return self._fetched[1]


class _Update:
    """The launches that turn a pass's totals into the next pass's centres and packs."""

    def __init__(
        self,
        shard: Shard,
        m_step: MStep,
        expectation: EStep,
        sweep: StatisticsPass,
        n_components: int,
        overall: TotalCovariance | None,
    ) -> None:
        session, dtype, n, layout = shard.session, shard.dtype, shard.n_features, expectation.packed.layout
        self._session, self._n_components, self._n = session, n_components, n
        tied, large = m_step.form is FORMS["tied"], layout.full and not _fits_locally(session.profile, n)
        products = sweep.scatter.layout.products
        places = {
            "sum slots": sweep.scatter.layout.sums,
            "product slots": np.diag(products) if overall else products,
            "order": layout.order if layout.full else np.zeros(1),
        }
        *slots, order = (session.write(name, values.astype(np.uint32, copy=False)) for name, values in places.items())
        pooled = session.buffer("pooled", 8 * n * n if tied else 8)
        self._work = (session.buffer("work", 8 * n_components * _work_size(n) if large else 8), _work_size(n))
        whole = (
            [session.write(f"overall {name}", part) for name, part in vars(overall).items()] if overall else [None] * 2
        )
        difference = (sweep.scatter.centres, *whole, MOST_SPREAD[dtype.itemsize])
        self._pooling = (sweep.totals.buffer, *slots, n_components, n, m_step.ridge, *difference, pooled)
        eigenvalue = least_eigenvalue(m_step, dtype.itemsize) if overall else m_step.floor.eigenvalue
        self._arguments = (
            *(sweep.totals.buffer, sweep.scatter.size, *slots, order),
            session.write("floors", np.column_stack([m_step.floor.nothing, m_step.floor.variances])),
            session.write("rounding", m_step.floor.rounding),
            *(m_step.floor.epsilon, eigenvalue, m_step.reg_covar, m_step.ridge),
            *(
                MAX_MEAN_SHIFT[dtype.itemsize],
                EMPTY_COUNT,
                m_step.n_rows,
                tied or m_step.form is FORMS["spherical"],
                pooled,
            ),
            *(sweep.scatter.centres, expectation.packed.packs, *self._work),
            *(expectation.packed.frame or pooled, FRAME_REACH, FRAME_WIDTH),
        )
        self._pool = session.kernel("mixture/tied_covariance", dtype) if tied else None
        most_items = min(256, power_of_two_below(session.profile.max_group_size))  # NVIDIA allows a kernel no more
        widest = {"first_group_size": most_items} if large and session.profile.gpu else {}
        self._stages = [
            session.kernel("mixture/m_step", dtype, layout=layout, stage=stage, **widest)
            for stage in (("before", "after", "last") if large else ("whole",))
        ]
        self._side = 32 if session.profile.local_memory >= 32 << 10 else 16
        self._eliminate = session.kernel("mixture/factorise", dtype, side=self._side, **widest) if large else None

    def enqueue(self, states: cl.Buffer, verdicts: cl.Buffer, place: int) -> cl.Event:
        queue, n, n_components = self._session.queue, self._n, self._n_components
        arguments = (*self._arguments, states, verdicts, place)
        if self._pool:
            self._pool(queue, ceil_div(n * n, self._pool.group_size), *self._pooling)
        if not self._eliminate:
            return self._stages[0](queue, n_components, *arguments)
        before, after, last = self._stages
        sliced = (n_components, ceil_div(n * n, _ENTRIES_PER_GROUP))
        before(queue, sliced, *arguments)
        for pivots in range(0, n, self._side):
            rows = ceil_div(n - pivots, self._side)
            n_tiles = rows * (pivots // self._side + 1) + rows * (rows - 1) // 2
            self._eliminate(queue, (n_tiles, n_components), *self._work, n, pivots)
        after(queue, n_components, *arguments)
        return last(queue, sliced, *arguments)


def iterate_on_device(
    shard: Shard, m_step: MStep, model: Model, likely_steps: Callable[[], int], overall: TotalCovariance | None = None
) -> Generator[DeviceIteration, None, tuple[Model, SufficientStatistics | None]]:
    """Iterations from `model` on. They end before the first that needs the host, and return its model and its sums.

    While the caller has `likely_steps` to come, the next pass is queued before a step is judged, so a GPU never waits;
    or if passes are quick, several whole steps are. That overwrites the sums.
    With `overall`, a tied covariance is a difference, and the sums lack the products.
    """
    session, n_components = shard.session, len(model.weights)
    expectation = EStep(shard, model)
    sweep = StatisticsPass(shard, expectation, model.means.astype(shard.dtype), model.full and not overall)
    update = _Update(shard, m_step, expectation, sweep, n_components, overall)
    work, state_size = shard.n_rows * (expectation.work_per_row + sweep.scatter.size), _state_size(model)
    quick = session.profile.gpu and shard.is_one_block and work <= _QUICK_WORK and state_size <= _QUICK_STATE
    batch = _MOST_UNJUDGED if quick else 1
    # Two sets of states take turns, so that a step which is refused leaves the one before it whole.
    states, other = (session.buffer(f"states {turn}", 8 * batch * state_size) for turn in range(2))
    verdicts = session.buffer("verdicts", 8 * batch * (n_components + 1))
    enqueue_sweep, ahead, latest = LaunchGraph(session, sweep.enqueue), False, None
    while True:
        n_steps = min(batch, likely_steps())
        for place in range(n_steps):
            if not ahead:
                enqueue_sweep()
            updated = update.enqueue(states, verdicts, place)
            expectation.take_packs()
        if ahead := session.profile.gpu and not quick and latest is not None and likely_steps() > 1:
            enqueue_sweep()
        found = session.read(verdicts, (n_steps, n_components + 1), np.float64, after=updated)
        for place, (*doubts, likelihood) in enumerate(found.tolist()):
            if any(doubts):
                overwritten = ahead or place + 1 < n_steps
                return latest.model if latest else model, None if overwritten or overall else sweep.read()
            yield (latest := DeviceIteration(session, states, place, model, likelihood / m_step.n_rows))
        states, other = other, states
