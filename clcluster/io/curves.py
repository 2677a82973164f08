"""The two transforms that bring a cytometer's intensities to a scale on which distances mean something."""

import numpy as np

from clcluster.core.types import Floats
from clcluster.io.biexponential import Logicle

Curve = float | Logicle
"""A number stands for arcsinh with that cofactor."""


def forward(curve: Curve | None, values: Floats) -> Floats:
    if isinstance(curve, Logicle):
        return curve.forward(values)
    return values if curve is None else np.arcsinh(values / curve)


def inverse(curve: Curve | None, values: Floats) -> Floats:
    if isinstance(curve, Logicle):
        return curve.inverse(values)
    return values if curve is None else curve * np.sinh(values)
