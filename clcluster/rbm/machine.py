"""A machine's layers and weights, in the form that kernels take. kernels_cl/rbm/layer.mako has the layout."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from mako.template import Template
from numpy.typing import ArrayLike, NDArray

from clcluster import units
from clcluster.core.choices import Precision
from clcluster.core.types import Floats
from clcluster.runtime.profile import round_up
from clcluster.shards.magnitudes import FEWEST_STEPS, LARGEST_VALUE, LEAST_SQUARED
from clcluster.shards.origin import Frame

_MAX_UNITS = (1 << 31) - 32  # kernels number the columns of a padded layer in 32 bits, with a sign
_LARGE_OFFSET = 256  # in sigmas: beyond this, single precision rounds a value by over 1e-5 of one
_WIDEST_IN_SINGLE = LARGEST_VALUE[4] / 1e4  # a wider sigma would let outlying rows overflow
_NARROWEST_IN_SINGLE = FEWEST_STEPS * LEAST_SQUARED[4]  # a narrower one would let their squares underflow


class UnitCode(NamedTuple):
    """What kernels_cl/rbm/unit.mako needs of a unit type."""

    source: str
    per_unit: tuple[str, ...]
    state: tuple[str, ...]


@lru_cache(maxsize=64)
def _compiled(text: str) -> Template:
    return Template(text, strict_undefined=True)


class Layer:
    """`n_units` units of one type. On a device, their values are less `offset`, and divided by `scale`.

    `origin` is what loading has subtracted from the layer's rows already, which leaves `shift` for kernels to subtract.
    """

    def __init__(self, unit: units.Unit | str, n_units: int, origin: NDArray[np.float64] | None = None) -> None:
        self.unit = units.type_named(unit)() if isinstance(unit, str) else unit
        if n_units > _MAX_UNITS:
            raise ValueError(f"A layer has at most {_MAX_UNITS:,} units, not {n_units:,}.")
        self.n_units, self.pitch = int(n_units), round_up(int(n_units) + 1, 16)
        sigma, offset = (self.unit.sigma, self.unit.offset) if isinstance(self.unit, units.Gaussian) else (1.0, 0.0)
        self.scale, self.offset = self._for_each("sigma", sigma), self._for_each("offset", offset)
        self.shift = self.offset if origin is None else self.offset - origin
        self.parameters = [self._for_each(name, getattr(self.unit, name)) for name in self.unit.per_unit]

    def _for_each(self, name: str, given: ArrayLike) -> NDArray[np.float64]:
        values = np.asarray(given, np.float64)
        if values.shape not in ((), (self.n_units,)):
            kind = type(self.unit).__name__
            raise ValueError(f"{kind}'s {name} has {values.size} values, but its layer has {self.n_units} units.")
        return np.broadcast_to(values, self.n_units)

    def about(self, origin: NDArray[np.float64] | None) -> "Layer":
        """This layer, for rows that were loaded about that origin."""
        return self if origin is None and self.shift is self.offset else Layer(self.unit, self.n_units, origin)

    @cached_property
    def is_far(self) -> bool:
        """Whether the offset is so large that it must be taken off and put back in double precision."""
        return bool((np.abs(self.offset) / _LARGE_OFFSET > self.scale).any())

    def frame(self) -> Frame | None:
        """How to load this layer's rows so that the offset does not take their digits. Plain units need none."""
        extreme = self.scale.max() > _WIDEST_IN_SINGLE or self.scale.min() < _NARROWEST_IN_SINGLE
        if not (extreme or self.offset.any()):
            return None
        precision: Precision = "double" if extreme else "single"
        return Frame(np.array(self.offset) if self.is_far else None, [], precision)

    @cached_property
    def code(self) -> UnitCode:
        given = self.unit.template
        template = _compiled(given.read_text(encoding="utf-8") if isinstance(given, Path) else given)
        if not template.has_def("unit"):
            raise ValueError(f"The template of {type(self.unit).__name__} has no Mako def named 'unit'.")
        source = template.get_def("unit").render(**units.settings_of(self.unit))
        return UnitCode(source, tuple(self.unit.per_unit), tuple(self.unit.state))


@dataclass(frozen=True)
class Machine:
    visible: Layer
    hidden: Layer
    components: Floats
    """Hidden x visible."""
    visible_biases: Floats
    hidden_biases: Floats
    observed_share: float = 1.0
    """The share of the visible values that were not missing in training."""

    @property
    def layers(self) -> tuple[Layer, Layer]:
        return self.visible, self.hidden

    def gain(self, source: Layer) -> float:
        """The most that a pass from this layer multiplies its values by."""
        largest = max(float(self.components.max()), -float(self.components.min()))
        return max(1.0, max(1.0, largest * source.n_units) / float(source.scale.min()))

    def require_energy(self) -> None:
        for layer in self.layers:
            if "free_energy" not in layer.code.source:
                raise ValueError(
                    f"{type(layer.unit).__name__} units have no energy, so this machine has no free energy and "
                    "no likelihood. Judge it by reconstruction_error."
                )

    def packed(self, dtype: np.dtype[np.floating]) -> Floats:
        least = float(np.finfo(dtype).tiny)
        for scale in self.visible.scale, self.hidden.scale:
            if not least <= scale.min() <= scale.max() <= 1 / least:
                raise ValueError(f"In {dtype}, sigma must lie from {least:g} to {1 / least:g}. Rescale the data.")
        n_visible, n_hidden = self.visible.n_units, self.hidden.n_units
        weights = np.zeros((self.visible.pitch, self.hidden.pitch), dtype)
        with np.errstate(over="ignore"):
            weights[:n_visible, :n_hidden] = self.components.T
            weights[:n_visible, n_hidden] = self.visible_biases / self.visible.scale
            weights[n_visible, :n_hidden] = self.hidden_biases / self.hidden.scale
        if not np.isfinite(weights).all():
            raise ValueError(f"The weights, or the biases in sigmas, are too large for {dtype}.")
        return weights

    def unpacked(self, weights: Floats) -> Self:
        """A machine of the same layers, with these packed weights."""
        n_visible, n_hidden = self.visible.n_units, self.hidden.n_units
        visible_biases = weights[:n_visible, n_hidden] * self.visible.scale
        hidden_biases = weights[n_visible, :n_hidden] * self.hidden.scale
        components = weights[:n_visible, :n_hidden].T
        return replace(self, components=components, visible_biases=visible_biases, hidden_biases=hidden_biases)
