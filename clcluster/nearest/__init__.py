"""The nearest-centre search, and k-means on it."""

from clcluster.nearest.centres import Centres, Frame
from clcluster.nearest.kmeans import kmeans
from clcluster.nearest.search import METRICS, NearestSearch
from clcluster.nearest.seeding import kmeans_plus_plus
from clcluster.nearest.sums import LabelSums
from clcluster.nearest.tally import Tally

__all__ = ["METRICS", "Centres", "Frame", "LabelSums", "NearestSearch", "Tally", "kmeans", "kmeans_plus_plus"]
