"""What --plot writes. A command names its files before the work, and gets their writers after it.

Those of a clustering come from `Clustering.files`, and those of genes from `workflow.expression.pictures`.
"""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import clcluster
from clcluster.core.files import Writer
from clcluster.workflow.drawing import PictureWriter

UMAP = "umap.png"
OF_CLUSTERS = ("scatter.png", "heatmap.png")
OF_SEARCH = (*OF_CLUSTERS, "criterion.png")
OF_MAP = (*OF_CLUSTERS, "umatrix.png", "planes.png", "tree.png")
OF_WEIGHTS = ("filters.png",)
OF_TRAINING = (*OF_WEIGHTS, "learning.png")


def require() -> None:
    """Raise ValueError unless pictures can be drawn."""
    try:
        import_module("clcluster.plot.png")
    except ImportError as error:
        raise ValueError(str(error)) from error


def of_machine(files: Sequence[str], model: Any, titles: Sequence[str]) -> dict[str, Writer]:
    drawings = {  # as lambdas, which import matplotlib only if a file is wanted
        "filters.png": lambda ax: clcluster.plot.filters(model, names=titles, ax=ax),
        "learning.png": lambda ax: clcluster.plot.learning_curve(model, ax=ax),
    }
    return {name: PictureWriter(drawings[name]) for name in files}
