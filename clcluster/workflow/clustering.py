"""Fits or applies a model that labels a study's rows, and gives all that follows from those labels."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import clone

import clcluster
from clcluster.core.columns import Named, list_columns
from clcluster.core.errors import warn
from clcluster.core.files import Writer
from clcluster.core.phrases import listed
from clcluster.core.types import Integers
from clcluster.estimator.fitted import best_of, fitted_centres, new_labels
from clcluster.estimator.metaclusters import regroup
from clcluster.estimator.tables import preparation_of, set_preparation
from clcluster.io import h5ad
from clcluster.io.results import parquet_writer, table_of
from clcluster.io.table import sampled_rows
from clcluster.runtime import context
from clcluster.summaries import Populations
from clcluster.workflow import annotated, embedding, fcs_copies, models, naming, population_tables
from clcluster.workflow.agreement import Agreement
from clcluster.workflow.comparison import GroupComparison
from clcluster.workflow.design import Design
from clcluster.workflow.drawing import PictureWriter
from clcluster.workflow.gating.regions import Gate
from clcluster.workflow.gating.syntax import population_gate
from clcluster.workflow.grouping import MetaclusterCurve, Metaclusters, metacluster_curve
from clcluster.workflow.measures import SampleMeasures
from clcluster.workflow.pictures import ClusterPictures
from clcluster.workflow.preparation import Preparation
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
    curve: MetaclusterCurve | None = None
    """After `metaclusters="auto"`, the variance that each number of them leaves `unexplained`."""
    design: Design | None = None
    """After `with_comparison`, the groups."""
    is_relabelled: bool = False
    """Whether `regroup` or `rename` has changed the model."""

    def __repr__(self) -> str:
        return f"<Clustering of {len(self.study.rows):,} rows by {type(self.model).__name__}>"

    @property
    def labels(self) -> Integers:
        """Each input row's cluster, or its metacluster if there are any. A dropped or unassigned row has -1."""
        return self.study.with_dropped_rows(self.columns["label"])

    @property
    def names(self) -> dict[int, str]:
        """By label, those that populations have been given."""
        return self._steps.names or {}

    @property
    def populations(self) -> Populations:
        """The `labels` that occur, with their `sizes`, `shares` and `medians`."""
        return self.measures.populations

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
        seconds, umap = Seconds(self.seconds), self.default_umap() if umap is None else umap
        with seconds.timing("umap"):
            umap, places = embedding.embed(self.study, self.clusters, umap, max_rows)
        columns = {name: cells for name, cells in self.columns.items() if not name.startswith("umap")}
        columns |= {f"umap{number}": cells for number, cells in enumerate(places.T.round(4), 1)}
        return self._with(seconds=seconds, columns=columns, umap=umap)

    def default_umap(self) -> Any:
        """An unfitted UMAP with the model's device, precision, metric and seed, or the seed 0."""
        given = best_of(self.model).get_params()
        shared = {name: given[name] for name in ("device", "precision", "metric") if name in given}
        return clcluster.UMAP(**shared, random_state=getattr(self.model, "random_state", None) or 0)

    def regroup(self, metaclusters: int | Literal["auto"]) -> Self:
        """A copy with the components, clusters or units in another number of populations, which have no names yet.

        Nothing is fitted again, and any UMAP and comparison carry over.
        """
        _require_grouping(self.model)
        groups, curve = _group(self.model, self.clusters, metaclusters)
        return self._relabelled(replace(self._steps.without_metaclusters(), metaclusters=groups), curve)

    def rename(self, names: Any) -> Self:
        """A copy in which populations have names, which the model keeps. Those that get the same name are merged.

        Parameters
        ----------
        names : dict, path or DataFrame
            The names by label, or a table with the columns "label" and "name". With "unit" or "component" in place
            of "label", it moves those. A merged population has the lowest of its labels.
        """
        steps = naming.with_names(self._steps, len(fitted_centres(self.model)), _centre_noun(self.model), names)
        return self._relabelled(steps, self.curve)

    def population(self, *wanted: int | str) -> Gate:
        """The gate that keeps these populations, by label or name. Give it to `read_study` to cluster them again."""
        return population_gate(self._model_with(self._steps), list(map(str, wanted)), "the earlier run")

    def compare(self, column: str, pair: str | None = None, reference: str | None = None) -> pa.Table:
        """Test what differs between groups of samples, and give the table of comparison.csv, strongest first.

        Each population's share is tested, its share above each threshold, and its median of each marker that was not
        clustered on. The sample is the unit. A group with fewer than two raises ValueError.

        Parameters
        ----------
        column : str
            The sample sheet's column of groups. Each is tested against the reference.
        pair : str, optional
            Its column of patients or the like, for a paired test.
        reference : str, optional
            By default, a group with a name such as "control" or "Ref", or else the first by name or number.
        """
        return population_tables.comparison(self, self._compared(self.study.design(column, pair, reference)))

    def with_comparison(self, column: str, pair: str | None = None, reference: str | None = None) -> Self:
        """A copy whose tables and pictures include those of `compare`."""
        return self._with(design=self.study.design(column, pair, reference))

    def tables(self) -> dict[str, pa.Table]:
        """The command's tables, as Arrow tables: "labels" and "summary", and the others where they apply."""
        return population_tables.all_tables(self)

    def summary(self) -> pa.Table:
        """Each population's size, share and medians."""
        return population_tables.summary(self)

    def shares(self) -> pa.Table:
        """Each population's size and share in each sample, even where it is empty. Dropped rows do not count."""
        return population_tables.shares(self)

    def medians(self) -> pa.Table:
        """As `shares`, with the median of every marker, the shares above any thresholds, and the sample sheet."""
        return population_tables.medians(self)

    def points(self) -> pa.Table:
        """For mean shift, a table of the point at which each seed ended."""
        return table_of(population_tables.coordinates(self.model.points_, self.study.titles))

    def to_anndata(self) -> Any:
        """An AnnData of the clustered events, for scanpy. It needs the anndata extra.

        `X` has every prepared marker. `obs` has each event's file, sample columns, label and name, and
        `obsm["X_umap"]` any UMAP.
        """
        return annotated.to_anndata(self)

    def draw(self, picture: str, *, axes: str | Sequence[str] = (), ax: Any = None) -> Any:
        """Draw one of the command's pictures, such as "tree" or "shares", and return its matplotlib Axes.

        Parameters
        ----------
        picture : str
            The name of its file, without ".png".
        axes : one or two markers, optional
            Those of "scatter".
        ax : Axes, optional
            Where to draw. By default, a new pyplot figure.
        """
        if picture not in (drawings := ClusterPictures(self, axes).drawings()):
            raise ValueError(f"There is no picture {picture!r}. These results have {listed(list(drawings))}.")
        return drawings[picture](ax=ax)

    def files(
        self,
        write_fcs: bool = False,
        write_h5ad: bool = False,
        plot: bool = False,
        axes: str | Sequence[str] = (),
        write_parquet: bool = False,
    ) -> dict[str, Writer]:
        """A writer for each table, for a model that is new or changed, and for what the options of `write` add."""
        files = super().files()
        if self.is_relabelled and not self.is_fit:  # a fit's model is among them already
            files[models.FILE] = models.model_writer(self.model)
        if write_parquet:
            files[population_tables.PARQUET] = parquet_writer(population_tables.labels(self))
        if write_fcs:
            added = (name for name in self.columns if name != "confidence")
            channels = {name: self.study.with_dropped_rows(self.columns[name]) for name in added}
            files |= fcs_copies.writers(self.study, channels, self.names)
        if write_h5ad:
            files[annotated.FILE] = lambda file: h5ad.write_h5ad(self.to_anndata(), file)
        if plot:
            files |= {
                f"{name}.png": PictureWriter(draw) for name, draw in ClusterPictures(self, axes).drawings().items()
            }
        return files

    def name_of(self, label: int) -> str:
        """A population without a name goes by its number."""
        return self.names.get(label, str(label))

    @property
    def clusters(self) -> Integers:
        """For the rows that were not dropped, the unit, component or cluster that their label comes from."""
        return next(self.columns[name] for name in ("unit", "component", "cluster", "label") if name in self.columns)

    @cached_property
    def measures(self) -> SampleMeasures:
        n_samples = len(self.study.samples.names)
        return self._measured(self.study.sample_numbers if n_samples > 1 else None, n_samples)

    def on_own_device(self) -> AbstractContextManager[object]:
        """Within this, summaries are made on the model's device, which may still hold the rows."""
        device = getattr(best_of(self.model), "device", None)
        return nullcontext() if device is None or self.study.on_dask else context(device)

    @cached_property
    def comparison(self) -> GroupComparison | None:
        return self._compared(self.design) if self.design else None

    def _measured(self, samples: Integers | None, n_samples: int) -> SampleMeasures:
        with self.on_own_device():
            return SampleMeasures.of(self.study, self.columns["label"], samples, n_samples)

    @property
    def _steps(self) -> Preparation:
        """The model's own, unless it was fitted to an array."""
        return preparation_of(self.model) or self.study.preparation

    def _compared(self, design: Design) -> GroupComparison:
        study, n_subjects = self.study, len(design.subject_groups)
        if np.array_equal(design.of_samples, np.arange(n_subjects)):
            measures = self.measures
        else:  # some samples are pooled or left out
            measures = self._measured(design.of_samples[study.sample_numbers], n_subjects + 1)
        thresholds = [threshold.name for threshold in study.thresholds]
        return GroupComparison.of(design, measures, self.populations.labels >= 0, thresholds, study.other_titles)

    def _model_with(self, steps: Preparation) -> Any:
        set_preparation(model := deepcopy(self.model), steps)
        return model

    def _relabelled(self, steps: Preparation, curve: MetaclusterCurve | None) -> Self:
        model = self._model_with(steps)
        columns = _label_columns(model, self.study.named, self.clusters, steps.metaclusters)
        columns |= {name: cells for name, cells in self.columns.items() if name.startswith("umap")}
        return replace(self, model=model, columns=columns, groups=steps.metaclusters, curve=curve, is_relabelled=True)

    def _with(self, **changes: Any) -> Self:
        """A copy with the same labels, which keeps what was computed from them."""
        copy = replace(self, **changes)
        if "measures" in vars(self):
            vars(copy)["measures"] = self.measures
        return copy


