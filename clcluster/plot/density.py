"""The density of the rows in two features, or their histogram in one, with a model's clusters over it."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, LogNorm, to_rgba
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from clcluster.core.types import Floats
from clcluster.estimator.fitted import best_of
from clcluster.io.table import sampled_rows
from clcluster.plot import canvas, marks
from clcluster.plot.bins import Grid
from clcluster.plot.centres import ModelCentres, default_features
from clcluster.plot.heuristics import PlotHeuristics
from clcluster.plot.inputs import FEWEST_ROWS, Clusters, Feature, Names, as_table, find_features, finite_quantiles
from clcluster.plot.text import Lettering
from clcluster.summaries import Selection, summarise

_FEWEST_SAMPLED = 100
_PALEST = 0.55  # the opacity of a bin with one row
_DARKEST = 0.65  # the brightness of the fullest bin's colour


def scatter(
    X: Any,
    model: Any = None,
    *,
    labels: Any = None,
    features: Feature | Iterable[Feature] | None = None,
    names: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw every row in two features, as a density on a logarithmic scale, or as dots if there are at most 5,000.

    Parameters
    ----------
    X : array, DataFrame or table of shape (n_rows, n_features)
        Far outliers are drawn at the edge, and rows with a missing value are left out. A note counts both.
    model : a fitted estimator, optional
        A mixture's components are drawn as ellipses that hold 95% of each. Mean shift's centres and a SOM's units
        are drawn as crosses.
    labels : numbers or text of shape (n_rows,), optional
        Colour and name the clusters. Rows with -1 or no label are grey. Over 60 clusters are only counted.
    features : two numbers or names, optional
        By default, the pair that parts the clusters best. One feature gives a histogram.
    names : text of shape (n_features,), optional
        What to call the columns.
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    """
    if hasattr(model, "__len__") and not hasattr(model, "fit"):
        raise ValueError("The second argument is a fitted model. Pass the rows' clusters as labels=.")
    model = best_of(model)
    table = as_table(X, names, model, every_column=features is not None)
    values, n_rows = table.values, len(table.values)
    whole = None if model is None else ModelCentres.of(model, values.shape[1])
    clusters = None if labels is None else Clusters.of(labels, n_rows)
    positions = default_features(values, whole, clusters) if features is None else find_features(table, features)
    if len(positions) > 2:
        raise ValueError(f"features must be one or two columns, not {len(positions)}.")

    points = Selection.of(values, positions)
    centres = whole.along(positions) if whole else None
    # The labels' clusters are named, or else the model's.
    n_named = len(clusters.names) - (clusters.unassigned is not None) if clusters else len(whole.means if whole else ())
    spots = summarise(points, clusters.codes).populations.medians if clusters else np.empty((0, len(positions)))
    if clusters and n_named <= canvas.MOST_TAGS:
        spots = _among_own_rows(points, clusters, spots)
    kept = _kept_in_view(centres, spots[clusters.sizes >= FEWEST_ROWS] if clusters else spots, n_rows)
    clusters = clusters if n_named <= canvas.MOST_TAGS else None
    grid = Grid.of(points, kept, clusters.codes if clusters else None)
    places = grid.fractions(centres.means if centres and not clusters else spots)
    colours = _colours(whole, clusters, places)

    ax = canvas.prepare(ax, 6, 3.8 if len(positions) == 1 else 5)
    if len(positions) == 1:
        _draw_histogram(ax, grid, clusters, colours)
    elif n_rows <= PlotHeuristics.current().max_dots:
        _draw_dots(ax, np.asarray(points).clip(*grid.ends.T), clusters, colours)
    else:
        _draw_bins(ax, grid, colours[grid.owners(clusters)] if clusters else None, grey=bool(centres or clusters))
    _frame(ax, grid, [table.titles[position] for position in positions])

    outlines = colours
    if whole and whole.covariances is not None and clusters:
        outlines = np.vstack([colours, [0, 0, 0, 1]])[whole.clusters_of_components(values, clusters)]
    legend = _draw_model(ax, centres, grid, outlines) if centres else ""
    if n_named <= canvas.MOST_TAGS:
        _name(ax, grid, places, colours, clusters)
    faults = {"beyond the axes, drawn at the edge": grid.n_beyond, "missing, left out": n_rows - grid.counts.sum()}
    unnamed = f" in {n_named:,} clusters" if n_named > canvas.MOST_TAGS else ""
    summary = f"{n_rows:,} row{'s' * (n_rows > 1)}{unnamed}{legend}"
    canvas.note(ax, summary, "; ".join(f"{count:,} {fault}" for fault, count in faults.items() if count))
    return ax


