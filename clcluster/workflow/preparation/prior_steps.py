"""What has been done to a table already, and so which of the settled steps it still needs."""

from dataclasses import replace
from itertools import compress
from typing import NamedTuple, Self

from clcluster.core.errors import warn
from clcluster.io.fcs.instruments import instrument
from clcluster.io.fcs.spillover import Spillover, place_spillover, records_spill
from clcluster.io.fcs.treatment import Compensation, Transform, compensation_of, transform_of, transformed_columns
from clcluster.io.table import Table
from clcluster.io.transforms import apply_curves
from clcluster.workflow.preparation.request import Request
from clcluster.workflow.preparation.scale import Scale
from clcluster.workflow.preparation.steps import Preparation

MODEL = "the model"
"""The `owner` of the steps, as messages name it, unless that is the first file."""


class PriorSteps(NamedTuple):
    """What a table shows to have been done to it."""

    compensation: Compensation
    transform: Transform
    transformed: list[bool]
    """For each column that is used."""

    @classmethod
    def of(cls, table: Table, positions: list[int], spillover: Spillover | None, from_cytometer: bool) -> Self:
        transform = transform_of(table, positions, from_cytometer)
        compensation = compensation_of(table, spillover, from_cytometer)
        return cls(compensation, transform, transformed_columns(table, positions, transform))


def against_steps(table: Table, positions: list[int], steps: Preparation, prior: PriorSteps, owner: str) -> PriorSteps:
    """Revise `prior` for a later table by comparing it with the transform of `owner`. Refuse another transform."""
    if table.curves and any(taken := [table.curves[position] for position in positions]):
        if any(own and own != wanted for own, wanted in zip(taken, steps.curves, strict=True)):
            raise ValueError(f"it was transformed with other cofactors than those of {owner} ({steps.phrases[-1]})")
        return prior
    if not _came_transformed(table, positions, steps, prior, owner):
        return prior
    # With the transform known, the spill can be judged.
    used = replace(table.take(positions), curves=steps.curves)
    compensation = (
        prior.compensation if prior.compensation is Compensation.DONE else compensation_of(used, steps.spillover)
    )
    return PriorSteps(compensation, Transform.DONE, [True] * len(positions))


def needs_compensation(table: Table, steps: Preparation, request: Request, prior: PriorSteps, owner: str) -> bool:
    """Whether a table has yet to be compensated. Where that cannot be told, the error names the options."""
    is_compensated = prior.compensation is Compensation.DONE
    if not steps.compensate:
        if steps.keeps_spill and request.compensate is None and is_compensated:
            raise ValueError(
                f"it is compensated, and the input of {owner} was not; give the raw file, or `compensate=False`"
            )
        if steps.no_matrix and request.compensate is None and (is_compensated or records_spill(table)):
            fault = f"it {'is compensated' if is_compensated else 'has a spillover matrix'}, and {owner} had no matrix"
            if owner == MODEL:
                raise ValueError(
                    f"{fault}; give `compensate=True` if its input was compensated, and else `compensate=False`"
                )
            raise ValueError(f"{fault}; give one for all with `spillover=`, or `compensate=False` if that needs none")
        return False
    if is_compensated or (any(prior.transformed) and prior.compensation is not Compensation.RAW):
        if request.insists_on_compensation:
            state = "compensated" if is_compensated else "transformed"
            warn(f"the values are {state} already, so no spillover matrix is applied to them")
        return False
    if any(prior.transformed):
        raise ValueError("it was transformed without having been compensated; give the raw file, or `compensate=False`")
    if not request.insists_on_compensation:
        if prior.compensation is Compensation.UNCLEAR:
            raise ValueError(
                "its values do not tell whether it is compensated; give `compensate=True` or `compensate=False`"
            )
        try:
            place_spillover(table, steps.spillover)
        except ValueError as error:
            remedy = "use `compensate=False` if these values need no compensation, or give a matrix with `spillover=`"
            if table.chosen:
                remedy = "compensate the table before taking its columns, or choose them with `columns=`"
            raise ValueError(f"{remedy}: {error}") from None
    return True


def _came_transformed(table: Table, positions: list[int], steps: Preparation, prior: PriorSteps, owner: str) -> bool:
    """Judge by the table itself, and by whether its values reach those of `owner` as they are or after arcsinh."""
    due = list(compress(positions, steps.curves))
    transform = prior.transform if due == positions else transform_of(table, due, from_cytometer=bool(steps.markers))
    if transform is Transform.LINEAR or (transform is Transform.PARTLY and instrument(table) == "mass"):
        return False
    sample = Table(table.sample(positions), steps.columns)
    fits_as_it_is, fits_transformed = (
        steps.scale is not None and steps.scale.matches(Scale.of(rows.values))
        for rows in (sample, apply_curves(sample, steps.curves))
    )
    if transform is Transform.PARTLY:
        raise ValueError(
            f"some of its channels are transformed already, which are linear for {owner}; give the raw file"
        )
    if transform is not Transform.DONE and fits_transformed:
        return False
    if transform is Transform.NO_EVIDENCE and not fits_as_it_is:
        return False
    if owner != MODEL:
        raise ValueError(
            f"it is transformed already and {owner} is not, so they are on different scales and cannot be pooled; "
            "give only raw files, or only transformed ones"
        )
    if not fits_as_it_is:
        raise ValueError(
            "it is transformed already, and its values do not show that it is on the model's scale "
            f"({steps.phrases[-1]}); give the raw file or, if it was transformed in just that way, use `arcsinh=None`"
        )
    return True
