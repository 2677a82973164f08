"""k-means with scikit-learn's interface. The iterations and the seeds are in `nearest`, since others use them too."""

from clcluster.kmeans.estimator import KMeans

__all__ = ["KMeans"]
