"""An RBM's weights: as small images if its visible units are pixels, or else as one matrix."""

import math
import re
from numbers import Integral
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from clcluster.core.types import Floats
from clcluster.plot import canvas
from clcluster.plot.inputs import Names, finite_quantiles, fitted, model_table
from clcluster.plot.text import Lettering

_FEWEST_PIXELS = 64
_MOST_TILES = 256
_COLOURS = "RdBu_r"


def filters(rbm: Any, shape: tuple[int, int] | None = None, *, names: Names = None, ax: Axes | None = None) -> Axes:
    """Draw the weights of each hidden unit, on one colour scale that is white at 0.

    Parameters
    ----------
    rbm : fitted RBM or BernoulliRBM
        Each of its hidden units is a row of a matrix or, with a `shape`, a small image.
    shape : (height, width), optional
        That of an input image. At most the 256 units with the largest weights are then shown. By default, 64 or more
        features count as a square image if their number allows it and their names, if any, only count up.
    names : text of shape (n_features,), optional
        What to call the features.
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    """
    table = model_table(rbm, np.asarray(fitted(rbm, "components_")), names)
    weights, shape = table.values, _square(table.columns) if shape is None else shape
    # A few large weights would leave all others pale.
    share = 0.999 if weights.size >= 1000 else 1
    limit = float(finite_quantiles(np.abs(weights), [share])[0] or np.abs(weights).max() or 1)
    if shape is None:
        ax, image = _draw_matrix(ax, weights, table.columns, limit)
    elif np.shape(shape) == (2,) and all(isinstance(side, Integral) and side > 0 for side in shape):
        if math.prod(shape) != weights.shape[1]:
            raise ValueError(f"shape={shape!r} does not hold the machine's {weights.shape[1]:,} features.")
        ax, image = _draw_tiles(ax, weights, shape, limit)
    else:
        raise ValueError(f"shape must be two positive whole numbers, height and width, not {shape!r}.")
    canvas.colour_bar(ax, image, "weight", extend=canvas.extension(weights, -limit, limit), shrink=0.7)
    return ax


def _square(names: list[str]) -> tuple[int, int] | None:
    side = math.isqrt(len(names))
    if len(names) < _FEWEST_PIXELS or side * side != len(names) or len({re.sub(r"\d+", "", n) for n in names}) > 1:
        return None
    numbers = [[int(digits) for digits in re.findall(r"\d+", name)] for name in names]
    counted = numbers == sorted(numbers) and all(number <= len(names) for found in numbers for number in found)
    return (side, side) if counted else None


def _draw_matrix(ax: Axes | None, weights: Floats, titles: list[str], limit: float) -> tuple[Axes, AxesImage]:
    columns = Lettering.of(titles)
    width, height = canvas.inches_for(len(titles), 0.17, 2.5, 14), canvas.inches_for(len(weights), 0.17, 2, 10)
    ax = canvas.prepare(ax, width + 1.5, height + columns.inches + 0.3)
    image = canvas.show_matrix(ax, weights, _COLOURS, -limit, limit)
    canvas.name_ticks(ax, ax.xaxis, columns)
    canvas.name_ticks(ax, ax.yaxis, Lettering.of(map(str, range(len(weights)))))
    ax.set_ylabel("hidden unit")
    return ax, image


def _draw_tiles(ax: Axes | None, weights: Floats, shape: tuple[int, int], limit: float) -> tuple[Axes, AxesImage]:
    units = np.sort(np.argsort(-np.linalg.norm(weights, axis=1), kind="stable")[:_MOST_TILES])
    height, width = shape
    across = min(len(units), math.ceil(math.sqrt(len(units) * height / width)))
    down = math.ceil(len(units) / across)
    mosaic = np.full((down * (height + 1) + 1, across * (width + 1) + 1), np.nan)
    for place, unit in enumerate(units):
        top, left = np.multiply(divmod(place, across), (height + 1, width + 1)) + 1
        mosaic[top : top + height, left : left + width] = weights[unit].reshape(shape)

    inch = canvas.inches_for(max(across, down), 0.55, 3.5, 8) / max(mosaic.shape)
    ax = canvas.prepare(ax, max(mosaic.shape[1] * inch, 3) + 1.1, max(mosaic.shape[0] * inch, 2) + 0.4)
    image = canvas.show_matrix(ax, mosaic, _COLOURS, -limit, limit, aspect="equal")
    image.set_interpolation("nearest")
    ax.set(xticks=[], yticks=[], frame_on=False)
    if len(units) < len(weights):
        canvas.note(ax, f"The {len(units)} of {len(weights):,} hidden units with the largest weights")
    else:
        canvas.note(ax, f"Hidden units 0 to {len(units) - 1}, row by row")
    return ax, image
