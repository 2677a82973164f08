"""What every estimator shares: the `device` and `precision` arguments, and random numbers."""

from functools import cache
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils._param_validation import StrOptions

from clcluster.runtime import DeviceSelector
from clcluster.shards import PRECISIONS


class DeviceEstimator(BaseEstimator):  # type: ignore[misc]  # scikit-learn has no type information
    device: DeviceSelector
    precision: str

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "device": "no_validation",  # the runtime explains what is wrong with one
        "precision": [StrOptions(PRECISIONS)],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    @classmethod
    @cache  # every fit asks, and reading the signature takes as long as an iteration of a small one
    def _get_param_names(cls) -> list[str]:
        return list(super()._get_param_names())


def generator(random_state: int | np.random.RandomState | None) -> np.random.Generator:
    """A Generator seeded from scikit-learn's kind of state: it draws a few rows without shuffling them all."""
    if random_state is None:
        return np.random.default_rng()
    return np.random.default_rng(check_random_state(random_state).randint(2**31, size=4))
