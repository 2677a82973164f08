"""Judge an algorithm's fit, and each method that takes rows, by its NumPy reference, on any table.

Each bound is a worst case of the rounding in the arithmetic, from the sizes of its terms. Where a near-tie may
fall either way, both outcomes are allowed for that row alone. A fit makes one step, as later ones compound a tie.
"""

from functools import partial

from tests.oracles.case import Case
from tests.oracles.meanshift import check_bandwidth, check_mean_shift
from tests.oracles.mixture import check_mixture, check_search
from tests.oracles.rbm import check_bernoulli_rbm, check_rbm
from tests.oracles.similarity import check_similarity
from tests.oracles.som import check_som
from tests.reference import COVARIANCE_TYPES

__all__ = ["FIRST_OF_EACH", "ORACLES", "Case"]

ORACLES = {
    **{f"mixture {kind}": partial(check_mixture, covariance_type=kind) for kind in COVARIANCE_TYPES},
    "mixture search": check_search,
    **{f"som {metric}": partial(check_som, metric=metric) for metric in ("euclidean", "cosine", "manhattan")},
    **{f"meanshift {kernel}": partial(check_mean_shift, kernel=kernel) for kernel in ("flat", "gaussian")},
    "meanshift bandwidth": check_bandwidth,
    "rbm general": check_rbm,
    "rbm bernoulli": check_bernoulli_rbm,
    **{f"sssim {reference}": partial(check_similarity, reference=reference) for reference in ("first", "rms")},
}
FIRST_OF_EACH = ["mixture full", "som euclidean", "meanshift flat", "rbm general", "sssim first"]
