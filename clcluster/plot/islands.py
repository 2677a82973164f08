"""Clusters on an embedding, such as a UMAP: each is named, and no two that touch have one colour."""

from collections.abc import Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba, to_rgba_array
from scipy.ndimage import uniform_filter
from scipy.sparse import csr_array, diags_array, kron

from clcluster.core.types import Floats
from clcluster.io.table import sampled_rows
from clcluster.plot import canvas, marks
from clcluster.plot.bins import Grid
from clcluster.plot.heuristics import PlotHeuristics
from clcluster.plot.inputs import Clusters, Names, as_table
from clcluster.summaries import summarise
from clcluster.summaries.histograms import bins_of

# After the usual colours come Paul Tol's "vibrant" ones, and then any number from a continuous scale.
_COLOURS = np.vstack(
    [canvas.PALETTE, to_rgba_array(["#EE7733", "#0077BB", "#CC3311", "#EE3377", "#33BBEE", "#663300"])]
)
_CELLS = 50  # along each side of the coarse grid, in which clusters touch if they are in the same or adjacent cells
_STRAY = 0.005  # a smaller share of a cluster's rows does not make it present in a cell that another fills
_MOST_NAMED, _MOST_DESCRIBED, _MOST_SPREAD_OUT = 100, 30, 1000
_HIDING_COST = 3  # so a name moves away rather than cover much of a cluster
_HIGH = 0.5  # of the way from the lowest cluster's median to the highest's


def embedding(points: Any, labels: Any = None, *, X: Any = None, names: Names = None, ax: Axes | None = None) -> Axes:
    """Draw every row at its place in an embedding. Clusters that touch never have the same colour.

    Parameters
    ----------
    points : array of shape (n_rows, 2)
        Such as a UMAP's `embedding_`. Rows with a missing value are left out, and a note counts them.
    labels : numbers or text of shape (n_rows,), optional
        Colour the clusters, and name the 100 largest. Rows with -1 or no label are grey.
    X : array, DataFrame or table of shape (n_rows, n_features), optional
        Add to each name up to two columns in which that cluster stands highest, if there are at most 30 clusters.
    names : text of shape (n_features,), optional
        What to call the columns of X.
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    """
    points = as_table(points).values
    if points.shape[1] != 2:
        raise ValueError(f"points must have two columns, not {points.shape[1]}.")
    if X is None or labels is None:
        return draw_embedding(points, labels, None, (), ax)
    table = as_table(X, names)
    if len(table.values) != len(points):
        raise ValueError(f"X has {len(table.values):,} rows, and there are {len(points):,} points.")
    medians = summarise(table.values, Clusters.of(labels, len(points)).codes).populations.medians
    return draw_embedding(points, labels, medians, table.titles, ax)


def draw_embedding(points: Floats, labels: Any, medians: Floats | None, titles: Sequence[str], ax: Axes | None) -> Axes:
    """`embedding`, for a caller who has the `medians` of the clusters, in their order with any unassigned rows last."""
    points, n_rows = points.astype(np.result_type(points.dtype, np.float32), copy=False), len(points)
    clusters = Clusters.of(np.zeros(n_rows, int) if labels is None else labels, n_rows)
    ends = np.array([np.fmin.reduce(points), np.fmax.reduce(points)])
    coarse = Grid.of(points, ends, clusters.codes, _CELLS)
    counts = coarse.by_group.astype(np.float64)
    named = np.array([code for code in np.argsort(-clusters.sizes, kind="stable") if code != clusters.unassigned], int)
    places = _places(points, clusters, coarse, counts, named[:_MOST_SPREAD_OUT])
    colours = _colours(touching(counts[:, :-1]), named, places)
    if clusters.unassigned is not None:
        colours[clusters.unassigned] = to_rgba(canvas.GREY)

    ax = canvas.prepare(ax, 8, 8)
    if n_rows <= PlotHeuristics.current().max_embedded_dots:
        # The largest first, so that it covers no other.
        sizes = np.where(clusters.codes == clusters.unassigned, n_rows, clusters.sizes[clusters.codes])
        order, size = np.argsort(-sizes, kind="stable"), np.clip(30_000 / n_rows, 1.5, 18)
        ax.scatter(
            points[order, 0], points[order, 1], size, color=colours[clusters.codes[order]], alpha=0.8, linewidths=0
        )
    else:
        _draw_bins(
            ax, Grid.of(points, ends, clusters.codes, int(np.clip(1.5 * n_rows**0.5, 400, 800))), clusters, colours
        )
    ax.set(xlim=coarse.ends[0], ylim=coarse.ends[1], xlabel="UMAP 1", ylabel="UMAP 2", xticks=[], yticks=[])
    ax.spines[["top", "right"]].set_visible(False)

    shown, summary = named[:_MOST_NAMED], f"{n_rows:,} row{'s' * (n_rows > 1)}"
    shown = shown[np.isfinite(places[shown]).all(axis=1)]
    if labels is not None and len(shown):
        tags = [clusters.names[code] for code in shown]
        summary += f" in {len(named):,} cluster{'s' * (len(named) > 1)}"
        if medians is not None and 1 < len(named) <= _MOST_DESCRIBED:
            tags = [
                f"{tag}: {high}" if high else tag
                for tag, high in zip(tags, _highest(medians[shown], titles), strict=True)
            ]
            summary += "; a name has the columns in which its cluster stands out as high"
        summary += f"; the {_MOST_NAMED} largest are named" * (len(named) > _MOST_NAMED)
        hidden = (diags_array(1 / clusters.sizes[shown]) @ counts[shown, :-1]).sum(axis=0)  # in shares of clusters
        marks.draw_tags(ax, places[shown], tags, colours[shown], 32, _HIDING_COST * hidden.reshape(_CELLS, _CELLS))
    n_missing = n_rows - coarse.counts.sum()
    canvas.note(ax, summary, f"{n_missing:,} without a place, left out" if n_missing else "")
    return ax


