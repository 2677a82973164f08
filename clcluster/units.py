"""The types of unit that a layer of an `RBM` can have. docs/guides/rbm.md shows how to add one."""

from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from clcluster.runtime.source import source_root

__all__ = ["Binary", "Gaussian", "Izhikevich", "Linear", "Rectified", "Softplus", "Unit"]

_TEMPLATES = source_root() / "kernels_cl" / "rbm" / "units"
_MIN_MEAN = 1e-3  # a column that is always off starts with a finite bias
_MAX_STEPS = 1000
_TYPES: dict[str, type["Unit"]] = {}


@dataclass(frozen=True)
class Unit:
    """A type of unit. A subclass is a frozen dataclass, whose fields are its settings.

    Attributes
    ----------
    name : str
        What `RBM(hidden=name)` and a saved model call the type.
    template : str or Path
        Mako text, or a file of it, with a def called `unit`, which sees each field as a Mako value. The def holds the
        OpenCL functions `activation` and `sample`, and optionally both `energy` and `free_energy`.
    per_unit : tuple of str
        The fields that may hold a value for each unit. The OpenCL code reads them as `unit->field`.
    state : tuple of str
        Variables that each unit keeps for each row, as `unit->name`. `void rest(Unit *unit)` initialises them.
    bounded : bool
        Whether values lie from 0 to 1, which allows a higher learning rate.
    """

    name: ClassVar[str]
    template: ClassVar[str | Path]
    per_unit: ClassVar[tuple[str, ...]] = ()
    state: ClassVar[tuple[str, ...]] = ()
    bounded: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if not isinstance(vars(cls).get("name"), str) or not hasattr(cls, "template"):
            raise TypeError(f"The unit type {cls.__name__} needs a `name` of its own, and a `template`.")
        if cls.name in _TYPES and _TYPES[cls.name].__module__ == __name__:
            raise TypeError(f"The unit type {cls.__name__} cannot be named {cls.name!r}: that is a built-in type.")
        _TYPES[cls.name] = cls

    def __post_init__(self) -> None:
        if type(self) is Unit:
            raise TypeError(f"Unit is only the base of the unit types. Use one of them: {', '.join(sorted(_TYPES))}.")
        for name in self.per_unit:
            self._store_numbers(name)

    def _store_numbers(self, name: str) -> None:
        """Keep a float or a tuple of floats, so that units compare, hash and save by value."""
        given = getattr(self, name)
        values = np.asarray(given)
        if values.dtype.kind not in "iuf" or values.ndim > 1 or not np.isfinite(values).all() or np.ma.is_masked(given):
            raise ValueError(f"{type(self).__name__}'s {name} must be a finite number, or one for each unit: {given!r}")
        numbers = values.astype(float).tolist()
        object.__setattr__(self, name, tuple(numbers) if values.ndim else numbers)

    def bias_for(self, mean: NDArray[np.float64]) -> NDArray[np.float64]:
        """The input at which the activation is about `mean`. Visible biases start there."""
        return np.zeros_like(mean)


@dataclass(frozen=True)
class Binary(Unit):
    """A Bernoulli unit: 1 with the probability logistic(x) of its input x, and otherwise 0."""

    name = "binary"
    template = _TEMPLATES / "binary.mako"
    bounded = True

    def bias_for(self, mean: NDArray[np.float64]) -> NDArray[np.float64]:
        chance = mean.clip(_MIN_MEAN, 1 - _MIN_MEAN)
        return np.asarray(np.log(chance / (1 - chance)))


@dataclass(frozen=True)
class Linear(Unit):
    """A unit whose value is its input, without noise. Its energy is that of `Gaussian(1)`."""

    name = "linear"
    template = _TEMPLATES / "linear.mako"

    def bias_for(self, mean: NDArray[np.float64]) -> NDArray[np.float64]:
        return mean


