"""Settles the steps from the first table: those that the user asked for, and those that an expert would take."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from clcluster import io
from clcluster.core.columns import list_columns
from clcluster.core.errors import warn
from clcluster.core.phrases import listed
from clcluster.io import Logicle
from clcluster.io.curves import Curve
from clcluster.io.fcs.cofactors import top_of_range, usual_cofactor
from clcluster.io.fcs.spillover import records_spill
from clcluster.io.fcs.treatment import Compensation, Transform
from clcluster.io.source import naming
from clcluster.io.table import Table, sampled_rows
from clcluster.io.transforms import each_cofactor, unmix
from clcluster.workflow.preparation.columns import unnamed_width
from clcluster.workflow.preparation.prior_steps import PriorSteps
from clcluster.workflow.preparation.request import ALL_OTHERS, Request
from clcluster.workflow.preparation.steps import Preparation


def settle(table: Table, positions: list[int], request: Request, prior: PriorSteps, choices: list[str]) -> Preparation:
    """The steps for the columns at `positions`. `choices` gains a phrase for each that was not asked for."""
    compensate = _compensate(table, request, prior, choices)
    if request.logicle:
        curves = _logicle(table, positions, request, prior, bool(compensate))
    else:
        curves = _arcsinh(table, positions, request, prior, choices)
    cofactors = [None if isinstance(curve, Logicle) else curve for curve in curves]
    scales = [curve if isinstance(curve, Logicle) else None for curve in curves]
    return Preparation(
        columns=[table.columns[position] for position in positions],
        markers=table.markers and [table.markers[position] for position in positions],
        compensate=bool(compensate),
        arcsinh=cofactors if len(set(cofactors)) > 1 else cofactors[0],
        logicle=scales if any(scales) else None,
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
    if request.gives_curves:
        given = "`logicle=True`" if request.logicle else "`arcsinh=`"
        raise ValueError(f"the model says how its columns are transformed, so leave out {given}")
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


def curves_like(steps: Preparation, table: Table, positions: list[int], request: Request) -> list[Curve | None]:
    """For markers that are not clustered on: a cofactor that was given for one, or else the transform of most others.

    `table` is compensated, if the steps are.
    """
    usual = next(iter(Counter(filter(None, steps.curves)).most_common(1)), [None])[0]
    if isinstance(usual, Logicle):
        return (
            [usual] * len(positions)
            if isinstance(request.logicle, Logicle)
            else _suited_scales(table, positions, usual.top)
        )
    if isinstance(request.arcsinh, Mapping):
        return list(_given_cofactors(table, positions, {ALL_OTHERS: usual, **request.arcsinh}))
    return [usual] * len(positions)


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


def _logicle(
    table: Table, positions: list[int], request: Request, prior: PriorSteps, compensate: bool
) -> list[Curve | None]:
    if isinstance(request.logicle, Logicle):
        return _unless_done(table, positions, [request.logicle] * len(positions), prior, "`logicle=True`")
    sample = table.take_rows(sampled_rows(table.values))
    if compensate and prior.compensation is not Compensation.DONE and not any(prior.transformed):
        sample = unmix(sample, request.spillover)
    top = top_of_range(table, positions) or max(float(np.nanmax(sample.sample(positions))), 1)
    return _unless_done(table, positions, _suited_scales(sample, positions, top), prior, "`logicle=True`")


def _suited_scales(table: Table, positions: list[int], top: float) -> list[Curve | None]:
    return [Logicle.suited_to(column, top) for column in table.sample(positions).T]


def _arcsinh(
    table: Table, positions: list[int], request: Request, prior: PriorSteps, choices: list[str]
) -> list[Curve | None]:
    if isinstance(request.arcsinh, str):
        wanted = each_cofactor(_default_cofactor(table, positions, prior.transform, choices), len(positions))
    else:
        wanted = _given_cofactors(table, positions, request.arcsinh)
    return _unless_done(table, positions, wanted, prior, "`arcsinh=`")


def _unless_done(
    table: Table, positions: list[int], wanted: Sequence[Curve | None], prior: PriorSteps, option: str
) -> list[Curve | None]:
    """A column that is transformed already gets no curve; or the one that `io.arcsinh` gave it, for later tables."""
    if skipped := [n for n, one, is_done in zip(positions, wanted, prior.transformed, strict=True) if one and is_done]:
        warn(f"{list_columns(skipped, table.titles)}: the values are transformed already, so {option} is not applied")
    taken = table.curves or [None] * len(table.columns)
    return [taken[n] if is_done else one for n, one, is_done in zip(positions, wanted, prior.transformed, strict=True)]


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
    cofactor, kind = usual_cofactor(table, positions)
    choices.append(f"arcsinh(x / {cofactor:g}) for {kind} cytometry")
    return cofactor


def _given_cofactors(
    table: Table, positions: Sequence[int], given: float | Mapping[str, float | None] | None
) -> list[float | None]:
    """One for each position. A whole panel's cofactors may be given by name, used or not."""
    if not isinstance(given, Mapping):
        return each_cofactor(given, len(positions))
    named = {name: cofactor for name, cofactor in given.items() if name != ALL_OTHERS}
    with naming("`arcsinh=`"):
        own = dict(zip(io.find_columns(table, list(named)), named.values(), strict=True))
    titles = table.titles
    if ALL_OTHERS not in given and (lacking := [titles[position] for position in positions if position not in own]):
        raise ValueError(f"`arcsinh=` has no cofactor for {listed(lacking)}; add one for all the rest, or none")
    return each_cofactor([own[n] if n in own else given[ALL_OTHERS] for n in positions], len(positions))
