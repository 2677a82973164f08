"""The index for few features: a tree of boxes, each with the sums of its points."""

from typing import Any

import pyopencl as cl
from numpy.typing import NDArray

from clcluster.meanshift.index import Climbers, Index, Stopping, Window
from clcluster.meanshift.workspace import RowList, Workspace
from clcluster.runtime.profile import ceil_div, round_up

_LEAF = 32
_FAN = 4
_LEVELS = 5
_ITEMS_PER_UNIT = 8192
"""For each of a GPU's compute units: teams grow until there are this many work-items."""


class Boxes(Index):
    most_steps = 32

    def __init__(self, work: Workspace, rows: cl.Buffer, weights: cl.Buffer, order: RowList, window: Window) -> None:
        super().__init__(work, rows, weights, order, window)
        sizes = [ceil_div(self._n_leaves, _FAN**level) for level in range(_LEVELS)]
        self._nodes, below, first = work.reals("nodes", 4 * sum(sizes) * work.n_features), 0, 0
        for size in sizes:
            arguments = (self._points, self._weights, work.n_features, below, first, size, self._nodes)
            work.run("summarise", size * work.n_features, *arguments, top=self._job == "top", leaf=_LEAF, fan=_FAN)
            below, first = first, first + size
        if window.job != "gaussian":  # only leaves on the edge of reach are opened
            self.work_per_seed = ceil_div(self.work_per_seed, max(1, 32 // work.n_features))

    @staticmethod
    def leaf_size(work: Workspace) -> int:
        return _LEAF

    def advance(self, climbers: Climbers, active: RowList, steps: range, stopping: Stopping) -> None:
        rule = (self._falloff, self._reach, stopping.tol, steps.start, steps.stop, stopping.max_iter)
        self._walk("climb_boxes", climbers.places, active, *rule, climbers.moving, climbers.strengths, climbers.n_iter)

    def pick(self, seeds: cl.Buffer, chosen: RowList) -> NDArray[Any]:
        found = self.work.reals("keys", round_up(chosen.n, self.work.tile))
        self._walk("pick_boxes", seeds, chosen, found)
        return self.work.session.read(found, chosen.n, self.work.dtype)

    def _walk(self, kernel: str, seeds: cl.Buffer, chosen: RowList, *arguments: Any) -> None:
        work, profile = self.work, self.work.profile
        lanes = 1 if profile.gpu else profile.vector_width(work.dtype)
        shape = {"n_features": work.n_features, "lanes": lanes, "leaf": _LEAF, "fan": _FAN, "levels": _LEVELS}
        in_teams = profile.gpu and self._job != "nearest"
        filling = profile.compute_units * _ITEMS_PER_UNIT if in_teams else 0
        for first, n in self._launches(chosen.n, chosen.n):
            largest_team, split = min(profile.group_size, filling // n), 0
            while split < _LEVELS - 1 and _FAN ** (split + 1) <= largest_team:
                split += 1
            listed = (seeds, chosen.buffer, first, n)
            tree = (self._points, self._weights, self._nodes, self._n_leaves, split, self._reach2)
            work.run(kernel, ceil_div(n, lanes) * _FAN**split, *listed, *tree, *arguments, job=self._job, **shape)
