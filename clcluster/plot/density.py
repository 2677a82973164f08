"""The density of the rows in two features, or their histogram in one, with a model's clusters over it."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, LogNorm, to_rgba_array
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from clcluster.plot import canvas, marks
from clcluster.plot.bins import Grid, limits
from clcluster.plot.centres import Centres, default_features
from clcluster.plot.inputs import FEWEST_ROWS, Clusters, Feature, Names, as_table, find_features
from clcluster.plot.text import Lettering
from clcluster.populations import Floats, Integers, Populations

_MOST_DOTS = 5000
_PALEST = 0.45  # the strength of a bin's colour if it has one row


def scatter(
    X: Any,
    model: Any = None,
    *,
    labels: Any = None,
    features: Feature | Iterable[Feature] | None = None,
    names: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """Every row in two features, as a density on a logarithmic scale, or as dots if there are at most 5,000.

    Parameters
    ----------
    X : array, DataFrame or table of shape (n_rows, n_features)
        Far outliers are drawn at the edge, and rows with a missing value are left out. A note counts both.
    model : a fitted estimator, optional
        A mixture's components are drawn as ellipses that hold 95% of each. Mean shift's centres and a SOM's units
        are drawn as crosses.
    labels : numbers or text of shape (n_rows,), optional
        Colour and name the clusters. Rows with -1 or no label are grey.
    features : two numbers or names, optional
        By default, the pair that parts the clusters best. One feature gives a histogram.
    names : text of shape (n_features,), optional
        What to call the columns.
    """
    model = getattr(model, "best_estimator_", model)
    table = as_table(X, names, model)
    values, n_rows = table.values, len(table.values)
    centres = None if model is None else Centres.of(model, values.shape[1])
    clusters = None if labels is None else Clusters.of(labels, n_rows)
    positions = default_features(values, centres, clusters) if features is None else find_features(table, features)
    if len(positions) > 2:
        raise ValueError(f"features must be one or two columns, not {len(positions)}.")
    points = np.array([values[:, position] for position in positions], np.result_type(values.dtype, np.float32)).T
    centres = centres and centres.along(positions)
    medians = Populations.of(points, clusters.codes).medians if clusters else np.empty((0, len(positions)))
    kept = _kept_in_view(centres, medians[clusters.sizes >= FEWEST_ROWS] if clusters else medians, n_rows)
    ends = np.array([limits(column, places) for column, places in zip(points.T, kept.T, strict=True)])
    flat = len(positions) == 1
    side = np.clip(2 * n_rows ** (1 / 2.5), 10, 200) if flat else np.clip(1.2 * math.sqrt(n_rows), 150, 300)
    grid = Grid.of(points, ends, int(side))
    counts = grid.counts()

    ax = canvas.prepare(ax, 6, 3.8 if flat else 5)
    colours = marks.cluster_colours(_fractions(medians, ends), clusters.unassigned) if clusters else None
    if flat:
        _draw_histogram(ax, grid, counts, colours[grid.owners(clusters)] if clusters and colours is not None else None)
    elif n_rows <= _MOST_DOTS:
        _draw_dots(ax, points, ends, clusters, colours)
    else:
        _draw_bins(ax, grid, counts, colours[grid.owners(clusters)] if clusters and colours is not None else None)
    titles = Lettering.of((table.titles[position] for position in positions), longest=48)
    for axis, set_limits, title, end in zip(
        (ax.xaxis, ax.yaxis), (ax.set_xlim, ax.set_ylim), titles.texts, ends, strict=False
    ):
        axis.set_label_text(title, fontfamily=titles.fonts)
        set_limits(*end)

    n_drawn = int(counts.sum())
    legend = _draw_model(ax, centres, n_drawn * float(np.ptp(ends[0])) / grid.side) if centres else ""
    if clusters and colours is not None:
        _name(ax, _fractions(medians, ends), clusters.names, colours, clusters.unassigned, beside=bool(centres))
    elif centres:
        numbers = [str(number) for number in range(len(centres.means))]
        _name(ax, _fractions(centres.means, ends), numbers, to_rgba_array([canvas.GREY] * len(numbers)), None, True)
    faults = [(grid.n_beyond, "beyond the axes, drawn at the edge"), (n_rows - n_drawn, "missing, left out")]
    summary = f"{n_rows:,} row{'s' * (n_rows > 1)}{legend}"
    canvas.note(ax, summary, "; ".join(f"{count:,} {fault}" for count, fault in faults if count))
    canvas.open_frame(ax)
    return ax


def _kept_in_view(centres: Centres | None, medians: Floats, n_rows: int) -> Floats:
    """The places of clusters, however rare, but not of stray rows that were given a cluster of their own."""
    if centres is None or (centres.weights is None and len(medians)):
        return medians
    if centres.weights is None or centres.covariances is None:
        return centres.means
    reach = marks.RADIUS * np.sqrt(np.diagonal(centres.covariances, axis1=1, axis2=2))
    large = centres.weights * n_rows >= FEWEST_ROWS
    return np.vstack([medians, (centres.means - reach)[large], (centres.means + reach)[large]])


def _fractions(places: Floats, ends: Floats) -> Floats:
    return np.asarray((places - ends[:, 0]) / (ends[:, 1] - ends[:, 0])).clip(0, 1)


def _draw_histogram(ax: Axes, grid: Grid, counts: Integers, colours: Floats | None) -> None:
    edges = np.linspace(*grid.ends[0], grid.side + 1)
    ax.bar(edges[:-1], counts, np.diff(edges), align="edge", color=canvas.GREY if colours is None else colours)
    ax.set_ylabel("rows in a bin")
    if len(grid.places) > _MOST_DOTS and counts.any():
        ax.set(yscale="log", ylim=(0.5, 3 * counts.max()))
    else:
        ax.set_ylim(0, 1.15 * max(counts.max(), 1))


def _draw_dots(ax: Axes, points: Floats, ends: Floats, clusters: Clusters | None, colours: Floats | None) -> None:
    """The largest cluster first, so that it covers no other."""
    order = np.argsort(-clusters.sizes[clusters.codes], kind="stable") if clusters else slice(None)
    x, y = points[order].clip(*ends.T).T
    colour = colours[clusters.codes[order]] if clusters and colours is not None else canvas.PALETTE[:1]
    ax.scatter(x, y, np.clip(12_000 / len(points), 5, 18), colour, alpha=0.75, linewidths=0, clip_on=False)


def _draw_bins(ax: Axes, grid: Grid, counts: Integers, colours: Floats | None) -> None:
    norm, shape = LogNorm(1, max(counts.max(), 10)), (grid.side, grid.side)
    style: dict[str, Any] = {"extent": grid.ends.ravel(), "origin": "lower", "aspect": "auto", "interpolation": "none"}
    if colours is None:
        scale: ScalarMappable = ax.imshow(np.ma.masked_equal(counts, 0).reshape(shape), "viridis", norm, **style)
    else:
        strength = np.where(counts > 0, _PALEST + (1 - _PALEST) * norm(np.maximum(counts, 1)), 0)
        ax.imshow(np.column_stack([colours[:, :3], strength.clip(0, 1)]).reshape(*shape, 4), **style)
        scale = ScalarMappable(norm, LinearSegmentedColormap.from_list("strength", [str(1 - _PALEST), "0"]))
    ticks = LogLocator(subs=(1, 3) if counts.max() < 300 else (1,))
    bar = canvas.colour_bar(ax, scale, "rows in a bin", ticks=ticks, format=StrMethodFormatter("{x:,.0f}"), shrink=0.7)
    bar.ax.yaxis.set_minor_formatter(NullFormatter())


def _draw_model(ax: Axes, centres: Centres, area: float) -> str:
    """`area` is that of a histogram's bars. Returns what to say of the marks."""
    if centres.means.shape[1] == 2:
        if centres.covariances is None:
            marks.draw_centres(ax, centres.means)
            return "; crosses mark the centres"
        marks.draw_ellipses(ax, centres.means, centres.covariances)
        return "; an ellipse holds 95% of its component"
    if centres.covariances is None or centres.weights is None:
        ax.vlines(centres.means[:, 0], 0, 1, "black", "--", linewidth=0.7, transform=ax.get_xaxis_transform())
        return "; lines mark the centres"
    marks.draw_curves(ax, centres.means[:, 0], centres.covariances[:, 0, 0], area * centres.weights)
    return "; curves are the components and their sum"


def _name(ax: Axes, places: Floats, names: list[str], colours: Floats, unassigned: int | None, beside: bool) -> None:
    codes = [code for code in np.flatnonzero(~np.isnan(places).any(axis=1)) if code != unassigned]
    if places.shape[1] == 1:
        places, beside = np.column_stack([places, np.full(len(places), 0.95)]), False
    if 0 < len(codes) <= marks.MOST_TAGS:
        marks.draw_tags(ax, places[codes], [names[code] for code in codes], colours[codes], beside)
