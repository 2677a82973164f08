"""Settles the steps from the first table: those that the user asked for, and those that an expert would take."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from clcluster import io
from clcluster.core.columns import list_columns
from clcluster.core.errors import warn
from clcluster.core.phrases import listed
from clcluster.io.fcs.instruments import instrument
from clcluster.io.fcs.spillover import records_spill
from clcluster.io.fcs.treatment import Compensation, Transform
from clcluster.io.table import Table
from clcluster.io.transforms import each_cofactor
from clcluster.workflow.preparation.columns import unnamed_width
from clcluster.workflow.preparation.prior_steps import PriorSteps
from clcluster.workflow.preparation.request import ALL_OTHERS, Request
from clcluster.workflow.preparation.steps import Preparation

_USUAL = {"mass": 5.0, "conventional": 150.0, "spectral": 6000.0}
_DIGITAL_RANGE = 1 << 17  # the usual cofactor is for instruments whose range is at least this
_RANGE_PER_COFACTOR = 2000  # as on those, and so 5 for four logarithmic decades
_DEVIATIONS_PER_MEDIAN = 1.48  # of a normal distribution's absolute values


def settle(table: Table, positions: list[int], request: Request, prior: PriorSteps, choices: list[str]) -> Preparation:
    """The steps for the columns at `positions`. `choices` gains a phrase for each that was not asked for."""
    compensate = _compensate(table, request, prior, choices)
    return Preparation(
        columns=[table.columns[position] for position in positions],
        markers=table.markers and [table.markers[position] for position in positions],
        compensate=bool(compensate),
        arcsinh=_arcsinh(table, positions, request, prior, choices),
        spillover=table.spillover or request.spillover,
        transpose=table.transposed,
        drop_margins=bool(request.drop_margins),
        allow_missing=request.allow_missing,
        no_matrix=compensate is None and prior.transform is Transform.LINEAR,
        keeps_spill=not compensate and prior.compensation is Compensation.RAW,
        top=top_of_range(table, positions),
        width=unnamed_width(table.columns, table.left_out),
    )


def amend(steps: Preparation, request: Request) -> Preparation:
    """A model's steps, with those that the request adds or skips."""
    if request.gives_cofactors:
        raise ValueError("the model says how its columns are transformed, so leave out `arcsinh=`")
    if request.exclude:
        raise ValueError("the model needs all of its columns, so leave out `exclude=`")
    if request.insists_on_compensation and not steps.compensate:
        asked = "`spillover=`" if request.spillover else "`compensate=True`"
        warn(
            f"the model was fitted without compensation, so {asked} "
            "is right only if its own input had been compensated beforehand"
        )
    compensate = request.insists_on_compensation or (steps.compensate and request.compensate is None)
    return replace(
        steps,
        compensate=compensate,
        spillover=request.spillover or (steps.spillover if request.compensate is None else None),
        transpose=steps.transpose if request.transpose is None else request.transpose,
        drop_margins=steps.drop_margins if request.drop_margins is None else request.drop_margins,
        allow_missing=steps.allow_missing or request.allow_missing,
    )


def top_of_range(table: Table, positions: Sequence[int]) -> float | None:
    """The highest value that the instrument can record in these channels, if the file says."""
    top = max(table.ceilings[position] for position in positions) if table.ceilings else np.inf
    return float(top) if np.isfinite(top) else None


def _compensate(table: Table, request: Request, prior: PriorSteps, choices: list[str]) -> bool | None:
    """Whether the model's input is to be compensated, or None if nothing says so."""
    if request.insists_on_compensation or table.compensated:
        return True
    if request.compensate is False or prior.transform in (Transform.LIKELY, Transform.PARTLY):
        return False  # only linear values can be compensated
    if prior.compensation is Compensation.DONE:
        return True
    if not records_spill(table):
        return None
    if prior.transform is Transform.LINEAR:
        choices.append("compensated by the file's own matrix")
    return prior.transform is Transform.LINEAR


