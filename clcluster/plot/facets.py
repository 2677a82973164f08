"""An embedding once for each group of rows, so that the groups can be compared."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm

from clcluster.core.types import Floats, Integers
from clcluster.plot import canvas
from clcluster.plot.bins import Grid
from clcluster.plot.text import Lettering


def draw_facets(points: Floats, groups: Integers, names: list[str], ax: Axes | None) -> Axes:
    """Colours are shares of each group's own rows, so groups of unequal size look alike if they are. -1 is no group."""
    side = int(np.clip((len(points) / len(names)) ** 0.5 * 1.5, 60, 300))
    grid = Grid.of(points, np.array([np.fmin.reduce(points), np.fmax.reduce(points)]), groups + 1, side)
    counts = np.zeros((len(names), grid.n_bins), np.int64)  # the last groups may have no rows
    counts[: grid.by_group.shape[0] - 1] = grid.by_group.toarray()[1:, :-1]
    sizes = counts.sum(axis=1)
    shares = np.ma.masked_equal(counts / np.maximum(sizes, 1)[:, None], 0).reshape(-1, side, side)
    levels = LogNorm(shares.min(), max(shares.max(), 10 * shares.min()))

    titles = Lettering.of(names)
    ax, panels = canvas.panels(ax, len(names), 4 if len(names) != 4 else 2, (3.6, 3.6), (0.12, 0.12, 0.25))
    occupied = np.ma.masked_equal(grid.counts.reshape(side, side), 0)
    for panel, title, size, own in zip(panels, titles.texts, sizes, shares, strict=True):
        panel.imshow(occupied, ListedColormap(["0.88"]), aspect="auto", interpolation="none", origin="lower")
        panel.imshow(own, "viridis", levels, aspect="auto", interpolation="none", origin="lower")
        panel.set_title(f"{title} ({size:,})", fontsize=canvas.SMALL + 1, fontfamily=titles.fonts)
        panel.set(xticks=[], yticks=[])
    label = "share of the group's rows in a bin"
    canvas.colour_bar(ax, ScalarMappable(levels, "viridis"), label, shrink=0.6, pad=0.01).minorticks_off()
    canvas.note(ax, "The UMAP of each group. Grey is where only the others lie.")
    return ax
