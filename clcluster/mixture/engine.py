"""The mixture's tasks: one pass over one shard, giving sums that add up across shards, or rows of a result."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clcluster.mixture.e_step import EStep, Expected, InitialAssignment, InitialEStep
from clcluster.mixture.limits import MAX_DISTANCE
from clcluster.mixture.model import Floats, Model
from clcluster.mixture.scatter import Scatter
from clcluster.runtime import SEGMENT
from clcluster.runtime.profile import ceil_div
from clcluster.runtime.totals import Totals
from clcluster.shards import Block, Shard

_ROW_SCRATCH = 5  # reals for each row beside its scores: top, scale, best, density and label
_PROBABILITY_SPAN = 32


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
    """For each row beyond the E-step's reach, the log-density that `total` has in place of its own."""

    def __add__(self, other: "LogLikelihood") -> "LogLikelihood":
        return LogLikelihood(self.total + other.total, self.placeholders | other.placeholders)


class StatisticsPass:
    """One sweep over a shard, which leaves the statistics in `totals`, followed by any log-likelihood."""

    def __init__(self, shard: Shard, step: EStep | InitialEStep, centres: NDArray[np.floating], full: bool) -> None:
        self._shard, self._step = shard, step
        self.scatter = Scatter(shard, centres, full)
        self.totals = Totals(shard.session, shard.dtype, self.scatter.size + isinstance(step, EStep))

    def enqueue(self) -> None:
        step, scatter = self._step, self.scatter
        self.totals.clear()
        scale = 2 if self._shard.session.profile.gpu else 1  # where each chunk leaves many parts to add up
        for chunk in _chunks(self._shard, max(step.work_per_row, scatter.size), step.n_scores, scale):
            if isinstance(step, EStep):
                shares, _, _, likelihoods = step.run(chunk, keep_scores=True)
                self.totals.add(likelihoods, chunk.n_segments, 1, first=scatter.size)
            else:
                shares = step.run(chunk)
            scatter.add(chunk, shares, self.totals)

    def read(self) -> SufficientStatistics:
        """An InitialAssignment has no likelihood, and gives 0."""
        sums, size, layout = self.totals.read(), self.scatter.size, self.scatter.layout
        slots = sums[:size].reshape(layout.size, -1).T.copy()
        offsets, scatters = (slots.take(places, axis=1) for places in (layout.sums, layout.products))
        return SufficientStatistics(slots[:, 0], offsets, scatters, float(sums[size:].sum()))


def accumulate(
    shard: Shard, source: Model | InitialAssignment, centres: NDArray[np.floating], full: bool
) -> SufficientStatistics:
    """`centres` has the shard's type."""
    step = EStep(shard, source) if isinstance(source, Model) else InitialEStep(shard, source)
    sweep = StatisticsPass(shard, step, centres, full)
    sweep.enqueue()
    return sweep.read()


def log_likelihood(shard: Shard, model: Model) -> LogLikelihood:
    totals = Totals(shard.session, shard.dtype, 1)
    placeholders: dict[int, float] = {}
    for chunk, expected, outliers in _expected(shard, model):
        totals.add(expected.likelihoods, chunk.n_segments, 1)
        if outliers:
            densities = shard.session.read(expected.densities, chunk.n_rows, shard.dtype)
            placeholders |= {row: float(densities[row - chunk.first_row]) for row in outliers}
    return LogLikelihood(float(totals.read()[0]), placeholders)


# Each of these tasks returns the rows that were beyond its reach, and whose places in `out` are yet to be put right.


def fill_labels(shard: Shard, model: Model, out: NDArray[np.int64]) -> list[int]:
    unreached = []
    for chunk, expected, outliers in _expected(shard, model):
        shard.session.download(expected.labels, np.int32, out[chunk.rows])
        unreached += outliers
    return unreached


def fill_densities(shard: Shard, model: Model, out: NDArray[np.floating]) -> list[int]:
    unreached = []
    for chunk, expected, outliers in _expected(shard, model):
        shard.session.download(expected.densities, shard.dtype, out[chunk.rows])
        unreached += outliers
    return unreached


def fill_probabilities(shard: Shard, model: Model, out: NDArray[np.floating]) -> list[int]:
    session, n_components, unreached = shard.session, len(model.weights), []
    kernel = session.kernel("mixture/probabilities", shard.dtype)
    for chunk, expected, outliers in _expected(shard, model, keep_scores=True):
        result = session.buffer("probabilities", chunk.n_segments * SEGMENT * n_components * shard.dtype.itemsize)
        groups = (chunk.n_segments, ceil_div(n_components, _PROBABILITY_SPAN))
        kernel(session.queue, groups, *expected.shares, n_components, _PROBABILITY_SPAN, result)
        session.download(result, shard.dtype, out[chunk.rows])
        unreached += outliers
    return unreached


def fill_confidences(
    shard: Shard, model: Model, groups: NDArray[np.integer] | None, out: NDArray[np.floating]
) -> list[int]:
    """The likeliest component's responsibility is exp(top - top) x scale, so only a group's needs the scores."""
    session, unreached = shard.session, []
    table = None if groups is None else session.write("groups", groups.astype(np.int32))
    for chunk, expected, outliers in _expected(shard, model, keep_scores=table is not None):
        if table is not None:
            kernel = session.kernel("mixture/group_probability", shard.dtype)
            kernel(session.queue, chunk.n_segments, *expected.shares, len(model.weights), table)
        session.download(expected.shares.scale, shard.dtype, out[chunk.rows])
        unreached += outliers
    return unreached


def _expected(shard: Shard, model: Model, keep_scores: bool = False) -> Iterator[tuple[Block, Expected, list[int]]]:
    step = EStep(shard, model, smallest=keep_scores)
    for chunk in _chunks(shard, step.work_per_row, step.n_scores if keep_scores else step.n_ranges):
        expected = step.run(chunk, keep_scores)
        yield chunk, expected, _beyond_reach(shard, chunk, expected)


def _beyond_reach(shard: Shard, chunk: Block, expected: Expected) -> list[int]:
    """The rows that loading clipped, and those whose distances have all stopped at MAX_DISTANCE."""
    farthest, read = MAX_DISTANCE[shard.dtype.itemsize], shard.session.read
    rows = set(chunk.clipped[bisect_left(chunk.clipped, chunk.first_row) : bisect_left(chunk.clipped, chunk.rows.stop)])
    if read(expected.likelihoods, chunk.n_segments, shard.dtype).min() <= -(farthest**0.5):
        stopped = read(expected.shares.top, chunk.n_rows, shard.dtype) < -0.499 * farthest
        rows.update((chunk.first_row + np.flatnonzero(stopped)).tolist())
    return sorted(rows)


def _chunks(shard: Shard, work_per_row: int, n_scores: int, scale: int = 1) -> Iterator[Block]:
    scratch_per_row = max(n_scores, _ROW_SCRATCH) * shard.dtype.itemsize
    return shard.chunks(shard.session.profile.segments_per_launch(work_per_row, scratch_per_row, scale))
