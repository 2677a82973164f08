"""The nearest-centre search, and k-means on it."""

from clcluster.nearest.kmeans import kmeans
from clcluster.nearest.search import NearestSearch
from clcluster.nearest.seeding import kmeans_plus_plus

__all__ = ["NearestSearch", "kmeans", "kmeans_plus_plus"]
