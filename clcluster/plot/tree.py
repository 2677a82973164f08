"""FlowSOM's picture of a map: its units on their minimum spanning tree, each as a star of its markers."""

import math
from collections.abc import Iterable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.patches import Patch
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from scipy.sparse.csgraph import minimum_spanning_tree, shortest_path
from scipy.spatial.distance import cdist

from clcluster.core.types import Floats
from clcluster.plot import canvas, marks
from clcluster.plot.inputs import Clusters, Feature, Names, find_features, fitted, model_table
from clcluster.plot.text import Lettering

_MOST_RAYS = 12
_MOST_UNITS = 2500
_LAYOUT_STEPS = 150
_HIDING_COST = 4  # so a name moves away rather than cover a star
_SMALLEST, _LARGEST = 0.22, 0.48  # radii, where an edge is about 1 long


def spanning_tree(
    som: Any,
    groups: Any = None,
    *,
    features: Feature | Iterable[Feature] | None = None,
    names: Names = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the minimum spanning tree of a map's units, as FlowSOM does. Units without rows are left out.

    Each unit is a star with a ray for each feature, which is longest in the unit that has most of it. A larger star has
    more rows.

    Parameters
    ----------
    som : fitted SOM
        The map, of at most 2,500 units with rows.
    groups : numbers or text of shape (n_units,), optional
        A label for each unit, as `som.metacluster(n)` gives. The groups are shaded and named.
    features : numbers or names, optional
        The rays. By default all, or the 12 that vary most over the map.
    names : text of shape (n_features,), optional
        What to call the features.
    ax : Axes, optional
        Where to draw. By default, a new pyplot figure.
    """
    table = model_table(som, fitted(som, "codebook_"), names)
    clusters = None if groups is None else Clusters.of(groups, len(table.values), "groups")
    sizes = np.ones(len(table.values), np.intp)
    if hasattr(som, "labels_"):
        sizes = np.bincount(np.asarray(som.labels_) + 1, minlength=len(sizes) + 1)[1:]
    if len(codebook := table.values[sizes > 0]) > _MOST_UNITS:
        raise ValueError(f"The tree takes at most {_MOST_UNITS:,} units, and {len(codebook):,} have rows.")
    widest = np.sort(np.argsort(-codebook.std(axis=0), kind="stable")[:_MOST_RAYS])
    rays = widest.tolist() if features is None else find_features(table, features)

    edges, places = _tree(codebook, {"manhattan": "cityblock"}.get(som.metric, som.metric))
    radii = np.interp(np.sqrt(sizes[sizes > 0] / sizes.max()), [0, 1], [_SMALLEST, _LARGEST])
    (left, bottom), (right, top) = places.min(axis=0) - 1.5, places.max(axis=0) + 1.5
    inch = min(11 / (right - left), 9 / (top - bottom), 0.8)
    ax = canvas.prepare(ax, inch * (right - left) + 1.5, max(inch * (top - bottom), 3) + 0.4)
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    ax.set_axis_off()
    ax.add_collection(LineCollection(list(places[edges]), colors="0.35", linewidths=0.8, zorder=2))
    _draw_stars(ax, places, radii, codebook[:, rays], [table.titles[ray] for ray in rays])
    if clusters:
        _draw_groups(ax, places, radii, clusters, clusters.codes[sizes > 0])
    some = f"; the {len(rays)} features that vary most" * (features is None and len(rays) < codebook.shape[1])
    canvas.note(ax, f"{len(codebook):,} units; a larger star has more rows{some}")
    return ax


def _tree(codebook: Floats, metric: Any) -> tuple[NDArray[np.intp], Floats]:
    """The edges as pairs of units, and places whose distances are nearly those along the tree."""
    distances = np.nan_to_num(cdist(codebook, codebook, metric))
    tree = minimum_spanning_tree(1 + distances / (distances.max() or 1) - np.eye(len(codebook))).tocoo()  # 0 is no edge
    if not tree.nnz:
        return np.empty((0, 2), np.intp), np.zeros((1, 2))
    lengths = distances[tree.row, tree.col]
    tree.data = np.clip(lengths / (np.median(lengths) or 1), 1, 2)
    return np.column_stack([tree.row, tree.col]), _layout(shortest_path(tree.tocsr(), directed=False))


def _layout(wanted: Floats) -> Floats:
    """Kamada and Kawai's, by stress majorisation from classical scaling. Near pairs weigh most."""
    centring = np.eye(len(wanted)) - 1 / len(wanted)
    variances, axes = np.linalg.eigh(-centring @ wanted**2 @ centring / 2)
    places = axes[:, :-3:-1] * np.sqrt(variances[:-3:-1].clip(0))
    places += np.random.default_rng(0).normal(0, 0.05, places.shape)  # parts the leaves of one parent
    weights = 1 / np.where(wanted > 0, wanted, np.inf) ** 2
    solver = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights, hermitian=True)
    for _ in range(_LAYOUT_STEPS):
        pulls = weights * wanted / np.maximum(cdist(places, places), 1e-9)
        places = solver @ (pulls.sum(axis=1, keepdims=True) * places - pulls @ places)
    return np.asarray(places)


