"""Each row's label, probabilities or log-density: from the E-step, with the few outliers corrected by outliers.py."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcluster.core.memory import new_result
from clcluster.mixture import engine
from clcluster.mixture.model import Model
from clcluster.mixture.outliers import OutlierScores, rescore
from clcluster.shards import Shards


def labels(shards: Shards, model: Model) -> NDArray[np.int64]:
    out = new_result((shards.table.n_rows,), np.int64)
    for far in _fill(shards, engine.fill_labels, model, out):
        out[far.rows] = far.probabilities.argmax(axis=1)
    return out


def probabilities(shards: Shards, model: Model) -> NDArray[np.floating]:
    out = new_result((shards.table.n_rows, len(model.weights)), shards.result_dtype)
    for far in _fill(shards, engine.fill_probabilities, model, out):
        with np.errstate(under="ignore"):
            out[far.rows] = far.probabilities
    return out


def log_densities(shards: Shards, model: Model) -> NDArray[np.floating]:
    out = new_result((shards.table.n_rows,), shards.result_dtype)
    for far in _fill(shards, engine.fill_densities, model, out):
        with np.errstate(over="ignore"):  # to -inf
            out[far.rows] = far.log_densities
    return out


def confidences(shards: Shards, model: Model, groups: NDArray[np.integer] | None) -> NDArray[np.floating]:
    """The probability of each row's likeliest component, or of all that are in its group."""
    out = new_result((shards.table.n_rows,), shards.result_dtype)
    for far in _fill(shards, engine.fill_confidences, model, groups, out):
        members = np.arange(len(model.weights)) if groups is None else groups
        out[far.rows] = far.probabilities.sum(axis=1, where=members[far.probabilities.argmax(axis=1), None] == members)
    return out


def log_likelihood(shards: Shards, model: Model) -> float:
    """The sum of the log-densities, by the table's weights. A row of weight 0 adds nothing, however far it is."""
    likelihood, weights = shards.sum(engine.log_likelihood, model), shards.table.weights
    total, placeholders = likelihood.total, likelihood.placeholders
    for far in rescore(shards, model, np.array(list(placeholders), np.int64)):
        counts = np.ones(len(far.rows)) if weights is None else weights[far.rows]
        changes = far.log_densities - [placeholders[row] for row in far.rows]
        with np.errstate(over="ignore"):
            total += float(counts[counts > 0] @ changes[counts > 0])
    return total


def _fill(shards: Shards, task: Callable[..., list[int]], model: Model, *arguments: Any) -> Iterator[OutlierScores]:
    return rescore(shards, model, np.array(shards.sum(task, model, *arguments), np.int64))
