"""The E-step: put the responsibilities for one chunk of rows on the device, from a model or from an initial assignment.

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
    """weight x responsibility = exp(score - row_max) x scale: see kernels_cl/mixture/responsibilities.mako."""

    scores: cl.Buffer
    n_scores: int
    row_max: cl.Buffer
    scale: cl.Buffer


class EStepOutput(NamedTuple):
    responsibilities: Responsibilities
    log_densities: cl.Buffer
    labels: cl.Buffer
    likelihoods: cl.Buffer
    """The weighted sum of the log-densities in each segment."""


class EStep:
    """The E-step of one model, ready on a shard's device."""

    def __init__(self, shard: Shard, model: Model, keep_tiny: bool = False) -> None:
        """With `keep_tiny`, responsibilities too small to change a sum are accurate too."""
        self._session, self._dtype = shard.session, shard.dtype
        self.model = packed = DeviceModel(shard, model)
        self.work_per_row = packed.n_packs * (packed.layout.size + 32)
        self.n_scores = packed.n_packs * packed.layout.members
        self._variant = choose_e_step_kernel(shard, model, packed, keep_tiny)
        self.min_ranges = max(self._variant.group_ranges, self._variant.min_ranges)
        self._logsumexp = shard.session.kernel("mixture/logsumexp", shard.dtype)
        self.prepare()

    def prepare(self) -> None:
        """Convert the packs to the kernel's own layout, if it has one. Call this whenever they have changed."""
        if self._variant.repacking:
            kernel, groups, arguments = self._variant.repacking
            kernel(self._session.queue, groups, *arguments)

    def run(self, chunk: Block, keep_scores: bool) -> EStepOutput:
        """Fills in either the scores of the responsibilities, or the log-densities and labels."""
        session, variant, n_segments = self._session, self._variant, chunk.n_segments
        # Few rows cannot fill the device, so the components are split into ranges too.
        n_groups = n_segments * SEGMENT // variant.group_rows
        wanted = ceil_div(session.profile.compute_units * (6 if session.profile.gpu else 2), n_groups)
        packs_per_range = ceil_div(variant.n_packs, max(wanted * variant.group_ranges, variant.min_ranges))
        n_ranges = round_up(ceil_div(variant.n_packs, packs_per_range), variant.group_ranges)

        column_bytes = n_segments * SEGMENT * self._dtype.itemsize
        n_scores = self.n_scores if keep_scores else 0
        scores = session.buffer("scores", max(1, n_scores) * column_bytes)
        ranges = [session.buffer(name, n_ranges * column_bytes) for name in ("row max", "scale", "best")]
        per_row = session.buffer("densities", column_bytes), session.buffer("labels", column_bytes)
        likelihoods = session.buffer("likelihoods", n_segments * self._dtype.itemsize)

        inputs = (chunk.values, chunk.first_segment, variant.packs, variant.n_packs, packs_per_range)
        groups = (n_groups, n_ranges // variant.group_ranges)
        variant.kernel(session.queue, groups, *inputs, scores, n_scores, *ranges, *variant.extras)
        weights = (chunk.weights, chunk.first_segment)
        self._logsumexp(session.queue, n_segments, *weights, n_ranges, not keep_scores, *ranges, *per_row, likelihoods)
        return EStepOutput(Responsibilities(scores, n_scores, *ranges[:2]), *per_row, likelihoods)


@dataclass(frozen=True)
class InitialAssignment:
    """The responsibilities of a start: all to the nearest centre or, given a seed, at random."""

    centres: Floats
    seed: int | None = None


class InitialEStep:
    """An InitialAssignment, ready on a shard's device."""

    def __init__(self, shard: Shard, assignment: InitialAssignment) -> None:
        self._session, self._dtype, self._seed = shard.session, shard.dtype, assignment.seed
        centres = Centres.of(assignment.centres)
        search = FusedAssign if FusedAssign.suits(shard, centres) else NearestSearch  # as in k-means
        self._search = search(shard, centres) if assignment.seed is None else None
        self._kernel = shard.session.kernel("mixture/initial_responsibilities", shard.dtype, at_random=not self._search)
        self.n_scores = len(assignment.centres)
        self.work_per_row = self._search.work_per_row if self._search else 256 * self.n_scores

    def run(self, chunk: Block) -> Responsibilities:
        session = self._session
        column_bytes = chunk.n_segments * SEGMENT * self._dtype.itemsize
        scores = session.buffer("scores", self.n_scores * column_bytes)
        row_max, scale = session.buffer("row max", column_bytes), session.buffer("scale", column_bytes)
        source = (self._search.labels(chunk),) if self._search else (self._seed, chunk.first_row)
        weights = (chunk.weights, chunk.first_segment)
        self._kernel(session.queue, chunk.n_segments, *weights, self.n_scores, *source, scores, row_max, scale)
        return Responsibilities(scores, self.n_scores, row_max, scale)
