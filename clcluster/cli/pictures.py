"""What --plot writes. A command names its files before the work, and gets their writers after it.

Those of a clustering come from `Clustering.files`.
"""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any

import clcluster
from clcluster.core.files import Writer
from clcluster.core.types import Floats, Integers
from clcluster.similarity.comparison import SSSimSettings
from clcluster.similarity.network import Network
from clcluster.workflow.pictures import png_writer

UMAP = "umap.png"
OF_CLUSTERS = ("scatter.png", "heatmap.png")
OF_SEARCH = (*OF_CLUSTERS, "criterion.png")
OF_MAP = (*OF_CLUSTERS, "umatrix.png", "planes.png", "tree.png")
OF_WEIGHTS = ("filters.png",)
OF_TRAINING = (*OF_WEIGHTS, "learning.png")
OF_GENES = ("similarity.png",)


def require() -> None:
    """Raise ValueError unless pictures can be drawn."""
    try:
        import_module("clcluster.plot")
    except ImportError as error:
        raise ValueError(str(error)) from error


def of_machine(files: Sequence[str], model: Any, titles: Sequence[str]) -> dict[str, Writer]:
    drawings = {  # as lambdas, which import matplotlib only if a file is wanted
        "filters.png": lambda ax: clcluster.plot.filters(model, names=titles, ax=ax),
        "learning.png": lambda ax: clcluster.plot.learning_curve(model, ax=ax),
    }
    return {name: png_writer(drawings[name]) for name in files}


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
    return {name: png_writer(draw) for name in OF_GENES}
