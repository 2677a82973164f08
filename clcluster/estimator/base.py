"""What every estimator shares: the `device` and `precision` arguments, random numbers, and rollback."""

from collections.abc import Callable
from functools import cache, lru_cache, wraps
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import StrOptions, validate_parameter_constraints

from clcluster.core.choices import Precision
from clcluster.estimator.fitted import with_dropped
from clcluster.runtime import DeviceSelector
from clcluster.shards import PRECISIONS
from clcluster.shards.dask.inputs import is_dask

_PLAIN = (bool, int, float, str, type(None))

Method = TypeVar("Method", bound=Callable[..., Any])


class DeviceEstimator(BaseEstimator):  # type: ignore[misc]  # scikit-learn has no type information
    device: DeviceSelector
    precision: Precision

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "device": "no_validation",  # the runtime explains what is wrong with one
        "precision": [StrOptions(PRECISIONS)],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    def __getstate__(self) -> dict[str, Any]:
        """Lazy labels are a graph of the training rows, which means nothing without its cluster."""
        state = super().__getstate__()
        return {name: value for name, value in state.items() if name != "labels_" or not is_dask(value)}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @classmethod
    @cache  # every fit asks, and reading the signature takes as long as an iteration of a small one
    def _get_param_names(cls) -> list[str]:
        return list(super()._get_param_names())

    def _validate_params(self) -> None:
        """As scikit-learn's, which takes a tenth of a small fit. A plain value that has passed is not checked again."""
        for name in self._get_param_names():
            value = getattr(self, name)
            (_check_plain if type(value) in _PLAIN else _check)(type(self), name, value)

    def _keep_places(self, dropped: NDArray[np.bool_]) -> None:
        """After a fit that left out these rows of a Table, give them places in what was learnt for each row."""
        if hasattr(self, "labels_"):
            self.labels_: NDArray[np.int64] = with_dropped(self.labels_, dropped)


def _check(estimator: type[DeviceEstimator], name: str, value: object) -> None:
    validate_parameter_constraints(estimator._parameter_constraints, {name: value}, estimator.__name__)


_check_plain: Callable[..., None] = lru_cache(maxsize=512, typed=True)(_check)


def generator(random_state: int | np.random.RandomState | None) -> np.random.Generator:
    """A Generator seeded from scikit-learn's kind of state: it draws a few rows without shuffling them all.

    The seed is drawn from the state, which so advances. For None, that is NumPy's global state.
    """
    return np.random.default_rng((_plain_seed if type(random_state) is int else _seed)(random_state))


def _seed(random_state: int | np.random.RandomState | None) -> np.random.SeedSequence:
    return np.random.SeedSequence(check_random_state(random_state).randint(2**31, size=4))


_plain_seed = lru_cache(maxsize=64)(_seed)  # making a RandomState takes another tenth


def all_or_nothing(method: Method) -> Method:
    """Undo the method if anything is raised, Ctrl-C included. It may replace attributes, but not write into them."""

    @wraps(method)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = vars(self).copy()
        generators = (value for value in before.values() if isinstance(value, np.random.RandomState))
        states = [(generator, generator.get_state(legacy=False)) for generator in generators]
        try:
            return method(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            for generator, state in states:
                generator.set_state(state)
            raise

    return cast(Method, guarded)
