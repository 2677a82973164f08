"""The correlations of a block of pairs on one device: a GEMM of profiles, and a correction for pairs with gaps."""

from functools import partial
from typing import Any

import pyopencl as cl

from clcluster.runtime.matrix_units import portable
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.runtime.tiling import StagedTiling
from clcluster.similarity.heuristics import SimilarityHeuristics
from clcluster.similarity.profiles import Profiles, min_shared_samples
from clcluster.similarity.scorer import BlockScorer, Pairs


class CorrelationScorer(BlockScorer[Profiles]):
    def _launch(self, pairs: Pairs, block: tuple[Any, ...]) -> cl.Event:
        event = self._multiply(pairs, block)
        return self._correct_gaps(pairs, block) if self.n_gaps(pairs) else event

    def n_gaps(self, pairs: Pairs) -> int:
        """The most that a pair of the block has."""
        return self.rows.most_gaps(pairs.rows) + self.columns.most_gaps(pairs.columns)

    def _multiply(self, pairs: Pairs, block: tuple[Any, ...]) -> cl.Event:
        session, profile, depth = self.session, self.session.profile, self.rows.n_samples
        width, many = profile.vector_width(self.dtype), profile.many_registers
        if profile.gpu:
            unit, large = portable(self.dtype.itemsize), many and profile.local_memory >= 32 << 10
            tiling = StagedTiling(down=32, strips=1, lane_columns=16 if large else 8, slab=16 if large else 8)
            kernel = session.kernel("similarity/correlate_gpu", self.dtype, unit=unit, tiling=tiling)
            group_rows = row_tile = tiling.panel(unit, kernel.group_size)
            group_columns, depth = tiling.vectors(unit, kernel.group_size) * width, round_up(depth, tiling.slab)
        else:
            down, across = SimilarityHeuristics.current().squares_per_group_cpu
            shape = {"down": down, "across": across, "at_once": width if many else 4}
            kernel = session.kernel("similarity/correlate_cpu", self.dtype, **shape)
            row_tile, group_rows, group_columns = width, down * width, across * width
        rows = _tiled(self.rows, pairs.rows, "rows", row_tile, depth), len(pairs.rows)
        columns = _tiled(self.columns, pairs.columns, "columns", profile.tile_vectors * width, depth)
        groups = ceil_div(len(pairs.columns), group_columns), ceil_div(len(pairs.rows), group_rows)
        return kernel(session.queue, groups, *rows, columns, len(pairs.columns), depth, *block)

    def _correct_gaps(self, pairs: Pairs, block: tuple[Any, ...]) -> cl.Event:
        """A pair takes far longer here than in the GEMM, so a launch has only some of the rows."""
        session, own, n_columns = self.session, self.rows, len(pairs.columns)
        items = 1 if session.profile.gpu else 128
        kernel = session.kernel("similarity/correlate_gaps", self.dtype, items=items, **own.variant)
        rows = own.panel(pairs.rows, "rows"), *own.centred(pairs.rows, "rows")
        columns = self.columns.panel(pairs.columns, "columns"), *self.columns.centred(pairs.columns, "columns")
        shape = (n_columns, own.n_samples, own.n_vectors, min_shared_samples(own.n_samples))
        work = SimilarityHeuristics.current().gap_cost * own.n_samples * (self.n_gaps(pairs) + 1) * n_columns
        step = max(1, session.profile.work_per_launch(self.dtype) // work)
        for first in range(0, len(pairs.rows), step):
            if first:
                session.throttle()
            groups = ceil_div(n_columns, items * kernel.group_size), min(step, len(pairs.rows) - first)
            event = kernel(session.queue, groups, *rows, *columns, first, *shape, *block)
        return event


def _tiled(profiles: Profiles, genes: range, role: str, tile: int, depth: int) -> cl.Buffer:
    return profiles.cached("tiles", genes, role, partial(_tile, profiles, role, tile, depth), keep=False)


def _tile(profiles: Profiles, role: str, tile: int, depth: int, name: str, genes: range) -> cl.Buffer:
    launcher, span = profiles.launcher, SimilarityHeuristics.current().profile_span
    n_padded = round_up(len(genes), tile)
    tiles = launcher.reals(name, n_padded * depth)
    arguments = (profiles.panel(genes, role), len(genes), profiles.pitch, n_padded, tile, depth, tiles)
    launcher.run_each("similarity/tile_profiles", n_padded, *arguments, n_partitions=ceil_div(depth, span), span=span)
    return tiles
