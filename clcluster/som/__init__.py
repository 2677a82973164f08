"""Batch self-organising maps."""

from clcluster.som.estimator import SOM

__all__ = ["SOM"]