def fit(study: "Study", estimator: Any, metaclusters: Metaclusters) -> Clustering:
    if not hasattr(estimator, "fit_predict"):
        raise TypeError(f"{type(estimator).__name__} gives no labels. For an RBM, use learn_features.")
    if metaclusters is not None:
        _require_grouping(estimator)
    model, seconds = clone(estimator), Seconds()
    with seconds.timing("read"):
        _warn_of_unequal_scales(study.named)
    with seconds.timing("fit"):
        if hasattr(model, "pruned"):
            model = model.fit(study.named).pruned()
            clusters = np.asarray(model.predict(study.named))
            metaclusters = min(metaclusters, model.n_components) if isinstance(metaclusters, int) else metaclusters
        else:
            clusters = np.asarray(model.fit_predict(study.named))
    if hasattr(model, "labels_"):
        model.labels_ = clusters  # with Dask they are lazy, and would not be saved
    with seconds.timing("label"):
        groups, curve = (None, None) if metaclusters is None else _group(model, clusters, metaclusters)
        set_preparation(model, replace(study.preparation, metaclusters=groups))
        columns = _label_columns(model, study.named, clusters, groups)
    return Clustering(study, seconds, model, is_fit=True, columns=columns, groups=groups, curve=curve)


def apply(study: "Study", model: Any) -> Clustering:
    groups, seconds = study.preparation.metaclusters, Seconds()
    with seconds.timing("label"):
        columns = _label_columns(model, study.named, new_labels(model, study.named), groups)
    return Clustering(study, seconds, model, is_fit=False, columns=columns, groups=groups)


