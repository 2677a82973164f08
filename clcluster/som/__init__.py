"""Batch self-organising maps. A row's nearest unit is its BMU (best-matching unit).

`SOM.fit` puts the rows on devices and calls `training.train`, in which each epoch has two steps:

1. `engine.BMUPass` finds the BMUs and sums the rows of each unit, with `clcluster.nearest`. The BMUs come from
   kernels_cl/nearest/approx_argmin_*.cl and exact_argmin.cl, or in a small job from assign_accumulate.cl.
2. `update.CodebookUpdater` turns those sums into the next codebook, in kernels_cl/som/update_*.cl.
"""

from clcluster.som.estimator import SOM

__all__ = ["SOM"]
