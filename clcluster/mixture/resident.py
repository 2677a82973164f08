"""Routine iterations with the model staying on the device, where the host's M-step would take as long as a pass."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
import pyopencl as cl

from clcluster.mixture.engine import Pass
from clcluster.mixture.model import FORMS, Floats, Model
from clcluster.mixture.responsibilities import Expectation
from clcluster.mixture.update import EMPTY, FAR, Rule
from clcluster.runtime import Session
from clcluster.shards import Shard

_MAX_FULL_FEATURES = 64


def can_update(shard: Shard, rule: Rule) -> bool:
    """The kernel works in double precision, on one component at a time, with its matrix in local memory."""
    profile, n = shard.session.profile, shard.n_features
    fits = n <= _MAX_FULL_FEATURES and 8 * (n * n + 6 * n + profile.group_size) < profile.local_memory
    return profile.fp64 and rule.form is not FORMS["tied"] and (fits or not rule.form.full)


class DeviceStep:
    """A step whose model is read back only if asked for, which must be before the step after the next."""

    def __init__(self, session: Session, states: cl.Buffer, shape: tuple[int, ...], lower_bound: float) -> None:
        self._session, self._states, self._shape, self.lower_bound = session, states, shape, lower_bound

    @cached_property
    def _fetched(self) -> tuple[Model, Floats]:
        n_components, n_features = self._shape[:2]
        states = self._session.read(self._states, (n_components, _state_size(self._shape)), np.float64)
        counts, means = states[:, 0], states[:, 1 : 1 + n_features]
        spreads, factors = (half.reshape(self._shape) for half in np.hsplit(states[:, 1 + n_features :], 2))
        return Model(counts / counts.sum(), means, factors), spreads

    @property
    def model(self) -> Model:
        return self._fetched[0]

    @property
    def spreads(self) -> Floats:
        return self._fetched[1]


def steps_on_device(shard: Shard, rule: Rule, model: Model, far_from_done: Callable[[], bool]) -> Iterator[DeviceStep]:
    """Steps from `model` on. They end before the first that the host has to take.

    While the caller is `far_from_done`, the next pass is queued before a step is judged, so a GPU never waits.
    """
    session, shape, n_components = shard.session, model.factors.shape, len(model.weights)
    expectation = Expectation(shard, model)
    sweep = Pass(shard, expectation, model.means.astype(shard.dtype), model.full)
    kernel = session.kernel("mixture/update", shard.dtype, layout=expectation.layout)
    order = expectation.layout.order if model.full else np.zeros(1)
    places = {
        "sum slots": sweep.scatter.layout.sums,
        "product slots": sweep.scatter.layout.products,
        "order": order,
    }
    arguments = (
        sweep.totals.buffer,
        sweep.scatter.size,
        *(session.write(name, values.astype(np.uint32)) for name, values in places.items()),
        session.write("floors", np.column_stack([rule.floor.nothing, rule.floor.variances])),
        *(
            rule.floor.epsilon,
            rule.floor.eigenvalue,
            rule.reg_covar,
            rule.ridge,
            FAR[shard.dtype.itemsize],
            EMPTY,
            rule.n_rows,
        ),
        rule.form is FORMS["spherical"],
        sweep.scatter.centres,
        expectation.packs,
    )
    # Two sets of states take turns, so that a step which is refused leaves the one before it whole.
    states, other = (session.buffer(f"states {turn}", 8 * n_components * _state_size(shape)) for turn in range(2))
    verdicts = session.buffer("verdicts", 8 * (n_components + 1))
    ahead = False
    while True:
        if not ahead:
            sweep.enqueue()
        updated = kernel(session.queue, n_components, *arguments, states, verdicts)
        if ahead := session.profile.gpu and far_from_done():
            sweep.enqueue()
        found = session.read(verdicts, n_components + 1, np.float64, after=updated)
        if found[:-1].any():
            return
        yield DeviceStep(session, states, shape, float(found[-1]) / rule.n_rows)
        states, other = other, states


def _state_size(shape: tuple[int, ...]) -> int:
    """A count, a mean, a spread and a factor."""
    return 1 + shape[1] + 2 * int(np.prod(shape[1:]))
