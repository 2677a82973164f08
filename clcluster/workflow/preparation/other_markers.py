"""The markers that are not clustered on. They are prepared like the rest, for each population's medians."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from clcluster.io.fcs.channels import is_cytometry
from clcluster.io.fcs.treatment import transform_of, transformed_columns
from clcluster.io.selection.columns import default_reasons
from clcluster.io.table import Table, sampled_rows
from clcluster.workflow.preparation import columns, defaults
from clcluster.workflow.preparation.preparer import Prepared
from clcluster.workflow.preparation.recipe import Recipe
from clcluster.workflow.preparation.request import Request
from clcluster.workflow.preparation.steps import OtherMarkers, Preparation


def settle(
    first: Prepared, steps: Preparation, request: Request, of_panel: list[int] | None, truth: int | None
) -> OtherMarkers:
    """The panel's markers, or else the default columns, less those that are clustered on or are known labels."""
    table, markers = first.events.named, of_panel
    if markers is None:
        is_wanted = request.is_described or is_cytometry(table)
        markers = [n for n, why in enumerate(default_reasons(table)) if not why] if is_wanted else []
    taken, titles = {truth, *first.recipe.positions, *table.invalid_cells}, table.titles
    positions = [n for n in markers if n not in taken]
    sample = first.events.take_rows(sampled_rows(table.values)) if positions else None
    return OtherMarkers(
        [table.columns[n] for n in positions],
        table.markers and [table.markers[n] for n in positions],
        [titles[n] for n in positions],
        defaults.curves_like(steps, sample.compensated, positions, request) if sample else [],
    )


def recipe_for(others: OtherMarkers, prepared: Prepared) -> tuple[Recipe, list[int | None]]:
    """The recipe of those that the table has, and each one's position.

    That is None if the table lacks the marker, or has another stain or words there. The clusters do not depend on it.
    """
    table, every = prepared.events.named, range(len(others.columns))
    positions = _find(others, every, table) or [next(iter(_find(others, [n], table)), None) for n in every]
    present = [position for position in positions if position is not None]
    curves = [curve for position, curve in zip(positions, others.curves, strict=True) if position is not None]
    if prepared.events.came_transformed and not table.curves:
        curves = [None] * len(present)
    elif any(curves):
        both = prepared.recipe.positions + present  # a few dim markers alone would look transformed
        are_done = transformed_columns(table, both, transform_of(table, both))[-len(present) :]
        curves = [None if is_done else curve for curve, is_done in zip(curves, are_done, strict=True)]
    return replace(prepared.recipe, positions=present, curves=curves, is_checked=False), positions


def with_gaps(values: Any, positions: Sequence[int | None]) -> Any:
    """A column of NaN is put in for each position that is None. `values` may be a Dask array."""
    if None not in positions:
        return values
    present = iter(values.T)
    gap = np.full_like(values, np.nan, shape=len(values))
    return np.stack([gap if position is None else next(present) for position in positions], axis=1)


def _find(others: OtherMarkers, which: Sequence[int], table: Table) -> list[int | None]:
    """The positions of all of these, or an empty list."""
    markers = others.markers and [others.markers[n] for n in which]
    with suppress(ValueError):
        positions, _ = columns.match(table, [others.columns[n] for n in which], markers, "")
        if not columns.other_stains(table, positions, markers) and table.invalid_cells.keys().isdisjoint(positions):
            return list(positions)
    return []
