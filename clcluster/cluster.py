"""What clcluster has of `sklearn.cluster`, under the same path."""

from clcluster.kmeans import KMeans, k_means, kmeans_plusplus
from clcluster.meanshift import MeanShift, estimate_bandwidth, get_bin_seeds, mean_shift

__all__ = ["KMeans", "MeanShift", "estimate_bandwidth", "get_bin_seeds", "k_means", "kmeans_plusplus", "mean_shift"]
