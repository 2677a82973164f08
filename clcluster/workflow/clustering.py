"""Fits or applies a model that labels a study's rows, and makes labels.csv and the tables that sum it up."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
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
from clcluster.workflow import distributed, fcs_copies, model_tables, models
from clcluster.workflow.agreement import Agreement
from clcluster.workflow.results import Results, Seconds
from clcluster.workflow.unequal_scales import warn_of_unequal_scales

if TYPE_CHECKING:
    from clcluster.workflow.study import Study


@dataclass(frozen=True, eq=False, repr=False)
class Clustering(Results):
    """What `Study.cluster` and `predict` return.

    Attributes:
        study: The rows.
        model: The fitted estimator, which keeps the study's steps and the metaclusters.
        columns: What is known of each row that was not dropped, by the headings of labels.csv.
        groups: Each component's or unit's metacluster, or None.
        is_fit: Whether the model was fitted to these rows, and not only applied to them.
        seconds: The time of each phase.
    """

    study: "Study"
    model: Any
    columns: dict[str, NDArray[Any]]
    groups: Integers | None
    is_fit: bool
    seconds: Seconds

    def __repr__(self) -> str:
        return f"<Clustering of {len(self.study.values):,} rows by {type(self.model).__name__}>"

    @property
    def inputs(self) -> list[Path]:
        return self.study.paths

    @property
    def labels(self) -> Integers:
        """One for each row of the inputs, in order: its cluster, or its metacluster if there are any. -1 is none."""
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
        """Always "labels" and "summary"; and "shares", "confusion", "units" and "centres" where they apply."""
        study = self.study
        per_row = {name: study.in_input_order(cells) for name, cells in self.columns.items()}
        tables = {"labels": study.row_table(per_row), "summary": self.summary()}
        if self.is_fit and hasattr(self.model, "codebook_"):
            tables["units"] = model_tables.units(self.model, study.titles, self.model.labels_, self.groups)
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
        """Every population in every file, even where it has no rows. Dropped rows do not count."""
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
        """Of a mean shift: where each seed ended."""
        return model_tables.points(self.model, self.study.titles)

    def files(self, write_fcs: bool = False) -> dict[str, Writer]:
        """The tables, the model if it was fitted here, and with `write_fcs` a labelled copy of each FCS file."""
        files = super().files()
        if self.is_fit:
            files[models.FILE] = models.model_writer(self.model)
        return files | (fcs_copies.writers(self.study, self.labels) if write_fcs else {})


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
    return Clustering(study, model, columns, groups, True, seconds)


def apply(study: "Study", model: Any) -> Clustering:
    groups, seconds = study.preparation.metaclusters, Seconds()
    with seconds.timing("label"):
        # Mean shift's `label` follows its `assign` and `cluster_all`, as its fit did.
        label = model.label if hasattr(model, "cluster_centers_") else model.predict
        columns = _label_columns(model, study.named, np.asarray(label(study.named)), groups)
    return Clustering(study, model, columns, groups, False, seconds)


def _label_columns(model: Any, rows: Named, clusters: Integers, groups: Integers | None) -> dict[str, NDArray[Any]]:
    """The columns of labels.csv, from each row's component, unit or mode. `groups` has each one's metacluster."""
    columns = {"label": clusters}
    if groups is not None:
        columns = {"label": regroup(clusters, groups), "unit" if hasattr(model, "codebook_") else "component": clusters}
    if hasattr(mixture := best_of(model), "confidence"):
        columns["confidence"] = np.asarray(mixture.confidence(rows, groups), np.float32).clip(max=1).round(6)
    return columns
