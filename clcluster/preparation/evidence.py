"""What has been done to a table already, and so which of the settled steps it still needs."""

from typing import NamedTuple

from clcluster.errors import warn
from clcluster.io.spillover import place_spillover, records_spill
from clcluster.io.table import Table
from clcluster.io.transforms import apply_arcsinh, each_cofactor
from clcluster.io.treatment import Compensation, Transform
from clcluster.preparation.request import Request
from clcluster.preparation.scale import Scale
from clcluster.preparation.steps import Preparation

MODEL = "the model"
"""Whose steps they are, if not the first file's."""


class Evidence(NamedTuple):
    compensation: Compensation
    transform: Transform


def is_transformed(table: Table, positions: list[int], steps: Preparation, transform: Transform, owner: str) -> bool:
    """Whether a table has been through the transform of `owner` already. Another transform is refused."""
    assert steps.arcsinh
    if table.cofactors and any(taken := [table.cofactors[position] for position in positions]):
        if taken != each_cofactor(steps.arcsinh, len(positions)):
            raise ValueError(f"it was transformed with other cofactors than those of {owner} ({steps.phrases[-1]})")
        return True
    if transform in (Transform.LINEAR, Transform.PARTLY):
        return False

    sample = Table(table.sample(positions), steps.columns)
    fits_as_it_is, fits_transformed = (
        steps.scale is not None and steps.scale.matches(Scale.of(rows.values))
        for rows in (sample, apply_arcsinh(sample, steps.arcsinh))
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
            f"({steps.phrases[-1]}); give the raw file or, if it was transformed in just that way, use --no-arcsinh"
        )
    return True


def needs_compensation(table: Table, steps: Preparation, request: Request, found: Evidence, owner: str) -> bool:
    """Whether a table has yet to be compensated. Where that cannot be told, the error names the options."""
    is_done = found.compensation is Compensation.DONE or found.transform is Transform.DONE
    if not steps.compensate:
        if steps.no_matrix and request.compensate is None and not is_done and records_spill(table):
            fault = f"it has a spillover matrix, and {owner} had none"
            if owner == MODEL:
                raise ValueError(f"{fault}; give --compensate if its input was compensated, and else --no-compensate")
            raise ValueError(f"{fault}; give one for all with --spillover, or say --compensate or --no-compensate")
        return False
    if is_done:
        if request.insists_on_compensation:
            state = "compensated" if found.compensation is Compensation.DONE else "transformed"
            warn(f"the values are {state} already, so no spillover matrix is applied to them")
        return False
    if not request.insists_on_compensation:
        if found.compensation is Compensation.UNCLEAR:
            raise ValueError("its values do not tell whether it is compensated; give --compensate or --no-compensate")
        try:
            place_spillover(table, steps.spillover)
        except ValueError as error:
            remedy = "use --no-compensate if these values need no compensation, or give a matrix with --spillover"
            raise ValueError(f"{remedy}: {error}") from None
    return True
