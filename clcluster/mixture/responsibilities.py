"""Put the responsibilities for one chunk of rows on the device: from a model, or from a start.

They exist for one chunk at a time, so device memory does not grow as rows x components.
"""

from dataclasses import dataclass
from typing import NamedTuple

import pyopencl as cl

from clcluster.mixture.model import Floats, Model
from clcluster.mixture.packing import T, pack_layout
from clcluster.nearest import NearestSearch
from clcluster.runtime import SEGMENT
from clcluster.runtime.profile import ceil_div, round_up
from clcluster.shards import Block, Shard

_STAGE_BYTES = 24 << 10  # more would leave room for too few work-groups


class Shares(NamedTuple):
    """Responsibilities in the form of templates/mixture.mako, as kernels take them."""

    scores: cl.Buffer
    n_scores: int
    top: cl.Buffer
    scale: cl.Buffer


class Expected(NamedTuple):
    shares: Shares
    densities: cl.Buffer
    labels: cl.Buffer
    likelihoods: cl.Buffer
    """The weighted sum of the log-densities in each segment."""


class Expectation:
    """The E-step of one model, ready on a shard's device."""

    def __init__(self, shard: Shard, model: Model) -> None:
        self._session, self._dtype = session, dtype = shard.session, shard.dtype
        profile = session.profile
        self.layout = layout = pack_layout(profile, dtype.itemsize, shard.n_features, model.full)
        packs = layout.pack(model, dtype)
        self.packs, self._n_packs = session.write("packs", packs), len(packs)
        self.work_per_row, self.n_scores = packs.size + 32 * len(packs), len(packs) * layout.members

        # The rows and the ranges of packs that a work-group takes.
        self._group_rows, self._group_ranges = SEGMENT, 1
        if layout.tensor:
            n_tiles = T.get("tiles", 4 if dtype.itemsize * shard.n_features <= 160 else 2)
            shape = {"layout": layout, "n_tiles": n_tiles, "tensor_cores": profile.tensor_cores}
            self._expect = session.kernel("mixture/expect_tensor", dtype, **shape)
            self._group_rows = self._expect.group_size * n_tiles // 2
        elif profile.gpu and not layout.full and shard.n_features >= T.get("wide", 24) and profile.group_size >= 32:
            n_vecs = T.get("vecs", 2 if profile.many_registers else 1)
            shape = {"layout": layout, "n_vecs": n_vecs, "slab": T.get("slab", 8), "unroll": T.get("unroll", 4)}
            self._expect = session.kernel("mixture/expect_wide", dtype, **shape)
            self._group_rows = 32 * n_vecs * profile.vector_width(dtype)
            self._group_ranges = self._expect.group_size // 32
        else:
            staged = min(64, min(_STAGE_BYTES, profile.local_memory // 2) // packs[0].nbytes) if profile.gpu else 0
            self._expect = session.kernel("mixture/expect", dtype, layout=layout, staged=staged)
        self._normalise = session.kernel("mixture/normalise", dtype)

    def run(self, chunk: Block, keep_scores: bool) -> Expected:
        """Fills in either the scores of the shares, or the densities and labels."""
        session, n_segments = self._session, chunk.n_segments
        # Few rows cannot fill the device, so the components are shared out too.
        n_groups = n_segments * SEGMENT // self._group_rows
        wanted = ceil_div(session.profile.compute_units * (T.get("fill", 6) if session.profile.gpu else 2), n_groups)
        packs_per_range = ceil_div(self._n_packs, wanted * self._group_ranges)
        n_ranges = round_up(ceil_div(self._n_packs, packs_per_range), self._group_ranges)

        column_bytes = n_segments * SEGMENT * self._dtype.itemsize
        n_scores = self.n_scores if keep_scores else 0
        scores = session.buffer("scores", max(1, n_scores) * column_bytes)
        tops, sums, bests = (session.buffer(name, n_ranges * column_bytes) for name in ("top", "scale", "best"))
        densities, labels = session.buffer("densities", column_bytes), session.buffer("labels", column_bytes)
        likelihoods = session.buffer("likelihoods", n_segments * self._dtype.itemsize)

        packs, ranges = (self.packs, self._n_packs, packs_per_range), (tops, sums, bests)
        rows = (chunk.values, chunk.first_segment)
        self._expect(session.queue, (n_groups, n_ranges // self._group_ranges), *rows, *packs, scores, n_scores, *ranges)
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
        return Expected(Shares(scores, n_scores, tops, sums), densities, labels, likelihoods)


@dataclass(frozen=True)
class Assignment:
    """A start's responsibilities: all to the nearest centre or, given a seed, at random."""

    centres: Floats
    seed: int | None = None


class Assigning:
    """An Assignment, ready on a shard's device."""

    def __init__(self, shard: Shard, assignment: Assignment) -> None:
        self._session, self._dtype, self._seed = shard.session, shard.dtype, assignment.seed
        self._search = NearestSearch(shard, assignment.centres) if assignment.seed is None else None
        self._kernel = shard.session.kernel("mixture/assign", shard.dtype, at_random=self._search is None)
        self.n_scores = len(assignment.centres)
        self.work_per_row = self._search.work_per_row if self._search else 256 * self.n_scores

    def run(self, chunk: Block) -> Shares:
        session = self._session
        column_bytes = chunk.n_segments * SEGMENT * self._dtype.itemsize
        scores = session.buffer("scores", self.n_scores * column_bytes)
        top, scale = session.buffer("top", column_bytes), session.buffer("scale", column_bytes)
        source = (self._search.labels(chunk),) if self._search else (self._seed, chunk.first_row)
        weights = (chunk.weights, chunk.first_segment)
        self._kernel(session.queue, chunk.n_segments, *weights, self.n_scores, *source, scores, top, scale)
        return Shares(scores, self.n_scores, top, scale)