def _draw_stars(ax: Axes, places: Floats, radii: Floats, values: Floats, titles: list[str]) -> None:
    """The rays run clockwise from the top, in the order of the key."""
    spans = np.ptp(values, axis=0)
    heights = (values - values.min(axis=0)) / np.where(spans > 0, spans, 1) * radii[:, None]
    arcs = [_arc(ray / len(titles), (ray + 1) / len(titles)) for ray in range(len(titles))]
    wedges = [
        [place, *(place + height * arc)]
        for place, own in zip(places, heights, strict=True)
        for height, arc in zip(own, arcs, strict=True)
    ]
    colours = matplotlib.colormaps["turbo"](np.linspace(0.03, 0.97, len(titles)))
    ax.add_collection(
        PolyCollection(_discs(places, radii), facecolors="white", edgecolors="0.3", linewidths=0.4, zorder=3)
    )
    ax.add_collection(PolyCollection(wedges, facecolors=colours, edgecolors="none", zorder=3))
    letters = Lettering.of(titles)
    font = {"size": canvas.SMALL, "family": letters.fonts}
    key = [Patch(color=colour) for colour in colours]
    ax.legend(
        key,
        letters.texts,
        title="clockwise from the top",
        title_fontsize=canvas.SMALL,
        prop=font,
        frameon=False,
        loc="center left",
        bbox_to_anchor=(1, 0.5),
    )


def _draw_groups(ax: Axes, places: Floats, radii: Floats, clusters: Clusters, codes: Any) -> None:
    """A group is named at its largest unit."""
    present = np.unique(codes)
    anchors = np.zeros((len(clusters.names), 2))
    anchors[present] = [places[np.argmax(radii * (codes == code))] for code in present]
    colours = marks.cluster_colours(anchors, clusters.unassigned)
    pale = 0.55 + 0.45 * colours[codes, :3]
    ax.add_collection(PolyCollection(_discs(places, radii + 0.2), facecolors=pale, edgecolors="none", zorder=1))
    if len(present) <= canvas.MOST_TAGS:
        ends = np.array([ax.get_xlim(), ax.get_ylim()]).T
        fractions = (np.vstack([anchors[present], places]) - ends[0]) / (ends[1] - ends[0])
        taken = np.histogramdd(fractions[len(present) :, ::-1], 60, [(0, 1), (0, 1)])[0]
        marks.draw_tags(
            ax,
            fractions[: len(present)],
            [clusters.names[code] for code in present],
            colours[present],
            costs=_HIDING_COST * gaussian_filter(taken, 1),
        )


def _discs(places: Floats, radii: Floats) -> list[Floats]:
    return list(places[:, None] + radii[:, None, None] * _arc(0, 1))


def _arc(start: float, end: float) -> Floats:
    """Points on the unit circle, between two fractions of a clockwise turn from the top."""
    angles = 2 * math.pi * np.linspace(start, end, 2 + int(40 * (end - start)))
    return np.column_stack([np.sin(angles), np.cos(angles)])
