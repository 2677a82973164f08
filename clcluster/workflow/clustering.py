"""Fits or applies a model that labels a study's rows, and makes labels.csv and the tables that sum it up."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import clone

from clcluster.core.columns import Named
from clcluster.core.files import Writer
from clcluster.core.types import Integers
from clcluster.estimator.fitted import best_of
from clcluster.estimator.metaclusters import regroup
from clcluster.estimator.populations import Populations
from clcluster.estimator.tables import set_preparation
from clcluster.io.results import Column, table_of
from clcluster.workflow import distributed, fcs_copies, model_tables
from clcluster.workflow.agreement import Agreement
from clcluster.workflow.results import ModelResults, Seconds
from clcluster.workflow.unequal_scales import warn_of_unequal_scales

if TYPE_CHECKING:
    from clcluster.workflow.study import Study


@dataclass(frozen=True, eq=False, repr=False)
class Clustering(ModelResults):
    """A label for each row of a study. `Study.cluster` and `predict` return it."""

    columns: dict[str, NDArray[Any]]
    """The columns of labels.csv by their headings, for the rows that were not dropped."""
    groups: Integers | None
    """Each component's or unit's metacluster, if there are any."""

    def __repr__(self) -> str:
        return f"<Clustering of {len(self.study.values):,} rows by {type(self.model).__name__}>"

    @property
    def labels(self) -> Integers:
        """Each input row's cluster, or its metacluster if there are any. A dropped or unassigned row has -1."""
        return self.study.in_input_order(self.columns["label"])

    @cached_property
    def populations(self) -> Populations:
        """The `labels` that occur, with their `sizes`, `shares` and `medians`."""
        of = distributed.populations_of if self.study.on_cluster else Populations.of
        return of(self.study.values, self.columns["label"])

    @cached_property
    def agreement(self) -> Agreement | None:
        """The scores against the study's known labels, if it has any."""
        return self.study.truth and Agreement.of(self.study.truth.labels, self.columns["label"])

    def tables(self) -> dict[str, pa.Table]:
        """Arrow tables: "labels" and "summary", and "shares", "confusion", "units" and "centres" where they apply."""
        study = self.study
        per_row = {name: study.in_input_order(cells) for name, cells in self.columns.items()}
        tables = {"labels": study.row_table(per_row), "summary": self.summary()}
        if self.is_fit and hasattr(self.model, "codebook_"):
            tables["units"] = model_tables.units(self.model, study.titles, self.groups)
        if self.is_fit and hasattr(self.model, "cluster_centers_"):
            tables["centres"] = model_tables.centres(self.model, study.titles)
        if len(study.files) > 1:
            tables["shares"] = self.shares()
        if self.agreement:
            tables["confusion"] = self.agreement.confusion
        return tables

    def summary(self) -> pa.Table:
        """Each population's size, share and medians."""
        found = self.populations
        columns: list[Column] = [("label", found.labels), ("size", found.sizes), ("share", found.shares)]
        columns += zip((f"median_{title}" for title in self.study.titles), found.medians.T, strict=True)
        return table_of(columns)

    def shares(self) -> pa.Table:
        """Each population's size and share in each file, even where it is empty. Dropped rows do not count."""
        files, present = self.study.files, self.populations.labels
        kept = [file.n_rows - file.n_dropped for file in files]
        parts = np.split(np.searchsorted(present, self.columns["label"]), np.cumsum(kept)[:-1])
        sizes = np.array([np.bincount(part, minlength=len(present)) for part in parts])
        return table_of(
            [
                ("file", [file.name for file in files for _ in present]),
                ("label", np.tile(present, len(kept))),
                ("size", sizes.ravel()),
                ("share", (sizes / np.maximum(kept, 1)[:, None]).ravel()),
            ]
        )

    def points(self) -> pa.Table:
        """For mean shift, a table of the point at which each seed ended."""
        return model_tables.points(self.model, self.study.titles)

    def files(self, write_fcs: bool = False) -> dict[str, Writer]:
        """A writer for each table, for a newly fitted model and, with `write_fcs`, for each labelled FCS copy."""
        return super().files() | (fcs_copies.writers(self.study, self.labels) if write_fcs else {})


def fit(study: "Study", estimator: Any, metaclusters: int | None) -> Clustering:
    if not hasattr(estimator, "fit_predict"):
        raise TypeError(f"{type(estimator).__name__} gives no labels. For an RBM, use learn_features.")
    if metaclusters is not None and not hasattr(estimator, "metacluster"):
        raise ValueError(f"{type(estimator).__name__} has no components or units to group into metaclusters.")
    warn_of_unequal_scales(study.named)
    model, seconds = clone(estimator), Seconds()
    with seconds.timing("fit"):
        clusters = np.asarray(model.fit_predict(study.named))
    if hasattr(model, "labels_"):
        model.labels_ = clusters  # on a cluster they are lazy, and would not be saved
    groups = None if metaclusters is None else model.metacluster(metaclusters)
    set_preparation(model, replace(study.preparation, metaclusters=groups))
    with seconds.timing("label"):
        columns = _label_columns(model, study.named, clusters, groups)
    return Clustering(study, seconds, model, is_fit=True, columns=columns, groups=groups)


def apply(study: "Study", model: Any) -> Clustering:
    groups, seconds = study.preparation.metaclusters, Seconds()
    with seconds.timing("label"):
        # Mean shift's `label` follows its `assign` and `cluster_all`, as its fit did.
        label = model.label if hasattr(model, "cluster_centers_") else model.predict
        columns = _label_columns(model, study.named, np.asarray(label(study.named)), groups)
    return Clustering(study, seconds, model, is_fit=False, columns=columns, groups=groups)


def _label_columns(model: Any, rows: Named, clusters: Integers, groups: Integers | None) -> dict[str, NDArray[Any]]:
    """The columns of labels.csv, from each row's component, unit or mode. `groups` has each one's metacluster."""
    columns = {"label": clusters}
    if groups is not None:
        columns = {"label": regroup(clusters, groups), "unit" if hasattr(model, "codebook_") else "component": clusters}
    if hasattr(mixture := best_of(model), "confidence"):
        columns["confidence"] = np.asarray(mixture.confidence(rows, groups), np.float32).clip(max=1).round(6)
    return columns
