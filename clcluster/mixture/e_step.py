"""Put the responsibilities for one chunk of rows on the device: from a model, or from a start.

They exist for one chunk at a time, so device memory does not grow as rows x components.
"""

from dataclasses import dataclass
from typing import NamedTuple

import pyopencl as cl

from clcluster.mixture.e_step_kernels import DeviceModel, choose_e_step_kernel
from clcluster.mixture.model import Floats, Model
from clcluster.nearest import Centres, FusedAssign, NearestSearch
from clcluster.runtime import SEGMENT
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.shards import Block, Shard


class Responsibilities(NamedTuple):
    """Responsibilities in the form of kernels_cl/mixture/responsibilities.mako, as kernels take them."""

    scores: cl.Buffer
    n_scores: int
    top: cl.Buffer
    scale: cl.Buffer


class Expected(NamedTuple):
    shares: Responsibilities
    densities: cl.Buffer
    labels: cl.Buffer
    likelihoods: cl.Buffer
    """The weighted sum of the log-densities in each segment."""


class EStep:
    """The E-step of one model, ready on a shard's device."""

    def __init__(self, shard: Shard, model: Model, smallest: bool = False) -> None:
        """`smallest` says whether responsibilities too small to change a sum must be right too."""
        self._session, self._dtype = shard.session, shard.dtype
        self.packed = packed = DeviceModel.of(shard, model)
        self.work_per_row = packed.n_packs * (packed.layout.size + 32)
        self.n_scores = packed.n_packs * packed.layout.members
        self._scorer = choose_e_step_kernel(shard, model, packed, smallest)
        self.n_ranges = max(self._scorer.group_ranges, self._scorer.least_ranges)
        """The fewest for which each row has scratch."""
        self._normalise = shard.session.kernel("mixture/logsumexp", shard.dtype)
        self.take_packs()

    def take_packs(self) -> None:
        """Call this whenever the packs have changed."""
        if self._scorer.preparation:
            kernel, groups, arguments = self._scorer.preparation
            kernel(self._session.queue, groups, *arguments)

    def run(self, chunk: Block, keep_scores: bool) -> Expected:
        """Fills in either the scores of the shares, or the densities and labels."""
        session, scorer, n_segments = self._session, self._scorer, chunk.n_segments
        # Few rows cannot fill the device, so the components are shared out too.
        n_groups = n_segments * SEGMENT // scorer.group_rows
        wanted = ceil_div(session.profile.compute_units * (6 if session.profile.gpu else 2), n_groups)
        packs_per_range = ceil_div(scorer.n_packs, max(wanted * scorer.group_ranges, scorer.least_ranges))
        n_ranges = round_up(ceil_div(scorer.n_packs, packs_per_range), scorer.group_ranges)

        column_bytes = n_segments * SEGMENT * self._dtype.itemsize
        n_scores = self.n_scores if keep_scores else 0
        scores = session.buffer("scores", max(1, n_scores) * column_bytes)
        tops, sums, bests = (session.buffer(name, n_ranges * column_bytes) for name in ("top", "scale", "best"))
        densities, labels = session.buffer("densities", column_bytes), session.buffer("labels", column_bytes)
        likelihoods = session.buffer("likelihoods", n_segments * self._dtype.itemsize)

        packs, ranges = (scorer.terms, scorer.n_packs, packs_per_range), (tops, sums, bests)
        rows = (chunk.values, chunk.first_segment)
        groups = (n_groups, n_ranges // scorer.group_ranges)
        scorer.kernel(session.queue, groups, *rows, *packs, scores, n_scores, *ranges, *scorer.extras)
        weights = (chunk.weights, chunk.first_segment)
        self._normalise(
            session.queue,
            n_segments,
            *weights,
            n_ranges,
            not keep_scores,
            *ranges,
            densities,
            labels,
            likelihoods,
        )
        return Expected(Responsibilities(scores, n_scores, tops, sums), densities, labels, likelihoods)


@dataclass(frozen=True)
class InitialAssignment:
    """A start's responsibilities: all to the nearest centre or, given a seed, at random."""

    centres: Floats
    seed: int | None = None


class InitialEStep:
    """An InitialAssignment, ready on a shard's device."""

    def __init__(self, shard: Shard, assignment: InitialAssignment) -> None:
        self._session, self._dtype, self._seed = shard.session, shard.dtype, assignment.seed
        search = FusedAssign if FusedAssign.suits(shard, len(assignment.centres)) else NearestSearch  # as in k-means
        self._search = search(shard, Centres.of(assignment.centres)) if assignment.seed is None else None
        self._kernel = shard.session.kernel(
            "mixture/initial_responsibilities", shard.dtype, at_random=self._search is None
        )
        self.n_scores = len(assignment.centres)
        self.work_per_row = self._search.work_per_row if self._search else 256 * self.n_scores

    def run(self, chunk: Block) -> Responsibilities:
        session = self._session
        column_bytes = chunk.n_segments * SEGMENT * self._dtype.itemsize
        scores = session.buffer("scores", self.n_scores * column_bytes)
        top, scale = session.buffer("top", column_bytes), session.buffer("scale", column_bytes)
        source = (self._search.labels(chunk),) if self._search else (self._seed, chunk.first_row)
        weights = (chunk.weights, chunk.first_segment)
        self._kernel(session.queue, chunk.n_segments, *weights, self.n_scores, *source, scores, top, scale)
        return Responsibilities(scores, self.n_scores, top, scale)
