"""Fits or applies a model that labels a study's rows, and makes labels.csv and the tables that sum it up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import clone

import clcluster
from clcluster.core.columns import Named, list_columns
from clcluster.core.errors import warn
from clcluster.core.files import Writer
from clcluster.core.types import Floats, Integers
from clcluster.estimator.fitted import best_of
from clcluster.estimator.metaclusters import regroup
from clcluster.estimator.populations import Populations
from clcluster.estimator.tables import set_preparation
from clcluster.io.results import Column, table_of
from clcluster.io.table import sampled_rows
from clcluster.workflow import distributed, embedding, fcs_copies
from clcluster.workflow.agreement import Agreement
from clcluster.workflow.results import ModelResults, Seconds

if TYPE_CHECKING:
    from clcluster.workflow.study import Study

_FEWEST_SAMPLED = 100
_UNEQUAL = 50  # times the deviation of the narrower columns


@dataclass(frozen=True, eq=False, repr=False)
class Clustering(ModelResults):
    """A label for each row of a study. `Study.cluster` and `predict` return it."""

    columns: dict[str, NDArray[Any]]
    """The columns of labels.csv by their headings, for the rows that were not dropped."""
    groups: Integers | None
    """Each component's or unit's metacluster, if there are any."""
    umap: Any = None
    """After `with_umap`, the fitted UMAP. Its `preparation_` holds the study's steps."""

    def __repr__(self) -> str:
        return f"<Clustering of {len(self.study.values):,} rows by {type(self.model).__name__}>"

    @property
    def labels(self) -> Integers:
        """Each input row's cluster, or its metacluster if there are any. A dropped or unassigned row has -1."""
        return self.study.with_dropped_rows(self.columns["label"])

    @cached_property
    def populations(self) -> Populations:
        """The `labels` that occur, with their `sizes`, `shares` and `medians`."""
        of = distributed.populations_of if self.study.on_dask else Populations.of
        return of(self.study.values, self.columns["label"])

    @cached_property
    def agreement(self) -> Agreement | None:
        """The scores against the study's known labels, if it has any."""
        return self.study.truth and Agreement.of(self.study.truth.labels, self.columns["label"])

    def with_umap(self, umap: Any = None, max_rows: int = embedding.MAX_ROWS) -> Self:
        """A copy with each row's place on a UMAP, as the columns "umap1" and "umap2". One with missing values has none.

        Parameters
        ----------
        umap : UMAP, optional
            A copy of it is fitted; or if it is fitted already, it only places the rows. By default, `default_umap()`.
        max_rows : int, default=100_000
            Of more rows, about this many are fitted and the rest are placed. Rare clusters are kept whole.
        """
        if max_rows < _FEWEST_SAMPLED:
            raise ValueError(f"max_rows must be at least {_FEWEST_SAMPLED}, not {max_rows!r}.")
        finest = next(self.columns[name] for name in ("unit", "component", "cluster", "label") if name in self.columns)
        seconds = Seconds(self.seconds)
        with seconds.timing("umap"):
            umap, places = embedding.embed(self.study, finest, self.default_umap() if umap is None else umap, max_rows)
        columns = {name: cells for name, cells in self.columns.items() if not name.startswith("umap")}
        columns |= {f"umap{number}": cells for number, cells in enumerate(places.T.round(4), 1)}
        return replace(self, seconds=seconds, columns=columns, umap=umap)

    def default_umap(self) -> Any:
        """An unfitted UMAP with the model's device, precision, metric and seed, or the seed 0."""
        given = best_of(self.model).get_params()
        shared = {name: given[name] for name in ("device", "precision", "metric") if name in given}
        return clcluster.UMAP(**shared, random_state=getattr(self.model, "random_state", None) or 0)

    def tables(self) -> dict[str, pa.Table]:
        """Arrow tables: "labels" and "summary", and "shares", "confusion", "units" and "centres" where they apply."""
        study = self.study
        per_row = {name: study.with_dropped_rows(cells) for name, cells in self.columns.items()}
        tables = {"labels": study.row_table(per_row), "summary": self.summary()}
        if self.is_fit and hasattr(self.model, "codebook_"):
            tables["units"] = self._units()
        if self.is_fit and hasattr(self.model, "cluster_centers_"):
            tables["centres"] = self._centres()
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
        columns: list[Column] = [
            ("file", [file.name for file in files for _ in present]),
            ("label", np.tile(present, len(kept))),
            ("size", sizes.ravel()),
            ("share", (sizes / np.maximum(kept, 1)[:, None]).ravel()),
        ]
        return table_of(columns)

    def points(self) -> pa.Table:
        """For mean shift, a table of the point at which each seed ended."""
        return table_of(_coordinates(self.model.points_, self.study.titles))

    def files(self, write_fcs: bool = False) -> dict[str, Writer]:
        """A writer for each table, for a newly fitted model and, with `write_fcs`, for each labelled FCS copy."""
        if not write_fcs:
            return super().files()
        added = (name for name in self.columns if name == "label" or name.startswith("umap"))
        channels = {name: self.study.with_dropped_rows(self.columns[name]) for name in added}
        return super().files() | fcs_copies.writers(self.study, channels)

    def _centres(self) -> pa.Table:
        centres = self.model.cluster_centers_
        numbers = np.arange(len(centres))
        first: list[Column] = (
            [("label", numbers)] if self.groups is None else [("cluster", numbers), ("label", self.groups)]
        )
        return table_of([*first, *_coordinates(centres, [f"centre_{title}" for title in self.study.titles])])

    def _units(self) -> pa.Table:
        som, unit = self.model, np.arange(len(self.model.codebook_))
        columns: list[Column] = [
            ("unit", unit),
            ("row", unit // som.shape[1]),
            ("column", unit % som.shape[1]),
            ("label", unit if self.groups is None else self.groups),
            ("size", np.bincount(som.labels_ + 1, minlength=len(unit) + 1)[1:]),
            ("umatrix", som.umatrix().ravel()),
            *zip((f"code_{title}" for title in self.study.titles), som.codebook_.T, strict=True),
        ]
        return table_of(columns)


def _coordinates(places: Floats, titles: Sequence[str]) -> list[Column]:
    """Values that single precision holds are given in it, so that they are written without digits of no meaning."""
    with np.errstate(over="ignore", under="ignore"):
        single = np.asarray(places.T, np.float32, order="C")
    return list(zip(titles, single if np.array_equal(single, places.T) else np.array(places.T, order="C"), strict=True))


def fit(study: "Study", estimator: Any, metaclusters: int | None) -> Clustering:
    if not hasattr(estimator, "fit_predict"):
        raise TypeError(f"{type(estimator).__name__} gives no labels. For an RBM, use learn_features.")
    if metaclusters is not None and not hasattr(estimator, "metacluster"):
        raise ValueError(f"{type(estimator).__name__} has no components or units to group into metaclusters.")
    _warn_of_unequal_scales(study.named)
    model, seconds = clone(estimator), Seconds()
    with seconds.timing("fit"):
        clusters = np.asarray(model.fit_predict(study.named))
    if hasattr(model, "labels_"):
        model.labels_ = clusters  # with Dask they are lazy, and would not be saved
    groups = None if metaclusters is None else model.metacluster(metaclusters)
    set_preparation(model, replace(study.preparation, metaclusters=groups))
    with seconds.timing("label"):
        columns = _label_columns(model, study.named, clusters, groups)
    return Clustering(study, seconds, model, is_fit=True, columns=columns, groups=groups)


def apply(study: "Study", model: Any) -> Clustering:
    groups, seconds = study.preparation.metaclusters, Seconds()
    with seconds.timing("label"):
        # Mean shift's `label` follows its `assign` and `cluster_all`, as its fit did.
        label = getattr(model, "label", model.predict)
        columns = _label_columns(model, study.named, np.asarray(label(study.named)), groups)
    return Clustering(study, seconds, model, is_fit=False, columns=columns, groups=groups)


def _label_columns(model: Any, rows: Named, clusters: Integers, groups: Integers | None) -> dict[str, NDArray[Any]]:
    """The columns of labels.csv, from each row's component, unit or cluster. `groups` has each one's metacluster."""
    columns = {"label": clusters}
    if groups is not None:
        kind = "unit" if hasattr(model, "codebook_") else "cluster" if hasattr(model, "inertia_") else "component"
        columns = {"label": regroup(clusters, groups), kind: clusters}
    if hasattr(mixture := best_of(model), "confidence"):
        columns["confidence"] = np.asarray(mixture.confidence(rows, groups), np.float32).clip(max=1).round(6)
    return columns


def _warn_of_unequal_scales(rows: Named) -> None:
    """Distances, and with them clusters, follow the widest columns. Whether those matter most is not in the values."""
    sample = np.array(rows.values[sampled_rows(rows.values)], np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        varies = np.fmax.reduce(sample) > np.fmin.reduce(sample)
        deviations = np.nanstd(sample[:, varies], axis=0)
    if not varies.any():
        return
    narrow = np.quantile(deviations, 0.25, method="lower")
    if len(wide := np.flatnonzero(varies)[deviations > _UNEQUAL * narrow]):
        warn(
            f"the scales are very unequal, so the clusters may follow only {list_columns(wide, rows.columns)}: "
            f"deviations reach {deviations.max():.3g}, against {narrow:.3g} in others; "
            "rescale, or leave them out with `exclude=`"
        )
