"""Brute force on the matrix units, as a filter: one fp16 product marks the rows that may lie within a query's reach."""

from typing import Any, Self

import pyopencl as cl

from clcluster.core.types import Floats
from clcluster.nearest.centres import SearchScaling
from clcluster.neighbors.heuristics import NeighborHeuristics
from clcluster.neighbors.leaves import Leaves, MetricSpace
from clcluster.runtime.fragments import Instruction
from clcluster.runtime.profile import ceil_div, round_up

FILTERED_PIECE = 16
"""The rows that share a mark, which are those of one lane."""
_SLICE = 32  # as in filter_leaves.cl


def filter_pays(space: MetricSpace, n_rows: int, n_queries: int) -> bool:
    limits = NeighborHeuristics.current()
    suits = space.profile.instruction("fp16") is not None and space.dtype.itemsize == 4 and not space.manhattan
    wide = space.n_features >= limits.filter_min_features
    return suits and wide and n_rows * n_queries * space.n_features >= limits.filter_min_work


class LeafFilter:
    @classmethod
    def of(cls, space: MetricSpace, rows: Leaves, centres: Floats) -> Self | None:
        """None if the matrix units are not to be used after all."""
        unit = space.profile.instruction("fp16")
        return cls(space, rows, centres, unit) if unit else None

    def __init__(self, space: MetricSpace, rows: Leaves, centres: Floats, unit: Instruction) -> None:
        self._space, self._unit, session = space, unit, space.session
        self._shape: dict[str, Any] = {"unit": unit, "first_group_size": unit.n_lanes}
        self._shape["columns"] = unit.partners * FILTERED_PIECE
        self._ahead = 2 if space.n_features >= NeighborHeuristics.current().filter_prefetch_min_features else 0
        self._n_steps = round_up(ceil_div(space.n_features, unit.depth), self._ahead + 1)
        scaling = SearchScaling(centres)
        self._origin, self._scale = session.write("filter origin", scaling.origin.astype(space.dtype)), scaling.scale
        self._rows = self._pack("fp16 leaves", rows, of_queries=False)

    def prepare(self, queries: Leaves, n_places: int, n_window: int) -> None:
        """For launches of up to so many queries and leaves. Each leaves the flags and the marks clear for the next."""
        space = self._space
        self._queries = self._pack("fp16 queries", queries, of_queries=True)
        self._wanted = space.zeros("wanted leaves", ceil_div(n_places // space.leaf * n_window, 4))
        self._marks = space.zeros("marks", n_places * ceil_div(n_window * space.leaf, 32 * FILTERED_PIECE))

    def mark(self, where: tuple[Any, ...], bounds: tuple[cl.Buffer, ...]) -> cl.Buffer:
        """Takes the two lists of parameters in kernels_cl/neighbors/window.mako."""
        space, (_, homes, first, n_places, reaches, _, *window) = self._space, where
        space.run("want_leaves", n_places // space.pack, *where, *bounds, self._wanted, **space.variant)
        kernel = space.session.kernel("neighbors/filter_leaves", space.dtype, **self._shape, ahead=self._ahead)
        groups, queries = (n_places // space.leaf, ceil_div(window[-1], _SLICE)), (homes, first, n_places, reaches)
        product = (self._scale, self._n_steps, *self._rows)
        kernel(space.session.queue, groups, *self._queries, *queries, *window, *product, self._wanted, self._marks)
        return self._marks

    def _pack(self, name: str, leaves: Leaves, of_queries: bool) -> tuple[cl.Buffer, cl.Buffer]:
        space, unit, n_places = self._space, self._unit, len(leaves) * self._space.leaf
        fragments = space.session.buffer(name, n_places * self._n_steps * unit.depth * 2 * unit.copies)
        packed = fragments, space.reals(f"squares of {name}", n_places)
        given = (leaves.values, leaves.indices, space.n_features, self._origin, self._scale, self._n_steps)
        space.run("pack_leaves", len(leaves) * unit.n_lanes, *given, *packed, **self._shape, of_queries=of_queries)
        return packed
