"""A fit either completes, or leaves its estimator as it was."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

Method = TypeVar("Method", bound=Callable[..., Any])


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
