"""The nearest-centre search, sums by label, and k-means on them. Start at `search`."""

from clcluster.nearest.centres import Centres
from clcluster.nearest.fused import FusedAssign
from clcluster.nearest.lloyd import Lloyd
from clcluster.nearest.search import NearestSearch
from clcluster.nearest.seeds import kmeans_plus_plus
from clcluster.nearest.sums import LabelSums

__all__ = ["Centres", "FusedAssign", "LabelSums", "Lloyd", "NearestSearch", "kmeans_plus_plus"]
