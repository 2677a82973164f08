"""Rows on the workers of a Dask cluster. Only this package imports Dask."""

from clcluster.shards.cluster.driver import open_cluster

__all__ = ["open_cluster"]
