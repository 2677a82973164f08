"""Pictures of data and of fitted models.

Each function draws on the matplotlib Axes `ax` and returns it. Without `ax`, it opens a pyplot figure to fit.
"""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"Pictures need matplotlib, which is in the plot extra: pip install matplotlib ({error})", name="matplotlib"
    ) from error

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
