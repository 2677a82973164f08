"""Refuses a table whose values are not on the scale that the steps were settled on."""

from collections.abc import Callable

from clcluster.io.fcs.treatment import Transform
from clcluster.workflow.gating.events import Events
from clcluster.workflow.gating.report import naming_gate
from clcluster.workflow.preparation.prior_steps import MODEL, PriorSteps
from clcluster.workflow.preparation.recipe import Recipe
from clcluster.workflow.preparation.scale import Scale
from clcluster.workflow.preparation.steps import Preparation

_OTHER_RANGE = 8  # times. Some programs write each file's largest value as its range


def require_same_scale(
    steps: Preparation,
    scale: Callable[[], Scale],
    top: float | None,
    recipe: Recipe,
    prior: PriorSteps,
    owner: str,
    arcsinh_disabled: bool,
) -> None:
    """Refuse prepared rows whose `scale`, or whose instrument's range `top`, is not that of the owner's input."""
    if steps.scale is None:
        return
    came_transformed = prior.transform is Transform.DONE and not arcsinh_disabled
    if steps.markers and any(recipe.curves):
        # Raw channels, once transformed, may be as dim as an unstained control. So the range must differ too.
        has_other_range = top and steps.top and max(top / steps.top, steps.top / top) > _OTHER_RANGE
        if has_other_range and (bright_ends := steps.scale.other_bright_ends(scale())):
            raise ValueError(
                f"it is on another scale than the input of {owner}: its instrument's range ends at {top:,.0f}, "
                f"against {steps.top:,.0f}, and {bright_ends}; cluster it apart"
            )
    elif misfit := steps.misfit(scale()):
        if owner != MODEL:
            raise ValueError(f"it cannot be pooled with {owner}, which is on another scale: {misfit}")
        remedy = "give it in the units and with the transform of the model's own input, or fit the model again"
        if any(steps.curves) and arcsinh_disabled:
            remedy = "leave out `arcsinh=None`"
        raise ValueError(f"its values are not on the scale that the model was fitted to: {misfit}; {remedy}")
    elif came_transformed and (bright_ends := steps.scale.other_bright_ends(scale())):
        raise ValueError(
            f"it seems to have been through another transform than the input of {owner}, and so to be on "
            f"another scale: {bright_ends}; if the transform was the same, give `arcsinh=None`"
        )


def require_gated_alike(steps: Preparation, events: Events) -> None:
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
