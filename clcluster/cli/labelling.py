"""What a model says of each row. A fit and `predict` share this, so that they write the same columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from clcluster.cli.rows import Rows
from clcluster.columns import Named
from clcluster.errors import warn
from clcluster.fitted import best_of
from clcluster.io.table import Floats
from clcluster.populations import Integers

Labelling = dict[str, NDArray[Any]]
"""The columns of labels.csv, beginning with "label"."""


def fit(model: Any, rows: Rows) -> NDArray[np.int64]:
    """Fit the model, and bring its labels here if they are on a cluster."""
    return np.asarray(model.fit_predict(rows.named))


def of_mixture(model: Any, rows: Rows, components: Integers, groups: Integers | None) -> Labelling:
    confidence = np.asarray(best_of(model)._confidence(rows.named, groups), np.float32).clip(max=1).round(6)
    return _grouped(components, groups, "component") | {"confidence": confidence}


def of_map(winners: Integers, groups: Integers | None) -> Labelling:
    return _grouped(winners, groups, "unit")


def of_new_rows(model: Any, rows: Rows) -> Labelling:
    steps = rows.preparation
    if hasattr(model, "cluster_centers_"):
        return {"label": _modes(model, rows, steps.training_rows)}
    if hasattr(model, "codebook_"):
        return of_map(np.asarray(model.predict(rows.named)), steps.metaclusters)
    return of_mixture(model, rows, np.asarray(model.predict(rows.named)), steps.metaclusters)


def _grouped(clusters: Integers, groups: Integers | None, noun: str) -> Labelling:
    if groups is None:
        return {"label": clusters}
    return {"label": np.append(groups, -1)[clusters], noun: clusters}


def _modes(model: Any, rows: Rows, training_rows: Floats | None) -> Integers:
    """By basin, a new row climbs the density of the training rows, and takes the mode nearest to where it ends."""
    places = rows.named
    if model.assign == "basin" and training_rows is None:
        warn("the model lacks the rows that it was fitted to, so a row takes the nearest mode and not its basin's")
    elif model.assign == "basin" and training_rows is not None:
        # One training row climbs too, since a fit refuses seeds that are all out of reach.
        seeds = np.concatenate([np.asarray(rows.values), training_rows[:1]])
        climb = clone(model).set_params(seeds=seeds, assign="nearest", bandwidth=model.bandwidth_ or None)
        places = Named(climb.fit(training_rows).points_[:-1], rows.titles)
    return np.asarray(model._nearest(places, cluster_all=model.cluster_all))
