"""The arithmetic that one table needs, once everything about it has been decided."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clcluster import io
from clcluster.io.table import Table
from clcluster.io.transforms import apply_arcsinh, unmix


@dataclass(frozen=True)
class Recipe:
    """It decides nothing from the values, so Dask workers can apply it to each partition of a table alike."""

    positions: list[int]
    compensate: bool
    spillover: io.Spillover | None
    arcsinh: list[float | None]
    allow_missing: bool
    log_cpm: bool = False

    def apply(self, whole: Table, dropped: NDArray[np.bool_] | None = None) -> Table:
        """The columns at `positions` as a model sees them, without the rows that are `dropped`."""
        table = (unmix(whole, self.spillover) if self.compensate else whole).take(self.positions)
        if dropped is not None and dropped.any():
            table = table.take_rows(~dropped)
        table.require_finite(self.allow_missing)
        if self.log_cpm:
            table = io.log_cpm(table)
        return apply_arcsinh(table, self.arcsinh)
