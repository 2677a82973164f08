"""The steps that one table still needs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clcluster import io
from clcluster.io import Spillover, Table
from clcluster.io.curves import Curve
from clcluster.io.transforms import apply_curves, unmix


@dataclass(frozen=True)
class Recipe:
    """It decides nothing, so it treats all of Dask's partitions alike."""

    positions: list[int]
    compensate: bool
    spillover: Spillover | None
    curves: list[Curve | None]
    allow_missing: bool
    log_cpm: bool = False
    is_checked: bool = True
    """Whether values that no model could take are refused."""

    def compensated(self, whole: Table) -> Table:
        return unmix(whole, self.spillover) if self.compensate else whole

    def transformed(self, compensated: Table, dropped: NDArray[np.bool_] | None = None) -> Table:
        """The columns at `positions` as a model sees them, without the rows that are `dropped`."""
        table = compensated.take(self.positions)
        if dropped is not None and dropped.any():
            table = table.take_rows(~dropped)
        if self.is_checked:
            table.require_finite(self.allow_missing)
        if self.log_cpm:
            table = io.log_cpm(table)
        return apply_curves(table, self.curves)
