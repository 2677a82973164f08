"""Brings one table after another to the same state, doing to each only what has not been done to it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clcluster import io
from clcluster.columns import Named
from clcluster.errors import warn
from clcluster.io.annotations import genes_only
from clcluster.io.names import is_read_tally
from clcluster.io.table import LeftOut, Table, numbered_columns
from clcluster.io.totals import summary_rows
from clcluster.io.treatment import TRANSFORMED_LIMIT, Compensation, Transform, compensation_of, transform_of
from clcluster.phrases import counted
from clcluster.preparation import columns, defaults
from clcluster.preparation.evidence import MODEL, Evidence, is_transformed, needs_compensation
from clcluster.preparation.recipe import Recipe
from clcluster.preparation.request import Request
from clcluster.preparation.scale import Scale, scale_of_model
from clcluster.preparation.steps import Preparation, preparation_of

_SAME_SCALE = "give it in the units and with the transform of the model's own input, or fit the model again"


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
        elif model is not None and scale_of_model(model).typical > TRANSFORMED_LIMIT:
            # The model was fitted to an array of linear values, so no step is taken unasked.
            arcsinh = None if request.arcsinh == "auto" else request.arcsinh
            request = replace(request, compensate=request.insists_on_compensation, arcsinh=arcsinh)
        self._request = request

    @property
    def transposes(self) -> bool:
        return bool(self.steps.transpose if self.steps else self._request.transpose)

    def oriented(self, table: Table) -> Table:
        """The table whose rows are those to be labelled."""
        return io.transpose(genes_only(table)) if self.transposes and not table.transposed else table

    def prepare(self, table: Table, name: str = "X", truth: int | None = None, is_whole: bool = True) -> Prepared:
        """`truth` is the position of a column of known labels. Unless `is_whole`, the table has only the first rows."""
        table, choices = self.oriented(table), list[str]()
        positions, left_out = self._columns(table, name, truth)
        steps, recipe, transform = self._plan(table, positions, choices)
        if self._is_first and self._model is None:
            self._owner = name

        summaries = summary_rows(table, positions) if is_whole and table.markers is None else {}
        if self._request.genes:
            summaries |= {row: "reads of no gene" for row, gene in enumerate(table.index or ()) if is_read_tally(gene)}
        dropped = self._margins(table, positions) if steps.drop_margins else _mask(list(summaries), len(table.values))
        rows = recipe.apply(table, dropped)
        self.steps, self._is_first = self._checked(steps, rows, recipe, transform), False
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
                "name them, in its order, with --columns"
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
                "say which to use with --columns"
            )
        if self._owner == MODEL and not width and not table.transposed and expected == len(table.columns):
            table = replace(table, columns=numbered_columns(expected))  # the model knows them only by their places
        positions, left_out = columns.match(table, steps.columns, steps.markers, self._owner)
        if changed := columns.other_stains(table, positions, steps.markers):
            fault = f"the markers differ from those of {self._owner}: {'; '.join(changed.values())}"
            if not set(asked) >= set(changed):
                raise ValueError(f"{fault}; if they are the same stains, give the channels' names with --columns")
            warn(f"{name}: {fault}")
        return positions, left_out

    def _plan(self, table: Table, positions: list[int], choices: list[str]) -> tuple[Preparation, Recipe, Transform]:
        """The steps; those of them that this table has not been through; and whether it came transformed."""
        steps, request = self.steps, self._request
        from_cytometer = bool(steps and steps.markers)
        transform = transform_of(table, positions, from_cytometer)
        found = Evidence(compensation_of(table, (steps or request).spillover, from_cytometer), transform)
        if steps is None:
            steps = defaults.settle(table, positions, request, found, choices)
        elif steps.arcsinh and request.arcsinh is not None:
            is_done = is_transformed(table, positions, steps, transform, self._owner)
            found = found._replace(transform=Transform.DONE if is_done else Transform.LINEAR)
            choices += ["taken as it is, for it is transformed already"] * is_done
        compensates = needs_compensation(table, steps, request, found, self._owner)
        is_found_done = found.compensation is Compensation.DONE and found.transform is not Transform.DONE
        if steps.compensate and is_found_done and not (request.insists_on_compensation or table.compensated):
            choices.insert(0, "not compensated, for it is so already")
        arcsinh = None if found.transform is Transform.DONE or request.arcsinh is None else steps.arcsinh
        recipe = Recipe(positions, compensates, steps.spillover, arcsinh, steps.allow_missing, request.log_cpm)
        return steps, recipe, found.transform

    def _margins(self, table: Table, positions: list[int]) -> NDArray[np.bool_]:
        try:
            return io.margin_events(table, positions)
        except ValueError as error:
            remedy = "" if self._request.drop_margins else "use --no-drop-margins to label every row: "
            raise ValueError(f"{remedy}{error}") from None

    def _checked(self, steps: Preparation, rows: Table, recipe: Recipe, transform: Transform) -> Preparation:
        """The steps with a scale, on which the rows are. The first rows set it, unless a model has."""
        if not len(rows.values):
            return steps
        scale = Scale.of(rows.values)
        if steps.scale is None:
            steps = steps.scaled_like(self._model) if self._model is not None else replace(steps, scale=scale)
        is_ours = steps.markers and recipe.arcsinh  # raw channels that were transformed here, however dim they are
        if not is_ours and (misfit := steps.misfit(scale)):
            if self._owner != MODEL:
                raise ValueError(f"it cannot be pooled with {self._owner}, which is on another scale: {misfit}")
            remedy = "leave out --no-arcsinh" if steps.arcsinh and self._request.arcsinh is None else _SAME_SCALE
            raise ValueError(f"its values are not on the scale that the model was fitted to: {misfit}; {remedy}")
        is_vouched_for = self._request.arcsinh is None or transform is not Transform.DONE
        if steps.scale and not is_vouched_for and (fault := steps.scale.other_transform(scale)):
            raise ValueError(
                f"it seems to have been through another transform than the input of {self._owner}, and so to be on "
                f"another scale: {fault}; if the transform was the same, give --arcsinh none"
            )
        return steps


def _mask(rows: list[int], n_rows: int) -> NDArray[np.bool_] | None:
    return np.isin(np.arange(n_rows), rows) if rows else None
