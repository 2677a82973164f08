"""The mixture's tasks: one pass over one shard, giving sums that add up across shards, or rows of a result."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clcluster.mixture.limits import FARTHEST
from clcluster.mixture.model import Floats, Model
from clcluster.mixture.responsibilities import Assigning, Assignment, Expectation, Expected
from clcluster.mixture.scatter import Scatter
from clcluster.runtime import SEGMENT
from clcluster.runtime.profile import ceil_div
from clcluster.runtime.totals import Totals
from clcluster.shards import Block, Shard
from clcluster.shards.magnitudes import remedy

_ROW_SCRATCH = 5  # reals for each row beside its scores: top, scale, best, density and label
_PROBABILITY_SPAN = 32


@dataclass(frozen=True)
class Statistics:
    """With r = weight x responsibility and d = x - centre, each component's sums of r, r d and r d d'."""

    counts: Floats
    offsets: Floats
    scatters: Floats
    log_likelihood: float

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(
            self.counts + other.counts,
            self.offsets + other.offsets,
            self.scatters + other.scatters,
            self.log_likelihood + other.log_likelihood,
        )


class Pass:
    """One sweep over a shard, which leaves the statistics in `totals`, followed by any log-likelihood."""

    def __init__(self, shard: Shard, step: Expectation | Assigning, centres: NDArray[np.floating], full: bool) -> None:
        self._shard, self._step = shard, step
        self.scatter = Scatter(shard, centres, full)
        self.totals = Totals(shard.session, shard.dtype, self.scatter.size + isinstance(step, Expectation))

    def enqueue(self) -> None:
        step, scatter = self._step, self.scatter
        self.totals.clear()
        scale = 2 if self._shard.session.profile.gpu else 1  # where each chunk leaves many parts to add up
        for chunk in _chunks(self._shard, max(step.work_per_row, scatter.size), step.n_scores, scale):
            if isinstance(step, Expectation):
                shares, _, _, likelihoods = step.run(chunk, keep_scores=True)
                self.totals.add(likelihoods, chunk.n_segments, 1, first=scatter.size)
            else:
                shares = step.run(chunk)
            scatter.add(chunk, shares, self.totals)

    def read(self) -> Statistics:
        """An Assignment has no likelihood, and gives 0."""
        sums, size, layout = self.totals.read(), self.scatter.size, self.scatter.layout
        slots = sums[:size].reshape(layout.size, -1).T.copy()
        offsets, scatters = (slots.take(places, axis=1) for places in (layout.sums, layout.products))
        return Statistics(slots[:, 0], offsets, scatters, float(sums[size:].sum()))


def accumulate(shard: Shard, source: Model | Assignment, centres: NDArray[np.floating], full: bool) -> Statistics:
    """`centres` has the shard's type."""
    step = Expectation(shard, source) if isinstance(source, Model) else Assigning(shard, source)
    sweep = Pass(shard, step, centres, full)
    sweep.enqueue()
    return sweep.read()


def log_likelihood(shard: Shard, model: Model) -> float:
    totals = Totals(shard.session, shard.dtype, 1)
    for chunk, expected in _expected(shard, model):
        totals.add(expected.likelihoods, chunk.n_segments, 1)
    return float(totals.read()[0])


def fill_labels(shard: Shard, model: Model, out: NDArray[np.int64]) -> None:
    for chunk, expected in _expected(shard, model, densities=False):
        shard.session.download(expected.labels, np.int32, out[chunk.rows])


def fill_densities(shard: Shard, model: Model, out: NDArray[np.floating]) -> None:
    for chunk, expected in _expected(shard, model):
        shard.session.download(expected.densities, shard.dtype, out[chunk.rows])


def fill_probabilities(shard: Shard, model: Model, out: NDArray[np.floating]) -> None:
    session, n_components = shard.session, len(model.weights)
    kernel = session.kernel("mixture/probabilities", shard.dtype)
    for chunk, expected in _expected(shard, model, keep_scores=True, densities=False):
        result = session.buffer("probabilities", chunk.n_segments * SEGMENT * n_components * shard.dtype.itemsize)
        groups = (chunk.n_segments, ceil_div(n_components, _PROBABILITY_SPAN))
        kernel(session.queue, groups, *expected.shares, n_components, _PROBABILITY_SPAN, result)
        session.download(result, shard.dtype, out[chunk.rows])


def fill_confidences(shard: Shard, model: Model, groups: NDArray[np.integer] | None, out: NDArray[np.floating]) -> None:
    """The likeliest component's responsibility is exp(top - top) x scale, so only a group's needs the scores."""
    session = shard.session
    table = None if groups is None else session.write("groups", groups.astype(np.int32))
    for chunk, expected in _expected(shard, model, keep_scores=table is not None, densities=False):
        if table is not None:
            kernel = session.kernel("mixture/group_shares", shard.dtype)
            kernel(session.queue, chunk.n_segments, *expected.shares, len(model.weights), table)
        session.download(expected.shares.scale, shard.dtype, out[chunk.rows])


def _expected(
    shard: Shard, model: Model, keep_scores: bool = False, densities: bool = True
) -> Iterator[tuple[Block, Expected]]:
    step = Expectation(shard, model, smallest=keep_scores)
    for chunk in _chunks(shard, step.work_per_row, step.n_scores if keep_scores else step.n_ranges):
        expected = step.run(chunk, keep_scores)
        if densities or len(model.weights) > 1:
            _check_within_reach(shard, chunk, expected)
        yield chunk, expected


def _check_within_reach(shard: Shard, chunk: Block, expected: Expected) -> None:
    """A row whose distances have all stopped at FARTHEST would get a wrong label and density."""
    farthest, read = FARTHEST[shard.dtype.itemsize], shard.session.read
    if read(expected.likelihoods, chunk.n_segments, shard.dtype).min() > -(farthest**0.5):
        return
    if len(rows := np.flatnonzero(read(expected.shares.top, chunk.n_rows, shard.dtype) < -0.499 * farthest)):
        raise ValueError(
            f"Row {chunk.first_row + rows[0]} of X is {farthest**0.5:g} deviations or more from every component, "
            f"which is too far for {shard.dtype}. {remedy(shard.dtype, 'Drop such rows, widen the components')}"
        )


def _chunks(shard: Shard, work_per_row: int, n_scores: int, scale: int = 1) -> Iterator[Block]:
    scratch_per_row = max(n_scores, _ROW_SCRATCH) * shard.dtype.itemsize
    return shard.chunks(shard.session.profile.segments_per_launch(work_per_row, scratch_per_row, scale))
