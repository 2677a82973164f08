"""Pictures of data and of fitted models.

Each function draws on the matplotlib Axes `ax` and returns it. Without `ax`, it opens a pyplot figure to fit.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"Pictures need matplotlib, which is in the plot extra: pip install matplotlib ({error})", name="matplotlib"
    ) from error

if TYPE_CHECKING:
    from clcluster.plot.curves import criterion, learning_curve
    from clcluster.plot.density import scatter
    from clcluster.plot.genes import similarity
    from clcluster.plot.islands import embedding
    from clcluster.plot.maps import component_planes, umatrix
    from clcluster.plot.medians import heatmap
    from clcluster.plot.tree import spanning_tree
    from clcluster.plot.weights import filters

__all__ = [
    "component_planes",
    "criterion",
    "embedding",
    "filters",
    "heatmap",
    "learning_curve",
    "scatter",
    "similarity",
    "spanning_tree",
    "umatrix",
]

_HOMES = {
    "component_planes": "maps",
    "criterion": "curves",
    "embedding": "islands",
    "filters": "weights",
    "heatmap": "medians",
    "learning_curve": "curves",
    "scatter": "density",
    "similarity": "genes",
    "spanning_tree": "tree",
    "umatrix": "maps",
}


def __getattr__(name: str) -> Any:
    """Each picture loads on first use."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
