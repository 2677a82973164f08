"""How a command gets from a file to a model's input, and from its clusters to labels. A saved model carries this."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import clcluster
from clcluster import io
from clcluster.io import Spillover
from clcluster.io.table import Floats, Table

_ALWAYS_STORED = ("columns", "markers", "compensate", "arcsinh")


@dataclass(frozen=True)
class Preparation:
    """The fields are the keys that docs/models.md defines. `columns` is None until they have been chosen."""

    columns: list[str] | None = None
    markers: list[str] | None = None
    compensate: bool = False
    arcsinh: float | list[float | None] | None = None
    spillover: Spillover | None = None
    transpose: bool = False
    drop_margins: bool = False
    allow_missing: bool = False
    metaclusters: NDArray[np.int64] | None = None
    training_rows: Floats | None = None
    width: int | None = None

    def apply(
        self, whole: Table, positions: list[int], log_cpm: bool = False, saved: "Preparation | None" = None
    ) -> tuple[Table, NDArray[np.bool_] | None]:
        """The columns at `positions` as a model sees them and, with `drop_margins`, which rows were dropped.

        If a step fails that a `saved` model asks for, the error says how to skip it.
        """
        saved = saved or Preparation()
        with _skippable(saved.drop_margins, "drop-margins", "to label every row"):
            dropped = io.margin_events(whole, positions) if self.drop_margins else None
        with _skippable(saved.compensate, "compensate", "if these values are compensated already"):
            table = io.compensate(whole, self.spillover) if self.compensate else whole
        table = table.take(positions)
        if dropped is not None and dropped.any():
            table = table.take_rows(~dropped)
        table.require_finite(self.allow_missing)
        if log_cpm:
            table = io.log_cpm(table)
        return table if self.arcsinh is None else io.arcsinh(table, self.arcsinh), dropped

    def stored(self) -> dict[str, Any]:
        """A step that was not taken has no key, so that a release which lacks the step can still use the model."""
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
        for name, value in stored.items():
            if not _is_sound(name, value, n_columns):
                raise ValueError(f"its preparation has a value for {name!r} that this release cannot use")
        spillover = stored.get("spillover")
        return cls(**{**stored, "spillover": spillover and Spillover(*spillover)})


@contextmanager
def _skippable(is_saved: bool, option: str, when: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if not is_saved:
            raise
        raise ValueError(f"use --no-{option} {when}; otherwise the model's step fails: {error}") from None


def _is_sound(name: str, value: Any, n_columns: int) -> bool:
    match name, value:
        case (("compensate" | "transpose" | "drop_margins" | "allow_missing"), _):
            return isinstance(value, bool)
        case (_, None) | ("arcsinh", int() | float()) | ("spillover", (list(), np.ndarray())) | ("width", int()):
            return True
        case (("columns" | "markers"), list()):
            return len(value) == n_columns and all(isinstance(item, str) for item in value)
        case "arcsinh", list():
            return len(value) == n_columns and all(isinstance(item, int | float | None) for item in value)
        case "metaclusters", np.ndarray():
            return bool(value.ndim == 1 and value.dtype.kind == "i")
        case "training_rows", np.ndarray():
            return bool(value.shape[1:] == (n_columns,))
    return False