def _require_grouping(estimator: Any) -> None:
    if not hasattr(estimator, "metacluster"):
        raise ValueError(f"{type(estimator).__name__} has no components or units to group into metaclusters.")


def _group(model: Any, clusters: Integers, wanted: int | Literal["auto"]) -> tuple[Integers, MetaclusterCurve | None]:
    curve = metacluster_curve(model, clusters) if wanted == "auto" else None
    return model.metacluster(curve.chosen if curve else wanted), curve


def _centre_noun(model: Any) -> str:
    return "unit" if hasattr(model, "codebook_") else "cluster" if hasattr(model, "cluster_centers_") else "component"


def _label_columns(model: Any, rows: Named, clusters: Integers, groups: Integers | None) -> dict[str, NDArray[Any]]:
    """The columns of labels.csv, from each row's component, unit or cluster. `groups` has each one's metacluster."""
    columns = {"label": clusters}
    if groups is not None:
        columns = {"label": regroup(clusters, groups), _centre_noun(model): clusters}
    if hasattr(mixture := best_of(model), "confidence"):
        columns["confidence"] = np.asarray(mixture.confidence(rows, groups), np.float32).clip(max=1).round(6)
    return columns


def _warn_of_unequal_scales(rows: Named) -> None:
    """Distances, and with them clusters, follow the widest columns. Whether those matter most is not in the values."""
    columns = np.asarray(rows.values[sampled_rows(rows.values)]).T
    with np.errstate(over="ignore", invalid="ignore"):
        varies = np.fmax.reduce(columns, axis=1) > np.fmin.reduce(columns, axis=1)
        deviations = np.array([np.nanstd(columns[n].astype(np.float64)) for n in np.flatnonzero(varies)])
    if not varies.any():
        return
    narrow = np.quantile(deviations, 0.25, method="lower")
    if len(wide := np.flatnonzero(varies)[deviations > _UNEQUAL * narrow]):
        warn(
            f"the scales are very unequal, so the clusters may follow only {list_columns(wide, rows.columns)}: "
            f"deviations reach {deviations.max():.3g}, against {narrow:.3g} in others; "
            "rescale, or leave them out with `exclude=`"
        )
