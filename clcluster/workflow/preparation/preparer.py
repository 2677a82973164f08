"""Brings one table after another to the same state, doing to each only what has not been done to it."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from clcluster import io
from clcluster.core.columns import Named
from clcluster.core.errors import warn
from clcluster.core.phrases import counted, listed
from clcluster.estimator.tables import preparation_of
from clcluster.io.fcs.channels import is_cytometry
from clcluster.io.fcs.cofactors import top_of_range
from clcluster.io.fcs.stored import StoredEvents
from clcluster.io.fcs.treatment import TRANSFORMED_LIMIT, Compensation, Transform
from clcluster.io.names import is_read_tally
from clcluster.io.selection.annotations import genes_only
from clcluster.io.selection.totals import summary_rows
from clcluster.io.table import LeftOut, Table, numbered_columns, sampled_rows
from clcluster.runtime import DeviceSelector, context
from clcluster.workflow.decoding.gates import margin_events
from clcluster.workflow.decoding.rows import StudyRows, as_stored, can_be_stored
from clcluster.workflow.gating.events import Events, Mask
from clcluster.workflow.gating.report import passing
from clcluster.workflow.heuristics import WorkflowHeuristics
from clcluster.workflow.preparation import columns, defaults
from clcluster.workflow.preparation.misfits import require_gated_alike, require_same_scale
from clcluster.workflow.preparation.panel import Panel, with_markers
from clcluster.workflow.preparation.prior_steps import MODEL, PriorSteps, against_steps, needs_compensation
from clcluster.workflow.preparation.recipe import Recipe
from clcluster.workflow.preparation.request import GENES, Request
from clcluster.workflow.preparation.scale import Scale, scale_of_model
from clcluster.workflow.preparation.steps import Preparation

_PLAINLY_LINEAR = 10  # times a model's largest centre


@dataclass(frozen=True)
class Prepared:
    """One table, as a model sees it.

    Attributes:
        table: The columns that are used, without the dropped rows.
        titles: What to call those columns.
        recipe: What was done.
        dropped: For each row of the whole table, whether it is left out. None if nothing was looked for or found.
        summaries: The rows that are dropped because they sum up the others, each with what it is.
        left_out: The other columns, each with the reason.
        choices: A phrase for each step that was chosen, or skipped, without the user's asking.
        events: The whole table, before any row was dropped or any value transformed.
        n_saturated: The rows that were dropped for that.
    """

    table: Table
    titles: list[str]
    recipe: Recipe
    dropped: NDArray[np.bool_] | None
    summaries: dict[int, str]
    left_out: list[LeftOut]
    choices: list[str]
    events: Events
    n_saturated: int

    @property
    def named(self) -> Named:
        return Named(self.table.values, self.titles)


class Preparer:
    """The first table settles the columns and the steps, unless a fitted `model` has. Until then, `steps` is None."""

    def __init__(self, request: Request, model: Any = None) -> None:
        self._request, self._model = request, model
        self._owner, self._is_first = MODEL, True
        self._panel: Panel | None = None
        self.panel_markers: list[int] | None = None  # in the first table, clustered on or not
        self.steps = defaults.amend(steps, request) if (steps := preparation_of(model)) else None

    @property
    def transposes(self) -> bool:
        return bool(self.steps.transpose if self.steps else self._request.transpose)

    def oriented(self, table: Table) -> Table:
        """The table whose rows are those to be labelled."""
        return io.transpose(genes_only(table)) if self.transposes and not table.transposed else table

    def prepare(
        self,
        table: Table,
        name: str = "X",
        truth: int | None = None,
        is_whole: bool = True,
        gate: Callable[[Events], Mask] | None = None,
    ) -> Prepared:
        """`truth` is the position of a column of known labels. Unless `is_whole`, the table has only the first rows.

        `gate` gives the events to keep. By default, the gates of the steps do.
        """
        if not table.values.size:
            raise ValueError("the table has no rows, or no columns")
        as_read, choices = self.oriented(table), list[str]()
        table, renamed = self._named(as_read)
        positions, left_out = self._columns(table, name, truth, as_read)
        steps, recipe, prior = self._plan(table, positions, choices)
        events = self._events(as_read, table, steps, recipe, prior)
        if self._is_first and self._model is None:
            steps, self._owner = replace(steps, renamed=renamed or None), name

        summaries = summary_rows(table, positions) if is_whole and table.markers is None else {}
        if self._request.genes:
            summaries |= {row: "reads of no gene" for row, gene in enumerate(table.index or ()) if is_read_tally(gene)}
        dropped = np.isin(np.arange(len(table.values)), list(summaries)) if summaries else None
        if steps.drop_margins:
            dropped = self._margins(table, positions)
        n_saturated = int(dropped.sum()) if steps.drop_margins and dropped is not None else 0
        if gate or steps.gates:
            require_gated_alike(steps, events)
            outside = ~(gate(events) if gate else passing(steps.gates or (), events))
            dropped = outside if dropped is None else dropped | outside
        if isinstance(table.values, StoredEvents):
            rows = table.with_values(np.empty((0, len(table.columns)))).take(positions)
            rows = rows.with_values(StudyRows.of(table, recipe, dropped))
        else:
            rows = recipe.transformed(events.compensated, dropped)
        if len(rows.values):
            scale = cache(partial(Scale.of, rows.values))  # few files after the first need it
            if steps.scale is None:  # the first rows set it, unless a model has
                steps = replace(steps, scale=scale()) if self._model is None else steps.scaled_like(self._model)
            top, arcsinh_disabled = top_of_range(table, positions), self._request.arcsinh is None
            require_same_scale(steps, scale, top, recipe, prior, self._owner, arcsinh_disabled)
        self.steps, self._is_first = steps, False
        titles = table.titles  # of the whole table: a marker is ambiguous even if only one of its channels is used
        used = [titles[position] for position in positions]
        return Prepared(
            rows, used, recipe, dropped, summaries, [*table.left_out, *left_out], choices, events, n_saturated
        )

    def sample_events(self, table: Table, name: str) -> Events:
        """Some of a table's events, for placing gates. The preparer serves for nothing else afterwards."""
        as_read = self.oriented(table)
        as_read = as_read.take_rows(sampled_rows(as_read.values))  # the very rows by which its steps are judged
        table, _ = self._named(as_read)
        positions, _ = self._columns(table, name, None, as_read)
        return self._events(as_read, table, *self._plan(table, positions, []))

    def _events(self, as_read: Table, table: Table, steps: Preparation, recipe: Recipe, prior: PriorSteps) -> Events:
        is_said_so = self._request.arcsinh is None and any(steps.curves)
        looks_so = prior.transform is Transform.LIKELY and not any(recipe.curves)
        came_transformed = any(prior.transformed) or is_said_so or looks_so
        return Events(as_read, table, recipe.compensated, prior.compensation is Compensation.DONE, came_transformed)

    def _named(self, table: Table) -> tuple[Table, dict[str, tuple[str, str]]]:
        """With the markers of the panel, or else of the model's; and those."""
        if self._request.panel is None:
            renamed = (self.steps and self.steps.renamed) or {}
        else:
            self._panel = self._panel or Panel.read(self._request.panel, table)
            renamed = self._panel.renamed(table)
        return with_markers(table, renamed) if renamed else table, renamed

    def _columns(self, table: Table, name: str, truth: int | None, as_read: Table) -> columns.Choice:
        steps, request, of_panel = self.steps, self._request, None
        if self._panel and self._is_first:
            clustered, reported, reasons = self._panel.uses(as_read, table)
            of_panel = clustered, [LeftOut(title, reasons[n]) for n, title in enumerate(table.titles) if n in reasons]
            self.panel_markers = sorted(clustered + reported)
        if steps and not (self._is_first and request.columns):
            return self._matched(table, steps, name)
        if not request.columns and (names := getattr(self._model, "feature_names_in_", None)) is not None:
            return columns.match(table, list(names), None, MODEL)
        positions, left_out = columns.choose(table, request, truth, of_panel)
        if (wanted := getattr(self._model, "n_features_in_", len(positions))) != len(positions):
            raise ValueError(
                f"the model takes {counted(wanted, 'column')}, not {len(positions):,}; "
                "name them, in its order, with `columns=`"
            )
        if steps:  # later tables are matched to these names, and not to the model's
            markers = [table.markers[position] for position in positions] if table.markers else steps.markers
            self.steps = replace(steps, columns=[table.columns[position] for position in positions], markers=markers)
        return positions, left_out

    def _matched(self, table: Table, steps: Preparation, name: str) -> columns.Choice:
        asked = columns.named(table, self._request.columns or ())
        width = columns.unnamed_width(table.columns, table.left_out)
        expected = steps.width or columns.unnamed_width(steps.columns)
        if width and expected and width != expected and not asked:
            raise ValueError(
                f"it has {counted(width, 'column')} without names, and {self._owner} has {expected:,}; "
                "say which to use with `columns=`"
            )
        if self._owner == MODEL and not width and not table.transposed and expected == len(table.columns):
            table = replace(table, columns=numbered_columns(expected))  # the model knows them only by their places
        positions, left_out = columns.match(table, steps.columns, steps.markers, self._owner)
        if changed := columns.other_stains(table, positions, steps.markers):
            fault = f"the markers differ from those of {self._owner}: {'; '.join(changed.values())}"
            if not set(asked) >= set(changed):
                raise ValueError(f"{fault}; if they are the same stains, give the channels' names with `columns=`")
            warn(f"{name}: {fault}")
        return positions, left_out

    def _plan(self, table: Table, positions: list[int], choices: list[str]) -> tuple[Preparation, Recipe, PriorSteps]:
        """The steps, those of them that this table still needs, and what it has been through."""
        steps = self.steps
        prior = PriorSteps.of(table, positions, (steps or self._request).spillover, bool(steps and steps.markers))
        if steps is None:
            if self._model is not None and not self._suits_defaults(table, positions):
                asked = self._request  # and nothing by default
                arcsinh = None if asked.arcsinh == "auto" else asked.arcsinh
                self._request = replace(asked, compensate=asked.insists_on_compensation, arcsinh=arcsinh)
            steps = defaults.settle(table, positions, self._request, prior, choices)
        elif any(steps.curves) and self._request.arcsinh is not None:
            prior = against_steps(table, positions, steps, prior, self._owner)
            choices += ["taken as it is, for it is transformed already"] * all(prior.transformed)

        request = self._request
        compensates = needs_compensation(table, steps, request, prior, self._owner)
        should_report = not (request.insists_on_compensation or table.compensated or any(prior.transformed))
        if steps.compensate and prior.compensation is Compensation.DONE and should_report:
            choices.insert(0, "not compensated, for it is so already")
        skips = request.arcsinh is None
        due = [None if is_done or skips else one for one, is_done in zip(steps.curves, prior.transformed, strict=True)]
        return steps, Recipe(positions, compensates, steps.spillover, due, steps.allow_missing, request.log_cpm), prior

    def _suits_defaults(self, table: Table, positions: list[int]) -> bool:
        """Whether a model without steps gets the default ones: if none is given, and the values plainly need some."""
        if self._request.gives_curves or self._request.insists_on_compensation or not is_cytometry(table):
            return False
        fitted, stored = scale_of_model(self._model), Scale.of(table.sample(positions))
        return fitted.typical < TRANSFORMED_LIMIT and stored.typical > _PLAINLY_LINEAR * fitted.typical

    def _margins(self, table: Table, positions: list[int]) -> NDArray[np.bool_]:
        if isinstance(table.values, StoredEvents) and table.ceilings:
            return margin_events(table.values, positions, table.ceilings)
        try:
            return io.margin_events(table, positions)
        except ValueError as error:
            remedy = "" if self._request.drop_margins else "use `drop_margins=False` to label every row: "
            raise ValueError(f"{remedy}{error}") from None


