"""The values of the string options that the estimators and the command share.

They are kept apart from the algorithms so that --help can list them without importing NumPy.
"""

from typing import Literal

Precision = Literal["auto", "single", "double"]
Metric = Literal["euclidean", "cosine", "manhattan"]
NeighborMetric = Literal["euclidean", "cosine", "correlation", "manhattan"]

# Gaussian mixtures
CovarianceType = Literal["full", "tied", "diag", "spherical"]
Criterion = Literal["mdl", "bic", "aic"]

# k-means
KMeansInit = Literal["k-means++", "random"]

# Self-organising maps
LatticeKind = Literal["rectangular", "hexagonal"]
Neighborhood = Literal["gaussian", "cut_gaussian", "bubble", "epanechnikov"]
Init = Literal["pca", "random"]

# Mean shift
KernelShape = Literal["flat", "gaussian"]
Assignment = Literal["nearest", "basin"]

# Genes
Correlation = Literal["pearson", "spearman", "bicor"]
Measure = Literal["pearson", "spearman", "bicor", "sssim"]
Reference = Literal["first", "rms"]