@dataclass(frozen=True)
class Gaussian(Unit):
    """A normally distributed unit, of mean offset + bias + sigma x, where x is its weighted input.

    The other layer sees (value - offset) / sigma.

    Parameters
    ----------
    sigma : float or array-like of shape (n_units,), default=1.0
        The standard deviation.
    offset : float or array-like of shape (n_units,), default=0.0
        A fixed centre for the values. Training is poor if they lie far from it.
    """

    sigma: ArrayLike = 1.0
    _: KW_ONLY
    offset: ArrayLike = 0.0

    name = "gaussian"
    template = _TEMPLATES / "gaussian.mako"

    def __post_init__(self) -> None:
        self._store_numbers("sigma")
        self._store_numbers("offset")
        if (np.asarray(self.sigma) <= 0).any():
            raise ValueError("Gaussian's sigma must be above 0. For a constant column, any value will do.")

    def bias_for(self, mean: NDArray[np.float64]) -> NDArray[np.float64]:
        return mean


@dataclass(frozen=True)
class Rectified(Unit):
    """A whole number from 0 to steps - 1: how many are on, of binary units with inputs x - 1/2, x - 3/2 and so on.

    Parameters
    ----------
    steps : int, default=5
        The number of values, from 2 to 1,000.
    """

    steps: int = 5

    name = "rectified"
    template = _TEMPLATES / "rectified.mako"

    def __post_init__(self) -> None:
        _check_whole(self, "steps", 2)

    def bias_for(self, mean: NDArray[np.float64]) -> NDArray[np.float64]:
        inputs = np.linspace(np.log(_MIN_MEAN), self.steps - 1 - np.log(_MIN_MEAN), 1000)
        means = (1 + np.tanh((inputs[:, None] - np.arange(self.steps - 1) - 0.5) / 2)).sum(axis=1) / 2
        return np.interp(mean, means, inputs)


@dataclass(frozen=True)
class Softplus(Unit):
    """The noisy rectified linear unit: its activation is log(1 + e^x), and a sample is max(0, x + noise)."""

    name = "softplus"
    template = _TEMPLATES / "softplus.mako"

    def bias_for(self, mean: NDArray[np.float64]) -> NDArray[np.float64]:
        positive = mean.clip(_MIN_MEAN)
        return np.asarray(positive + np.log(-np.expm1(-positive)))


@dataclass(frozen=True)
class Izhikevich(Unit):
    """A spiking neuron. It has no energy, so a machine with it has no free energy and no likelihood.

    The activation is the rate of firing as a share of 100 Hz, at most 1. A sample is 1 with that chance.

    Parameters
    ----------
    a, b, c, d : float or array-like of shape (n_units,)
        The recovery's rate and sensitivity, the potential after a spike, and what a spike adds to the recovery.
        The defaults are those of a regular-spiking neuron.
    threshold : float or array-like of shape (n_units,), default=30.0
        The potential at which the neuron fires, in mV.
    current, gain : float or array-like of shape (n_units,), default=20.0
        An input x drives the neuron with current + gain x.
    duration : int, default=100
        The milliseconds that one activation simulates.
    """

    a: ArrayLike = 0.02
    b: ArrayLike = 0.2
    c: ArrayLike = -65.0
    d: ArrayLike = 8.0
    threshold: ArrayLike = 30.0
    current: ArrayLike = 20.0
    gain: ArrayLike = 20.0
    duration: int = 100

    name = "izhikevich"
    template = _TEMPLATES / "izhikevich.mako"
    per_unit = ("a", "b", "c", "d", "threshold", "current", "gain")
    state = ("potential", "recovery")
    bounded = True

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_whole(self, "duration", 1)


def _check_whole(unit: Unit, name: str, least: int) -> None:
    value = getattr(unit, name)
    if not isinstance(value, Integral) or not least <= int(value) <= _MAX_STEPS:
        raise ValueError(
            f"{type(unit).__name__}'s {name} must be a whole number from {least} to {_MAX_STEPS}: {value!r}"
        )
    object.__setattr__(unit, name, int(value))


def settings_of(unit: Unit) -> dict[str, Any]:
    """A unit's fields by name. This is not a method, because a user's own type may have a field of any name."""
    return {field.name: getattr(unit, field.name) for field in fields(unit)}


def type_named(name: str) -> type[Unit]:
    if name not in _TYPES:
        raise ValueError(
            f"No unit type is named {name!r}. There are {', '.join(map(repr, sorted(_TYPES)))}. "
            "A type of your own is known once its class has been defined or imported."
        )
    return _TYPES[name]
