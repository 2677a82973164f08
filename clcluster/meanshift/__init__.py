"""Mean shift, and the estimate of its bandwidth."""

from clcluster.meanshift.bandwidth import estimate_bandwidth
from clcluster.meanshift.estimator import MeanShift
from clcluster.meanshift.functions import get_bin_seeds, mean_shift

__all__ = ["MeanShift", "estimate_bandwidth", "get_bin_seeds", "mean_shift"]
