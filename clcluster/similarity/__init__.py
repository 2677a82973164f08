"""The shifting-and-scaling similarity of genes: every score, those above a threshold, or each gene's best.

`comparison` cuts the pairs into blocks, `scorer` scores a block (kernels_cl/similarity/score.cl), and `matrix`, `edges`
or `neighbors` keeps what was asked for.
"""

from clcluster.similarity.functions import sssim, sssim_edges, sssim_neighbors

__all__ = ["sssim", "sssim_edges", "sssim_neighbors"]
