"""The clustered heat map of similarity scores."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import sparse
from scipy.spatial.distance import squareform

from clcluster.core.columns import is_frame
from clcluster.core.types import Floats, Integers
from clcluster.plot import canvas, marks
from clcluster.plot.inputs import Clusters, Names, check_names, finite_quantiles
from clcluster.plot.scores import Dense, Edges, Scores, choose
from clcluster.plot.text import Lettering

_MOST_NAMED = 80


def similarity(scores: Any, labels: Any = None, *, names: Names = None, ax: Axes | None = None) -> Axes:
    """Draw the scores of pairs of genes as a heat map, in the order of their average-linkage tree.

    Of more than 1,000 genes, that many are shown, chosen so that small modules are among them. A note says so.

    Parameters
    ----------
    scores : array, memmap, DataFrame or sparse array of shape (n_genes, n_genes)
        What `sssim(X)` or `sssim_edges` returns. Genes without any score or edge are left out.
    labels : numbers or text of shape (n_genes,), optional
        Each gene's module. The genes are then ordered within their modules. Those with -1 or no label come last.
    names : text of shape (n_genes,), optional
        Shown if there are at most 80 genes. By default, those that the scores carry.
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    """
    if isinstance(scores, tuple):
        raise TypeError("scores must be a square matrix, as sssim and sssim_edges give, and not a list of neighbours.")
    own = scores.index if is_frame(scores) else getattr(scores, "genes", None)
    matrix: Any = scores if sparse.issparse(scores) else np.asarray(scores)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise ValueError(f"scores must be a square matrix of numbers, not {matrix.dtype} in the shape {matrix.shape}.")
    titles = check_names(own if names is None else names, matrix.shape[0], "gene")
    return draw_scores(Edges(matrix) if sparse.issparse(matrix) else Dense(matrix), titles, labels, ax)


def draw_scores(scores: Scores, titles: list[str], labels: Any, ax: Axes | None) -> Axes:
    """`similarity`, for scores from any source."""
    clusters = None if labels is None else Clusters.of(labels, len(titles))
    scored = scores.genes()
    genes, rule = choose(scores, scored, clusters)
    named = 0 < len(genes) <= _MOST_NAMED
    letters = Lettering.of([titles[gene] for gene in genes] if named else ["unassigned" * bool(clusters)])
    side = canvas.inches_for(len(genes) * named, 0.14, 5.2, 12) + letters.inches
    ax = canvas.prepare(ax, side + 1.3, side + 0.6)
    left_out = len(titles) - len(scored)
    canvas.note(
        ax,
        f"{len(genes):,} of {len(scored):,} genes: {rule}" if rule else f"{len(genes):,} genes",
        f"{left_out:,} more without {'an edge' if isinstance(scores, Edges) else 'a score'}" if left_out else "",
    )
    if not len(genes):
        ax.set(xticks=[], yticks=[])
        return ax

    block = scores.block(genes, genes).astype(np.float64)
    block[np.isinf(block)] = np.nan
    codes = clusters.codes[genes] if clusters else np.zeros(len(genes), int)
    order = np.concatenate([_ordered(block, np.flatnonzero(codes == code)) for code in np.unique(codes)])
    block, codes, pairs = block[np.ix_(order, order)], codes[order], block[~np.eye(len(genes), dtype=bool)]
    low, high = finite_quantiles(pairs, [0.02 if len(genes) > _MOST_NAMED else 0, 1])
    low, high = (low, high) if high > low else (min(low, 0), max(high, 1))
    image = canvas.show_matrix(ax, block, "viridis", low, high, aspect="equal")
    label = "score (grey: no edge)" if isinstance(scores, Edges) else "score"
    canvas.colour_bar(ax, image, label, extend=canvas.extension(block, low, high), shrink=0.7)
    if named:
        for axis in (ax.xaxis, ax.yaxis):
            canvas.name_ticks(ax, axis, Lettering([letters.texts[place] for place in order], letters.fonts))
    else:
        ax.set(xticks=[], yticks=[], xlabel="genes", ylabel="genes")
    if clusters:
        _mark_modules(ax, codes, clusters, named)
    return ax


def _ordered(block: Floats, members: Integers) -> Integers:
    """A pair without a score is as far apart as any."""
    scores = block[np.ix_(members, members)]
    low, high = finite_quantiles(scores, [0, 1])
    distances = high - np.nan_to_num(scores, nan=min(low, 0))
    return members[canvas.tree_order(squareform(distances, checks=False))]


def _mark_modules(ax: Axes, codes: Integers, clusters: Clusters, named: bool) -> None:
    """A strip of colour down the left side, and the modules' names on whichever side the genes' leave free."""
    present, starts, sizes = np.unique(codes, return_index=True, return_counts=True)
    colours = marks.cluster_colours(np.arange(len(clusters.names), dtype=float)[:, None], clusters.unassigned)
    width = 0.025 * len(codes)
    ax.barh(starts - 0.5, width, sizes, -0.5 - 1.3 * width, align="edge", color=colours[present], linewidth=0)
    ax.set(xlim=(-0.5 - 1.3 * width, len(codes) - 0.5), ylim=(len(codes) - 0.5, -0.5), frame_on=False)
    names = Lettering.of(clusters.names[code] for code in present)
    axis = canvas.right_axes(ax).yaxis if named else ax.yaxis
    canvas.name_ticks(ax, axis, names, (starts + (sizes - 1) / 2).tolist())
    ax.set_ylabel("")
