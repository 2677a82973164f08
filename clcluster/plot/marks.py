"""What is drawn over the rows: a mixture's ellipses or curves, centres, and the names of clusters."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Ellipse
from matplotlib.patheffects import withStroke

from clcluster.core.types import Floats
from clcluster.plot import canvas
from clcluster.plot.text import Lettering

RADIUS = math.sqrt(-2 * math.log(0.05))
"""In deviations, of the ellipse that holds 95% of a normal distribution in a plane."""
_MOST_COLOURED_APART = 1000
_SHADE = 0.8


def cluster_colours(places: Floats, unassigned: int | None) -> Floats:
    """RGBA for clusters at these places. Where colours must repeat, they do so as far apart as they can."""
    choices = np.arange(len(places)) % len(canvas.PALETTE)
    for code in range(len(canvas.PALETTE), min(len(places), _MOST_COLOURED_APART)):
        nearest = np.full(len(canvas.PALETTE), np.inf)
        np.fmin.at(nearest, choices[:code], np.square(places[:code] - places[code]).sum(axis=1))
        choices[code] = nearest.argmax()
    colours: Floats = canvas.PALETTE[choices]
    if unassigned is not None:
        colours[unassigned] = to_rgba(canvas.GREY)
    return colours


def draw_ellipses(ax: Axes, means: Floats, covariances: Floats, colours: Floats) -> None:
    variances, axes = np.linalg.eigh(covariances)
    diameters = 2 * RADIUS * np.sqrt(np.maximum(variances, 0))
    thickness = float(np.clip(4 / math.sqrt(len(means)), 0.4, 1.5))
    halo = withStroke(linewidth=1.8 * thickness, foreground="white", alpha=0.6)
    style: dict[str, Any] = {"fill": False, "zorder": 2, "linewidth": thickness, "path_effects": [halo]}
    for mean, (minor, major), (x, y), colour in zip(means, diameters, axes[:, :, 1], colours, strict=True):
        darker = _SHADE * colour[:3]  # than the rows beneath
        ax.add_artist(Ellipse(mean, major, minor, angle=math.degrees(math.atan2(y, x)), edgecolor=darker, **style))


def draw_curves(ax: Axes, means: Floats, variances: Floats, areas: Floats) -> None:
    """A normal curve of each area, and their sum."""
    deviations = np.sqrt(variances)
    own = (means[:, None] + deviations[:, None] * np.linspace(-4, 4, 17)).ravel()  # or a narrow peak would be missed
    x = np.union1d(np.linspace(*ax.get_xlim(), 400), own.clip(*ax.get_xlim()))
    curves = areas / (deviations * math.sqrt(2 * math.pi)) * np.exp(-np.square((x[:, None] - means) / deviations) / 2)
    ax.plot(x, curves, color="black", linewidth=0.7, linestyle="--")
    ax.plot(x, curves.sum(axis=1), color="black", linewidth=1.3)


def draw_centres(ax: Axes, places: Floats) -> None:
    size = 40 if len(places) <= canvas.MOST_TAGS else 14
    ax.scatter(places[:, 0], places[:, 1], size, "black", marker="P", edgecolors="white", linewidths=0.5, zorder=3)


def draw_tags(
    ax: Axes, places: Floats, names: list[str], colours: Floats, longest: int = 20, costs: Floats | None = None
) -> None:
    """Name each place, given in fractions of the axes, at the nearest spot that covers no place and no other name.

    `costs` is a square grid over the axes, bottom row first. Covering cells of cost 1 is as bad as the longest line.
    """
    letters, extent = Lettering.of(names, longest), np.multiply(ax.bbox.size, 72 / ax.figure.dpi)  # in points
    rings, angles = np.meshgrid(np.arange(2, 26) * 8, np.radians(np.arange(45, 405, 22.5)), indexing="ij")
    offsets = np.column_stack([(rings * np.cos(angles)).ravel(), (rings * np.sin(angles)).ravel()])
    to_data = ax.transAxes + ax.transData.inverted()  # so that the names follow a change of the limits
    halo = withStroke(linewidth=1.6, foreground="white", alpha=0.7)
    taken, half_sizes = places * extent, np.full(places.shape, 3.0)
    style: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": canvas.SMALL, "fontfamily": letters.fonts}
    for place, text, colour in zip(places, letters.texts, colours, strict=True):
        half, spots = np.array([0.32 * canvas.SMALL * len(text) + 3.5, canvas.SMALL / 2 + 3]), place * extent + offsets
        clashes = (np.abs(spots[:, None] - taken) < half + half_sizes).all(axis=2).sum(axis=1)
        faults = 10.0 * (clashes + 100 * ((spots < half) | (spots > extent - half)).any(axis=1))
        if costs is not None:
            faults += rings.ravel() / rings.max() + _covered(costs, (spots - half) / extent, (spots + half) / extent)
        spot = spots[faults.argmin()]
        taken, half_sizes = np.vstack([taken, spot]), np.vstack([half_sizes, half])
        x, y = to_data.transform(np.array([place, spot / extent])).T
        box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": colour, "linewidth": 1.4}
        ax.add_artist(Line2D(x, y, linewidth=0.6, color="black", path_effects=[halo], zorder=3))
        ax.text(x[1], y[1], text, color="black", bbox=box, clip_on=True, zorder=4, **style)


def _covered(costs: Floats, lows: Floats, highs: Floats) -> Floats:
    """The sum of the cells under each box, from a summed-area table."""
    table = np.pad(costs.cumsum(axis=0).cumsum(axis=1), (1, 0))
    (left, bottom), (right, top) = (np.rint(ends.T.clip(0, 1) * len(costs)).astype(int) for ends in (lows, highs))
    return np.asarray(table[top, right] - table[top, left] - table[bottom, right] + table[bottom, left])
