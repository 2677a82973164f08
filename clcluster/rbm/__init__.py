"""Restricted Boltzmann machines."""

from clcluster.rbm.bernoulli import BernoulliRBM
from clcluster.rbm.general import RBM
from clcluster.rbm.measures import layer_entropy, normalize_columns

__all__ = ["RBM", "BernoulliRBM", "layer_entropy", "normalize_columns"]
