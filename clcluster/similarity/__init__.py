"""How alike genes are, by correlation or by SSSim: every score, those above a threshold, or each gene's best.

`comparison` cuts the pairs into blocks, and `measures` opens a `scorer` for them on each device: `sssim_scorer`, or
`correlation` with its `profiles`. Then `matrix`, `edges` or `neighbors` keeps what was asked for.
`clcluster.modules` finds modules in the resulting network.
"""

from clcluster.similarity.correlation_functions import correlate, correlation_neighbors
from clcluster.similarity.sssim_functions import sssim, sssim_edges, sssim_neighbors

__all__ = ["correlate", "correlation_neighbors", "sssim", "sssim_edges", "sssim_neighbors"]
