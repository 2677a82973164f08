"""What --plot writes. For each command, one function names the files, and another gives their writers.

A writer draws when it is called, on a figure of its own: there is no pyplot, and so no backend or display.
"""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, BinaryIO

import clcluster

if TYPE_CHECKING:
    from clcluster.io.results import Writer
    from clcluster.populations import Floats, Integers, Populations
    from clcluster.similarity.comparison import Settings
    from clcluster.similarity.network import Network

_DPI = 200
_OF_CLUSTERS = ("scatter.png", "heatmap.png")
_FILTERS = "filters.png"


def require() -> None:
    """Raise ValueError unless pictures can be drawn."""
    try:
        import_module("clcluster.plot")
    except ImportError as error:
        raise ValueError(str(error)) from error


def gmm_files(search: bool) -> list[str]:
    return [*_OF_CLUSTERS, *["criterion.png"] * search]


def meanshift_files() -> list[str]:
    return [*_OF_CLUSTERS]


def som_files() -> list[str]:
    return [*_OF_CLUSTERS, "umatrix.png", "planes.png"]


def rbm_files() -> list[str]:
    return [_FILTERS, "learning.png"]


def sssim_files() -> list[str]:
    return ["similarity.png"]


def predict_files(model: Any) -> list[str]:
    return [_FILTERS] if hasattr(model, "components_") else [*_OF_CLUSTERS]


def gmm(
    model: Any, values: "Floats", titles: Sequence[str], labels: "Integers", populations: "Populations"
) -> dict[str, "Writer"]:
    """`model` is a GaussianMixture or a MixtureSearch."""
    search = hasattr(model, "scores_")
    curve = [partial(clcluster.plot.criterion, model)] * search
    return _writers(gmm_files(search), [*_of_clusters(model, values, titles, labels, populations), *curve])


def meanshift(
    model: Any, values: "Floats", titles: Sequence[str], labels: "Integers", populations: "Populations"
) -> dict[str, "Writer"]:
    return _writers(meanshift_files(), _of_clusters(model, values, titles, labels, populations))


def som(
    model: Any,
    values: "Floats",
    titles: Sequence[str],
    labels: "Integers",
    populations: "Populations",
    groups: "Integers | None" = None,
) -> dict[str, "Writer"]:
    """`groups` has each unit's metacluster."""
    plot = clcluster.plot
    maps = partial(plot.umatrix, model, groups), partial(plot.component_planes, model, names=titles)
    return _writers(som_files(), [*_of_clusters(model, values, titles, labels, populations), *maps])


def rbm(model: Any, titles: Sequence[str]) -> dict[str, "Writer"]:
    plot = clcluster.plot
    return _writers(rbm_files(), [partial(plot.filters, model, names=titles), partial(plot.learning_curve, model)])


def sssim(
    values: "Floats",
    names: Sequence[str],
    settings: "Settings",
    labels: "Integers | None" = None,
    network: "Network | None" = None,
) -> dict[str, "Writer"]:
    """The genes that are shown are scored anew, so no matrix is needed. `labels` are modules."""
    from clcluster.plot.genes import draw_scores
    from clcluster.plot.scores import OnDemand

    modules = None if labels is None else [None if label < 0 else f"M{label}" for label in labels.tolist()]
    return _writers(sssim_files(), [partial(draw_scores, OnDemand(values, settings, network), list(names), modules)])


def filters(model: Any, titles: Sequence[str]) -> dict[str, "Writer"]:
    """What `predict` draws of an RBM."""
    return {_FILTERS: rbm(model, titles)[_FILTERS]}


def predict(
    model: Any, values: "Floats", titles: Sequence[str], labels: "Integers", populations: "Populations"
) -> dict[str, "Writer"]:
    """The new rows under the model's clusters."""
    return _writers(predict_files(model), _of_clusters(model, values, titles, labels, populations))


def _of_clusters(
    model: Any, values: "Floats", titles: Sequence[str], labels: "Integers", populations: "Populations"
) -> list[Callable[..., object]]:
    from clcluster.plot.medians import draw_populations

    marked = None if hasattr(model, "codebook_") else model  # a map's many units would cover the rows
    heatmap = partial(draw_populations, values, list(titles), populations)
    return [partial(clcluster.plot.scatter, values, marked, labels=labels, names=titles), heatmap]


def _writers(names: Sequence[str], drawings: Sequence[Callable[..., object]]) -> dict[str, "Writer"]:
    return {name: partial(_write, draw) for name, draw in zip(names, drawings, strict=True)}


def _write(draw: Callable[..., object], file: BinaryIO) -> None:
    from matplotlib import style

    from clcluster.plot.canvas import Sheet

    with style.context("default"):  # a matplotlibrc that asks for LaTeX must not cost the results of a long fit
        sheet = Sheet()
        draw(ax=sheet.add_subplot())
        sheet.savefig(file, format="png", dpi=_DPI, bbox_inches="tight")
