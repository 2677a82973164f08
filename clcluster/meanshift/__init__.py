"""Mean shift, and the estimate of its bandwidth."""

from clcluster.meanshift.bandwidth import estimate_bandwidth
from clcluster.meanshift.estimator import MeanShift

__all__ = ["MeanShift", "estimate_bandwidth"]
