"""A plain reference for one layer's activation, which is checked before its first use on a device."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from clcluster import units
from clcluster.core.types import Doubles
from clcluster.rbm.machine import Layer, Machine
from clcluster.rbm.tiling import choose_tiling, row_multiple
from clcluster.runtime import Profile, Session
from clcluster.runtime.profile import round_up
from clcluster.runtime.selfcheck import StageCase

if TYPE_CHECKING:
    from clcluster.rbm.device import DeviceMachine


_LEAST_SIZE = 150  # over one tile of any kernel
_TIMED_LAUNCHES = 8


class Sizes(NamedTuple):
    n_rows: int
    n_visible: int
    n_hidden: int

    def tilings(self, profile: Profile, dtype: np.dtype[np.floating]) -> tuple[Hashable, Hashable, Hashable]:
        """Of the GEMMs that give the hidden layer, the visible layer and the update."""
        n_rows, visible, hidden = round_up(self.n_rows, row_multiple(profile)), *(round_up(n + 1, 16) for n in self[1:])
        return (
            choose_tiling(profile, dtype, n_rows, hidden, update=False),
            choose_tiling(profile, dtype, n_rows, visible, update=False),
            choose_tiling(profile, dtype, visible, hidden, update=True),
        )

    def shrunk(self, kernels_of: Callable[["Sizes"], Hashable]) -> "Sizes":
        """Small sizes that choose the same kernels, so that the reference is quick."""
        sizes, wanted = self, kernels_of(self)
        while True:
            large = {name: n for name, n in sizes._asdict().items() if n > 2 * _LEAST_SIZE}
            halved = (sizes._replace(**{name: n // 2 | 1}) for name, n in large.items())
            if (smaller := next((each for each in halved if kernels_of(each) == wanted), None)) is None:
                return sizes
            sizes = smaller


@lru_cache(maxsize=64)
def possible_tilings(sizes: Sizes, profile: Profile, dtype: np.dtype[np.floating]) -> tuple[Hashable, ...]:
    """For each of the three GEMMs, with matrix units and without."""
    portable = replace(profile, tensor_cores="")
    pairs = zip(sizes.tilings(profile, dtype), sizes.tilings(portable, dtype), strict=True)
    return tuple(first if first == second else (first, second) for first, second in pairs)


def stand_in(unit: units.Unit) -> units.Unit:
    """A unit that `activation` has a formula for. Its kernels are the same, unless it is spiking or the user's own."""
    if type(unit) is units.Gaussian:
        return units.Gaussian()
    return unit if type(unit) in (units.Linear, units.Rectified, units.Softplus) else units.Binary()


def activation(unit: units.Unit, x: Doubles) -> Doubles:
    if isinstance(unit, units.Rectified):
        return sum((activation(units.Binary(), x - step - 0.5) for step in range(unit.steps - 1)), np.zeros_like(x))
    if isinstance(unit, units.Softplus):
        return np.logaddexp(0, x)
    return (1 + np.tanh(x / 2)) / 2 if isinstance(unit, units.Binary) else x


def random_job(sizes: Sizes, visible: units.Unit, hidden: units.Unit) -> tuple[Machine, Doubles]:
    """A machine whose units are not saturated, and rows for it, all exact in single precision."""
    rng, (n_rows, n_visible, n_hidden) = np.random.default_rng(0), sizes

    def draw(*shape: int, size: float = 1) -> Doubles:
        return (size * (2 * rng.random(shape, np.float32) - 1)).astype(np.float64)

    weights = draw(n_hidden, n_visible, size=2 / max(n_visible, n_hidden) ** 0.5)
    machine = Machine(Layer(visible, n_visible), Layer(hidden, n_hidden), weights, draw(n_visible), draw(n_hidden))
    return machine, draw(n_rows, n_visible)


@dataclass(frozen=True)
class ActivationCase(StageCase):
    stage, folder = "RBM's GEMM", "rbm"

    unit: units.Unit
    of_visible: bool
    tiling: Hashable
    sizes: Sizes = field(compare=False, repr=False)
    """Those of the first job that has this tiling."""
    model: type["DeviceMachine"] = field(repr=False)

    def _pass(self, session: Session, sizes: Sizes) -> tuple[Callable[[], object], Callable[[], None]]:
        """Functions that launch the pass, and that check its result."""
        machine, _ = random_job(sizes._replace(n_rows=1), self.unit, self.unit)
        model, n_rows = self.model(session, self.dtype, machine), sizes.n_rows
        given, layer = (model.hidden, model.visible) if self.of_visible else (model.visible, model.hidden)
        rows = np.random.default_rng(1).random((n_rows, given.n_units), np.float32)
        given.matrix("rows", n_rows)  # with its padding
        source, target = given.write("rows", rows), layer.matrix("means", n_rows)
        launch = model.activation(layer, source, target, n_rows).launch()

        def compare() -> None:
            weights = machine.components if self.of_visible else machine.components.T
            biases = machine.visible_biases if self.of_visible else machine.hidden_biases
            self.expect("activations", layer.read(target, n_rows), activation(self.unit, rows @ weights + biases), 1)

        return lambda: launch(0), compare

    def check(self, session: Session) -> None:
        sizes = self.sizes.shrunk(lambda sizes: sizes.tilings(session.profile, self.dtype)[self.of_visible])
        launch, compare = self._pass(session, sizes)
        launch()
        compare()

    def workload(self, session: Session) -> Callable[[], object]:
        launch, _ = self._pass(session, self.sizes)
        return lambda: [launch() for _ in range(_TIMED_LAUNCHES)]
