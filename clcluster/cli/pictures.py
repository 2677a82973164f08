"""What --plot writes. A command names its files before the work, and gets their writers after it.

A writer draws when it is called, on a figure of its own: there is no pyplot, and so no backend or display.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any, BinaryIO

import numpy as np

import clcluster
from clcluster.core.files import Writer
from clcluster.core.types import Floats, Integers
from clcluster.estimator.populations import Populations
from clcluster.similarity.comparison import SSSimSettings
from clcluster.similarity.network import Network

UMAP = "umap.png"
OF_CLUSTERS = ("scatter.png", "heatmap.png")
OF_SEARCH = (*OF_CLUSTERS, "criterion.png")
OF_MAP = (*OF_CLUSTERS, "umatrix.png", "planes.png")
OF_WEIGHTS = ("filters.png",)
OF_TRAINING = (*OF_WEIGHTS, "learning.png")
OF_GENES = ("similarity.png",)


def require() -> None:
    """Raise ValueError unless pictures can be drawn."""
    try:
        import_module("clcluster.plot")
    except ImportError as error:
        raise ValueError(str(error)) from error


def of_clusters(
    files: Sequence[str],
    model: Any,
    values: Floats,
    titles: Sequence[str],
    labels: Integers,
    populations: Populations,
    groups: Integers | None = None,
) -> dict[str, Writer]:
    """`groups` has the metacluster of each of a map's units."""
    from clcluster.plot.medians import draw_populations

    plot = clcluster.plot
    marked = None if hasattr(model, "codebook_") else model  # a map's many units would cover the rows
    drawings = {
        "scatter.png": partial(plot.scatter, values, marked, labels=labels, names=titles),
        "heatmap.png": partial(draw_populations, values, list(titles), populations),
        "criterion.png": partial(plot.criterion, model),
        "umatrix.png": partial(plot.umatrix, model, groups),
        "planes.png": partial(plot.component_planes, model, names=titles),
    }
    return {name: partial(_write, drawings[name]) for name in files}


def of_umap(columns: Mapping[str, Any], populations: Populations, titles: Sequence[str]) -> dict[str, Writer]:
    """From the columns of labels.csv."""
    from clcluster.plot.islands import draw_embedding

    medians = populations.medians[np.argsort(populations.labels < 0, kind="stable")]  # the unassigned come last
    points = np.column_stack([columns["umap1"], columns["umap2"]])
    return {UMAP: partial(_write, partial(draw_embedding, points, columns["label"], medians, titles))}


def of_machine(files: Sequence[str], model: Any, titles: Sequence[str]) -> dict[str, Writer]:
    drawings = {  # as lambdas, which import matplotlib only if a file is wanted
        "filters.png": lambda ax: clcluster.plot.filters(model, names=titles, ax=ax),
        "learning.png": lambda ax: clcluster.plot.learning_curve(model, ax=ax),
    }
    return {name: partial(_write, drawings[name]) for name in files}


def of_genes(
    values: Floats,
    names: Sequence[str],
    settings: SSSimSettings,
    labels: Integers | None = None,
    network: Network | None = None,
) -> dict[str, Writer]:
    """The genes that are shown are scored anew, so no matrix is needed. `labels` are modules."""
    from clcluster.plot.genes import draw_scores
    from clcluster.plot.scores import OnDemand

    modules = None if labels is None else [None if label < 0 else f"M{label}" for label in labels.tolist()]
    draw = partial(draw_scores, OnDemand(values, settings, network), list(names), modules)
    return {name: partial(_write, draw) for name in OF_GENES}


def _write(draw: Callable[..., object], file: BinaryIO) -> None:
    from matplotlib import style

    from clcluster.plot.canvas import PictureFigure

    with style.context("default"):  # a matplotlibrc that asks for LaTeX must not cost the results of a long fit
        figure = PictureFigure()
        draw(ax=figure.add_subplot())
        figure.savefig(file, format="png", dpi=200, bbox_inches="tight")
