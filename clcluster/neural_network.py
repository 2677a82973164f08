"""What clcluster has of `sklearn.neural_network`, under the same path."""

from clcluster.rbm import BernoulliRBM

__all__ = ["BernoulliRBM"]
