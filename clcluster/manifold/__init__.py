"""UMAP: the weighted graph of the rows' neighbours (`graph`), first places (`start`), and their descent (`layout`)."""

from clcluster.manifold.estimator import UMAP

__all__ = ["UMAP"]
