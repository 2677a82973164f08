"""The `Clustering` of an earlier fit, from its model and labels.csv, so that it can be regrouped without another."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.csv

from clcluster.estimator.fitted import new_labels
from clcluster.estimator.tables import set_preparation
from clcluster.workflow.clustering import Clustering
from clcluster.workflow.gating.regions import Adjusted, Gate
from clcluster.workflow.grouping import metacluster_curve
from clcluster.workflow.results import Seconds
from clcluster.workflow.study import Study

_TYPES = {
    **dict.fromkeys(("label", "unit", "component", "cluster"), np.int64),
    **dict.fromkeys(("confidence", "umap1", "umap2"), np.float32),
}
_LEAST_AGREEMENT = 0.99  # another device may break a tie otherwise


def own_gates(model: Any) -> list[Gate]:
    """Those that the model can repeat, if it can repeat all. The files that they came from may have changed since."""
    gates: list[Gate] = model.preparation_.gates or []
    return [] if any(isinstance(gate.region, Adjusted) for gate in gates) else gates


def reopen(study: Study, model: Any, labels_file: Path, has_curve: bool) -> Clustering:
    """`study` must have been read as it was for the fit. Raises ValueError if its rows are no longer those."""
    table = pyarrow.csv.read_csv(labels_file, parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True))
    fault = f"the inputs no longer give the rows of {labels_file}, so they have changed; cluster them again"
    were_dropped = table["dropped"].to_numpy() > 0 if "dropped" in table.column_names else np.zeros(len(table), bool)
    is_dropped = np.zeros(len(study.rows), bool) if study.dropped is None else study.dropped
    if not np.array_equal(is_dropped, were_dropped) or study.preparation.columns != model.preparation_.columns:
        raise ValueError(fault)

    names = table.column_names[table.column_names.index("label") :]  # those before are the input's
    columns = {name: table[name].to_numpy().astype(_TYPES[name])[~is_dropped] for name in names if name in _TYPES}
    # The study's steps are the model's, but for what has been corrected since, such as a marker's name in the panel.
    kept = {name: getattr(model.preparation_, name) for name in ("metaclusters", "names", "unmerged")}
    set_preparation(model, replace(study.preparation, **kept))
    groups = kept["metaclusters"]
    found = Clustering(study, Seconds(), model, is_fit=True, columns=columns, groups=groups)
    if np.mean(new_labels(model, study.named) == found.clusters) < _LEAST_AGREEMENT:
        raise ValueError(fault)
    return replace(found, curve=metacluster_curve(model, found.clusters)) if has_curve else found
