"""Plain references for the E-step and the scatter, which are checked before their first use on a device."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pyopencl as cl

from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.mixture.model import Floats, Model
from clcluster.runtime import SEGMENT, Session
from clcluster.runtime.totals import Totals
from clcluster.shards import Block
from clcluster.shards.selfcheck import RowsCase

if TYPE_CHECKING:
    from clcluster.mixture.e_step import EStep, Responsibilities
    from clcluster.mixture.scatter import Scatter

MAX_CHECKED_COMPONENTS = 67
"""Of an E-step: more would choose no other kernel."""


@dataclass(frozen=True)
class MixtureCase(RowsCase):
    folder = "mixture"

    n_components: int
    full: bool

    @property
    def _work_per_row(self) -> int:
        return self.n_components * self.n_features * (self.n_features if self.full else 2)

    def job(self, first_mean: float = 0) -> tuple[Floats, Floats, Floats]:
        """Rows, their weights, and the means of the overlapping components that they come from."""
        rng, n_rows, n = np.random.default_rng(0), self.count_rows(4 * self._work_per_row), self.n_features
        means = rng.uniform(-2, 2, n) + rng.normal(0, min(1, 2 / n**0.5), (self.n_components, n))
        means[0, 0] += first_mean
        rows = rng.normal(means[rng.integers(self.n_components, size=n_rows)])
        return self.rounded(rows), self.rounded(rng.uniform(0.5, 1.5, n_rows)), self.rounded(means)


@dataclass(frozen=True)
class ModelCase(MixtureCase):
    """It runs an E-step, without the kernels that the real job's model has ruled out."""

    ruled_out: tuple[str, ...]

    def pinned(self) -> AbstractContextManager[None]:
        return MixtureHeuristics.force(ruled_out=self.ruled_out) if self.ruled_out else nullcontext()


@dataclass(frozen=True)
class EStepCase(ModelCase):
    """The twin is e_step.cl."""

    stage = "E-step"

    e_step: type["EStep"] = field(repr=False)

    def twin(self) -> AbstractContextManager[None]:
        return MixtureHeuristics.force(wide_min_size=math.inf, ruled_out=("e_step_fp16", "e_step_centred"))

    def _rows_and_model(self) -> tuple[Floats, Floats, Model]:
        """One component lies far from the rest, which some kernels treat specially, unless one origin is to serve."""
        rows, weights, means = self.job(first_mean=0 if self.full and "e_step_centred" not in self.ruled_out else 300)
        rng, (k, n) = np.random.default_rng(1), means.shape
        factors = rng.uniform(0.8, 1.25, (k, n))
        if self.full:
            factors = factors[:, None] * np.eye(n) + np.triu(rng.uniform(-0.5, 0.5, (k, n, n)), 1) / n**0.5
        return rows, weights, Model(rng.dirichlet(np.full(k, 5.0)), means, self.rounded(factors))

    def check(self, session: Session) -> None:
        rows, weights, model = self._rows_and_model()
        whiten = np.matmul if self.full else np.multiply
        squares = [np.square(whiten(rows - mean, u)).sum(1) for mean, u in zip(model.means, model.factors, strict=True)]
        scores = model.log_constants - np.column_stack(squares) / 2
        densities = np.logaddexp.reduce(scores, axis=1)
        responsibilities = weights[:, None] * np.exp(scores - densities[:, None])

        shard = self.shard(session, rows, weights)
        e_step, scales = self.e_step(shard, model), 1 + np.abs(densities) / 4
        for chunk in shard.blocks():
            own, scale, output = chunk.rows, scales[chunk.rows], e_step.run(chunk, keep_scores=False)
            found = session.read(output.log_densities, chunk.n_rows, self.dtype)
            self.expect("log-densities", found, densities[own], scale)
            labels = session.read(output.labels, chunk.n_rows, np.int32)
            self.expect("labels", labels, labels.clip(0, self.n_components - 1), 0)
            self.expect("scores of labels", scores[own][np.arange(chunk.n_rows), labels], scores[own].max(1), scale)

            output = e_step.run(chunk, keep_scores=True)
            found = self._read(session, chunk, output.responsibilities)
            self.expect("responsibilities", found, responsibilities[own], scale[:, None])
            likelihood = session.read(output.likelihoods, chunk.n_segments, self.dtype).sum()
            self.expect("log-likelihoods", likelihood, weights[own] @ densities[own], scale.sum())

    def _read(self, session: Session, chunk: Block, resp: "Responsibilities") -> Floats:
        scores = session.read(resp.scores, (chunk.n_segments, resp.n_scores, SEGMENT), self.dtype)
        row_max, scale = (session.read(each, (chunk.n_rows, 1), self.dtype) for each in (resp.row_max, resp.scale))
        values: Floats = np.exp(np.hstack(list(scores))[: self.n_components, : chunk.n_rows].T - row_max) * scale
        return values

    def workload(self, session: Session) -> Callable[[], object]:
        rows, _, model = self._rows_and_model()
        shard = self.full_shard(session, rows, self._work_per_row, self.n_components)
        e_step = self.e_step(shard, model)
        return lambda: [e_step.run(chunk, keep_scores=True) for chunk in shard.blocks()]


