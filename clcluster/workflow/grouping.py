"""Chooses the number of metaclusters from a fitted model's centres."""

from typing import Any, Literal, NamedTuple

import numpy as np

from clcluster.core.types import Floats, Integers
from clcluster.estimator.fitted import fitted_centres

Metaclusters = int | Literal["auto"] | None

_MOST = 50
_LEAST_GAIN = 0.006  # of the variance. See docs/reference/accuracy.md
_SHARP_FALL = 0.25


class MetaclusterCurve(NamedTuple):
    unexplained: Floats
    """For 1, 2, 3, ... metaclusters, the share of the variance among the centres that is left within them."""
    chosen: int

    @property
    def counts(self) -> Integers:
        return np.arange(1, len(self.unexplained) + 1)


def metacluster_curve(model: Any, clusters: Integers) -> MetaclusterCurve:
    """Each centre that has rows counts once, so that a rare population weighs more than its rows would."""
    centres = np.asarray(fitted_centres(model), np.float64)
    has_rows = np.bincount(clusters + 1, minlength=len(centres) + 1)[1:] > 0
    centres = centres[has_rows]
    if getattr(model, "metric", None) == "cosine":
        centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), np.finfo(np.float64).tiny)
    within = np.array(
        [_within(centres, model.metacluster(n)[has_rows]) for n in range(1, min(len(centres), _MOST) + 1)]
    )
    unexplained = within / (within[0] or 1)
    return MetaclusterCurve(unexplained, _choose(unexplained, len(centres)))


def _choose(unexplained: Floats, n_centres: int) -> int:
    """As many as each explain enough of all the variance; or more, as far as the last sharp fall in what is left."""
    counts = np.arange(1, len(unexplained) + 1)
    # Among few centres, splitting off any one explains much. It must be at least half of an average one's part.
    worth_it = counts[np.argmin(unexplained + max(_LEAST_GAIN, 0.5 / n_centres) * counts)]
    # Two tight clusters that are close together hold little of all the variance.
    is_sharp = (unexplained[1:] < (1 - _SHARP_FALL) * unexplained[:-1]) & (counts[1:] <= n_centres / 2)
    return int(counts[1:][is_sharp].max(initial=worth_it))


def _within(centres: Floats, groups: Integers) -> float:
    members = (centres[groups == group] for group in np.unique(groups))
    return float(sum(np.square(own - own.mean(axis=0)).sum() for own in members))
