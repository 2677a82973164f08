"""Correlations on the matrix units, as a filter: one fp16 product marks the pairs that may enter a top-k list."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from clcluster.runtime import Session
from clcluster.runtime.fragments import Instruction
from clcluster.runtime.profile import ceil_div, power_of_two_below, round_up
from clcluster.runtime.tiling import PACKED_BLOCK_ROWS
from clcluster.similarity.heuristics import SimilarityHeuristics
from clcluster.similarity.profiles import Profiles
from clcluster.similarity.scorer import Pairs

_LANE_COLUMNS = 16  # a lane has a bit for each in either half of a word
_SCALE = 1024
# Rounding to fp16 moves each of two unit vectors by at most 2^-11.
_ROUNDING = 1.01 * 2**-10


class Lists(NamedTuple):
    """A panel's top-k lists, which start with number `first` of those in the buffers."""

    scores: cl.Buffer
    genes: cl.Buffer
    first: int


class PairFilter:
    """For one table in single precision, and blocks off the diagonal that have no gaps."""

    def __init__(self, session: Session, unit: Instruction, profiles: Profiles, k: int, signed: bool) -> None:
        self._session, self._unit, self._profiles, self._k = session, unit, profiles, k
        limits, dtype = SimilarityHeuristics.current(), profiles.dtype
        self._shape: dict[str, Any] = {"unit": unit, "columns": unit.partners * _LANE_COLUMNS, "scale": _SCALE}
        size = min(limits.filter_group_size, power_of_two_below(session.profile.max_group_size))
        variant = {"ahead": limits.filter_steps_ahead, "signed": signed, "first_group_size": size}
        self._filter = session.kernel("similarity/filter_pairs", dtype, **self._shape, **variant)
        size = min(limits.recheck_group_size, session.profile.group_size)
        self._recheck = session.kernel("similarity/recheck_pairs", dtype, signed=signed, first_group_size=size)

        n_subgroups = self._filter.group_size // unit.n_lanes
        self._across = ceil_div(n_subgroups, 2)
        self._group_rows = n_subgroups // self._across * PACKED_BLOCK_ROWS
        self._group_columns = self._across * self._shape["columns"]
        self._n_steps = round_up(ceil_div(profiles.n_samples, unit.depth), limits.filter_steps_ahead + 1)
        self._margin = _ROUNDING + (unit.roughness + 1) * (profiles.n_samples + 16) * float(np.finfo(dtype).eps)
        self._n_words = ceil_div(profiles.side, 32)
        # The recheck leaves them clear for the next block.
        self._marks = [profiles.launcher.zeros(name, profiles.side * self._n_words) for name in ("marks", "more marks")]

    def merge(self, pairs: Pairs, row_lists: Lists, column_lists: Lists) -> None:
        """Take the block's pairs into the lists of both its panels, which are in the same buffers."""
        queue, profiles, (row_marks, column_marks) = self._session.queue, self._profiles, self._marks
        rows = self._packed(pairs.rows, "rows"), len(pairs.rows), row_lists.first, row_marks
        columns = self._packed(pairs.columns, "columns"), len(pairs.columns), column_lists.first, column_marks
        groups = ceil_div(len(pairs.columns), self._group_columns), ceil_div(len(pairs.rows), self._group_rows)
        limits = row_lists.scores, self._k, self._margin
        self._filter(queue, groups, *rows, *columns, *limits, self._n_words, self._n_steps, self._across)

        both = profiles.panel(pairs.rows, "rows"), profiles.panel(pairs.columns, "columns")
        for (own, others, _), order, marks, lists in (
            (pairs, both, row_marks, row_lists),
            (pairs.transposed, both[::-1], column_marks, column_lists),
        ):
            self._recheck(
                queue, len(own), *order, profiles.n_vectors, others.start, marks, self._n_words, self._k, *lists
            )

    def _packed(self, genes: range, role: str) -> cl.Buffer:
        return self._profiles.cached(f"fp16 {role}", genes, role, partial(self._pack, role))

    def _pack(self, role: str, name: str, genes: range) -> cl.Buffer:
        session, unit, profiles, as_rows = self._session, self._unit, self._profiles, role == "rows"
        n_padded = round_up(len(genes), self._group_rows if as_rows else self._group_columns)
        fragments = session.buffer(name, n_padded * self._n_steps * unit.depth * 2 * unit.copies)
        variant = {"as_rows": as_rows, "first_group_size": unit.n_lanes}
        kernel = session.kernel("similarity/pack_profiles", profiles.dtype, **self._shape, **variant)
        n_blocks = n_padded // (PACKED_BLOCK_ROWS if as_rows else self._shape["columns"])
        given = profiles.panel(genes, role), len(genes), profiles.pitch
        kernel(session.queue, (n_blocks, self._n_steps), *given, self._n_steps, fragments)
        return fragments
