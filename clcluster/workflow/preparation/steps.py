"""The steps that lead from a file to a model's input. The model keeps them: see docs/reference/model-format.md."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np

import clcluster
from clcluster.core.phrases import listed
from clcluster.core.types import Integers
from clcluster.io import Logicle, Spillover
from clcluster.io.curves import Curve
from clcluster.io.transforms import each_cofactor
from clcluster.workflow.gating.regions import Gate
from clcluster.workflow.preparation.panel import Renamed
from clcluster.workflow.preparation.scale import Scale, rows_to_judge, scale_of_model

_ALWAYS_STORED = ("columns", "markers", "compensate", "arcsinh")


@dataclass(frozen=True)
class OtherMarkers:
    """Those that are reported but not clustered on, as the first file had them."""

    columns: list[str]
    markers: list[str] | None
    titles: list[str]
    curves: list[Curve | None]


@dataclass(frozen=True, eq=False)
class Preparation:
    """The columns and the steps that a table goes through before a model sees it: a fitted model's `preparation_`."""

    columns: list[str]
    """The names of the columns used, in the model's order."""
    markers: list[str] | None = None
    """Their marker names, if they are an FCS file's."""
    compensate: bool = False
    """Whether the values are compensated: by each file's own matrix, unless there is a `spillover`."""
    arcsinh: float | list[float | None] | None = None
    """The cofactor, or None for no transform, or a list with either for each column."""
    spillover: Spillover | None = field(default=None, repr=False)
    """The matrix that was given in place of the files' own."""
    transpose: bool = False
    """Whether a file's columns are taken as the rows."""
    drop_margins: bool = False
    """Whether saturated events are left out."""
    allow_missing: bool = False
    """Whether missing values are let through."""
    no_matrix: bool = field(default=False, repr=False)
    """Whether the first cytometry file gave no sign of whether it was compensated."""
    keeps_spill: bool = field(default=False, repr=False)
    """Whether it was plainly uncompensated, and was left so on request."""
    metaclusters: Integers | None = field(default=None, repr=False)
    """Each component's or unit's metacluster, if those are the labels."""
    top: float | None = field(default=None, repr=False)
    """The top of the instrument's range in the columns used, if the file gave it."""
    width: int | None = field(default=None, repr=False)
    """The number of columns, used or not, in a file that has no names for them."""
    scale: Scale | None = field(default=None, repr=False)
    """How large the prepared training rows were."""
    logicle: list[Logicle | None] | None = field(default=None, repr=False)
    """Each column's logicle scale, if those take the place of arcsinh."""
    renamed: Renamed | None = field(default=None, repr=False)
    """For each channel that a panel named, the marker that the first file gave it, and the panel's."""
    gates: list[Gate] | None = None
    """The gates that an event must pass, in order."""
    gated_transformed: bool = field(default=False, repr=False)
    """Whether the gates' numbers are those of files that came transformed."""
    others: OtherMarkers | None = field(default=None, repr=False)
    """The markers that are reported, but not clustered on."""
    names: dict[int, str] | None = None
    """The populations' names, by label."""
    unmerged: Integers | None = field(default=None, repr=False)
    """Each component's or unit's label before any were merged by name."""

    def __str__(self) -> str:
        return ", ".join([f"the columns {listed(self.columns)}", *self.phrases])

    @property
    def phrases(self) -> list[str]:
        """A few words for each step that changes the values."""
        phrases = ["transposed"] * self.transpose
        phrases += ["compensated by an outside matrix" if self.spillover else "compensated"] * self.compensate
        if scales := set(filter(None, self.logicle or ())):
            phrases.append(str(*scales) if len(scales) == 1 else "logicle with a width for each channel")
        if isinstance(self.arcsinh, list):
            phrases.append(f"arcsinh with cofactors {listed([f'{one:g}' if one else 'none' for one in self.arcsinh])}")
        elif self.arcsinh:
            phrases.append(f"arcsinh(x / {self.arcsinh:g})")
        return phrases

    @property
    def curves(self) -> list[Curve | None]:
        """Each column's transform."""
        scales = self.logicle or [None] * len(self.columns)
        return [scale or one for scale, one in zip(scales, each_cofactor(self.arcsinh, len(scales)), strict=True)]

    @property
    def is_cytometry(self) -> bool:
        return bool(self.markers or self.arcsinh or self.logicle)

    def without_metaclusters(self) -> Self:
        """For another model of the same rows."""
        return replace(self, metaclusters=None, names=None, unmerged=None)

    def scaled_like(self, model: Any) -> Self:
        """With the scale that the model's centres suggest, if none was recorded and the values are a cytometer's."""
        return replace(self, scale=scale_of_model(model)) if self.scale is None and self.is_cytometry else self

    def misfit(self, scale: Scale) -> str | None:
        """How rows of this scale plainly are not prepared as the training rows were, or None."""
        return None if self.scale is None else self.scale.misfit(scale, self.is_cytometry)

    def require_scale(self, X: Any) -> None:
        """Refuse an array that plainly is not prepared by these steps.

        Rows that cannot be judged here pass. The estimator refuses bad input, and meets Dask's chunks as arrays.
        """
        rows = rows_to_judge(X)
        if rows is None or rows.ndim != 2 or rows.shape[1] != len(self.columns) or not len(rows):
            return
        if misfit := self.misfit(Scale.of(rows)):
            raise ValueError(
                f"X is not on the scale that the model was fitted to: {misfit}. An array must hold {self}. "
                "The Table that read_table returns is prepared for you."
            )

    def stored(self) -> dict[str, Any]:
        """The values by name, as a model's file holds them. A step that is not taken has no key."""
        return {
            name: value
            for name, value in vars(self).items()
            if name in _ALWAYS_STORED or (value is not None and value is not False)
        }

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any], n_columns: int) -> Self:
        """A key that is not known would stand for a step that is silently skipped, so it is refused."""
        if unknown := sorted(set(stored) - {field.name for field in fields(cls)}):
            raise ValueError(
                f"its input is prepared by a step {unknown[0]!r}, which clcluster {clcluster.__version__} lacks; "
                "upgrade clcluster"
            )
        for name, value in {"columns": None, **stored}.items():
            if not _is_sound(name, value, n_columns):
                raise ValueError(f"its preparation has a value for {name!r} that this release cannot use")
        tuples = {"spillover": Spillover, "scale": Scale}
        named = {name: kind(*stored[name]) for name, kind in tuples.items() if stored.get(name)}
        return cls(**{**stored, **named})


def _is_sound(name: str, value: Any, n_columns: int) -> bool:
    match name, value:
        case (("compensate" | "transpose" | "drop_margins" | "allow_missing" | "no_matrix" | "keeps_spill"), _):
            return isinstance(value, bool)
        case "gated_transformed", bool():
            return True
        case (("columns" | "markers"), list()):
            return len(value) == n_columns and all(isinstance(item, str) for item in value)
        case _, None:
            return name != "columns"
        case ("arcsinh" | "top", int() | float()) | ("spillover", (list(), np.ndarray())) | ("width", int()):
            return True
        case "arcsinh", list():
            return len(value) == n_columns and all(isinstance(item, int | float | None) for item in value)
        case "logicle", list():
            return len(value) == n_columns and all(isinstance(item, Logicle | None) for item in value)
        case "gates", list():
            return all(isinstance(item, Gate) for item in value)
        case ("renamed" | "names", dict()) | ("others", OtherMarkers()):
            return True
        case "metaclusters" | "unmerged", np.ndarray():
            return bool(value.ndim == 1 and value.dtype.kind == "i")
        case "scale", (np.ndarray() as highs, float(), float(), float(), float(), int()):
            return bool(highs.shape == (n_columns,))
    return False