def touching(counts: Any) -> Any:
    """From the rows of each cluster in each coarse cell, a sparse matrix that is true for clusters that touch."""
    entries, sizes, fullest = counts.tocoo(), counts.sum(axis=1), counts.max(axis=0).toarray().ravel()
    is_present = (entries.data >= _STRAY * sizes[entries.row]) | (4 * entries.data >= fullest[entries.col])
    present = csr_array((is_present.astype(np.float32), (entries.row, entries.col)), shape=counts.shape)
    band = diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(_CELLS, _CELLS))
    return csr_array(present @ kron(band, band) @ present.T > 0)


def _places(points: Floats, clusters: Clusters, coarse: Grid, counts: Any, codes: Any) -> Floats:
    """For these clusters, the mean of the rows where each is densest, in fractions of the axes. The others have NaN."""
    densest = np.full(len(clusters.sizes), -1)
    for code in codes:
        own = counts[[code], :-1].toarray().reshape(_CELLS, _CELLS)
        densest[code] = (own * uniform_filter(own, 5, mode="constant")).argmax()
    rows = sampled_rows(points)
    rows = rows[bins_of(points[rows], coarse.ends, _CELLS)[0] == densest[clusters.codes[rows]]]
    sizes, *sums = (np.bincount(clusters.codes[rows], weights, len(densest)) for weights in (None, *points[rows].T))
    means = coarse.fractions(np.column_stack(sums) / np.maximum(sizes, 1)[:, None])
    # The sample of a large picture may miss a rare cluster, whose place is then the middle of that cell.
    middles = (np.column_stack([densest % _CELLS, densest // _CELLS]) + 0.5) / _CELLS
    has_cell = (densest >= 0) & (counts[:, :-1].sum(axis=1) > 0)
    return np.where((sizes > 0)[:, None], means, np.where(has_cell[:, None], middles, np.nan))


def _colours(touches: Any, order: Any, places: Floats) -> Floats:
    """Each cluster in turn takes, of the colours that touch it nowhere, the one whose nearest use is farthest."""
    choices = np.full(len(places), -1)
    for turn, code in enumerate(order):
        taken = choices[touches.indices[touches.indptr[code] : touches.indptr[code + 1]]]
        nearest, earlier = np.full(len(_COLOURS), np.inf), order[: min(turn, _MOST_SPREAD_OUT)]
        earlier = earlier[choices[earlier] < len(_COLOURS)]
        np.fmin.at(nearest, choices[earlier], np.square(places[earlier] - places[code]).sum(axis=1))
        nearest[taken[(taken >= 0) & (taken < len(_COLOURS))]] = -1
        choices[code] = nearest.argmax() if nearest.max() >= 0 else np.setdiff1d(np.arange(len(taken) + 1), taken)[0]
    further = matplotlib.colormaps["turbo"].resampled(1 << 16)(choices * 0.618034 % 1)  # the golden ratio spreads them
    return np.asarray(np.where((choices < len(_COLOURS))[:, None], _COLOURS[choices % len(_COLOURS)], further))


def _draw_bins(ax: Axes, grid: Grid, clusters: Clusters, colours: Floats) -> None:
    """A bin is the more opaque, the more rows it has."""
    level = np.log1p(grid.counts) / np.log1p(np.quantile(grid.counts[grid.counts > 0], 0.9)) if grid.counts.any() else 0
    shades = np.column_stack([colours[grid.owners(clusters), :3], np.clip(0.3 + level, 0, 1) * (grid.counts > 0)])
    style: dict[str, Any] = {"extent": grid.ends.ravel(), "origin": "lower", "aspect": "auto", "interpolation": "none"}
    ax.imshow(shades.reshape(grid.side, grid.side, 4), **style)


def _highest(medians: Floats, titles: Sequence[str]) -> list[str]:
    """For each cluster, up to two columns in which it is high, and lies farthest above the clusters' mean."""
    medians = np.nan_to_num(medians.astype(np.float64), nan=0, posinf=0, neginf=0)
    low, spans, excess = medians.min(axis=0), np.ptp(medians, axis=0), medians - medians.mean(axis=0)
    # A column that hardly differs between clusters describes none.
    is_high = (medians - low > _HIGH * spans) & (excess > 0) & (spans > spans.max() / 4)
    best = np.argsort(np.where(is_high, -excess, 0), axis=1, kind="stable")[:, :2]
    return [" ".join(titles[column] for column in own if high[column]) for own, high in zip(best, is_high, strict=True)]
