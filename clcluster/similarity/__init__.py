"""The shifting-and-scaling similarity of genes: every score, those above a threshold, or each gene's best."""

from clcluster.similarity.functions import sssim, sssim_edges, sssim_neighbors

__all__ = ["sssim", "sssim_edges", "sssim_neighbors"]
