"""Weighted points, sorted into leaves with bounds, and what can be asked about those within reach of a seed."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.meanshift.workspace import RowList, Workspace
from clcluster.runtime.profile import ceil_div, round_up

_ONE = int(np.float32(1).view(np.uint32))


@dataclass(frozen=True)
class Window:
    job: Literal["flat", "gaussian", "top", "nearest"]
    """What is gathered from the points within reach: see kernels_cl/meanshift/boxes.mako."""
    reach: float
    bandwidth: float = 0.0


@dataclass(frozen=True)
class Stopping:
    tol: float
    max_iter: int


class Climbers(NamedTuple):
    """The state of all seeds."""

    places: cl.Buffer
    moving: cl.Buffer
    """A real for each: 1, or 0 once it has stopped."""
    strengths: cl.Buffer
    n_iter: cl.Buffer
    """One uint: the latest step that any has taken."""


def rank_weights(n: int) -> NDArray[np.float32]:
    """Consecutive floats from 1 up, as weights that name points: whole numbers would run out in single precision."""
    return np.arange(_ONE, _ONE + n, dtype=np.uint32).view(np.float32)


def ranks_of(weights: NDArray[Any]) -> NDArray[np.int64]:
    """The places of these weights in `rank_weights`: negative for 0."""
    return weights.astype(np.float32).view(np.int32).astype(np.int64) - _ONE


class Index(ABC):
    """The listed rows, in leaves. Any order is right, and that of `sort_by_place` is fast.

    A workspace holds one at a time.
    """

    most_steps: ClassVar[int]
    """That one call of `advance` can take."""

    def __init__(self, work: Workspace, rows: cl.Buffer, weights: cl.Buffer, order: RowList, window: Window) -> None:
        self.work, self._job, self._leaf = work, window.job, self.leaf_size(work)
        self._n_leaves = ceil_div(order.n, self._leaf)
        self._points = work.take("points", rows, order, self._leaf)
        self._weights = work.take_values("point weights", weights, order, self._leaf)
        self._reach, self._reach2 = min(window.reach, work.largest), min(window.reach * window.reach, work.largest)
        self._falloff = -0.5 / window.bandwidth / window.bandwidth if window.job == "gaussian" else 0
        self.work_per_seed = 3 * order.n * work.n_features
        """Operations in a step, at worst. Pruning leaves far fewer, so a launch may have several times its share."""

    @staticmethod
    @abstractmethod
    def leaf_size(work: Workspace) -> int:
        """The points in a leaf."""

    @abstractmethod
    def advance(self, climbers: Climbers, active: RowList, steps: range, stopping: Stopping) -> None:
        """Take these steps with the active seeds, all of which are moving."""

    @abstractmethod
    def pick(self, seeds: cl.Buffer, chosen: RowList) -> NDArray[Any]:
        """For each chosen seed, the weight of the "top" point within reach or, from Boxes, the "nearest"; or 0."""

    def _launches(self, n_seeds: int, most: int) -> Iterator[tuple[int, int]]:
        """Where each launch's seeds begin, and their number."""
        most = min(most, 4 * self.work.profile.work_per_launch // self.work_per_seed)
        step = round_up(ceil_div(n_seeds, ceil_div(n_seeds, max(1, most))), self.work.tile)
        for first in range(0, n_seeds, step):
            if first:
                self.work.session.throttle()
            yield first, min(step, n_seeds - first)
