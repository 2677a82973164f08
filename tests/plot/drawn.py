"""Reads back what a picture shows."""

from itertools import combinations

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg


def render(ax):
    canvas = FigureCanvasAgg(ax.figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())


def colours_at(ax, places):
    """The rendered RGB, from 0 to 1, at these data coordinates."""
    pixels = render(ax)
    x, y = ax.transData.transform(places).astype(int).T
    return pixels[len(pixels) - 1 - y, x, :3] / 255


def matrix(ax):
    return ax.images[0].get_array().astype(float).filled(np.nan)


def ticks(axis):
    """The names that are drawn along an axis."""
    axis.figure.draw_without_rendering()
    return [label.get_text() for label in axis.get_ticklabels()]


def note(ax):
    return ax.get_title("left")


def overlaps(texts):
    """The pairs of texts that overlap, once they are rendered."""
    boxes = [(text.get_text(), text.get_window_extent()) for text in texts]
    return [(one, other) for (one, box), (other, second) in combinations(boxes, 2) if box.overlaps(second)]
