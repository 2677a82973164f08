"""Fused assign and accumulate: one launch, for a job so small that building and launching kernels is most of it."""

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.nearest.centres import Centres
from clcluster.nearest.heuristics import NearestHeuristics
from clcluster.nearest.selfcheck import FusedCase
from clcluster.nearest.sums import count_sums
from clcluster.runtime import SEGMENT
from clcluster.runtime.selfcheck import passes
from clcluster.runtime.totals import Totals
from clcluster.shards import Block, Shard


class FusedAssign:
    """Gives the labels of a NearestSearch and the sums of a LabelSums, for a shard of one block."""

    @staticmethod
    def suits(shard: Shard, centres: Centres, missing: bool = False) -> bool:
        profile, n_sums = shard.session.profile, centres.n_centres * count_sums(shard.n_features, missing)
        limits = NearestHeuristics.current()
        if not shard.is_one_block or n_sums > limits.fused_max_sums:
            return False
        n_segments = centres.n_sets * shard.held[0].n_segments
        fits = n_segments * max(4 * SEGMENT, (n_sums + 2) * shard.dtype.itemsize) <= profile.scratch_bytes
        max_work = limits.fused_max_work_gpu if profile.gpu else limits.fused_max_work_cpu
        small = fits and n_segments * SEGMENT * n_sums <= max_work
        return small and passes(shard.session, FusedCase.like(shard, centres, missing, FusedAssign))

    def __init__(self, shard: Shard, centres: Centres, missing: bool = False) -> None:
        self._shard, self._n_sets, n_columns = shard, centres.n_sets, count_sums(shard.n_features, missing)
        variant = {"metric": centres.metric, "missing": missing}
        self._kernel = shard.session.kernel("nearest/assign_accumulate", shard.dtype, **variant)
        self._searched = (shard.n_features, n_columns, centres.buffer(shard), centres.n_centres, centres.ties_last)
        self.n_sums = centres.n_sets * centres.n_centres * n_columns
        self.size = self.n_sums + 2 * centres.n_sets
        """The totals: those of a LabelSums, and then those of `NearestSearch.add_distances`."""
        self.work_per_row = 4 * self.n_sums

    def labels(self, chunk: Block) -> cl.Buffer:
        session = self._shard.session
        labels = session.buffer("labels", self._n_sets * chunk.n_segments * SEGMENT * 4)
        rows = (chunk.values, chunk.weights, chunk.first_segment, chunk.n_rows)
        groups = (chunk.n_segments, self._n_sets)
        self._kernel(session.queue, groups, *rows, *self._searched, labels, self._partials(chunk))
        return labels

    def fill(self, totals: Totals) -> cl.Buffer:
        """Queue the totals of the whole shard, and give its labels."""
        (block,) = self._shard.held
        labels = self.labels(block)
        totals.clear()
        totals.add(self._partials(block), block.n_segments, self.size)
        return labels

    def sums(self) -> NDArray[np.float64]:
        """Those of a LabelSums, on the host."""
        totals = Totals(self._shard.session, self._shard.dtype, self.size)
        self.fill(totals)
        return totals.read()[: self.n_sums]

    def _partials(self, chunk: Block) -> cl.Buffer:
        return self._shard.session.buffer("fused sums", chunk.n_segments * self.size * self._shard.dtype.itemsize)