def prepare_for_estimator(
    table: Table, model: Any, genes: bool, device: DeviceSelector
) -> tuple[Prepared, Preparation]:
    """A table that is given straight to an estimator, by a fitted model's steps or the default ones; and those steps.

    Missing values are let through, since each method has its own rule for them. `device` prepares a large FCS table.
    """
    preparer = Preparer(GENES if genes else Request(allow_missing=True), model)
    is_large = can_be_stored(table) and table.values.nbytes >= WorkflowHeuristics.current().device_min_bytes
    try:
        if is_large and not (genes or preparer.transposes):
            with context(device):
                prepared = preparer.prepare(as_stored(table))
                values = cast(StudyRows, prepared.table.values).as_array()
            prepared = replace(prepared, table=prepared.table.with_values(values))
        else:
            prepared = preparer.prepare(table)
    except ValueError as error:
        if re.search(r"`\w+=", str(error)):  # which the estimator lacks
            error.add_note("These are keywords of clcluster.workflow.read_study and clcluster.workflow.predict.")
        raise
    assert preparer.steps is not None
    about = [f"Using {listed(prepared.titles)}", *prepared.choices, f"left out: {columns.by_reason(prepared.left_out)}"]
    logging.getLogger("clcluster").info("; ".join(about))
    return prepared, replace(preparer.steps, allow_missing=bool(np.isnan(prepared.table.values.min(initial=0))))
