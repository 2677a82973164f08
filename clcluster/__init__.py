"""Clustering on any vendor's GPU, or a CPU, through OpenCL.

Names load on first use, so importing the package opens no device and does not import scikit-learn.
"""

import os
import threading
from importlib import import_module
from typing import TYPE_CHECKING, Any

from clcluster.core.errors import CollapseWarning, DeviceError, PrecisionWarning

if TYPE_CHECKING:
    from clcluster import plot as plot  # not in __all__: `import *` must work without matplotlib
    from clcluster import units, workflow
    from clcluster.io import read_table
    from clcluster.kmeans import KMeans
    from clcluster.manifold import UMAP
    from clcluster.meanshift import MeanShift, estimate_bandwidth
    from clcluster.mixture import BayesianGaussianMixture, GaussianMixture, MixtureSearch
    from clcluster.neighbors import KNeighborsTransformer, NearestNeighbors
    from clcluster.rbm import RBM, BernoulliRBM
    from clcluster.runtime import Device, context, devices, release_resources
    from clcluster.similarity import correlate, correlation_neighbors, sssim, sssim_edges, sssim_neighbors
    from clcluster.som import SOM
    from clcluster.workflow.models import load, save

__version__ = "0.1.0"
__all__ = [
    "RBM",
    "SOM",
    "UMAP",
    "BayesianGaussianMixture",
    "BernoulliRBM",
    "CollapseWarning",
    "Device",
    "DeviceError",
    "GaussianMixture",
    "KMeans",
    "KNeighborsTransformer",
    "MeanShift",
    "MixtureSearch",
    "NearestNeighbors",
    "PrecisionWarning",
    "context",
    "correlate",
    "correlation_neighbors",
    "devices",
    "estimate_bandwidth",
    "load",
    "read_table",
    "release_resources",
    "save",
    "sssim",
    "sssim_edges",
    "sssim_neighbors",
    "units",
    "workflow",
]

_HOMES = {
    "BayesianGaussianMixture": "mixture",
    "BernoulliRBM": "rbm",
    "Device": "runtime",
    "GaussianMixture": "mixture",
    "KMeans": "kmeans",
    "KNeighborsTransformer": "neighbors",
    "MeanShift": "meanshift",
    "MixtureSearch": "mixture",
    "NearestNeighbors": "neighbors",
    "RBM": "rbm",
    "SOM": "som",
    "UMAP": "manifold",
    "context": "runtime",
    "devices": "runtime",
    "estimate_bandwidth": "meanshift",
    "load": "workflow.models",
    "read_table": "io",
    "release_resources": "runtime",
    "save": "workflow.models",
    "correlate": "similarity",
    "correlation_neighbors": "similarity",
    "sssim": "similarity",
    "sssim_edges": "similarity",
    "sssim_neighbors": "similarity",
}

_one_at_a_time = threading.RLock()  # threads that import parts of scikit-learn at once can find it half made
_loading: list[int] = []  # the process of each thread that holds that lock, or waits for it


def __getattr__(name: str) -> Any:
    if name in ("cluster", "mixture", "neighbors", "neural_network", "plot", "units", "workflow"):
        return import_module(f"clcluster.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'clcluster' has no attribute {name!r}")
    if set(_loading) - {pid := os.getpid()}:
        raise DeviceError(
            "This process was forked while another thread was loading clcluster, which it cannot finish. "
            "Start workers with multiprocessing.get_context('spawn'), or with joblib's default backend."
        )
    _loading.append(pid)
    try:
        with _one_at_a_time:
            globals()[name] = getattr(import_module(f"clcluster.{_HOMES[name]}"), name)
    finally:
        _loading.remove(pid)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
