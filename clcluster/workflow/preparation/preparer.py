"""Brings one table after another to the same state, doing to each only what has not been done to it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcluster import io
from clcluster.core.columns import Named
from clcluster.core.errors import warn
from clcluster.core.phrases import counted
from clcluster.estimator.tables import preparation_of
from clcluster.io.fcs.channels import is_cytometry
from clcluster.io.fcs.treatment import TRANSFORMED_LIMIT, Compensation
from clcluster.io.names import is_read_tally
from clcluster.io.selection.annotations import genes_only
from clcluster.io.selection.totals import summary_rows
from clcluster.io.table import LeftOut, Table, numbered_columns
from clcluster.io.transforms import each_cofactor
from clcluster.workflow.preparation import columns, defaults
from clcluster.workflow.preparation.cofactors import top_of_range
from clcluster.workflow.preparation.prior_steps import MODEL, PriorSteps, against_steps, needs_compensation
from clcluster.workflow.preparation.recipe import Recipe
from clcluster.workflow.preparation.request import Request
from clcluster.workflow.preparation.scale import Scale, scale_of_model
from clcluster.workflow.preparation.scale_mismatch import require_scale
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
    """The first table settles the columns and the steps, unless a fitted `model` has.

    Attributes:
        steps: None until they are settled.
    """

    def __init__(self, request: Request, model: Any = None) -> None:
        self._model, self._owner, self._is_first = model, MODEL, True
        self.steps = preparation_of(model)
        if self.steps:
            self.steps = defaults.amend(self.steps, request)
        self._request = request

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
        dropped = self._margins(table, positions) if steps.drop_margins else _mask(list(summaries), len(table.values))
        rows = recipe.apply(table, dropped)
        if len(rows.values):
            scale = Scale.of(rows.values)
            if steps.scale is None:  # the first rows set it, unless a model has
                steps = replace(steps, scale=scale) if self._model is None else steps.scaled_like(self._model)
            top = top_of_range(table, positions)
            require_scale(steps, scale, top, recipe, prior, self._owner, vouched=self._request.arcsinh is None)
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
                self._request = self._request.without_defaults()
            steps = defaults.settle(table, positions, self._request, prior, choices)
        elif steps.arcsinh and self._request.arcsinh is not None:
            prior = against_steps(table, positions, steps, prior, self._owner)
            choices += ["taken as it is, for it is transformed already"] * all(prior.transformed)

        request = self._request
        compensates = needs_compensation(table, steps, request, prior, self._owner)
        is_news = not (request.insists_on_compensation or table.compensated or any(prior.transformed))
        if steps.compensate and prior.compensation is Compensation.DONE and is_news:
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

    def _margins(self, table: Table, positions: list[int]) -> NDArray[np.bool_]:
        try:
            return io.margin_events(table, positions)
        except ValueError as error:
            remedy = "" if self._request.drop_margins else "use `drop_margins=False` to label every row: "
            raise ValueError(f"{remedy}{error}") from None


def _mask(rows: list[int], n_rows: int) -> NDArray[np.bool_] | None:
    return np.isin(np.arange(n_rows), rows) if rows else None
