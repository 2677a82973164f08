"""The list of cases, and the running of one."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, get_args

from clcluster.check import genes, large, likelihoods, nearest, recorded, study
from clcluster.check.comparison import Comparison
from clcluster.core.choices import Correlation, Precision


class Case(NamedTuple):
    algorithm: str
    """What `clcluster check` calls it."""
    name: str
    reference: str
    work: Callable[[Precision], Iterator[Comparison]]

    def compare(self, precision: Precision) -> Iterator[Comparison]:
        """On the current device. Some cases warn by design: they stop early, or hold genes that have no score."""
        with warnings.catch_warnings(action="ignore"):
            yield from self.work(precision)


def _recorded(algorithm: str, work: Callable[[str, Precision], Iterator[Comparison]], *names: str) -> list[Case]:
    return [Case(algorithm, name, "recording", partial(work, name)) for name in names]


CASES = [
    *_recorded("gmm", recorded.mixture, "gmm_1d", "gmm_full", "gmm_wide", "gmm_diag"),
    *(
        Case("gmm", f"gmm_large_{shape[0]}", "scikit-learn", partial(large.mixture, *shape))
        for shape in (("full", 32, 9), ("diag", 66, 25), ("tied", 66, 9))
    ),
    Case("gmm", "gmm_large_narrow", "scikit-learn", partial(large.mixture, "full", 11, 9)),
    Case("gmm", "gmm_large_sparse", "scikit-learn", large.sparse_mixture),
    Case("gmm", "gmm_bayesian", "scikit-learn", likelihoods.bayesian_mixture),
    Case("gmm", "gmm_kmeans_start", "NumPy", large.kmeans),
    *(
        Case("kmeans", f"kmeans_{width}d", "scikit-learn", partial(nearest.kmeans, width, k))
        for width, k in ((5, 20), (40, 300), (140, 260))
    ),
    *(
        Case("neighbors", f"neighbors_{shape[1]}", "NumPy", partial(nearest.neighbors, *shape))
        for shape in ((36, "euclidean", 15), (70, "correlation", 5), (3, "manhattan", 70))
    ),
    Case("umap", "umap_digits", "NumPy", nearest.umap),
    *_recorded("som", recorded.som, "som_5x6", "som_many_maps"),
    *(
        Case("som", f"som_large_{width}d", "NumPy", partial(large.som, width, side))
        for width, side in ((4, 12), (48, 12), (130, 12), (140, 8))
    ),
    Case("som", "som_pca_start", "NumPy", large.som_plane),
    *_recorded("meanshift", recorded.mean_shift, "mean_shift_2d", "mean_shift_3d"),
    Case("meanshift", "mean_shift_large_2d", "NumPy", partial(large.mean_shift, 20_001, 2)),
    Case("meanshift", "mean_shift_large_20d", "NumPy", partial(large.mean_shift, 4001, 20)),
    Case("meanshift", "mean_shift_large_66d", "NumPy", large.mean_shift_wide),
    Case("meanshift", "mean_shift_many_modes", "NumPy", large.mean_shift_modes),
    *_recorded("rbm", recorded.rbm, "rbm_plain", "rbm_momentum_decay", "rbm_sparse"),
    *_recorded("rbm", recorded.rectified_rbm, "rbm_rectified"),
    Case("rbm", "rbm_large", "NumPy", large.rbm),
    Case("rbm", "rbm_random", "NumPy", large.rbm_randomness),
    Case("rbm", "rbm_likelihood", "NumPy", likelihoods.rbm),
    Case("rbm", "rbm_missing", "NumPy", likelihoods.rbm_with_gaps),
    *(Case("network", measure, "NumPy", partial(genes.correlations, measure)) for measure in get_args(Correlation)),
    Case("network", "best_correlations", "NumPy", genes.neighbors),
    Case("network", "modules", "NumPy", genes.modules),
    *_recorded("sssim", recorded.similarity, "sssim_28", "sssim_7", "sssim_degenerate"),
    Case("sssim", "sssim_large", "recording", large.similarity),
    Case("study", "study_preparation", "NumPy", study.preparation),
    Case("study", "study_summaries", "NumPy", study.summaries),
]
