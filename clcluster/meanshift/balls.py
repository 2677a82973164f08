"""The index for many features, where boxes bound little: a ball around each leaf."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.meanshift.index import Climbers, Index, Stopping, Window
from clcluster.meanshift.sieve import Sieve, sieve_pays
from clcluster.meanshift.workspace import RowList, Workspace
from clcluster.runtime.profile import ceil_div, round_up

_GPU_ITEMS_PER_UNIT = 2048
_SIFTED_WAVES, _SIFTED_LEAVES = 4, 16  # the second, of a bundle for one part
_MOST_ROUNDS, _LEAST_SPAN = 16, 32  # of features, after each of which a seed may give up a leaf
_TIGHT = 2
"""The longest leaf, in reaches, whose distances are found from products."""


class _Sums(NamedTuple):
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
        leaf = 256 // work.dtype.itemsize if profile.many_registers else 16
        return {"lanes": 2, "leaf": leaf, "at_once": leaf}
    return {"lanes": profile.vector_width(work.dtype), "leaf": 16, "at_once": 16 if profile.many_registers else 4}


class Balls(Index):
    most_steps = 1

    def __init__(self, work: Workspace, rows: cl.Buffer, weights: cl.Buffer, order: RowList, window: Window) -> None:
        super().__init__(work, rows, weights, order, window)
        sifted = sieve_pays(work, order.n, self._leaf, window.reach)  # before the points lose their anchors
        self._sieve = Sieve(work, rows, order, self._points, self._leaf, window.reach) if sifted else None
        n_padded = round_up(self._n_leaves, self._leaf)
        self._span = round_up(ceil_div(work.n_features, _MOST_ROUNDS), _LEAST_SPAN)
        n_norms = self._leaf * ceil_div(work.n_features, self._span)
        sizes = {"anchors": work.n_features, "norms": n_norms, "nodes": work.n_features, "radii": 1}
        self._balls = [work.reals(name, n_padded * size) for name, size in sizes.items()]
        self._grid = 2.0 ** math.frexp(np.clip(16 * window.reach, 1e-18, 1e18))[1]
        tight = _TIGHT * min(window.reach, 3 * window.bandwidth or window.reach)
        leaves = (self._points, work.n_features, self._n_leaves, self._span)
        work.run("enclose", n_padded, *leaves, min(tight * tight, work.largest), *self._balls, leaf=self._leaf)

    @staticmethod
    def leaf_size(work: Workspace) -> int:
        return leaf_shape(work)["leaf"]

    def advance(self, climbers: Climbers, active: RowList, steps: range, stopping: Stopping) -> None:
        work, (step,) = self.work, steps
        team = 16 if work.profile.gpu else 1
        rule = (self._grid, self._reach, stopping.tol, step, step == stopping.max_iter)
        for sums in self._visit(climbers.places, active, 1 + work.n_features):
            parts = (sums.buffer, sums.n_parts, sums.pitch, active.buffer, sums.first, sums.n, work.n_features)
            work.run_each("move", sums.n * team, *parts, *rule, *climbers, job=self._job, team=team)

    def pick(self, seeds: cl.Buffer, chosen: RowList) -> NDArray[Any]:
        found = [
            self.work.session.read(sums.buffer, (sums.n_parts, sums.pitch), self.work.dtype)[:, : sums.n].max(axis=0)
            for sums in self._visit(seeds, chosen, 1)
        ]
        return np.concatenate(found)

    def _visit(self, seeds: cl.Buffer, chosen: RowList, n_columns: int) -> Iterator[_Sums]:
        """Few seeds cannot fill a device, so the leaves are shared out among parts."""
        work, profile, shape = self.work, self.work.profile, leaf_shape(self.work)
        # What a sieve leaves is uneven, and evens out only over several waves of work-groups that each take part of it.
        waves, least_slices = (_SIFTED_WAVES, self._leaf // _SIFTED_LEAVES) if self._sieve else (1, 1)
        fitting = profile.scratch(waves) // (n_columns * work.dtype.itemsize)
        n_items = waves * profile.compute_units * (_GPU_ITEMS_PER_UNIT if profile.gpu else 4)
        filling = min(fitting, n_items * shape["lanes"])
        for first, n in self._launches(chosen.n, fitting // least_slices):
            pitch = round_up(n, work.tile)
            most_parts = max(1, filling // pitch)
            n_stripes = min(max(1, most_parts // least_slices), ceil_div(self._n_leaves, self._leaf))
            n_parts = n_stripes * min(most_parts // n_stripes, self._leaf // 4)
            sums = work.reals("sums", n_parts * pitch * n_columns)
            taken = work.take("taken seeds", seeds, RowList(chosen.buffer, n), work.tile, first)
            hints = self._sieve.hints(taken, n) if self._sieve else (None, 0)
            leaves = (self._points, self._weights, *self._balls, *hints, self._n_leaves, self._span, n_stripes)
            arguments = (taken, n, work.n_features, *leaves, self._reach2, self._falloff, self._grid, pitch, sums)
            work.run("visit_balls", ceil_div(n, shape["lanes"]), *arguments, n_parts=n_parts, job=self._job, **shape)
            yield _Sums(sums, n_parts, pitch, first, n)
