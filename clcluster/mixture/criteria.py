"""Information criteria, which weigh a mixture's likelihood against its size."""

from collections.abc import Callable
from math import log

from clcluster.core.choices import Criterion

# Of the log-likelihood and the numbers of free parameters, rows and features. Lower is better.
CRITERIA: dict[Criterion, Callable[[float, int, float, int], float]] = {
    "mdl": lambda likelihood, free, rows, features: -likelihood + free * log(rows * features) / 2,
    "bic": lambda likelihood, free, rows, features: -2 * likelihood + free * log(rows),
    "aic": lambda likelihood, free, rows, features: -2 * likelihood + 2 * free,
}
