"""What is drawn over the rows: a mixture's ellipses or curves, centres, and the names of clusters."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Ellipse
from matplotlib.patheffects import withStroke

from clcluster.plot import canvas
from clcluster.plot.text import Lettering
from clcluster.populations import Floats

RADIUS = math.sqrt(-2 * math.log(0.05))
"""In deviations, of the ellipse that holds 95% of a normal distribution in a plane."""
MOST_TAGS = 60
_MOST_COLOURED_APART = 1000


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


def draw_ellipses(ax: Axes, means: Floats, covariances: Floats) -> None:
    variances, axes = np.linalg.eigh(covariances)
    diameters = 2 * RADIUS * np.sqrt(np.maximum(variances, 0))
    thickness = float(np.clip(3 / math.sqrt(len(means)), 0.4, 1.1))
    halo = withStroke(linewidth=2.2 * thickness, foreground="white", alpha=0.7)
    style: dict[str, Any] = {"fill": False, "edgecolor": "black", "linewidth": thickness, "path_effects": [halo]}
    for mean, (minor, major), (x, y) in zip(means, diameters, axes[:, :, 1], strict=True):
        ax.add_artist(Ellipse(mean, major, minor, angle=math.degrees(math.atan2(y, x)), zorder=2, **style))


def draw_curves(ax: Axes, means: Floats, variances: Floats, areas: Floats) -> None:
    """A normal curve of each area, and their sum."""
    deviations = np.sqrt(variances)
    own = (means[:, None] + deviations[:, None] * np.linspace(-4, 4, 17)).ravel()  # or a narrow peak would be missed
    x = np.union1d(np.linspace(*ax.get_xlim(), 400), own.clip(*ax.get_xlim()))
    curves = areas / (deviations * math.sqrt(2 * math.pi)) * np.exp(-np.square((x[:, None] - means) / deviations) / 2)
    ax.plot(x, curves, color="black", linewidth=0.7, linestyle="--")
    ax.plot(x, curves.sum(axis=1), color="black", linewidth=1.3)


def draw_centres(ax: Axes, places: Floats) -> None:
    size = 40 if len(places) <= MOST_TAGS else 14
    ax.scatter(places[:, 0], places[:, 1], size, "black", marker="P", edgecolors="white", linewidths=0.5, zorder=3)


def draw_tags(ax: Axes, places: Floats, names: list[str], colours: Floats, beside: bool) -> None:
    """Name each place, given in fractions of the axes, at the nearest spot that no other name has taken.

    A name that has moved has a line to its place. Those that are `beside` leave the place itself free.
    """
    letters = Lettering.of(names, longest=20)
    room = 0.85 * 72 * ax.bbox.size / ax.figure.dpi  # in points; the layout may yet shrink the axes
    rings, angles = np.meshgrid(np.arange(1, 14) * 14, np.radians(np.arange(45, 405, 30)), indexing="ij")
    offsets = np.column_stack([(rings * np.cos(angles)).ravel(), (rings * np.sin(angles)).ravel()])
    offsets = offsets if beside else np.vstack([[0, 0], offsets])
    spots, halves = (places * room, np.full(places.shape, 2.0)) if beside else (np.empty((0, 2)), np.empty((0, 2)))
    for place, text, colour in zip(places, letters.texts, colours, strict=True):
        half, choices = (
            np.array([0.32 * canvas.SMALL * len(text) + 3.5, 0.5 * canvas.SMALL + 3]),
            place * room + offsets,
        )
        clashes = (np.abs(choices[:, None] - spots) < half + halves).all(axis=2).sum(axis=1)
        choice = (clashes + 100 * ((choices < half) | (choices > room - half)).any(axis=1)).argmin()
        spots, halves = np.vstack([spots, choices[choice]]), np.vstack([halves, half])
        line = {"arrowstyle": "-", "linewidth": 0.6, "color": "black", "shrinkA": 0, "shrinkB": 0}
        ax.annotate(
            text,
            place,
            choices[choice] / room,
            xycoords="axes fraction",
            ha="center",
            va="center",
            color="black",
            fontsize=canvas.SMALL,
            fontfamily=letters.fonts,
            bbox={"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": colour, "linewidth": 1.3},
            arrowprops=line if offsets[choice].any() else None,
            zorder=4,
        )