def _colours(model: ModelCentres | None, clusters: Clusters | None, places: Floats) -> Floats:
    """A number's colour depends on the model alone, so it is the same whichever rows and features are drawn."""
    own = marks.cluster_colours(model.means, None) if model else canvas.PALETTE
    if clusters is None:
        return own[: len(places)]
    if clusters.numbers is None:
        return marks.cluster_colours(places, clusters.unassigned)
    numbers = clusters.numbers
    colours: Floats = np.where(
        (numbers < len(own))[:, None], own[numbers % len(own)], canvas.PALETTE[numbers % len(canvas.PALETTE)]
    )
    if clusters.unassigned is not None:
        colours[clusters.unassigned] = to_rgba(canvas.GREY)
    return colours


def _among_own_rows(points: Selection, clusters: Clusters, medians: Floats) -> Floats:
    """A row of each cluster, well inside its part nearest to the median, which may itself lie between two parts."""
    rows = sampled_rows(points.values)
    rare = np.bincount(clusters.codes[rows], minlength=len(medians)) < _FEWEST_SAMPLED
    if rare.any():
        rows = np.union1d(rows, np.flatnonzero(rare[clusters.codes]))
    is_whole = np.isfinite(sample := points[rows].astype(np.float64)).all(axis=1)
    sample, codes, places = sample[is_whole], clusters.codes[rows[is_whole]], medians.copy()
    spans = [np.ptp(finite_quantiles(column, [0.01, 0.99])) or 1 for column in sample.T]

    def nearest(own: Floats, place: Floats, count: int) -> Floats:
        return own[np.argpartition(np.abs((own - place) / spans).sum(axis=1), count - 1)[:count]]

    for code in np.unique(codes):
        own = sample[codes == code]
        part = nearest(own, nearest(own, medians[code], 1), max(1, len(own) // 3))
        places[code] = nearest(own, np.median(part, axis=0), 1)[0]
    return places


def _kept_in_view(centres: ModelCentres | None, medians: Floats, n_rows: int) -> Floats:
    """The places of clusters, however rare, but not of stray rows that were given a cluster of their own."""
    if centres is None or (centres.weights is None and len(medians)):
        return medians
    if centres.weights is None or centres.covariances is None:
        return centres.means
    reach = marks.RADIUS * np.sqrt(np.diagonal(centres.covariances, axis1=1, axis2=2))
    large = centres.weights * n_rows >= FEWEST_ROWS
    return np.vstack([medians, (centres.means - reach)[large], (centres.means + reach)[large]])


def _frame(ax: Axes, grid: Grid, titles: list[str]) -> None:
    letters = Lettering.of(titles, longest=48)
    ax.set_xlabel(letters.texts[0], fontfamily=letters.fonts)
    ax.set_xlim(*grid.ends[0])
    if len(titles) == 2:
        ax.set_ylabel(letters.texts[1], fontfamily=letters.fonts)
        ax.set_ylim(*grid.ends[1])
    for axis in (ax.xaxis, ax.yaxis)[: len(titles)]:
        axis.set_major_formatter(canvas.number_format())
    ax.spines[["top", "right"]].set_visible(False)


def _draw_histogram(ax: Axes, grid: Grid, clusters: Clusters | None, colours: Floats) -> None:
    """All rows in grey, and over them each cluster's own, the largest first."""
    edges, highest = np.linspace(grid.ends[0, 0], grid.ends[0, 1], grid.side + 1), max(grid.counts.max(), 1)
    ax.stairs(grid.counts, edges, fill=True, color=canvas.GREY, alpha=0.5)
    if clusters:
        counts = grid.by_group.toarray()[:, :-1]
        for code in np.argsort(-clusters.sizes, kind="stable"):
            ax.stairs(counts[code], edges, fill=True, color=colours[code], alpha=0.7)
    ax.set(ylabel="rows in a bin", ylim=(0, 1.25 * highest))
    if grid.counts.sum() > PlotHeuristics.current().max_dots:
        ax.set_ylim(0.5, highest**1.2)
        ax.set_yscale("log")


def _draw_dots(ax: Axes, points: Floats, clusters: Clusters | None, colours: Floats) -> None:
    colour: Any = canvas.GREY if len(colours) else canvas.INK
    if clusters:  # the largest first, so that it covers no other
        sizes = np.where(clusters.codes == clusters.unassigned, len(points), clusters.sizes[clusters.codes])
        order = np.argsort(-sizes, kind="stable")
        points, colour = points[order], colours[clusters.codes[order]]
    size = np.clip(15_000 / len(points), 6, 18)
    ax.scatter(points[:, 0], points[:, 1], size, color=colour, alpha=0.8, linewidths=0)


def _draw_bins(ax: Axes, grid: Grid, colours: Floats | None, grey: bool) -> None:
    """In the `colours` of the bins, which are stronger where there are more rows; or `grey`, under coloured marks."""
    counts = grid.counts.reshape(grid.side, grid.side)
    norm = LogNorm(1, max(counts.max(), 10))
    greys = LinearSegmentedColormap.from_list("strength", ["0.72", "0.15"])
    scale = ScalarMappable(norm, greys if grey else "viridis")
    style: dict[str, Any] = {"extent": grid.ends.ravel(), "origin": "lower", "aspect": "auto", "interpolation": "none"}
    if colours is None:
        ax.imshow(np.ma.masked_equal(counts, 0), scale.cmap, norm, **style)
    else:
        level = np.asarray(norm(np.maximum(counts, 1)))
        opacity, brightness = np.interp(level, [0, 0.5], [_PALEST, 1]), np.interp(level, [0.5, 1], [1, _DARKEST])
        shades = colours[:, :3].reshape(*counts.shape, 3) * brightness[..., None]
        ax.imshow(np.dstack([shades, opacity * (counts > 0)]), **style)
    ticks = LogLocator(subs=(1, 3) if counts.max() < 300 else (1,))
    bar = canvas.colour_bar(ax, scale, "rows in a bin", ticks=ticks, format=StrMethodFormatter("{x:,.0f}"), shrink=0.7)
    bar.ax.yaxis.set_minor_formatter(NullFormatter())


def _draw_model(ax: Axes, centres: ModelCentres, grid: Grid, colours: Floats) -> str:
    """Returns what to say of the marks."""
    if centres.means.shape[1] == 2:
        if centres.covariances is None:
            marks.draw_centres(ax, centres.means)
            return "; crosses mark the centres"
        marks.draw_ellipses(ax, centres.means, centres.covariances, colours)
        return "; an ellipse holds 95% of its component"
    if centres.covariances is None or centres.weights is None:
        ax.vlines(centres.means[:, 0], 0, 1, "black", "--", linewidth=0.7, transform=ax.get_xaxis_transform())
        return "; lines mark the centres"
    area = grid.counts.sum() * np.ptp(grid.ends[0]) / grid.side
    marks.draw_curves(ax, centres.means[:, 0], centres.covariances[:, 0, 0], area * centres.weights)
    return "; curves are the components and their sum"


def _name(ax: Axes, grid: Grid, places: Floats, colours: Floats, clusters: Clusters | None) -> None:
    unassigned = clusters.unassigned if clusters else None
    codes = [code for code in np.flatnonzero(~np.isnan(places).any(axis=1)) if code != unassigned]
    if places.shape[1] == 1:  # at the top of the bar
        bars = np.nan_to_num(places[:, 0] * grid.side).astype(int).clip(max=grid.side - 1)
        tops = np.column_stack([bars, np.maximum(grid.counts[bars], 1)])
        places = np.column_stack([places, (ax.transData + ax.transAxes.inverted()).transform(tops)[:, 1]])
    if codes:
        names = [clusters.names[code] if clusters else str(code) for code in codes]
        marks.draw_tags(ax, places[codes], names, colours[codes])
