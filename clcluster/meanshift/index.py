"""Weighted points, sorted into leaves with bounds, and the sums over those within reach of each seed."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import pyopencl as cl

from clcluster.meanshift.workspace import RowList, Workspace
from clcluster.runtime.profile import ceil_div, round_up

Job = Literal["flat", "gaussian", "top"]
"""What is gathered from the points within reach: see kernels_cl/meanshift/visit_boxes.cl."""

_WORK_PER_UNIT = 4 * 10**9  # operations of one compute unit in a launch, at worst
_FAN = 8
_LEVELS = 4
_BOXED_LEAF = 16
_FEWEST_LEAVES_PER_PART = 16
_GPU_SEEDS_PER_UNIT = 2048


@dataclass(frozen=True)
class Window:
    job: Job
    reach: float
    bandwidth: float = 0.0
    """The standard deviation of a Gaussian window."""


class Sums(NamedTuple):
    """For the `n` seeds from place `first` of a list: row part * pitch + k of `buffer` is a part of seed k's."""

    buffer: cl.Buffer
    n_parts: int
    pitch: int
    first: int
    n: int


def leaf_shape(work: Workspace) -> dict[str, int]:
    """For kernels that loop over features: a work-item meets `at_once` of a leaf's points with `lanes` rows."""
    profile = work.profile
    if profile.gpu:
        leaf = 32 if profile.many_registers else 16
        return {"lanes": 8 // work.dtype.itemsize, "leaf": leaf, "at_once": leaf}
    return {"lanes": profile.vector_width(work.dtype), "leaf": 16, "at_once": 16 if profile.many_registers else 4}


def leaf_size(work: Workspace) -> int:
    return leaf_shape(work)["leaf"] if work.wide else _BOXED_LEAF


def make_index(work: Workspace, rows: cl.Buffer, order: RowList, window: Window) -> "Index":
    """The listed rows, in leaves. Any order is right, and that of `sort_by_place` is fast."""
    return (_Balls if work.wide else _Boxes)(work, rows, order, window)


class Index(ABC):
    """A workspace holds one at a time. Call `weigh` before `visit`."""

    def __init__(self, work: Workspace, rows: cl.Buffer, order: RowList, window: Window) -> None:
        self.work, self.window, self._order, self._leaf = work, window, order, leaf_size(work)
        self._n_leaves = ceil_div(order.n, self._leaf)
        self._points = work.take("points", rows, order, self._leaf)
        self._n_columns = 1 if window.job == "top" else 1 + work.n_features
        falloff = -0.5 / window.bandwidth / window.bandwidth if window.job == "gaussian" else 0
        self._shape = (min(window.reach * window.reach, work.largest), falloff)
        self.work_per_seed = 3 * order.n * work.n_features

    def weigh(self, weights: cl.Buffer) -> None:
        """Give each point the weight of its row."""
        self._weights = self.work.take_values("point weights", weights, self._order, self._leaf)

    def visit(self, seeds: cl.Buffer, moving: cl.Buffer, chosen: RowList) -> Iterator[Sums]:
        """The sums of the chosen seeds, a launch at a time. Seeds whose `moving` is 0 may get none."""
        work, profile = self.work, self.work.profile
        fitting = profile.scratch_bytes // (self._n_columns * work.dtype.itemsize)
        most = min(fitting, profile.compute_units * _WORK_PER_UNIT // self.work_per_seed)
        step = round_up(ceil_div(chosen.n, ceil_div(chosen.n, max(1, most))), work.tile)
        filling = min(fitting, profile.compute_units * (_GPU_SEEDS_PER_UNIT if profile.gpu else 4 * work.tile))
        # One size serves every later call, whose lists are no longer.
        buffer = work.reals("sums", max(step, filling) * self._n_columns)
        for first in range(0, chosen.n, step):
            if first:
                work.session.pace()
            n = min(step, chosen.n - first)
            pitch = round_up(n, work.tile)
            sums = Sums(buffer, max(1, filling // pitch), pitch, first, n)
            yield sums._replace(n_parts=self._launch(seeds, moving, chosen.buffer, sums))

    @abstractmethod
    def _launch(self, seeds: cl.Buffer, moving: cl.Buffer, chosen: cl.Buffer, sums: Sums) -> int:
        """Fill at most sums.n_parts parts, and return how many."""


class _Boxes(Index):
    """For few features: a tree of boxes, each with the sums of its points."""

    def __init__(self, work: Workspace, rows: cl.Buffer, order: RowList, window: Window) -> None:
        super().__init__(work, rows, order, window)
        self._sizes = [ceil_div(self._n_leaves, _FAN**level) for level in range(_LEVELS)]
        self._nodes = work.reals("nodes", 4 * sum(self._sizes) * work.n_features)
        self._values = {"job": window.job, "leaf": self._leaf, "fan": _FAN}
        if window.job != "gaussian":  # only leaves on the edge of reach are opened
            self.work_per_seed = ceil_div(self.work_per_seed, max(1, 32 // work.n_features))

    def weigh(self, weights: cl.Buffer) -> None:
        super().weigh(weights)
        work, below, first = self.work, 0, 0
        for size in self._sizes:
            arguments = (self._points, self._weights, work.n_features, below, first, size, self._nodes)
            values = {"top": self.window.job == "top", "leaf": self._leaf, "fan": _FAN}
            work.run("summarise", size * work.n_features, *arguments, **values)
            below, first = first, first + size

    def _launch(self, seeds: cl.Buffer, moving: cl.Buffer, chosen: cl.Buffer, sums: Sums) -> int:
        work, split = self.work, 0
        while split < _LEVELS - 1 and _FAN ** (split + 1) <= min(
            sums.n_parts, self._n_leaves // _FEWEST_LEAVES_PER_PART
        ):
            split += 1
        lanes = 1 if work.profile.gpu else work.profile.vector_width(work.dtype)
        tree = (self._points, self._weights, self._nodes, self._n_leaves, split)
        arguments = (seeds, moving, chosen, sums.first, sums.n, *tree, *self._shape, sums.pitch, sums.buffer)
        values = {"n_features": work.n_features, "lanes": lanes, "levels": _LEVELS, **self._values}
        work.run("visit_boxes", ceil_div(sums.n, lanes), *arguments, n_parts=_FAN**split, **values)
        return int(_FAN**split)


class _Balls(Index):
    """For many features, where boxes bound little: a ball around each leaf."""

    def __init__(self, work: Workspace, rows: cl.Buffer, order: RowList, window: Window) -> None:
        super().__init__(work, rows, order, window)
        n_padded = round_up(self._n_leaves, self._leaf)
        self._balls = (work.reals("nodes", n_padded * work.n_features), work.reals("radii", n_padded))
        arguments = (self._points, work.n_features, self._n_leaves, n_padded, *self._balls)
        work.run("enclose", n_padded, *arguments, leaf=self._leaf)

    def _launch(self, seeds: cl.Buffer, moving: cl.Buffer, chosen: cl.Buffer, sums: Sums) -> int:
        work, shape = self.work, leaf_shape(self.work)
        n_stripes = min(sums.n_parts, ceil_div(self._n_leaves, self._leaf))
        n_parts = n_stripes * min(sums.n_parts // n_stripes, self._leaf // 4)
        taken = work.take("taken seeds", seeds, RowList(chosen, sums.n), work.tile, sums.first)
        listed = (taken, moving, chosen, sums.first, sums.n, work.n_features)
        leaves = (self._points, self._weights, *self._balls, self._n_leaves, n_stripes)
        arguments = (*listed, *leaves, *self._shape, sums.pitch, sums.buffer)
        n_items = ceil_div(sums.n, shape["lanes"])
        work.run("visit_balls", n_items, *arguments, n_parts=n_parts, job=self.window.job, **shape)
        return n_parts
