"""The mixture's tasks. Each is one pass over one shard, and gives sums that add across shards, or rows of a result.

`draw_rows` needs no shard: it makes rows of its own on a device.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.mixture.e_step import EStep, EStepOutput, InitialAssignment, InitialEStep
from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.mixture.model import MAX_DISTANCE, Floats, Model
from clcluster.mixture.scatter import Scatter, cutoff, may_compact
from clcluster.runtime import SEGMENT, Session
from clcluster.runtime.profile import ceil_div
from clcluster.runtime.totals import Totals
from clcluster.shards import Block, Shard

RowResult = Callable[[Session, Block, EStepOutput], cl.Buffer]

_ROW_SCRATCH = 5  # reals for each row beside its scores: row_max, scale, best, density and label


@dataclass(frozen=True)
class SufficientStatistics:
    """With r = weight x responsibility and d = x - centre, each component's sums of r, r d and r d d'."""

    counts: Floats
    offsets: Floats
    scatters: Floats
    log_likelihood: float

    def __add__(self, other: "SufficientStatistics") -> "SufficientStatistics":
        return SufficientStatistics(
            self.counts + other.counts,
            self.offsets + other.offsets,
            self.scatters + other.scatters,
            self.log_likelihood + other.log_likelihood,
        )


@dataclass(frozen=True)
class LogLikelihood:
    total: float
    placeholders: dict[int, float]
    """For each outlier (see scoring.py), the log-density that `total` has in place of its own."""

    def __add__(self, other: "LogLikelihood") -> "LogLikelihood":
        return LogLikelihood(self.total + other.total, self.placeholders | other.placeholders)


class StatisticsPass:
    """The E-step and the scatter for each chunk. Leaves the statistics in `totals`, then any log-likelihood."""

    def __init__(self, shard: Shard, e_step: EStep | InitialEStep, centres: NDArray[np.floating], full: bool) -> None:
        self._shard, self._e_step = shard, e_step
        compact = may_compact(shard, len(centres), full) and _is_sparse(shard, e_step, len(centres))
        self.scatter = Scatter(shard, centres, full, compact)
        self.totals = Totals(shard.session, shard.dtype, self.scatter.size + isinstance(e_step, EStep))

    def enqueue(self) -> None:
        e_step, scatter = self._e_step, self.scatter
        self.totals.clear()
        # Each chunk leaves many partial sums on a GPU, so it takes fewer chunks, with twice the scratch memory.
        scale = 2 if self._shard.session.profile.gpu else 1
        for chunk in _chunks(self._shard, max(e_step.work_per_row, scatter.size), e_step.n_scores, scale):
            if isinstance(e_step, EStep):
                resp, _, _, likelihoods = e_step.run(chunk, keep_scores=True)
                self.totals.add(likelihoods, chunk.n_segments, 1, first=scatter.size)
            else:
                resp = e_step.run(chunk)
            scatter.add(chunk, resp, self.totals)

    def read(self) -> SufficientStatistics:
        """An initial assignment has no likelihood, and gives 0."""
        sums, size, layout = self.totals.read(), self.scatter.size, self.scatter.layout
        slots = sums[:size].reshape(layout.size, -1).T.copy()
        offsets, scatters = (slots.take(indices, axis=1) for indices in (layout.sums, layout.products))
        return SufficientStatistics(slots[:, 0], offsets, scatters, float(sums[size:].sum()))


def _is_sparse(shard: Shard, e_step: EStep | InitialEStep, n_components: int) -> bool:
    """Whether few responsibilities count, by one segment from the middle of the shard's only block."""
    (block,), read = shard.held, shard.session.read
    middle = (block.n_segments - 1) // 2
    first_row, n_rows = block.first_row + middle * SEGMENT, min(SEGMENT, block.n_rows)
    chunk = replace(block, first_row=first_row, n_rows=n_rows, first_segment=block.first_segment + middle)
    resp = e_step.run(chunk, keep_scores=True).responsibilities if isinstance(e_step, EStep) else e_step.run(chunk)
    gaps = read(resp.scores, (n_components, SEGMENT), shard.dtype) - read(resp.row_max, SEGMENT, shard.dtype)
    return bool(np.mean(gaps[:, :n_rows] > cutoff(shard)) <= MixtureHeuristics.current().compact_max_density)


