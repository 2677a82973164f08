"""What the pictures share: their axes, colours, colour bars, notes and rows of names."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import to_rgba_array
from matplotlib.image import AxesImage
from matplotlib.ticker import FuncFormatter, ScalarFormatter
from scipy.cluster.hierarchy import leaves_list, linkage

from clcluster.core.types import Floats, Integers
from clcluster.plot.artists import SMALL as SMALL
from clcluster.plot.artists import PictureFigure, SpacedLocator, name_at
from clcluster.plot.heuristics import PlotHeuristics
from clcluster.plot.text import Lettering

# Paul Tol's "muted" scheme, which stays distinct under colour blindness.
PALETTE = to_rgba_array(
    ["#332288", "#CC6677", "#44AA99", "#DDCC77", "#882255", "#88CCEE", "#117733", "#AA4499", "#999933"]
)
INK, ACCENT, GREY, _NO_VALUE = "#332288", "#D55E00", "#999999", "#DDDDDD"
MOST_TAGS = 60


def prepare(ax: Axes | None, width: float, height: float) -> Axes:
    """The caller's axes, or new ones of about this many inches."""
    if ax is None:
        from matplotlib import pyplot

        return pyplot.figure(figsize=(width, height), layout="compressed").add_subplot()
    if isinstance(ax.figure, PictureFigure):
        ax.figure.set_size_inches(width, height)
    return ax


def panels(
    ax: Axes | None, count: int, most_columns: int, size: tuple[float, float], margins: tuple[float, float, float]
) -> tuple[Axes, list[Axes]]:
    """The caller's axes or new ones, filled with rows of small ones. Each has `margins` left, below and above."""
    rows = max(1, math.ceil(count / most_columns))
    columns, (left, below, above) = max(1, math.ceil(count / rows)), margins
    cell = np.add(size, (left + 0.1, below + above))
    whole = cell * (columns, rows)
    ax = prepare(ax, whole[0], whole[1] + 0.3)
    ax.set_axis_off()
    corners = [cell * (n % columns, rows - 1 - n // columns) + (left, below) for n in range(count)]
    small = [ax.inset_axes((*corner / whole, *size / whole)) for corner in corners]
    for panel in small:
        panel.set_in_layout(False)  # the margins hold its labels, and measuring them all would take seconds
        panel.tick_params(labelsize=SMALL, length=2)
        panel.spines[["top", "right"]].set_visible(False)
    return ax, small


def inches_for(count: int, each: float, least: float, most: float) -> float:
    return min(max(count * each, least), most)


def colour_bar(ax: Axes, colours: ScalarMappable, label: str, **options: Any) -> Colorbar:
    bar = ax.figure.colorbar(colours, ax=ax, **{"pad": 0.03, "aspect": 25, **options})
    bar.set_label(label, fontsize=SMALL + 1)
    bar.ax.tick_params(labelsize=SMALL)
    return bar


def extension(values: Floats, low: float, high: float) -> str:
    """Which ends of a colour bar need an arrow for values beyond it."""
    return ["neither", "min", "max", "both"][int((values < low).any()) + 2 * int((values > high).any())]


def note(ax: Axes, *lines: str, fonts: list[str] | None = None) -> None:
    """Say above the picture what it shows or leaves out. The centre title stays free for the caller."""
    ax.set_title("\n".join(filter(None, lines)), loc="left", fontsize=SMALL, color="#444444", fontfamily=fonts)


def number_format() -> ScalarFormatter:
    """Large numbers share a power of ten, so that their ticks do not run into each other."""
    formatter = ScalarFormatter(useMathText=True)
    formatter.set_powerlimits((-3, 5))
    return formatter


def show_matrix(ax: Axes, matrix: Floats, colours: str, low: float, high: float, aspect: Any = "auto") -> AxesImage:
    """Cell (row, column) is centred at x = column, y = row, with row 0 at the top."""
    # With more cells than pixels, the nearest cell alone would leave whole rows out.
    blend = "nearest" if max(matrix.shape) <= 300 else "antialiased"
    scale = matplotlib.colormaps[colours].with_extremes(bad=_NO_VALUE)
    ax.grid(False)
    return ax.imshow(matrix, scale, vmin=low, vmax=high, aspect=aspect, origin="upper", interpolation=blend)


def tree_order(points_or_distances: Floats) -> Integers:
    """The leaves of the average-linkage tree of rows of points, or of condensed distances."""
    flat = points_or_distances.ndim == 1
    count = (1 + math.isqrt(1 + 8 * len(points_or_distances))) // 2 if flat else len(points_or_distances)
    if count < 3:
        return np.arange(count)
    is_small = count <= PlotHeuristics.current().max_optimal_leaves
    return np.asarray(leaves_list(linkage(points_or_distances, "average", optimal_ordering=is_small)))


def right_axes(ax: Axes) -> Any:
    """For a second column of names. With matplotlib's own identity function, a figure could not be pickled."""
    return ax.secondary_yaxis("right", functions=(np.positive, np.positive))


def name_ticks(ax: Axes, axis: Axis, names: Lettering, places: Sequence[float] | None = None) -> None:
    """Name the rows or columns of a matrix, leaving out what would overlap."""
    by_place = dict(zip(range(len(names.texts)) if places is None else places, names.texts, strict=True))
    across = axis is ax.xaxis
    axis.set_major_locator(SpacedLocator(ax, int(not across), list(by_place)))
    axis.set_major_formatter(FuncFormatter(partial(name_at, by_place)))
    axis.set_tick_params(labelsize=SMALL, labelfontfamily=names.fonts, labelrotation=90 * across, length=2)
