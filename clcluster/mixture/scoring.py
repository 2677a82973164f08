"""Each row's label, probabilities or log-density: from the E-step, but for the outliers.

Those are the rows that are too large to load, or too far from every component. The E-step gives such a row a
placeholder, and reports it. Here it is scaled down by a power of two and measured again, so one outlier changes no
other row's result, and the E-step's kernels need no care for it.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clcluster.core.memory import new_result
from clcluster.mixture import engine
from clcluster.mixture.e_step import EStepOutput
from clcluster.mixture.heuristics import MixtureHeuristics
from clcluster.mixture.model import Floats, Model
from clcluster.runtime import SEGMENT, Session
from clcluster.runtime.profile import ceil_div
from clcluster.shards import Block, Shards
from clcluster.shards.magnitudes import pieces_of


class _OutlierScores(NamedTuple):
    rows: NDArray[np.int64]
    log_densities: Floats
    """These are -inf only beyond the range of double precision."""
    probabilities: Floats


def labels(shards: Shards, model: Model) -> NDArray[np.int64]:
    out = new_result((shards.table.n_rows,), np.int64)
    for far in _fill(shards, model, out, lambda session, chunk, output: output.labels):
        out[far.rows] = far.probabilities.argmax(axis=1)
    return out


def probabilities(shards: Shards, model: Model) -> NDArray[np.floating]:
    n_components, span = len(model.weights), MixtureHeuristics.current().probability_span

    def normalised(session: Session, chunk: Block, output: EStepOutput) -> cl.Buffer:
        result = session.buffer("probabilities", chunk.n_segments * SEGMENT * n_components * shards.dtype.itemsize)
        kernel = session.kernel("mixture/probabilities", shards.dtype)
        groups = (chunk.n_segments, ceil_div(n_components, span))
        kernel(session.queue, groups, *output.responsibilities, n_components, span, result)
        return result

    out = new_result((shards.table.n_rows, n_components), shards.result_dtype)
    for far in _fill(shards, model, out, normalised, keep_scores=True):
        with np.errstate(under="ignore"):
            out[far.rows] = far.probabilities
    return out


def log_densities(shards: Shards, model: Model) -> NDArray[np.floating]:
    out = new_result((shards.table.n_rows,), shards.result_dtype)
    for far in _fill(shards, model, out, lambda session, chunk, output: output.log_densities):
        with np.errstate(over="ignore"):  # to -inf
            out[far.rows] = far.log_densities
    return out


def confidences(shards: Shards, model: Model, groups: NDArray[np.integer] | None) -> NDArray[np.floating]:
    """The probability of each row's likeliest component, or of all that are in its group."""

    def likeliest(session: Session, chunk: Block, output: EStepOutput) -> cl.Buffer:
        """A component's responsibility is just the row's scale, so only a group's needs the scores."""
        if groups is not None:
            kernel = session.kernel("mixture/group_probability", shards.dtype)
            table = session.write("groups", groups.astype(np.int32))
            kernel(session.queue, chunk.n_segments, *output.responsibilities, len(model.weights), table)
        return output.responsibilities.scale

    out = new_result((shards.table.n_rows,), shards.result_dtype)
    for far in _fill(shards, model, out, likeliest, keep_scores=groups is not None):
        members = np.arange(len(model.weights)) if groups is None else groups
        out[far.rows] = far.probabilities.sum(axis=1, where=members[far.probabilities.argmax(axis=1), None] == members)
    return out


def log_likelihood(shards: Shards, model: Model) -> float:
    """The sum of the log-densities, by the table's weights. A row of weight 0 adds nothing, however far it is."""
    likelihood, weights = shards.sum(engine.log_likelihood, model), shards.table.weights
    total, placeholders = likelihood.total, likelihood.placeholders
    for far in _rescore(shards, model, list(placeholders)):
        counts = np.ones(len(far.rows)) if weights is None else weights[far.rows]
        changes = far.log_densities - [placeholders[row] for row in far.rows]
        with np.errstate(over="ignore"):
            total += float(counts[counts > 0] @ changes[counts > 0])
    return total


def _fill(
    shards: Shards, model: Model, out: NDArray[Any], result: engine.RowResult, keep_scores: bool = False
) -> Iterator[_OutlierScores]:
    return _rescore(shards, model, shards.sum(engine.fill_rows, model, result, keep_scores, out))


def _rescore(shards: Shards, model: Model, outliers: list[int]) -> Iterator[_OutlierScores]:
    """These rows, in order, and as many at a time as the host can hold."""
    rows = np.array(outliers, np.int64)
    for piece in pieces_of(range(len(rows)), max(model.means.shape)):
        values = shards.take_unrounded(rows[piece])
        exponents = np.frexp(np.maximum(np.abs(values).max(axis=1), np.abs(model.means).max()))[1][:, None]
        with np.errstate(under="ignore"):
            scaled = np.ldexp(values, -exponents).astype(shards.dtype)
        distances = shards.once(_scaled_distances, model, scaled, exponents.astype(np.int32))
        yield _OutlierScores(rows[piece], *_softmax(model, distances, exponents))


def _softmax(model: Model, distances: Floats, exponents: NDArray[np.integer]) -> tuple[Floats, Floats]:
    """Scores are taken relative to the nearest component's, so probabilities add up to 1 even at a density of 0."""
    distances = np.where(model.weights > 0, distances, np.inf)
    nearest = distances.min(axis=1, keepdims=True)
    with np.errstate(over="ignore", under="ignore"):
        scores = model.log_constants - np.ldexp((distances - nearest) * (distances + nearest), 2 * exponents - 1)
        row_max = scores.max(axis=1, keepdims=True)
        terms = np.exp(scores - row_max)
        sums = terms.sum(axis=1, keepdims=True)
        return (row_max + np.log(sums) - np.ldexp(nearest, exponents) ** 2 / 2)[:, 0], terms / sums


def _scaled_distances(
    session: Session, model: Model, scaled: NDArray[np.floating], exponents: NDArray[np.int32]
) -> Floats:
    dtype, (n_components, n_features), size = scaled.dtype, model.means.shape, model.factors[0].size
    kernel = session.kernel("mixture/outlier_distances", dtype)
    means, factors = (session.write(name, getattr(model, name).astype(dtype)) for name in ("means", "factors"))
    parameters = (n_features, means, factors, size if len(model.factors) > 1 else 0, model.full)
    out = np.empty((len(scaled), n_components))
    step = SEGMENT * session.profile.segments_per_launch(dtype, 64 * n_components * size, n_components * dtype.itemsize)
    for start in range(0, len(out), step):
        rows = slice(start, start + step)
        given = (session.write("outliers", scaled[rows]), session.write("exponents", exponents[rows]), len(out[rows]))
        distances = session.buffer("outlier distances", out[rows].size * dtype.itemsize)
        groups = (ceil_div(len(out[rows]), kernel.group_size), n_components)
        kernel(session.queue, groups, *given, *parameters, distances)
        session.download(distances, dtype, out[rows])
    return out