@dataclass(frozen=True)
class ScatterCase(MixtureCase):
    """The twin takes every row, in small tiles."""

    stage = "covariance scatter"

    compact: bool
    scatter: type["Scatter"] = field(repr=False)
    responsibilities: type["Responsibilities"] = field(repr=False)

    def twin(self) -> AbstractContextManager[None]:
        return MixtureHeuristics.force(sparse_min_components=math.inf)

    def _scores(self, n_rows: int) -> Floats:
        """As in a fit, a row has responsibility for only a few components."""
        rng, shape = np.random.default_rng(1), (n_rows, self.n_components)
        return self.rounded(np.where(rng.random(shape) < max(0.1, 2 / shape[1]), -rng.random(shape), -1000.0))

    def _write(self, session: Session, scores: Floats, weights: Floats) -> "Responsibilities":
        n_padding = -len(scores) % SEGMENT
        by_segment = np.pad(scores + 1, ((0, n_padding), (0, 0))).reshape(-1, SEGMENT, self.n_components).mT
        return self.responsibilities(
            session.write("scores", by_segment.astype(self.dtype)),
            self.n_components,
            session.write("row max", np.ones(len(scores) + n_padding, self.dtype)),
            session.write("scale", np.pad(weights, (0, n_padding)).astype(self.dtype)),
        )

    def check(self, session: Session) -> None:
        rows, weights, means = self.job()
        shard, scores = self.shard(session, rows, weights), self._scores(len(rows))
        scatter = self.scatter(shard, means.astype(self.dtype), self.full, self.compact)
        totals, layout = Totals(session, self.dtype, scatter.size), scatter.layout
        for chunk in shard.blocks():
            scatter.add(chunk, self._write(session, scores[chunk.rows], weights[chunk.rows]), totals)

        found, responsibilities = totals.read().reshape(layout.size, -1).T, weights * np.exp(scores.T)
        scale = 1 + responsibilities.sum(axis=1, keepdims=True) / 4
        self.expect("counts", found[:, :1], responsibilities.sum(axis=1, keepdims=True), scale)
        for slots, r, mean, own_scale in zip(found, responsibilities, means, scale, strict=True):
            d = rows - mean
            self.expect("offsets of a mean", slots[layout.sums], r @ d, own_scale)
            self.expect("covariances", slots[layout.products], (r * d.T) @ d if self.full else r @ d**2, own_scale)

    def workload(self, session: Session) -> Callable[[], object]:
        rows, _, means = self.job()
        shard = self.full_shard(session, rows, self._work_per_row, self.n_components)
        scatter, chunk = self.scatter(shard, means.astype(self.dtype), self.full, self.compact), shard.held[0]
        totals = Totals(session, self.dtype, scatter.size)
        resp = self._write(session, self._scores(chunk.n_rows), np.ones(chunk.n_rows))

        # A kernel may overwrite the scores, so each run starts from a copy.
        def work() -> None:
            scores = session.buffer("copy of the scores", resp.scores.size)
            cl.enqueue_copy(session.queue, scores, resp.scores)
            scatter.add(chunk, resp._replace(scores=scores), totals)

        return work
