"""An RBM's features for each row of a study."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from sklearn.base import clone

from clcluster.core.files import Writer
from clcluster.core.types import Floats
from clcluster.estimator.tables import set_preparation
from clcluster.workflow import models
from clcluster.workflow.results import Results, Seconds

if TYPE_CHECKING:
    from clcluster.workflow.study import Study


@dataclass(frozen=True, eq=False, repr=False)
class Features(Results):
    """What `Study.learn_features` returns, and `predict` for an RBM.

    Attributes:
        study: The rows.
        model: The trained machine, which keeps the study's steps.
        values: The hidden units' activations for each row of the inputs, in order. A dropped row has NaN.
        is_fit: Whether the machine was trained on these rows, and not only applied to them.
        seconds: The time of each phase.
    """

    study: "Study"
    model: Any
    values: Floats
    is_fit: bool
    seconds: Seconds

    def __repr__(self) -> str:
        return f"<Features of {len(self.values):,} rows x {self.values.shape[1]:,} hidden units>"

    @property
    def inputs(self) -> list[Path]:
        return self.study.paths

    def tables(self) -> dict[str, pa.Table]:
        """The one table "features"."""
        return {"features": self.study.row_table({f"hidden{unit}": cells for unit, cells in enumerate(self.values.T)})}

    def files(self) -> dict[str, Writer]:
        """The table, and the model if it was trained here."""
        return super().files() | ({models.FILE: models.model_writer(self.model)} if self.is_fit else {})


def fit(study: "Study", machine: Any) -> Features:
    model, seconds = clone(machine), Seconds()
    with seconds.timing("fit"):
        values = np.asarray(model.fit_transform(study.named))
    set_preparation(model, study.preparation)
    return Features(study, model, study.in_input_order(values), True, seconds)


def apply(study: "Study", model: Any) -> Features:
    seconds = Seconds()
    with seconds.timing("label"):
        values = np.asarray(model.transform(study.named))
    return Features(study, model, study.in_input_order(values), False, seconds)
