"""Refuses a table that, once prepared, is not on the scale of the model's input or of the first file."""

from clcluster.io.fcs.treatment import Transform
from clcluster.workflow.preparation.prior_steps import MODEL, PriorSteps
from clcluster.workflow.preparation.recipe import Recipe
from clcluster.workflow.preparation.scale import Scale
from clcluster.workflow.preparation.steps import Preparation

_OTHER_RANGE = 8  # times. Some programs write each file's largest value as its range


def require_scale(
    steps: Preparation, scale: Scale, top: float | None, recipe: Recipe, prior: PriorSteps, owner: str, vouched: bool
) -> None:
    """`scale` describes the prepared rows, and `top` their instrument's range. `vouched` is for `arcsinh=None`."""
    if steps.scale is None:
        return
    bright_ends = steps.scale.other_bright_ends(scale)
    if steps.markers and any(recipe.arcsinh):
        # Raw channels that were transformed here may be as dim as an unstained control. So the range must differ too.
        if bright_ends and top and steps.top and max(top / steps.top, steps.top / top) > _OTHER_RANGE:
            raise ValueError(
                f"it is on another scale than the input of {owner}: its instrument's range ends at {top:,.0f}, "
                f"against {steps.top:,.0f}, and {bright_ends}; cluster it apart"
            )
    elif misfit := steps.misfit(scale):
        if owner != MODEL:
            raise ValueError(f"it cannot be pooled with {owner}, which is on another scale: {misfit}")
        remedy = "give it in the units and with the transform of the model's own input, or fit the model again"
        if steps.arcsinh and vouched:
            remedy = "leave out `arcsinh=None`"
        raise ValueError(f"its values are not on the scale that the model was fitted to: {misfit}; {remedy}")
    elif bright_ends and prior.transform is Transform.DONE and not vouched:
        raise ValueError(
            f"it seems to have been through another transform than the input of {owner}, and so to be on "
            f"another scale: {bright_ends}; if the transform was the same, give `arcsinh=None`"
        )
