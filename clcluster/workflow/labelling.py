"""What a model says of each row. A fit and a prediction share this, so that they give the same columns."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcluster.core.columns import Named
from clcluster.core.types import Integers
from clcluster.estimator.fitted import best_of
from clcluster.estimator.metaclusters import regroup


def clusters_of(model: Any, rows: Named) -> Integers:
    """Each new row's component, unit or mode, as a fit would give it."""
    return np.asarray(model.label(rows) if hasattr(model, "cluster_centers_") else model.predict(rows))


def describe_rows(model: Any, rows: Named, clusters: Integers, groups: Integers | None) -> dict[str, NDArray[Any]]:
    """The columns of labels.csv, beginning with "label". `groups` has each cluster's metacluster."""
    is_map = hasattr(model, "codebook_")
    columns = {"label": clusters}
    if groups is not None:
        columns = {"label": regroup(clusters, groups), "unit" if is_map else "component": clusters}
    if hasattr(mixture := best_of(model), "confidence"):
        columns["confidence"] = np.asarray(mixture.confidence(rows, groups), np.float32).clip(max=1).round(6)
    return columns
