"""The heat map of clusters by markers."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from clcluster.core.types import Floats
from clcluster.io.table import sampled_rows
from clcluster.plot import canvas
from clcluster.plot.heuristics import PlotHeuristics
from clcluster.plot.inputs import FEWEST_ROWS, Clusters, Feature, Names, as_table, find_features, finite_quantiles
from clcluster.plot.text import Lettering
from clcluster.summaries import Populations, summarise


def heatmap(
    X: Any,
    labels: Any,
    *,
    features: Feature | Iterable[Feature] | None = None,
    scale: bool = True,
    names: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each cluster's median of each column, with its share of the rows. Similar clusters lie together.

    Parameters
    ----------
    X : array, DataFrame or table of shape (n_rows, n_features)
        Missing values are left out of the medians.
    labels : numbers or text of shape (n_rows,)
        Rows with -1 or no label come last, as "unassigned".
    features : numbers or names, optional
        The columns to show, in this order. By default all, or of a Table the default ones.
    scale : bool, default=True
        Let each column run from 0 at its 1st percentile to 1 at its 99th, or on to the median of a cluster that lies
        beyond. Otherwise, the colours are the medians themselves.
    names : text of shape (n_features,), optional
        What to call the columns.
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    """
    table = as_table(X, names, every_column=features is not None)
    positions = list(range(len(table.columns))) if features is None else find_features(table, features)
    values, titles = table.values if features is None else table.values[:, positions], table.titles
    clusters = Clusters.of(labels, len(values))
    medians = summarise(values, clusters.codes).populations.medians
    return _draw(values, [titles[position] for position in positions], clusters, medians, scale, ax)


def draw_populations(
    values: Floats, titles: list[str], populations: Populations, clusters: Clusters, ax: Axes | None
) -> Axes:
    """`heatmap`, for a caller who has the medians. `clusters` are those of `populations.labels`."""
    order = np.argsort(clusters.codes)
    clusters = replace(clusters, sizes=populations.sizes[order])
    return _draw(values, titles, clusters, populations.medians[order], True, ax)


def _draw(values: Floats, titles: list[str], clusters: Clusters, medians: Floats, scale: bool, ax: Axes | None) -> Axes:
    medians = np.where(np.isfinite(medians), medians, np.nan).astype(np.float64)
    scaled = _scaled(medians, medians[clusters.sizes >= FEWEST_ROWS], values[sampled_rows(values)])
    order = np.array([code for code in range(len(medians)) if code != clusters.unassigned], int)
    if len(order) <= PlotHeuristics.current().max_linked_clusters:
        order = order[canvas.tree_order(np.nan_to_num(scaled[order], nan=0.5))]
    if clusters.unassigned is not None:
        order = np.append(order, clusters.unassigned)

    columns, rows = Lettering.of(titles), Lettering.of(clusters.names[code] for code in order)
    shares = Lettering.of(f"{_percent(size / len(values))} ({size:,})" for size in clusters.sizes[order].tolist())
    width = canvas.inches_for(len(titles), 0.3 if len(titles) < 15 else 0.17, 1.6, 14)
    height = canvas.inches_for(len(order), 0.26 if len(order) < 15 else 0.17, 1.8, 15)
    ax = canvas.prepare(ax, width + rows.inches + shares.inches + 1.6, height + columns.inches + 0.3)
    low, high = (0, 1) if scale else finite_quantiles(medians, [0, 1])
    image = canvas.show_matrix(ax, (scaled if scale else medians)[order], "viridis", low, high)
    canvas.name_ticks(ax, ax.xaxis, columns)
    canvas.name_ticks(ax, ax.yaxis, rows)
    ax.set_ylabel("cluster")
    right = canvas.right_axes(ax)
    canvas.name_ticks(ax, right.yaxis, shares)
    right.set_ylabel("share (rows)", fontsize=canvas.SMALL + 1)
    label = "median, scaled by column" if scale else "median"
    # A layout engine makes room for the shares by itself.
    pad = 0.03 if ax.figure.figure.get_constrained_layout() else 0.25
    canvas.colour_bar(ax, image, label, pad=pad, shrink=min(1, 3 / height), aspect=min(height, 3) / 0.13)
    return ax


def _scaled(medians: Floats, trusted: Floats, sample: Floats) -> Floats:
    """A marker that only a rare cluster has is scaled by that cluster, and not by the noise of all others."""
    ends = np.array([finite_quantiles(column, [0.01, 0.99]) for column in sample.T]).T
    low, high = np.nanmin([*trusted, ends[0]], axis=0), np.nanmax([*trusted, ends[1]], axis=0)
    return np.asarray(np.clip((medians - low) / np.where(high > low, high - low, 1), 0, 1))


def _percent(share: float) -> str:
    """Two digits or more, so that a rare population is never 0.0%."""
    if share >= 0.00995:
        return f"{share:.1%}"
    return f"{share:.{1 - int(f'{100 * share:.1e}'.split('e')[1])}%}"
