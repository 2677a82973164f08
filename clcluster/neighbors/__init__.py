"""The exact k nearest rows, with scikit-learn's interface. Start at `search`."""

from clcluster.neighbors.estimators import KNeighborsTransformer, NearestNeighbors

__all__ = ["KNeighborsTransformer", "NearestNeighbors"]