def accumulate(
    shard: Shard, source: Model | InitialAssignment, centres: NDArray[np.floating], full: bool
) -> SufficientStatistics:
    """One pass of EM, with the statistics taken about `centres`, which has the shard's type."""
    e_step = EStep(shard, source) if isinstance(source, Model) else InitialEStep(shard, source)
    sweep = StatisticsPass(shard, e_step, centres, full)
    sweep.enqueue()
    return sweep.read()


def log_likelihood(shard: Shard, model: Model) -> LogLikelihood:
    totals = Totals(shard.session, shard.dtype, 1)
    placeholders: dict[int, float] = {}
    for chunk, output, found in _e_steps(shard, model):
        totals.add(output.likelihoods, chunk.n_segments, 1)
        if found:
            densities = shard.session.read(output.log_densities, chunk.n_rows, shard.dtype)
            placeholders |= {row: float(densities[row - chunk.first_row]) for row in found}
    return LogLikelihood(float(totals.read()[0]), placeholders)


def fill_rows(shard: Shard, model: Model, result: RowResult, keep_scores: bool, out: NDArray[Any]) -> list[int]:
    """Download the `result` of each chunk's E-step. Returns the outliers, whose entries the caller must correct."""
    outliers, dtype = [], np.int32 if out.dtype.kind == "i" else shard.dtype
    for chunk, output, found in _e_steps(shard, model, keep_scores):
        shard.session.download(result(shard.session, chunk, output), dtype, out[chunk.rows])
        outliers += found
    return outliers


def _e_steps(shard: Shard, model: Model, keep_scores: bool = False) -> Iterator[tuple[Block, EStepOutput, list[int]]]:
    e_step = EStep(shard, model, keep_tiny=keep_scores)
    for chunk in _chunks(shard, e_step.work_per_row, e_step.n_scores if keep_scores else e_step.min_ranges):
        output = e_step.run(chunk, keep_scores)
        yield chunk, output, _outliers(shard, chunk, output)


def _outliers(shard: Shard, chunk: Block, output: EStepOutput) -> list[int]:
    """The rows that loading clipped, and those whose distances were all clamped to MAX_DISTANCE."""
    limit, read = MAX_DISTANCE[shard.dtype.itemsize], shard.session.read
    rows = set(chunk.clipped[bisect_left(chunk.clipped, chunk.first_row) : bisect_left(chunk.clipped, chunk.rows.stop)])
    if read(output.likelihoods, chunk.n_segments, shard.dtype).min() <= -(limit**0.5):
        clamped = read(output.responsibilities.row_max, chunk.n_rows, shard.dtype) < -0.499 * limit
        rows.update((chunk.first_row + np.flatnonzero(clamped)).tolist())
    return sorted(rows)


def _chunks(shard: Shard, work_per_row: int, n_scores: int, scale: int = 1) -> Iterator[Block]:
    scratch_per_row = max(n_scores, _ROW_SCRATCH) * shard.dtype.itemsize
    return shard.chunks(shard.session.profile.segments_per_launch(shard.dtype, work_per_row, scratch_per_row, scale))


def draw_rows(
    session: Session,
    dtype: np.dtype[np.floating],
    means: Floats,
    covariances: Floats,
    counts: NDArray[np.int64],
    seed: int,
) -> Floats:
    """counts[k] rows from each component k, in that order."""
    n_features, full = means.shape[1], covariances.ndim == 3
    roots = np.linalg.cholesky(covariances) if full else np.sqrt(covariances)
    parameters = (
        session.write("ends", counts.cumsum().astype(np.uint64)),
        len(counts),
        n_features,
        session.write("means", means.astype(dtype)),
        session.write("roots", roots.astype(dtype)),
        roots[0].size if len(roots) > 1 else 0,
        full,
    )
    kernel, row_bytes = session.kernel("mixture/sample", dtype), n_features * dtype.itemsize
    out = np.empty((counts.sum(), n_features))
    step = SEGMENT * session.profile.segments_per_launch(dtype, 8 * roots[0].size + 512 * n_features, row_bytes)
    for start in range(0, len(out), step):
        piece = out[start : start + step]
        drawn = session.buffer("drawn", len(piece) * row_bytes)
        kernel(session.queue, ceil_div(len(piece), kernel.group_size), seed, start, len(piece), *parameters, drawn)
        session.download(drawn, dtype, piece)
    return out
