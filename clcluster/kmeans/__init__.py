"""k-means with scikit-learn's interface. The iterations and the seeds are in `nearest`, since others use them too."""

from clcluster.kmeans.estimator import KMeans
from clcluster.kmeans.functions import k_means, kmeans_plusplus

__all__ = ["KMeans", "k_means", "kmeans_plusplus"]
