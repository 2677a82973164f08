"""Gaussian mixtures, and the search for their number of components."""

from clcluster.mixture.gaussian import GaussianMixture
from clcluster.mixture.search import MixtureSearch

__all__ = ["GaussianMixture", "MixtureSearch"]
