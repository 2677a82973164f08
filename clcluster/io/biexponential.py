"""The logicle scale of Parks, Roederer and Moore (2006): linear around zero, and logarithmic for bright events."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from clcluster.core.types import Floats

KNOTS = 1 << 15
REACH = 24.0  # of the table, in arcsinh units: ten decades. Beyond that, logicle is a straight line in them
_NARROWEST = 0.5  # Gating-ML's default width


class Heights(NamedTuple):
    """A cofactor with a scale's slope at zero, and its heights above zero at equal steps of arcsinh(x / cofactor)."""

    cofactor: float
    heights: NDArray[np.float64]


@dataclass(frozen=True)
class Logicle:
    """The four parameters of a logicle scale, as Gating-ML defines them. Its values are in decades, from 0 to M.

    Parameters
    ----------
    top : float, default=262144
        T, the value at the top of the scale.
    width : float, default=0.5
        W, the decades on each side of zero that are nearly linear.
    decades : float, default=4.5
        M, the length of the scale.
    negative : float, default=0
        A, further decades of negative values.
    """

    top: float = 262144.0
    width: float = _NARROWEST
    decades: float = 4.5
    negative: float = 0.0

    def __post_init__(self) -> None:
        is_sized = 0 < self.top < math.inf and 0 < self.decades <= 20 and 0 <= self.width <= self.decades / 2
        if not (is_sized and -self.width <= self.negative <= self.decades - 2 * self.width):
            raise ValueError(f"{self} is no scale: it needs T > 0, M up to 20, 0 <= W <= M / 2 and -W <= A <= M - 2 W")

    def __str__(self) -> str:
        return f"logicle(T={self.top:g}, W={self.width:g}, M={self.decades:g}, A={self.negative:g})"

    @classmethod
    def suited_to(cls, values: Floats, top: float) -> Self:
        """With the paper's width: just enough to hold the 5th percentile of the negative values."""
        negatives = values[values < 0]
        width = (cls.decades - math.log10(top / -np.quantile(negatives, 0.05))) / 2 if len(negatives) else 0
        return cls(top, round(min(max(width, _NARROWEST), cls.decades / 2), 2))

    def forward(self, values: Floats) -> Floats:
        """Logicle has no formula. But it is nearly a straight line of arcsinh, so a short table of that is exact."""
        cofactor, heights = self.table
        with np.errstate(invalid="ignore"):  # a missing value stays one
            steps = np.arcsinh(np.abs(values, dtype=np.float64) / cofactor) * ((KNOTS - 1) / REACH)
            knots = np.fmin(steps, KNOTS - 2).astype(np.intp)
        above_zero = heights[knots] + (steps - knots) * np.diff(heights)[knots]
        return np.asarray(self.zero + np.copysign(above_zero, values), np.result_type(values, 1.0))

    def inverse(self, values: Floats) -> Floats:
        """The linear values."""
        heights = np.asarray(values, np.float64) - self.zero
        return np.asarray(np.copysign(_biexponential(self, np.abs(heights)), heights))

    @property
    def table(self) -> Heights:
        return _table(self)

    @property
    def zero(self) -> float:
        """Where the value 0 lies. The scale is symmetric about this point."""
        return self.decades * (self.width + self.negative) / (self.decades + self.negative)


def _biexponential(scale: Logicle, heights: NDArray[np.float64]) -> NDArray[np.float64]:
    """The values that lie this far above zero: a sum of two exponentials, which has no curvature at zero."""
    from scipy.optimize import brentq

    length = scale.decades + scale.negative
    rising, width = length * math.log(10), scale.width / length
    falling = brentq(lambda d: 2 * math.log(d / rising) + width * (rising + d), 1e-30, rising, xtol=1e-30)

    def unscaled(fraction: NDArray[np.float64] | float) -> NDArray[np.float64]:
        return np.asarray(np.expm1(rising * fraction) - (rising / falling) ** 2 * np.expm1(-falling * fraction))

    return scale.top * unscaled(heights / scale.decades) / unscaled(1 - (scale.width + scale.negative) / length)


@lru_cache(maxsize=64)
def _table(scale: Logicle) -> Heights:
    heights = np.linspace(0, REACH, 8 * KNOTS)
    values = _biexponential(scale, heights)
    cofactor = float(values[1] / heights[1] / math.log(10))
    return Heights(cofactor, np.interp(np.linspace(0, REACH, KNOTS), np.arcsinh(values / cofactor), heights))
