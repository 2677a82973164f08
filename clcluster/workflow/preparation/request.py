"""What a user asks to have done to a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

from clcluster.io import Logicle, Spillover

ALL_OTHERS = "*"
"""Among cofactors by name, the key of the one for all columns that are not named."""

Arcsinh = Literal["auto"] | float | Mapping[str, float | None] | None


@dataclass(frozen=True)
class Request:
    """The options of `clcluster.workflow.read_study`. Those left at None follow the model, or else the table."""

    columns: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    transpose: bool | None = None
    compensate: bool | None = None
    spillover: Spillover | None = None
    arcsinh: Arcsinh = "auto"
    drop_margins: bool | None = None
    allow_missing: bool = False
    genes: bool = False
    """Whether the rows are genes, and the columns conditions."""
    log_cpm: bool = False
    logicle: bool | Logicle = False
    panel: Any = None
    is_described: bool = False
    """Whether it is a study, by its sheets, gates or thresholds. Its measurements are then markers, whatever it is."""

    def __post_init__(self) -> None:
        if self.compensate is False and self.spillover:
            raise ValueError("`spillover=` and `compensate=False` contradict each other")
        is_number = isinstance(self.arcsinh, Real) and not isinstance(self.arcsinh, bool)
        if not (is_number or isinstance(self.arcsinh, Mapping | None) or self.arcsinh == "auto"):
            raise ValueError(f"arcsinh must be 'auto', None, a cofactor or cofactors by name, not {self.arcsinh!r}")
        if not isinstance(self.logicle, bool | Logicle):
            raise ValueError(f"logicle must be True, False or a clcluster.io.Logicle, not {self.logicle!r}")
        if self.logicle and self.arcsinh != "auto":
            raise ValueError("`logicle=True` and `arcsinh=` contradict each other")

    @property
    def insists_on_compensation(self) -> bool:
        return bool(self.compensate or self.spillover)

    @property
    def gives_curves(self) -> bool:
        return bool(self.logicle) or self.arcsinh not in ("auto", None)


GENES = Request(compensate=False, arcsinh=None, allow_missing=True, genes=True)
"""For a table of expression, which is never a cytometer's and may have missing values."""
