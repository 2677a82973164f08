"""The index for few features: a k-d tree whose nodes hold a bounding box and the sums of their points."""

from typing import Any

import pyopencl as cl
from numpy.typing import NDArray

from clcluster.meanshift.index import RangeQuery, SeedState, SpatialIndex, StopRule
from clcluster.meanshift.workspace import Workspace
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.shards.lists import RowList

_FAN, _LEVELS = 4, 5  # the children of a node; the levels, which the kernels unroll


class KDTreeIndex(SpatialIndex):
    max_steps = 32

    def __init__(self, work: Workspace, rows: cl.Buffer, weights: cl.Buffer, order: RowList, query: RangeQuery) -> None:
        super().__init__(work, rows, weights, order, query)
        sizes = [ceil_div(self._n_leaves, _FAN**level) for level in range(_LEVELS)]
        self._nodes, first_child, first = work.reals("nodes", 4 * sum(sizes) * work.n_features), 0, 0
        values = {"max_weight": query.kind == "max", "leaf": self._leaf, "fan": _FAN}
        for size in sizes:
            arguments = (self._points, self._weights, work.n_features, first_child, first, size, self._nodes)
            work.run("kd_boxes", size * work.n_features, *arguments, **values)
            first_child, first = first, first + size
        if query.kind != "gaussian":  # only leaves that straddle the cutoff are opened
            self.work_per_seed = ceil_div(self.work_per_seed, max(1, 32 // work.n_features))

    def shift(self, seeds: SeedState, active: RowList, steps: range, stop_rule: StopRule) -> None:
        rule = (self._falloff, self._cutoff, stop_rule.tol, steps.start, steps.stop, stop_rule.max_iter)
        self._traverse("kd_shift", seeds.positions, active, *rule, seeds.moving, seeds.intensities, seeds.n_iter)

    def best_weights(self, seeds: cl.Buffer, chosen: RowList) -> NDArray[Any]:
        found = self.work.reals("keys", round_up(chosen.n, self.work.tile))
        self._traverse("kd_query", seeds, chosen, found)
        return self.work.session.read(found, chosen.n, self.work.dtype)

    def _traverse(self, kernel: str, seeds: cl.Buffer, chosen: RowList, *arguments: Any) -> None:
        work, profile = self.work, self.work.profile
        lanes = 1 if profile.gpu else profile.vector_width(work.dtype)
        shape = {"n_features": work.n_features, "lanes": lanes, "leaf": self._leaf, "fan": _FAN, "levels": _LEVELS}
        in_teams = profile.gpu and self._kind != "nearest"
        filling = profile.compute_units * work.heuristics.kd_items_per_unit if in_teams else 0
        for first, n in self._launches(chosen.n, chosen.n):
            largest_team, split = min(profile.group_size, filling // n), 0
            while split < _LEVELS - 1 and _FAN ** (split + 1) <= largest_team:
                split += 1
            listed = (seeds, chosen.buffer, first, n)
            tree = (self._points, self._weights, self._nodes, self._n_leaves, split, self._cutoff2)
            work.run(kernel, ceil_div(n, lanes) * _FAN**split, *listed, *tree, *arguments, query=self._kind, **shape)
