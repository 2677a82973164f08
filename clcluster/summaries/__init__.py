"""Medians, counts and histograms of labelled rows. A device finds those of a large table, and NumPy of a small one."""

from clcluster.summaries.histograms import Histograms, extent, histograms
from clcluster.summaries.medians import Level
from clcluster.summaries.populations import Populations, Summary, summarise
from clcluster.summaries.selection import Selection

__all__ = ["Histograms", "Level", "Populations", "Selection", "Summary", "extent", "histograms", "summarise"]
