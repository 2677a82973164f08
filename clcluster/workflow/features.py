"""Trains or applies an RBM, and makes features.csv."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from sklearn.base import clone

from clcluster.core.types import Floats
from clcluster.estimator.tables import set_preparation
from clcluster.workflow.results import ModelResults, Seconds

if TYPE_CHECKING:
    from clcluster.workflow.study import Study


@dataclass(frozen=True, eq=False, repr=False)
class Features(ModelResults):
    """An RBM's features for each row of a study. `Study.learn_features` and `predict` return it."""

    values: Floats
    """The hidden units' activations for each input row, in order. A dropped row has NaN."""

    def __repr__(self) -> str:
        return f"<Features of {len(self.values):,} rows x {self.values.shape[1]:,} hidden units>"

    def tables(self) -> dict[str, pa.Table]:
        """One Arrow table, "features"."""
        return {"features": self.study.row_table({f"hidden{unit}": cells for unit, cells in enumerate(self.values.T)})}


def fit(study: "Study", machine: Any) -> Features:
    model, seconds = clone(machine), Seconds()
    with seconds.timing("fit"):
        values = np.asarray(model.fit_transform(study.named))
    set_preparation(model, study.preparation)
    return Features(study, seconds, model, is_fit=True, values=study.in_input_order(values))


def apply(study: "Study", model: Any) -> Features:
    seconds = Seconds()
    with seconds.timing("label"):
        values = np.asarray(model.transform(study.named))
    return Features(study, seconds, model, is_fit=False, values=study.in_input_order(values))
