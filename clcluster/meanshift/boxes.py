"""The index for few features: a tree of boxes, each with the sums of its points."""

from typing import Any

import pyopencl as cl
from numpy.typing import NDArray

from clcluster.meanshift.index import GPU_ITEMS_PER_UNIT, Climbers, Index, Stopping, Window
from clcluster.meanshift.workspace import RowList, Workspace
from clcluster.runtime.profile import ceil_div, round_up

_LEAF = 16
_FAN = 8
_LEVELS = 4


class Boxes(Index):
    most_steps = 32

    def __init__(self, work: Workspace, rows: cl.Buffer, order: RowList, window: Window) -> None:
        super().__init__(work, rows, order, window)
        self._sizes = [ceil_div(self._n_leaves, _FAN**level) for level in range(_LEVELS)]
        self._nodes = work.reals("nodes", 4 * sum(self._sizes) * work.n_features)
        if window.job != "gaussian":  # only leaves on the edge of reach are opened
            self.work_per_seed = ceil_div(self.work_per_seed, max(1, 32 // work.n_features))

    @staticmethod
    def leaf_size(work: Workspace) -> int:
        return _LEAF

    def weigh(self, weights: cl.Buffer) -> None:
        super().weigh(weights)
        work, below, first = self.work, 0, 0
        for size in self._sizes:
            arguments = (self._points, self._weights, work.n_features, below, first, size, self._nodes)
            work.run("summarise", size * work.n_features, *arguments, top=self._job == "top", leaf=_LEAF, fan=_FAN)
            below, first = first, first + size

    def advance(self, climbers: Climbers, active: RowList, steps: range, stopping: Stopping) -> None:
        rule = (self._falloff, self._reach, stopping.tol, steps.start, steps.stop, stopping.max_iter)
        self._walk("climb_boxes", climbers.places, active, *rule, climbers.moving, climbers.strengths, climbers.n_iter)

    def greatest(self, seeds: cl.Buffer, chosen: RowList, asking: cl.Buffer) -> NDArray[Any]:
        found = self.work.reals("keys", round_up(chosen.n, self.work.tile))
        self._walk("top_boxes", seeds, chosen, asking, found)
        return self.work.session.read(found, chosen.n, self.work.dtype)

    def _walk(self, kernel: str, seeds: cl.Buffer, chosen: RowList, *arguments: Any) -> None:
        work, profile = self.work, self.work.profile
        lanes = 1 if profile.gpu else profile.vector_width(work.dtype)
        shape = {"n_features": work.n_features, "lanes": lanes, "leaf": _LEAF, "fan": _FAN, "levels": _LEVELS}
        for first, n in self._launches(chosen.n, chosen.n):
            largest_team, split = min(profile.group_size, profile.compute_units * GPU_ITEMS_PER_UNIT // n), 0
            while split < _LEVELS - 1 and _FAN ** (split + 1) <= largest_team:
                split += 1
            listed = (seeds, chosen.buffer, first, n)
            tree = (self._points, self._weights, self._nodes, self._n_leaves, split, self._reach2)
            work.run(kernel, ceil_div(n, lanes) * _FAN**split, *listed, *tree, *arguments, job=self._job, **shape)
