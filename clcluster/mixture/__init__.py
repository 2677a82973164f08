"""Gaussian mixtures, and the search for their number of components.

A mixture's `fit` (base.py) puts X on the devices and runs each start (fitting.py) through the EM loop (em.py).
An iteration is one pass over the rows (engine.py). For each chunk, the E-step (e_step.py, kernel e_step.cl) leaves
responsibilities on the device, and the scatter (scatter.py, kernels scatter_*.cl) adds them into sufficient statistics.
The M-step turns those into the next model, on the host (m_step.py) or on a lone device (device_m_step.py).
A prior (prior.py), or the pieces that `partial_fit` has seen (stepwise.py), are added to the statistics before it.
"""

from clcluster.mixture.bayesian import BayesianGaussianMixture
from clcluster.mixture.gaussian import GaussianMixture
from clcluster.mixture.search import MixtureSearch

__all__ = ["BayesianGaussianMixture", "GaussianMixture", "MixtureSearch"]
