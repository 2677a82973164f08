"""What a model says of each row. A fit and `predict` share this, so that they write the same columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from clcluster.cli.rows import Rows
from clcluster.columns import Named
from clcluster.errors import warn
from clcluster.io.table import Floats
from clcluster.populations import Integers

Labelling = dict[str, NDArray[Any]]
"""The columns of labels.csv, beginning with "label"."""

_PROBABILITIES_AT_ONCE = 1 << 23


def of_mixture(model: Any, rows: Rows, components: Integers, groups: Integers | None) -> Labelling:
    labelling = _grouped(components, groups, "component")
    return labelling | {"confidence": _confidence(model, rows, labelling["label"], groups)}


def of_map(winners: Integers, groups: Integers | None) -> Labelling:
    return _grouped(winners, groups, "unit")


def of_new_rows(model: Any, rows: Rows) -> Labelling:
    steps = rows.preparation
    if hasattr(model, "cluster_centers_"):
        return {"label": _modes(model, rows, steps.training_rows)}
    if hasattr(model, "codebook_"):
        return of_map(model.predict(rows.named), steps.metaclusters)
    return of_mixture(model, rows, model.predict(rows.named), steps.metaclusters)


def _grouped(clusters: Integers, groups: Integers | None, noun: str) -> Labelling:
    if groups is None:
        return {"label": clusters}
    return {"label": np.append(groups, -1)[clusters], noun: clusters}


def _confidence(model: Any, rows: Rows, labels: Integers, groups: Integers | None) -> Floats:
    """The probability of each row's label, which for a metacluster is the sum over its components."""
    n_components = len(getattr(model, "best_estimator_", model).weights_)
    step = max(1, _PROBABILITIES_AT_ONCE // n_components)
    parts = []
    for first in range(0, len(labels), step):
        block = slice(first, first + step)
        shares = model.predict_proba(Named(rows.values[block], rows.titles))
        if groups is not None:
            shares = shares @ np.equal.outer(groups, np.arange(groups.max() + 1)).astype(shares.dtype)
        parts.append(np.take_along_axis(shares, labels[block, None], axis=1)[:, 0].astype(np.float32))
    return np.concatenate(parts).clip(max=1).round(6)


def _modes(model: Any, rows: Rows, training_rows: Floats | None) -> Integers:
    """By basin, a new row climbs the density of the training rows, and takes the mode nearest to where it ends."""
    places = rows.named
    if model.assign == "basin" and training_rows is None:
        warn("the model lacks the rows that it was fitted to, so a row takes the nearest mode and not its basin's")
    elif model.assign == "basin" and training_rows is not None:
        # One training row climbs too, since a fit refuses seeds that are all out of reach.
        seeds = np.concatenate([rows.values, training_rows[:1]])
        climb = clone(model).set_params(seeds=seeds, assign="nearest", bandwidth=model.bandwidth_ or None)
        places = Named(climb.fit(training_rows).points_[:-1], rows.titles)
    labels: Integers = model._nearest(places, cluster_all=model.cluster_all)
    return labels
