"""What the k-d tree and the ball tree share: weighted points in leaves, and range queries about seeds."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar, Literal, NamedTuple

import pyopencl as cl
from numpy.typing import NDArray

from clcluster.meanshift.workspace import Workspace
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.shards.lists import RowList


class RangeQuery(NamedTuple):
    kind: Literal["flat", "gaussian", "max", "nearest"]
    """What is computed from the points within the cutoff: see kernels_cl/meanshift/kd_traverse.mako."""
    cutoff: float
    bandwidth: float = 0.0


class StopRule(NamedTuple):
    tol: float
    max_iter: int


class SeedState(NamedTuple):
    positions: cl.Buffer
    moving: cl.Buffer
    """A real for each: 1, or 0 once it has stopped."""
    intensities: cl.Buffer
    n_iter: cl.Buffer
    """One uint: the latest step that any has taken."""


class SpatialIndex(ABC):
    """The listed rows, in leaves: in any order, but `kd_sort` prunes best. A workspace holds one index at a time."""

    max_steps: ClassVar[int]
    """The most steps that one call of `shift` can take."""

    def __init__(self, work: Workspace, rows: cl.Buffer, weights: cl.Buffer, order: RowList, query: RangeQuery) -> None:
        self.work, self._kind, self._leaf = work, query.kind, work.leaf_size
        self._n_leaves = ceil_div(order.n, self._leaf)
        self._points = work.gather("points", rows, order, self._leaf)
        self._weights = work.gather_values("point weights", weights, order, self._leaf)
        self._cutoff, self._cutoff2 = min(query.cutoff, work.largest), min(query.cutoff * query.cutoff, work.largest)
        self._falloff = -0.5 / query.bandwidth / query.bandwidth if query.kind == "gaussian" else 0
        self.work_per_seed = 3 * order.n * work.n_features
        """Operations in a step without pruning. Far fewer remain, so a launch may exceed the usual budget."""

    @abstractmethod
    def shift(self, seeds: SeedState, active: RowList, steps: range, stop_rule: StopRule) -> None:
        """Take these mean shift steps with the active seeds, all of which are moving."""

    @abstractmethod
    def best_weights(self, seeds: cl.Buffer, chosen: RowList) -> NDArray[Any]:
        """Each chosen seed's result of the query "max" or, in a k-d tree, "nearest". It is 0 without neighbours."""

    def _launches(self, n_seeds: int, limit: int) -> Iterator[tuple[int, int]]:
        """Where each launch's seeds begin, and their number."""
        limit = min(limit, 4 * self.work.profile.work_per_launch(self.work.dtype) // self.work_per_seed)
        step = round_up(ceil_div(n_seeds, ceil_div(n_seeds, max(1, limit))), self.work.tile)
        for first in range(0, n_seeds, step):
            if first:
                self.work.session.throttle()
            yield first, min(step, n_seeds - first)
