"""Brings one table after another to the same state, doing to each only what has not been done to it."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcluster import io
from clcluster.core.columns import Named
from clcluster.core.errors import warn
from clcluster.core.phrases import counted, listed
from clcluster.estimator.tables import preparation_of
from clcluster.io.fcs.channels import is_cytometry
from clcluster.io.fcs.cofactors import top_of_range
from clcluster.io.fcs.treatment import TRANSFORMED_LIMIT, Compensation, Transform
from clcluster.io.names import is_read_tally
from clcluster.io.selection.annotations import genes_only
from clcluster.io.selection.columns import default_reasons
from clcluster.io.selection.totals import summary_rows
from clcluster.io.table import LeftOut, Table, numbered_columns, sampled_rows
from clcluster.workflow.gating.events import Events
from clcluster.workflow.gating.regions import Mask
from clcluster.workflow.gating.report import naming_gate, passing
from clcluster.workflow.preparation import columns, defaults
from clcluster.workflow.preparation.other_markers import OtherMarkers, are_transformed
from clcluster.workflow.preparation.panel import Panel, with_markers
from clcluster.workflow.preparation.prior_steps import MODEL, PriorSteps, against_steps, needs_compensation
from clcluster.workflow.preparation.recipe import Recipe
from clcluster.workflow.preparation.request import GENES, Request
from clcluster.workflow.preparation.scale import Scale, scale_of_model
from clcluster.workflow.preparation.steps import Preparation

_PLAINLY_LINEAR = 10  # times a model's largest centre
_OTHER_RANGE = 8  # times. Some programs write each file's largest value as its range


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
        self._panel_markers: list[int] | None = None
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
            _require_gated_alike(steps, events)
            outside = ~(gate(events) if gate else passing(steps.gates or (), events))
            dropped = outside if dropped is None else dropped | outside
        rows = recipe.transformed(events.compensated, dropped)
        if len(rows.values):
            scale = Scale.of(rows.values)
            if steps.scale is None:  # the first rows set it, unless a model has
                steps = replace(steps, scale=scale) if self._model is None else steps.scaled_like(self._model)
            self._require_scale(steps, scale, top_of_range(table, positions), recipe, prior)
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

    def plan_others(self, prepared: Prepared, truth: int | None) -> tuple[Recipe, list[int | None]]:
        """For the markers that are not clustered on: the recipe of those that the table has, and each one's position.

        The first table settles which they are, unless the model has.
        """
        assert self.steps is not None
        table, clustered, events = prepared.events.named, prepared.recipe.positions, prepared.events
        others = self.steps.others or self._settle_others(events, {truth, *clustered})
        self.steps = replace(self.steps, others=others)
        positions = others.positions_in(table)
        present = [position for position in positions if position is not None]
        curves = [curve for position, curve in zip(positions, others.curves, strict=True) if position is not None]
        if events.came_transformed and not table.curves:
            curves = [None] * len(present)
        elif any(curves):
            done = are_transformed(table, clustered, present)
            curves = [None if is_done else curve for curve, is_done in zip(curves, done, strict=True)]
        return replace(prepared.recipe, positions=present, curves=curves, is_checked=False), positions

    def _events(self, as_read: Table, table: Table, steps: Preparation, recipe: Recipe, prior: PriorSteps) -> Events:
        is_said_so = self._request.arcsinh is None and any(steps.curves)
        looks_so = prior.transform is Transform.LIKELY and not any(recipe.curves)
        came_transformed = any(prior.transformed) or is_said_so or looks_so
        return Events(
            as_read, table, recipe.compensated(table), prior.compensation is Compensation.DONE, came_transformed
        )

    def _settle_others(self, events: Events, taken: set[int | None]) -> OtherMarkers:
        assert self.steps is not None
        table, markers = events.named, self._panel_markers
        if markers is None:
            is_wanted = self._request.is_described or is_cytometry(table)
            markers = [n for n, why in enumerate(default_reasons(table)) if not why] if is_wanted else []
        positions, titles = [n for n in markers if n not in taken and n not in table.invalid_cells], table.titles
        return OtherMarkers(
            [table.columns[n] for n in positions],
            table.markers and [table.markers[n] for n in positions],
            [titles[n] for n in positions],
            defaults.curves_like(self.steps, events.compensated, positions, self._request) if positions else [],
        )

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
            self._panel_markers = sorted(clustered + reported)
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

    def _require_scale(
        self, steps: Preparation, scale: Scale, top: float | None, recipe: Recipe, prior: PriorSteps
    ) -> None:
        """Refuse prepared rows whose `scale`, or whose instrument's range `top`, is not that of the owner's input."""
        if steps.scale is None:
            return
        owner, arcsinh_disabled = self._owner, self._request.arcsinh is None
        bright_ends = steps.scale.other_bright_ends(scale)
        if steps.markers and any(recipe.curves):
            # Raw channels, once transformed, may be as dim as an unstained control. So the range must differ too.
            if bright_ends and top and steps.top and max(top / steps.top, steps.top / top) > _OTHER_RANGE:
                raise ValueError(
                    f"it is on another scale than the input of {owner}: its instrument's range ends at {top:,.0f}, "
                    f"against {steps.top:,.0f}, and {bright_ends}; cluster it apart"
                )
        elif misfit := steps.misfit(scale):
            if owner != MODEL:
                raise ValueError(f"it cannot be pooled with {owner}, which is on another scale: {misfit}")
            remedy = "give it in the units and with the transform of the model's own input, or fit the model again"
            if any(steps.curves) and arcsinh_disabled:
                remedy = "leave out `arcsinh=None`"
            raise ValueError(f"its values are not on the scale that the model was fitted to: {misfit}; {remedy}")
        elif bright_ends and prior.transform is Transform.DONE and not arcsinh_disabled:
            raise ValueError(
                f"it seems to have been through another transform than the input of {owner}, and so to be on "
                f"another scale: {bright_ends}; if the transform was the same, give `arcsinh=None`"
            )

    def _margins(self, table: Table, positions: list[int]) -> NDArray[np.bool_]:
        try:
            return io.margin_events(table, positions)
        except ValueError as error:
            remedy = "" if self._request.drop_margins else "use `drop_margins=False` to label every row: "
            raise ValueError(f"{remedy}{error}") from None


def _require_gated_alike(steps: Preparation, events: Events) -> None:
    """A threshold on a dye means nothing on another scale."""
    if events.came_transformed == steps.gated_transformed:
        return
    for gate in steps.gates or ():
        with naming_gate(gate.name):
            if any(events.is_dye(axis.channel) for shape in gate.region.shapes for axis in shape.axes):
                own, other = ("transformed", "linear") if steps.gated_transformed else ("linear", "transformed")
                raise ValueError(
                    f"it is for {own} values, and these are {other}; "
                    'give a file like the model\'s own, or `gate="none"` if this one is gated already'
                )


def prepare_for_estimator(table: Table, model: Any, genes: bool) -> tuple[Prepared, Preparation]:
    """A table that is given straight to an estimator, by a fitted model's steps or the default ones; and those steps.

    Missing values are let through, since each method has its own rule for them.
    """
    preparer = Preparer(GENES if genes else Request(allow_missing=True), model)
    try:
        prepared = preparer.prepare(table)
    except ValueError as error:
        if re.search(r"`\w+=", str(error)):  # which the estimator lacks
            error.add_note("These are keywords of clcluster.workflow.read_study and clcluster.workflow.predict.")
        raise
    assert preparer.steps is not None
    about = [f"Using {listed(prepared.titles)}", *prepared.choices, f"left out: {columns.by_reason(prepared.left_out)}"]
    logging.getLogger("clcluster").info("; ".join(about))
    return prepared, replace(preparer.steps, allow_missing=bool(np.isnan(prepared.table.values.min(initial=0))))