def _arcsinh(
    table: Table, positions: list[int], request: Request, prior: PriorSteps, choices: list[str]
) -> float | list[float | None] | None:
    """A column that is transformed already gets no cofactor; or the one that `io.arcsinh` gave it, for later tables."""
    if isinstance(request.arcsinh, str):
        wanted = each_cofactor(_default_cofactor(table, positions, prior.transform, choices), len(positions))
    else:
        wanted = _given_cofactors(table, positions, request.arcsinh)
    if skipped := [n for n, one, is_done in zip(positions, wanted, prior.transformed, strict=True) if one and is_done]:
        warn(f"{list_columns(skipped, table.titles)}: the values are transformed already, so `arcsinh=` is not applied")
    taken = table.cofactors or [None] * len(table.columns)
    each = [taken[n] if is_done else one for n, one, is_done in zip(positions, wanted, prior.transformed, strict=True)]
    return each if len(set(each)) > 1 else each[0]


def _default_cofactor(table: Table, positions: list[int], transform: Transform, choices: list[str]) -> float | None:
    if transform is Transform.NO_EVIDENCE:
        return None
    if transform is Transform.PARTLY:
        raise ValueError(
            "some channels look transformed and others linear; choose one kind with `columns=` or `exclude=`, "
            'or say which to transform, as in `arcsinh={"*": 150, "CD4": None}`'
        )
    if transform is not Transform.LINEAR:
        choices.append(f"taken as it is, for it {'is' if transform is Transform.DONE else 'looks'} transformed already")
        return None
    cofactor, kind = _usual_cofactor(table, positions)
    choices.append(f"arcsinh(x / {cofactor:g}) for {kind} cytometry")
    return cofactor


def _given_cofactors(
    table: Table, positions: Sequence[int], given: float | Mapping[str, float | None] | None
) -> list[float | None]:
    """One for each position. A whole panel's cofactors may be given by name, used or not."""
    if not isinstance(given, Mapping):
        return each_cofactor(given, len(positions))
    named = {name: cofactor for name, cofactor in given.items() if name != ALL_OTHERS}
    try:
        own = dict(zip(io.find_columns(table, list(named)), named.values(), strict=True))
    except ValueError as error:
        raise ValueError(f"`arcsinh=`: {error}") from None
    titles = table.titles
    if ALL_OTHERS not in given and (lacking := [titles[position] for position in positions if position not in own]):
        raise ValueError(f"`arcsinh=` has no cofactor for {listed(lacking)}; add one for all the rest, or none")
    return each_cofactor([own[n] if n in own else given[ALL_OTHERS] for n in positions], len(positions))


def _usual_cofactor(table: Table, positions: Sequence[int]) -> tuple[float, str]:
    """The cofactor that suits these raw channels, and the kind of instrument.

    Arcsinh is linear within the cofactor and logarithmic beyond. So a conventional instrument with a short range
    needs a smaller one; and noise that is much wider than the cofactor would split unstained cells into two peaks.
    """
    kind = instrument(table)
    cofactor = _USUAL[kind]
    if kind == "conventional":
        values = table.sample(positions)
        top = top_of_range(table, positions) or np.inf
        if top < _DIGITAL_RANGE and not (values > 2 * top).any():  # some writers give any range for floats
            cofactor = _one_digit(max(top / _RANGE_PER_COFACTOR, 1))
        # Only noise takes a value below zero.
        negatives = (-column[column < 0] for column in values.T)
        noise = _DEVIATIONS_PER_MEDIAN * np.median([np.median(some) if len(some) else 0 for some in negatives])
        if noise > 2 * cofactor:
            cofactor = _one_digit(noise)
    return cofactor, kind


def _one_digit(number: float) -> float:
    """Rounded so that like files get the same."""
    return float(f"{number:.0e}")
