"""Brings one table after another to the same state, doing to each only what has not been done to it."""

import logging
import re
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
from clcluster.io.fcs.treatment import TRANSFORMED_LIMIT, Compensation, Transform
from clcluster.io.names import is_read_tally
from clcluster.io.selection.annotations import genes_only
from clcluster.io.selection.totals import summary_rows
from clcluster.io.table import LeftOut, Table, numbered_columns
from clcluster.io.transforms import each_cofactor
from clcluster.workflow.preparation import columns, defaults
from clcluster.workflow.preparation.prior_steps import MODEL, PriorSteps, against_steps, needs_compensation
from clcluster.workflow.preparation.request import GENES, Request
from clcluster.workflow.preparation.scale import Scale, scale_of_model
from clcluster.workflow.preparation.steps import Preparation, Recipe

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
    """

    table: Table
    titles: list[str]
    recipe: Recipe
    dropped: NDArray[np.bool_] | None
    summaries: dict[int, str]
    left_out: list[LeftOut]
    choices: list[str]

    @property
    def named(self) -> Named:
        return Named(self.table.values, self.titles)


class Preparer:
    """The first table settles the columns and the steps, unless a fitted `model` has. Until then, `steps` is None."""

    def __init__(self, request: Request, model: Any = None) -> None:
        self._request, self._model = request, model
        self._owner, self._is_first = MODEL, True
        self.steps = defaults.amend(steps, request) if (steps := preparation_of(model)) else None

    @property
    def transposes(self) -> bool:
        return bool(self.steps.transpose if self.steps else self._request.transpose)

    def oriented(self, table: Table) -> Table:
        """The table whose rows are those to be labelled."""
        return io.transpose(genes_only(table)) if self.transposes and not table.transposed else table

    def prepare(self, table: Table, name: str = "X", truth: int | None = None, is_whole: bool = True) -> Prepared:
        """`truth` is the position of a column of known labels. Unless `is_whole`, the table has only the first rows."""
        if not table.values.size:
            raise ValueError("the table has no rows, or no columns")
        table, choices = self.oriented(table), list[str]()
        positions, left_out = self._columns(table, name, truth)
        steps, recipe, prior = self._plan(table, positions, choices)
        if self._is_first and self._model is None:
            self._owner = name

        summaries = summary_rows(table, positions) if is_whole and table.markers is None else {}
        if self._request.genes:
            summaries |= {row: "reads of no gene" for row, gene in enumerate(table.index or ()) if is_read_tally(gene)}
        dropped = np.isin(np.arange(len(table.values)), list(summaries)) if summaries else None
        if steps.drop_margins:
            dropped = self._margins(table, positions)
        rows = recipe.apply(table, dropped)
        if len(rows.values):
            scale = Scale.of(rows.values)
            if steps.scale is None:  # the first rows set it, unless a model has
                steps = replace(steps, scale=scale) if self._model is None else steps.scaled_like(self._model)
            self._require_scale(steps, scale, defaults.top_of_range(table, positions), recipe, prior)
        self.steps, self._is_first = steps, False
        titles = table.titles  # of the whole table: a marker is ambiguous even if only one of its channels is used
        used = [titles[position] for position in positions]
        return Prepared(rows, used, recipe, dropped, summaries, [*table.left_out, *left_out], choices)

    def _columns(self, table: Table, name: str, truth: int | None) -> columns.Choice:
        steps, request = self.steps, self._request
        if steps and not (self._is_first and request.columns):
            return self._matched(table, steps, name)
        if not request.columns and (names := getattr(self._model, "feature_names_in_", None)) is not None:
            return columns.match(table, list(names), None, MODEL)
        positions, left_out = columns.choose(table, request, truth)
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
        elif steps.arcsinh and self._request.arcsinh is not None:
            prior = against_steps(table, positions, steps, prior, self._owner)
            choices += ["taken as it is, for it is transformed already"] * all(prior.transformed)

        request = self._request
        compensates = needs_compensation(table, steps, request, prior, self._owner)
        should_report = not (request.insists_on_compensation or table.compensated or any(prior.transformed))
        if steps.compensate and prior.compensation is Compensation.DONE and should_report:
            choices.insert(0, "not compensated, for it is so already")
        cofactors = each_cofactor(None if request.arcsinh is None else steps.arcsinh, len(positions))
        due = [None if is_done else one for one, is_done in zip(cofactors, prior.transformed, strict=True)]
        return steps, Recipe(positions, compensates, steps.spillover, due, steps.allow_missing, request.log_cpm), prior

    def _suits_defaults(self, table: Table, positions: list[int]) -> bool:
        """Whether a model without steps gets the default ones: if none is given, and the values plainly need some."""
        if self._request.gives_cofactors or self._request.insists_on_compensation or not is_cytometry(table):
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
        if steps.markers and any(recipe.arcsinh):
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
            if steps.arcsinh and arcsinh_disabled:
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
    return prepared, replace(preparer.steps, allow_missing=bool(np.isnan(prepared.table.values.min())))
